//! Config text as lines to type, each at its depth.

use sylvite_device::{DeviceError, Result};

use super::Rules;
use crate::shell::matches;

const MAX_DEPTH: usize = 32;

/// Stands for a block's delimiter, whichever was written. Devices show it so.
pub const DELIMITER: &str = "^C";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    pub depth: usize,
    /// A block has several lines.
    pub text: String,
    /// Whatever section the line before may have opened is left first.
    pub leaves: bool,
    /// It is not indented, and only follows a section's first line. It may well belong somewhere else.
    pub is_guess: bool,
    /// It removes what is not there, which some devices complain of.
    pub may_fail: bool,
}

pub fn parse(text: &str, rules: &Rules) -> Result<Vec<Line>> {
    let mut rest = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    let (mut lines, mut indents) = (Vec::new(), Vec::new());
    // The indentation of the `!` or `exit` that was last passed, and whether an unindented section is open.
    let (mut separator, mut is_guessing) = (None, false);
    while let Some((number, written)) = rest.next() {
        let wrong = |why: &str| DeviceError::invalid(format!("line {number} of the config {why}"));
        let (text, indent) = (written.trim(), written.len() - written.trim_start().len());
        if text.is_empty() || matches(&rules.ignore, written) {
            continue;
        }
        is_guessing &= indents.first().is_some_and(|top| indent <= *top);
        if text.starts_with(['!', '#']) || text == "end" || (is_exit(text) && !is_guessing) {
            let is_closing = !text.starts_with(['!', '#']) || text == "!";
            separator = if is_closing { Some(indent) } else { separator };
            is_guessing &= !is_closing;
            continue;
        }
        indents.retain(|outer| *outer < indent);
        indents.push(indent);
        if indents.len() > MAX_DEPTH {
            return Err(wrong(&format!("is more than {MAX_DEPTH} sections deep")));
        }
        let block = block(text, &mut rest.by_ref().map(|(_, line)| line), rules).map_err(wrong)?;
        let opens = indents.len() == 1 && matches(&rules.sections, text);
        let is_guess = is_guessing && !opens;
        lines.push(Line {
            depth: indents.len() - 1 + usize::from(is_guess),
            text: block.unwrap_or_else(|| text.replace('\t', " ")),
            leaves: opens | separator.take().is_some_and(|it| it <= indent),
            is_guess,
            may_fail: false,
        });
        is_guessing |= opens;
    }
    Ok(lines)
}

pub fn is_exit(text: &str) -> bool {
    text == "exit" || (text.starts_with("exit-") && !text.contains(' '))
}

/// The whole block, if `first` starts one.
fn block<'t>(
    first: &str,
    rest: &mut impl Iterator<Item = &'t str>,
    rules: &Rules,
) -> Result<Option<String>, &'static str> {
    const ENDLESS: &str = "starts a block that never ends";
    let starts = |it: &'_ super::rules::Block| it.start.regex().captures(first).ok().flatten();
    let Some((block, groups)) = rules.blocks.iter().find_map(|it| Some((it, starts(it)?))) else { return Ok(None) };
    let Some(delimiter) = groups.get(1) else {
        let mut text = first.to_owned();
        loop {
            let line = rest.next().ok_or(ENDLESS)?.trim_end();
            text.extend(["\n", line]);
            if Some(line.trim()) == block.end.as_deref() {
                return Ok(Some(text));
            }
        }
    };
    let (mut text, mut line) = (format!("{}{DELIMITER}", &first[..delimiter.start()]), &first[delimiter.end()..]);
    loop {
        if let Some((last, _)) = line.split_once(delimiter.as_str()) {
            return Ok(Some(text + last + DELIMITER));
        }
        text.extend([line.trim_end(), "\n"]);
        line = rest.next().ok_or(ENDLESS)?;
    }
}
