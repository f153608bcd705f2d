//! `file.append` and `file.prepend`.

use sylvite_common::function::Result;
use sylvite_common::{Map, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Planned, Report, Stage};

use super::{Plan, Whole, arguments, carry_out, change, presence};
use crate::file::diff;
use crate::file::edit::Words;
use crate::file::path::FilePath;
use crate::file::pattern::{Flags, Pattern};
use crate::file::proof::{Proof, Purpose};
use crate::file::source::{Found, Sources, Template, variables};
use crate::file::text::{Backup, Text, Utf8};

/// Text from files.
#[derive(FromArgs)]
pub struct Texts {
    source: Option<String>,
    source_hash: Option<String>,
    sources: Option<Vec<String>>,
    /// One for each of `sources`.
    source_hashes: Option<Vec<Option<String>>>,
    #[default("jinja")]
    template: Template,
    defaults: Option<Map>,
    context: Option<Map>,
}

#[derive(FromArgs)]
struct Adding {
    name: FilePath,
    text: Option<Vec<Words>>,
    #[default(false)]
    makedirs: bool,
    _encoding: Option<Utf8>,
    /// Bytes that are not UTF-8 are left as they are.
    _encoding_errors: Option<String>,
}

#[derive(FromArgs)]
struct Appending {
    #[default(true)]
    ignore_whitespace: bool,
}

#[derive(FromArgs)]
struct Prepending {
    /// The text counts as present only at the very start.
    #[default(false)]
    header: bool,
}

impl Texts {
    pub fn read(self, stage: &Stage) -> Result<Vec<String>> {
        let (source, sources) = (self.source.filter(|it| !it.is_empty()), self.sources.unwrap_or_default());
        if source.is_some() && !sources.is_empty() {
            return Err("source and sources are mutually exclusive".into());
        }
        let context = variables(Map::new(), self.defaults, self.context);
        let hashes = if source.is_some() { vec![self.source_hash] } else { self.source_hashes.unwrap_or_default() };
        let read = |(url, hash): (String, Option<String>)| {
            let found = match hash.filter(|it| !it.is_empty()) {
                None => {
                    Found::at(stage.place, &url, stage.saltenv)?.ok_or(format!("Failed to load template file {url}"))?
                }
                hash => Proof::with_hash(hash).find(
                    stage.place,
                    &Sources::one(url),
                    stage.saltenv,
                    Purpose::Text("".as_ref()),
                )?,
            };
            if self.template.0 { found.render(stage.renderer, &context) } else { found.text() }
        };
        source.into_iter().chain(sources).zip(hashes.into_iter().chain(std::iter::repeat(None))).map(read).collect()
    }
}

impl Adding {
    /// `edit` plans for a file and the texts. A missing file is made first.
    fn plan(
        self,
        stage: &Stage,
        texts: Texts,
        edit: impl FnOnce(FilePath, Text, Vec<String>) -> Result<Plan> + 'static,
    ) -> Result<Plan> {
        let (name, read) = (self.name.absolute()?, texts.read(stage)?);
        let given = self.text.map(|all| all.into_iter().map(|it| it.0).collect());
        let texts = Some(read).filter(|it| !it.is_empty()).or(given).ok_or("No text found to add")?;
        match Text::read(&name)? {
            Some(file) => edit(name, file, texts),
            None => change(format!("File {name} is set to be created"), map! { "new" => &name }, move |stage| {
                presence::create(stage, &name, self.makedirs)?;
                let file = Text::require(&name)?;
                carry_out(edit(name, file, texts)?, stage)
            }),
        }
    }
}

arguments!(Append(Adding, Texts, Appending));

impl Whole for Append {
    const NAMES: &[&str] = &["file.append"];
    const SUMMARY: &str = "Adds text that is missing to the end of a file.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let is_present = if self.2.ignore_whitespace { holds_words } else { holds_exactly };
        self.0.plan(stage, self.1, move |name, file, texts| {
            let (old, added) = (file.content.lines().collect::<Vec<_>>(), lacking(&file.content, &texts, is_present)?);
            let diff = diff::of_lines(&old, &[&old[..], &added].concat()).join("\n");
            let lines = ended(&added);
            add(&name, move || file.append(&lines), diff, ("Appended", added.len()))
        })
    }
}

