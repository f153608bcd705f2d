//! An INI file, in which all that is not changed stays as it was written.

use std::path::PathBuf;

use sylvite_common::function::{Error, Result};
use sylvite_common::{Map, Value};

use crate::system::config::ConfigFile;

pub struct Ini {
    file: ConfigFile,
    items: Vec<Item>,
    /// Empty for blanks.
    separator: String,
    pub no_spaces: bool,
}

struct Item {
    /// Empty before the first heading.
    section: String,
    /// With the lines that continue it.
    text: String,
    option: Option<(String, String)>,
}

impl Ini {
    pub fn open(path: PathBuf, separator: &str) -> Result<Self> {
        let (file, separator) = (ConfigFile::open(path)?, separator.trim().to_owned());
        let (mut items, mut section) = (Vec::<Item>::new(), "");
        for line in &file.lines {
            let is_note = line.trim().is_empty() || is_comment(line);
            let continued = items.last_mut().filter(|it| !is_note && indent(line).len() > indent(&it.text).len());
            if let Some(Item { text, option: Some((_, value)), .. }) = continued.filter(|_| heading(line).is_none()) {
                [text, value].into_iter().for_each(|it| it.extend(["\n", line]));
                continue;
            }
            section = heading(line).unwrap_or(section);
            let option = option(line, &separator).filter(|_| !is_note && heading(line).is_none());
            let option = option.map(|(key, value)| (key.into(), value.into()));
            items.push(Item { section: section.into(), text: line.clone(), option });
        }
        Ok(Self { file, items, separator, no_spaces: false })
    }

    pub fn save(mut self) -> Result<()> {
        self.file.lines = self.items.iter().flat_map(|it| it.text.split('\n')).map(String::from).collect();
        self.file.save()
    }

    pub fn sections(&self) -> Vec<String> {
        let all: Map = self.items.iter().map(|it| ((&it.section).into(), Value::Null)).collect();
        all.keys().filter(|it| it.is_truthy()).map(Value::py_str).collect()
    }

    pub fn has(&self, section: &str) -> bool {
        self.items.iter().any(|it| it.section == section)
    }

    /// Of a key that repeats, the last value.
    pub fn options(&self, section: &str) -> Map {
        let options = self.items.iter().filter(|it| it.section == section).filter_map(|it| it.option.as_ref());
        options.map(|(key, value)| (key.into(), value.into())).collect()
    }

    pub fn add_section(&mut self, section: &str) -> Result<()> {
        if self.has(section) || section.is_empty() {
            return Ok(());
        } else if section.contains(char::is_control) {
            return Err(Error::Invocation(format!("'{}' cannot be the name of a section", section.escape_debug())));
        }
        if let Some(last) = self.items.last().filter(|it| !it.text.trim().is_empty()) {
            self.items.push(Item { section: last.section.clone(), text: String::new(), option: None });
        }
        self.items.push(Item { section: section.into(), text: format!("[{section}]"), option: None });
        Ok(())
    }

    pub fn remove_section(&mut self, section: &str) {
        self.items.retain(|it| it.section != section);
    }

    /// Returns the value that it replaced, null for a new key, or `None` if nothing changed.
    pub fn set(&mut self, section: &str, key: &str, value: &str) -> Result<Option<Value>> {
        let mut new = self.item(section, key, value)?;
        let copies: Vec<usize> = (0..self.items.len()).filter(|at| self.items[*at].is(section, key)).collect();
        let Some(&first) = copies.first() else { return self.insert(new, key).map(|()| Some(Value::Null)) };
        let mut others = copies.iter().map(|at| &self.items[*at].option).filter(|it| **it != new.option);
        let Some(Some((_, old))) = others.next_back().cloned() else { return Ok(None) };
        new.text = indented(&new.text, indent(&self.items[first].text));
        self.remove(section, key);
        self.items.insert(first, new);
        Ok(Some(old.into()))
    }

