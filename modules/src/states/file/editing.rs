//! States that edit a file which exists.

use sylvite_common::function::Result;
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Planned, Report, Stage};

use super::adding::Texts;
use super::{Named, Owner, Plan, Whole, accumulated, arguments, change, presence};
use crate::file::edit::block::Block;
use crate::file::edit::comment::Comment;
use crate::file::edit::key_value::KeyValue;
use crate::file::edit::line::Line;
use crate::file::edit::replace::Replace;
use crate::file::path::FilePath;
use crate::file::perms::Mode;
use crate::file::spot::{Last, Spot};
use crate::file::text::{Backup, Text, Utf8};

const UNCHANGED: &str = "No changes needed to be made";
const CHANGED: &str = "Changes were made";

fn plan_edit(file: Text, new: String, backup: Backup, shows: bool, would: &str) -> Result<Plan> {
    if new == file.content {
        return Ok(Planned::right(UNCHANGED));
    }
    let changes = map! { "diff" => if shows { file.diff(&new).into() } else { Value::Bool(true) } };
    change(would.into(), changes.clone(), move |_| file.save(&new, &backup).map(|()| Report::done(CHANGED, changes)))
}

arguments!(Replacing(Named, Replace));

impl Whole for Replacing {
    const NAMES: &[&str] = &["file.replace"];
    const SUMMARY: &str = "Replaces what matches a pattern.";

    fn plan(self, _: &Stage) -> Result<Plan> {
        let (name, replace) = (self.0.name.absolute()?, self.1);
        if replace.ignore_if_missing && !name.exists() {
            return Ok(Planned::right(UNCHANGED));
        }
        let file = Text::require(&name)?;
        let new = replace.edit(&file.content)?;
        plan_edit(file, new, replace.backup, replace.show_changes, "Changes would have been made")
    }
}

arguments!(BlockReplace(Named, Block, Texts, Ending));

#[derive(FromArgs)]
struct Ending {
    append_newline: Option<bool>,
}

impl Whole for BlockReplace {
    const NAMES: &[&str] = &["file.blockreplace"];
    const SUMMARY: &str = "Keeps the text between two marker lines.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self(Named { name }, block, texts, Ending { append_newline }) = self;
        let file = Text::require(&name.clone().absolute()?)?;
        let mut content = block.content.as_ref().map(|it| it.0.clone()).unwrap_or_default();
        for text in accumulated::for_block(stage, &name) {
            content = if content.is_empty() { text } else { content + "\n" + &text };
        }
        content.extend(texts.read(stage)?);
        let new = block.edit(&file.content, &content, append_newline);
        let new = new.map_err(|why| format!("Encountered error managing block: {why}"))?;
        plan_edit(file, new, block.backup, block.show_changes, "Changes would be made")
    }
}

arguments!(OneLine(Named, Line, Making, Owner));

#[derive(FromArgs)]
struct Making {
    #[default(false)]
    create: bool,
    file_mode: Option<Mode>,
}

impl Whole for OneLine {
    const NAMES: &[&str] = &["file.line"];
    const SUMMARY: &str = "Inserts, replaces or deletes a line.";

    fn plan(self, _: &Stage) -> Result<Plan> {
        let Self(Named { name }, line, making, owner) = self;
        let (name, wanted) = (name.absolute()?, owner.with(making.file_mode));
        let file = if making.create { Text::read(&name)? } else { Some(Text::require(&name)?) };
        let old = file.as_ref().map_or("", |file| &file.content);
        let (new, mut changes) = (line.edit(old)?, Map::new());
        if new != old {
            let diff = file.as_ref().map_or_else(|| crate::file::diff::unified("", &new), |file| file.diff(&new));
            changes.insert("diff".into(), if line.show_changes { diff.into() } else { true.into() });
        }
        match file {
            Some(file) => changes.extend(wanted.lacking_in(&file.metadata)?),
            None if changes.is_empty() => changes = map! { "new" => &name },
            None => {}
        }
        if changes.is_empty() {
            return Ok(Planned::right(UNCHANGED));
        }
        change("Changes would be made".into(), changes.clone(), move |stage| {
            let perms = wanted.resolve()?;
            if making.create { presence::create(stage, &name, false) } else { Spot::at(&name, Last::Target) }?
                .set(perms)?;
            Text::require(&name)?.save(&new, &line.backup()).map(|()| Report::done(CHANGED, changes))
        })
    }
}