arguments!(Prepend(Adding, Texts, Prepending));

impl Whole for Prepend {
    const NAMES: &[&str] = &["file.prepend"];
    const SUMMARY: &str = "Adds text that is missing to the start of a file.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let is_header = self.2.header;
        self.0.plan(stage, self.1, move |name, file, texts| {
            let mut added = lacking(&file.content, &texts, if is_header { |_, _| Ok(false) } else { holds_words })?;
            if is_header && file.content.lines().take(added.len()).eq(added.iter().copied()) {
                added.clear();
            }
            let new = ended(&added) + &file.content;
            let diff = file.diff(&new);
            add(&name, move || file.save(&new, &Backup(None)), diff, ("Prepended", added.len()))
        })
    }
}

fn add(
    name: &FilePath,
    write: impl FnOnce() -> Result<()> + 'static,
    diff: String,
    (verb, count): (&'static str, usize),
) -> Result<Plan> {
    if count == 0 {
        return Ok(Planned::right(format!("File {name} is in correct state")));
    }
    let changes = map! { "diff" => diff };
    change(format!("File {name} is set to be updated"), changes.clone(), move |_| {
        write().map(|()| Report::done(format!("{verb} {count} lines"), changes))
    })
}

/// The lines of those texts that the file does not hold.
fn lacking<'a>(content: &str, texts: &'a [String], is_present: fn(&str, &str) -> Result<bool>) -> Result<Vec<&'a str>> {
    let mut lines = Vec::new();
    for text in texts {
        if !is_present(content, text)? {
            lines.extend(text.lines());
        }
    }
    Ok(lines)
}

fn ended(lines: &[&str]) -> String {
    lines.iter().flat_map(|line| [line, "\n"]).collect()
}

/// Whether whole lines have the text's words, however they are spaced.
fn holds_words(content: &str, text: &str) -> Result<bool> {
    let is_blank = |rest: &str| rest.split('\n').next().unwrap_or_default().trim_ascii().is_empty();
    let holds = |rest: &str| {
        let mut words = text.split_ascii_whitespace();
        words.try_fold(rest, |rest, word| rest.trim_ascii_start().strip_prefix(word)).is_some_and(is_blank)
    };
    let from_each_line = [0].into_iter().chain(content.match_indices('\n').map(|it| it.0 + 1)).map(|at| &content[at..]);
    Ok(from_each_line.filter(|rest| text.trim_ascii().is_empty() || !is_blank(rest)).any(holds))
}

/// Salt takes the text for a regular expression here, and trees may count on that.
fn holds_exactly(content: &str, text: &str) -> Result<bool> {
    let pattern = Pattern::new(text, Flags::MULTILINE.and(Flags::ASCII));
    Ok(content.contains(text) || pattern.map_or(Ok(false), |pattern| pattern.is_in(content))?)
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::io::Write;

    use super::*;
    use crate::tests::{Minion, limits::Bare};

    #[tokio::test]
    async fn a_log_keeps_its_writer_and_its_other_names() {
        let minion = Minion::new("");
        let (log, other) = (minion.path("log"), minion.path("other"));
        let mut writer = File::options().create(true).append(true).open(&log).unwrap();
        fs::hard_link(&log, &other).unwrap();
        minion.check(&format!("file.append {log:?} a"), 0, "Wrote 1 lines...").await;
        writer.write_all(b"b").unwrap();
        let (place, low) =
            (sylvite_render::Place::new(std::sync::Arc::new(Bare)), map! { "name" => log.to_str(), "text" => "c" });
        let apply = |place| sylvite_state::run_alone(&place, crate::states::of(&Bare), "file.append", low, false);
        assert_eq!(place.run(apply).await.unwrap().comment, "Appended 1 lines");
        writer.write_all(b"\0").unwrap();
        minion.check(&format!("file.append {log:?} d"), 0, "Wrote 1 lines...").await;
        assert_eq!(fs::read(other).unwrap(), b"a\nb\nc\n\0\nd\n");
    }
}
