//! A command line that is still being typed.

use std::path::PathBuf;

use clap::{Arg, Command};

/// The words before the cursor, as far as they can be read.
pub struct Line {
    /// As in [`crate::PROGRAM`].
    pub name: String,
    /// Of the subcommand, once one is named.
    pub flags: Command,
    pub positional: Vec<String>,
    /// Each flag's long name, with its value.
    given: Vec<(String, Option<String>)>,
    /// The flag whose value comes next.
    pub open: Option<Arg>,
}

/// The whole words, and the one at the cursor, whose quote may still be open.
pub fn split(typed: &str) -> Option<(Vec<String>, String)> {
    let mut words = ["", "'", "\""].iter().find_map(|quote| shlex::split(&format!("{typed}_{quote}")))?;
    let current = words.pop()?.strip_suffix('_')?.to_owned();
    Some((words, current))
}

impl Line {
    pub fn read(mut flags: Command, words: &[String]) -> Self {
        flags.build();
        let name = flags.get_name().to_owned();
        let mut line = Self { name, flags, positional: Vec::new(), given: Vec::new(), open: None };
        words.iter().for_each(|word| line.take(word));
        line
    }

    pub fn has(&self, long: &str) -> bool {
        self.given.iter().any(|it| it.0 == long)
    }

    /// The shell has yet to expand a `~` in it.
    pub fn path(&self, long: &str) -> Option<PathBuf> {
        let typed = self.given.iter().rfind(|it| it.0 == long)?.1.as_deref()?;
        let at_home = typed.strip_prefix("~/").zip(std::env::home_dir());
        Some(at_home.map_or_else(|| typed.into(), |(rest, home)| home.join(rest)))
    }

    fn take(&mut self, word: &str) {
        if let Some(flag) = self.open.take() {
            self.note(flag, Some(word));
        } else if let Some(long) = word.strip_prefix("--") {
            let (long, value) = long.split_once('=').map_or((long, None), |(long, value)| (long, Some(value)));
            self.find(|it| it.get_long() == Some(long)).into_iter().for_each(|flag| self.note(flag, value));
        } else if let Some(letters) = word.strip_prefix('-').filter(|it| !it.is_empty()) {
            self.take_letters(letters);
        } else if let Some(part) = self.flags.find_subcommand(word) {
            self.flags = part.clone();
        } else {
            self.positional.push(word.into());
        }
    }

    fn take_letters(&mut self, letters: &str) {
        for (at, letter) in letters.char_indices() {
            let Some(flag) = self.find(|it| it.get_short() == Some(letter)) else { return };
            if flag.get_action().takes_values() {
                return self.note(flag, Some(&letters[at + letter.len_utf8()..]).filter(|it| !it.is_empty()));
            }
            self.note(flag, None);
        }
    }

    fn find(&self, is_it: impl Fn(&Arg) -> bool) -> Option<Arg> {
        self.flags.get_arguments().find(|it| is_it(it)).cloned()
    }

    fn note(&mut self, flag: Arg, value: Option<&str>) {
        if value.is_none() && flag.get_action().takes_values() {
            self.open = Some(flag);
        } else {
            self.given.push((flag.get_long().unwrap_or_default().into(), value.map(String::from)));
        }
    }
}
