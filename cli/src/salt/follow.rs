//! `--follow`: the lines of running commands.

use std::collections::HashMap;
use std::num::Wrapping;

use sylvite_common::job::{Output, Stream};
use sylvite_common::{MinionId, Value};

use crate::output::text::{clean, count, lines};
use crate::output::{Color, Printer};

/// A checksum of what each minion has shown on stdout and stderr. The return is checked against it, because lines that
/// were skipped at the very end are reported by nobody.
#[derive(Default)]
pub struct Followed(HashMap<MinionId, [Checksum; 2]>);

type Checksum = Wrapping<u64>;

impl Followed {
    pub fn show(&mut self, output: &Output, printer: &mut Printer) {
        let (id, color) = (&output.id, if output.stream == Stream::Stderr { Color::Yellow } else { Color::Cyan });
        if output.skipped > 0 {
            let skipped = count(output.skipped.try_into().unwrap_or(usize::MAX), "line");
            show_line(id, Color::Red, &format!("[{skipped} skipped]"), printer);
        }
        let shown = &mut self.0.entry(id.clone()).or_default()[output.stream as usize];
        for line in &output.lines {
            *shown += checksum(line);
            // A progress bar redraws itself after a carriage return; each state gets a line of its own.
            for part in lines(line).chain(line.is_empty().then_some("")) {
                show_line(id, color, &clean(part), printer);
            }
        }
    }

    /// Takes the output of commands out of a return, if all of it has been shown.
    pub fn remove_shown(&mut self, id: &MinionId, values: &mut [Value]) -> bool {
        let Some([stdout, stderr]) = self.0.remove(id) else { return false };
        let total: Checksum = values.iter().flat_map(outputs).map(checksum).sum();
        let is_shown = total.0 != 0 && [stdout, stderr, stdout + stderr].contains(&total);
        for value in values.iter_mut().filter(|_| is_shown) {
            match value {
                Value::Str(text) => text.clear(),
                Value::Map(map) => map.retain(|key, _| !matches!(key.as_str(), Some("stdout" | "stderr"))),
                _ => {}
            }
        }
        is_shown
    }

    pub fn show_end(&self, id: &MinionId, retcode: i32, printer: &mut Printer) {
        if retcode != 0 {
            show_line(id, Color::Red, &format!("[exit code {retcode}]"), printer);
        }
    }
}

fn show_line(id: &MinionId, color: Color, line: &str, printer: &mut Printer) {
    if printer.is_for_people() {
        printer.data_line(&format!("{}: {line}", printer.palette().paint(color, id.as_str())));
    } else {
        printer.remark(&format!("{id}: {line}"));
    }
}

fn outputs(value: &Value) -> impl Iterator<Item = &str> {
    [Some(value), value.get("stdout"), value.get("stderr")].into_iter().flatten().filter_map(Value::as_str)
}

/// Blind to blanks and to order, which trimming and the merging of two streams change.
fn checksum(text: &str) -> Checksum {
    text.chars().filter(|c| !c.is_whitespace()).map(|c| Wrapping(u64::from(c) << 32 | 1)).sum()
}

#[cfg(test)]
mod tests {
    use sylvite_common::map;

    use super::*;

    #[track_caller]
    fn check(returned: impl Into<Value>, left: &str) {
        let (mut followed, id) = (Followed::default(), "web1".parse::<MinionId>().unwrap());
        for (stream, line) in [(Stream::Stdout, "one"), (Stream::Stderr, "oops"), (Stream::Stdout, "two ")] {
            let output = Output { id: id.clone(), stream, lines: vec![line.into()], skipped: 0 };
            followed.show(&output, &mut Printer::default());
        }
        let mut values = [returned.into()];
        let returned = values[0].py_str();
        assert_eq!(followed.remove_shown(&id, &mut values), left != returned);
        assert_eq!(values[0].py_str(), left);
    }

    #[test]
    fn only_output_that_was_shown_whole_is_left_out() {
        check("one\noops\ntwo", "");
        check("one\ntwo", "");
        check(map! { "retcode" => 1, "stdout" => "one\ntwo", "stderr" => "oops" }, "{'retcode': 1}");
        check("one\noops\ntwo\nthree", "one\noops\ntwo\nthree");
        check("timed out", "timed out");
        check(3, "3");
    }
}
