//! A config as nested sections: what lines would do to it, how two differ, and the lines that lead from one to another.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::Rules;
use super::lines::{Line, is_exit};
use crate::shell::matches;

#[derive(Clone, Debug, Default)]
pub struct Tree(IndexMap<String, Tree>);

/// A line that comes or goes. A section's own change is listed before those of its lines.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    sections: Vec<String>,
    text: String,
    is_added: bool,
}

impl Tree {
    /// A config as the device shows it, where nothing is left to guess.
    pub fn of(lines: &[Line]) -> Self {
        let (mut tree, mut path) = (Self::default(), Vec::new());
        for line in lines.iter().filter(|line| !is_exit(&line.text)) {
            path.truncate(line.depth - usize::from(line.is_guess));
            path.push(line.text.clone());
            tree.section(&path);
        }
        tree
    }

    fn section(&mut self, path: &[String]) -> &mut Self {
        path.iter().fold(self, |tree, text| tree.0.entry(text.clone()).or_default())
    }

    fn find(&mut self, path: &[String]) -> Option<&mut Self> {
        path.iter().try_fold(self, |tree, text| tree.0.get_mut(text))
    }

    /// Does what the device is expected to do with the lines. In doubt, a line counts as a change.
    pub fn merge(&mut self, lines: &mut [Line], rules: &Rules) {
        let mut path = Vec::new();
        for line in lines.iter_mut().filter(|line| !is_exit(&line.text)) {
            path.truncate(line.depth);
            let section = self.section(&path);
            match line.text.strip_prefix("no ") {
                _ if section.0.contains_key(&line.text) => {}
                Some(subject) if section.remove(subject) => {}
                Some(subject) if !line.is_guess && matches(&rules.absent_unless_shown, subject) => line.may_fail = true,
                Some(_) => _ = section.0.insert(line.text.clone(), Self::default()),
                None => section.set(&line.text, rules),
            }
            path.push(line.text.clone());
        }
    }

    /// Removes the lines that start with those words, and says whether there were any.
    fn remove(&mut self, words: &str) -> bool {
        let count = self.0.len();
        self.0.retain(|text, _| {
            let parts = text.split_at_checked(words.len());
            !parts.is_some_and(|(head, rest)| {
                head.eq_ignore_ascii_case(words) && rest.chars().take(1).all(char::is_whitespace)
            })
        });
        self.0.len() < count
    }

    fn set(&mut self, text: &str, rules: &Rules) {
        self.0.shift_remove(&format!("no {text}"));
        if let Some(name) = rules.name_of(text) {
            self.0.shift_remove(&format!("no {name}"));
            self.0.retain(|other, _| !other.starts_with(name) || rules.name_of(other) != Some(name));
        }
        self.0.insert(text.to_owned(), Self::default());
    }

    pub fn changes_to(&self, new: &Self, rules: &Rules) -> Vec<Change> {
        let mut changes = Vec::new();
        self.compare(new, rules, &mut Vec::new(), &mut changes);
        changes
    }

    fn compare(&self, new: &Self, rules: &Rules, path: &mut Vec<String>, changes: &mut Vec<Change>) {
        // Without sequence numbers, a line can only be added at the end, so all that follows a difference is redone.
        let is_numbered = |text: &String| text.starts_with(|it: char| it.is_ascii_digit());
        let is_ordered = path.last().is_some_and(|it| matches(&rules.ordered, it)) && !self.0.keys().any(is_numbered);
        let in_order = self.0.keys().zip(new.0.keys()).take_while(|(old, new)| old == new).count();
        let stays =
            |at: usize, text: &String, other: &Self| other.0.contains_key(text) && (!is_ordered || at < in_order);
        let gone = self.0.iter().enumerate().filter(|(at, (text, _))| !stays(*at, text, new));
        let gone = gone.map(|(_, (text, old))| (text, Some(old), None));
        let kept_or_added = new.0.iter().enumerate();
        let kept_or_added = kept_or_added
            .map(|(at, (text, new))| (text, self.0.get(text).filter(|_| stays(at, text, self)), Some(new)));
        let empty = Self::default();
        for (text, old, new) in gone.chain(kept_or_added) {
            if old.is_none() || new.is_none() {
                changes.push(Change { sections: path.clone(), text: text.clone(), is_added: old.is_none() });
            }
            path.push(text.clone());
            old.unwrap_or(&empty).compare(new.unwrap_or(&empty), rules, path, changes);
            path.pop();
        }
    }