arguments!(KeyValues(Named, KeyValue, Telling));

#[derive(FromArgs)]
struct Telling {
    #[default(true)]
    show_changes: bool,
    #[default(false)]
    ignore_if_missing: bool,
}

impl Whole for KeyValues {
    const NAMES: &[&str] = &["file.keyvalue"];
    const SUMMARY: &str = "Keeps the values of keys in a file of settings.";
    const LACKING: &[&str] = &["search_only"];

    fn plan(self, _: &Stage) -> Result<Plan> {
        let Self(Named { name }, key_value, telling) = self;
        let Some(file) = Text::read(&name)? else {
            let report = Report::done(format!("unable to open {name}"), Map::new());
            return Ok(Planned::Settled(Report { result: Some(telling.ignore_if_missing), ..report }));
        };
        let edited = key_value.edit(&file.content)?;
        if edited.changed == 0 {
            return Ok(Planned::right(""));
        }
        let changes =
            map! { "diff" => if telling.show_changes { edited.diff.concat().into() } else { Value::Bool(true) } };
        change(format!("File {name} is set to be changed ({} lines)", edited.changed), changes.clone(), move |_| {
            file.save(&edited.text, &Backup(None))?;
            Ok(Report::done(format!("Changed {} lines", edited.changed), changes))
        })
    }
}

arguments!(CommentOut(Named, Comment, Lenience));

#[derive(FromArgs)]
struct Lenience {
    #[default(false)]
    ignore_missing: bool,
    _encoding: Option<Utf8>,
    /// Bytes that are not UTF-8 are left as they are.
    _encoding_errors: Option<String>,
}

impl Whole for CommentOut {
    const NAMES: &[&str] = &["file.comment"];
    const SUMMARY: &str = "Comments out the lines that match a pattern.";

    fn plan(self, _: &Stage) -> Result<Plan> {
        let (name, comment) = (self.0.name.absolute()?, self.1);
        let file = Text::require(&name)?;
        if comment.is_after(r"^(?![ \t]*MARK)[ \t]*", &file.content, false)? {
            let new = comment.edit(&file.content, true)?;
            let has_worked = comment.is_after("MARK", &new, false)?;
            plan_marks(&name, file, new, comment.backup, has_worked, "Commented")
        } else if comment.is_after("MARK", &file.content, false)? {
            Ok(Planned::right("Pattern already commented"))
        } else if self.2.ignore_missing {
            Ok(Planned::right("Pattern not found and ignore_missing set to True"))
        } else {
            Err(format!("{}: Pattern not found", comment.parts().1).into())
        }
    }
}

arguments!(Uncomment(Named, Comment));

impl Whole for Uncomment {
    const NAMES: &[&str] = &["file.uncomment"];
    const SUMMARY: &str = "Uncomments the lines that match a pattern.";

    fn plan(self, _: &Stage) -> Result<Plan> {
        let (name, comment) = (self.0.name.absolute()?, self.1);
        let file = Text::require(&name)?;
        if comment.is_after(r"MARK[ \t]*", &file.content, true)? {
            let new = comment.edit(&file.content, false)?;
            let has_worked = comment.is_after(r"^[ \t]*", &new, true)?;
            plan_marks(&name, file, new, comment.backup, has_worked, "Uncommented")
        } else if comment.is_after(r"^[ \t]*", &file.content, true)? {
            Ok(Planned::right("Pattern already uncommented"))
        } else {
            Err(format!("{}: Pattern not found", comment.regex).into())
        }
    }
}

fn plan_marks(name: &FilePath, file: Text, new: String, backup: Backup, has_worked: bool, verb: &str) -> Result<Plan> {
    let did = format!("{verb} lines successfully");
    if !has_worked {
        return Err(format!("Expected {} lines not found", verb.to_lowercase()).into());
    } else if new == file.content {
        return Ok(Planned::right(did));
    }
    change(format!("File {name} is set to be updated"), map! { name => "updated" }, move |_| {
        file.save(&new, &backup).map(|()| Report::done(did, map! { "diff" => file.diff(&new) }))
    })
}
