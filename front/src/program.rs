//! A binary of several commands, which behaves as the name that it was called by.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use crate::failure::{Exit, Failure, code};
use crate::flags::{Invocation, Reader, versions_report};
use crate::output;

/// A command's name, summary and entry. One named `salt…` also answers to a symlink of that name.
/// One without a summary is for Sylvite's own use, and is not listed.
pub type Command = (&'static str, &'static str, fn(Invocation) -> Exit);

pub struct Program {
    pub name: &'static str,
    pub commands: &'static [Command],
    /// Salt's commands that it does not have.
    pub lacking: &'static [&'static str],
}

impl Program {
    pub fn main(&self) -> ExitCode {
        self.dispatch(std::env::args_os().collect()).unwrap_or_else(|failure| failure.report()).into()
    }

    fn dispatch(&self, mut words: Vec<OsString>) -> Exit {
        let mut next = || if words.is_empty() { OsString::new() } else { words.remove(0) };
        let called_as = Path::new(&next()).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let is_alias = self.salt_names().chain(self.lacking.iter().copied()).any(|name| name == called_as);
        let name = if is_alias { called_as } else { next().to_string_lossy().into_owned() };
        if let Some(&(name, _, main)) = self.commands.iter().find(|command| command.0 == name) {
            crate::log::name_program(name);
            return main(Invocation::new(self.name, name, words));
        }
        match name.as_str() {
            "-h" | "--help" | "help" => output::print(&self.usage())?,
            "--version" => output::print(&format!("{} {}", self.name, sylvite_common::VERSION))?,
            "-V" | "--versions-report" => output::print(&versions_report())?,
            "" => return Err(Failure::usage(format!("name a command\n\n{}", self.usage()))),
            name if self.lacking.contains(&name) => {
                return Err(Failure::new(format!("this release of {} has no {name}", self.name)));
            }
            name => return Err(Failure::usage(format!("there is no command `{name}`\n\n{}", self.usage()))),
        }
        Ok(code::OK)
    }

    /// Hands the flags of a command to `reader`, which ends the process. `None` if there is no such command.
    pub fn read_flags(&self, name: &str, reader: Reader) -> Option<Exit> {
        let &(name, _, main) = self.listed().find(|command| command.0 == name)?;
        Some(main(Invocation::to_read(self.name, name, reader)))
    }

    pub fn listed(&self) -> impl Iterator<Item = &'static Command> + use<> {
        self.commands.iter().filter(|command| !command.1.is_empty())
    }

    pub fn salt_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.listed().map(|command| command.0).filter(|name| name.starts_with("salt"))
    }

    fn usage(&self) -> String {
        let rows: String = self.listed().map(|(name, summary, _)| format!("  {name:<14}{summary}\n")).collect();
        let name = self.name;
        format!(
            "Usage: {name} COMMAND [ARGS]...\n\nCommands:\n{rows}\n`{name} COMMAND --help` lists a command's flags."
        )
    }
}
