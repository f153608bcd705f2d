//! The `log` beacon: lines of a file that match.

use serde::Deserialize;
use sylvite_common::beacon::{Config, Found, Sensor};
use sylvite_common::function::Result;
use sylvite_common::map;

use super::Named;
use super::inotify::absolute;
use super::tail::{Parser, Tail};
use crate::file::pattern::{Flags, Pattern};

/// Of a longer line, only this much is matched and sent.
const MAX_LINE: usize = 64 << 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    file: String,
    #[serde(default)]
    tags: Named<Tag>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tag {
    regex: Option<String>,
}

struct Lines {
    tags: Vec<(String, Pattern)>,
    /// The start of this line has been dealt with.
    is_midway: bool,
}

pub fn make(config: &mut Config) -> Result<Box<dyn Sensor>> {
    let Options { file, tags } = config.read()?;
    let given = tags.into_iter().filter_map(|(name, tag)| Some((name, tag.regex.filter(|it| !it.is_empty())?)));
    let compiled = |(name, regex): (String, String)| {
        Pattern::new(&regex, Flags::NONE).map_err(|why| format!("tags.{name}.regex: {why}")).map(|it| (name, it))
    };
    let tags = given.map(compiled).collect::<Result<_, _>>()?;
    Ok(Tail::boxed(absolute(&file).map_err(|why| format!("file: {why}"))?, Lines { tags, is_midway: false }))
}

impl Parser for Lines {
    fn parse(&mut self, bytes: &[u8], found: &mut Found) -> usize {
        let mut used = 0;
        for line in bytes.split_inclusive(|it| *it == b'\n') {
            let is_whole = line.ends_with(b"\n");
            if !is_whole && line.len() < MAX_LINE && !self.is_midway {
                break;
            }
            used += line.len();
            if std::mem::replace(&mut self.is_midway, !is_whole) {
                continue;
            }
            let text = String::from_utf8_lossy(&line[..line.len().min(MAX_LINE)]);
            let text = text.trim_end_matches(['\r', '\n']).trim_start_matches('\u{feff}');
            for (tag, pattern) in &self.tags {
                match pattern.starts(text) {
                    Ok(false) => {}
                    Ok(true) => {
                        found.events.push(map! { "tag" => tag, "match" => "yes", "raw" => text, "error" => "" })
                    }
                    Err(why) => found.problems.push(format!("tags.{tag}.regex: {why}")),
                }
            }
        }
        used
    }
}

#[cfg(test)]
mod limits {

    use super::*;

    #[test]
    fn a_line() {
        let raw = |n: usize| {
            let tags = vec![("a".into(), Pattern::new("x", Flags::NONE).unwrap())];
            let (mut lines, mut found) = (Lines { tags, is_midway: false }, Found::default());
            lines.parse(("x".repeat(n) + "\n").as_bytes(), &mut found);
            found.events[0]["raw"].py_str().len()
        };
        assert_eq!([64 << 10, (64 << 10) + 1].map(raw), [64 << 10; 2]);
    }
}