    /// Takes the changes back, and leaves whatever else has changed since.
    pub fn revert(&mut self, changes: &[Change], rules: &Rules) {
        for change in changes.iter().rev().filter(|it| it.is_added) {
            let is_bare = |section: &&mut Self| section.0.get(&change.text).is_some_and(|it| it.0.is_empty());
            if let Some(section) = self.find(&change.sections).filter(is_bare) {
                section.0.shift_remove(&change.text);
            }
        }
        for change in changes.iter().filter(|it| !it.is_added) {
            let section = self.section(&change.sections);
            let is_set_anew = |name| section.0.keys().any(|it| it.starts_with(name) && rules.name_of(it) == Some(name));
            if !rules.name_of(&change.text).is_some_and(is_set_anew) {
                section.0.entry(change.text.clone()).or_default();
            }
        }
    }

    /// Puts the lines in one order, wherever their order has no meaning.
    pub fn sort(&mut self, section: &str, rules: &Rules) {
        if !matches(&rules.ordered, section) {
            self.0.sort_keys();
        }
        self.0.iter_mut().for_each(|(text, inner)| inner.sort(text, rules));
    }

    pub fn render(&self, depth: usize) -> String {
        self.0.iter().map(|(text, inner)| format!("{:depth$}{text}\n{}", "", inner.render(depth + 1))).collect()
    }
}

/// Calls `each` with every change and, before it, the sections that have to be entered for it.
fn walk<'c>(changes: impl Iterator<Item = &'c Change>, mut each: impl FnMut(usize, &str, Option<&Change>) -> bool) {
    let mut open: Vec<&String> = Vec::new();
    for change in changes {
        open.truncate(open.iter().zip(&change.sections).take_while(|(open, wanted)| *open == wanted).count());
        for section in &change.sections[open.len()..] {
            each(open.len(), section, None);
            open.push(section);
        }
        if each(open.len(), &change.text, Some(change)) {
            open.push(&change.text);
        }
    }
}

/// Each line with `+` or `-`, under its sections.
pub fn describe(changes: &[Change]) -> String {
    let mut lines = Vec::new();
    walk(changes.iter(), |depth, text, change| {
        let sign = change.map_or(' ', |it| if it.is_added { '+' } else { '-' });
        lines.extend(text.lines().map(|text| format!("{sign}{:depth$}{text}", "")));
        true
    });
    lines.join("\n")
}

/// The lines that make the changes. Removals come first and last to first, since later lines refer to earlier ones.
pub fn commands(changes: &[Change], rules: &Rules) -> Vec<Line> {
    let added = || changes.iter().filter(|it| it.is_added);
    let set: HashSet<_> = added().filter_map(|it| Some((&it.sections, rules.name_of(&it.text)?))).collect();
    let is_replaced = |it: &Change| rules.name_of(&it.text).is_some_and(|name| set.contains(&(&it.sections, name)));
    let removed = changes.iter().rev().filter(|it| !it.is_added && !is_replaced(it));
    let mut lines = Vec::new();
    walk(removed.chain(added()), |depth, text, change| {
        let is_removed = change.is_some_and(|it| !it.is_added);
        let mut push = |text: String| lines.push(Line { depth, text, leaves: true, may_fail: true, is_guess: false });
        match text.strip_prefix("no ") {
            _ if !is_removed => push(text.to_owned()),
            Some(positive) => push(positive.to_owned()),
            // Some settings are unset only with their value and some only without, so both are tried.
            None => {
                let is_block = rules.blocks.iter().any(|it| it.start.is_in(text.lines().next().unwrap_or_default()));
                let whole = Some(text).filter(|_| !is_block);
                whole
                    .into_iter()
                    .chain(rules.name_of(text).filter(|it| Some(*it) != whole))
                    .for_each(|it| push(format!("no {it}")));
            }
        }
        !is_removed
    });
    lines
}