    pub fn remove(&mut self, section: &str, key: &str) -> Option<Value> {
        let old = self.options(section).shift_remove(key);
        self.items.retain(|it| !it.is(section, key));
        old
    }

    /// In the place of the same key as a comment, or else at the end of its section.
    fn insert(&mut self, mut new: Item, key: &str) -> Result<()> {
        self.add_section(&new.section)?;
        let own: Vec<usize> = (0..self.items.len()).filter(|at| self.items[*at].section == new.section).collect();
        // Lines that are indented further would be read as part of its value.
        if let Some(neighbour) = own.iter().map(|at| &self.items[*at]).rfind(|it| it.option.is_some()) {
            new.text = indented(&new.text, indent(&neighbour.text));
        }
        let is_example = |text: &str| {
            text.starts_with('#') && option(text.trim_start_matches('#'), &self.separator).is_some_and(|it| it.0 == key)
        };
        match own.iter().find(|at| is_example(&self.items[**at].text)) {
            Some(at) => self.items[*at] = new,
            None => {
                let last = own.iter().rfind(|at| !self.items[**at].text.trim().is_empty());
                self.items.insert(last.map_or(0, |at| at + 1), new);
            }
        }
        Ok(())
    }

    /// It must read back as the same one option.
    fn item(&self, section: &str, key: &str, value: &str) -> Result<Item> {
        let text = match self.separator.as_str() {
            "" => format!("{key} {value}"),
            separator if self.no_spaces => format!("{key}{separator}{value}"),
            separator => format!("{key} {separator} {value}"),
        };
        let is_key = option(&text, &self.separator).is_some_and(|it| it.0 == key);
        let continues = |line: &str| !indent(line).is_empty() && !line.trim().is_empty() && heading(line).is_none();
        if !is_key || key.contains(char::is_control) || key.starts_with(['#', ';', '[']) {
            return Err(Error::Invocation(format!("'{}' cannot be the name of an option", key.escape_debug())));
        } else if value.contains(['\r', '\0']) || !value.split('\n').skip(1).all(continues) {
            return Err(Error::Invocation(format!("Further lines of the value of '{key}' must be indented")));
        }
        Ok(Item { section: section.into(), text, option: Some((key.into(), value.into())) })
    }
}

impl Item {
    fn is(&self, section: &str, key: &str) -> bool {
        self.section == section && self.option.as_ref().is_some_and(|it| it.0 == key)
    }
}

fn heading(line: &str) -> Option<&str> {
    line.trim().strip_prefix('[')?.strip_suffix(']').filter(|it| !it.is_empty())
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with(['#', ';'])
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// A value of several lines has its own indents, which count from the margin.
fn indented(text: &str, indent: &str) -> String {
    format!("{}{text}", if text.contains('\n') { "" } else { indent })
}

fn option<'a>(line: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let line = line.trim_start();
    let (key, value) = if separator.is_empty() { line.split_once([' ', '\t']) } else { line.split_once(separator) }?;
    Some((key.trim_end(), value.trim())).filter(|it| !it.0.is_empty())
}

#[cfg(test)]
mod fuzz {
    use sylvite_fuzz::Fuzz;

    use super::*;

    #[test]
    fn an_option_that_is_set_is_there() {
        let folder = tempfile::tempdir().unwrap();
        Fuzz::new(["top = 1\n; note\n[a]\n  k = é\n    more\n#new = 0\n\n[b]\nk=2\nflag\n"]).cases(500).text(
            move |text| {
                let path = folder.path().join("a.ini");
                std::fs::write(&path, text).unwrap();
                let Ok(mut ini) = Ini::open(path, "=") else { return false };
                let had = ini.options("a").contains_key("k");
                for key in ["k", "new"] {
                    ini.set("a", key, "x").unwrap();
                    assert_eq!(ini.options("a").get(key), Some(&"x".into()));
                }
                had
            },
        );
    }
}
