//! /etc/fstab.

use std::collections::BTreeSet;
use std::path::Path;

use sylvite_common::Value;
use sylvite_common::function::{FromArg, Result};

use crate::system::config::ConfigFile;
use crate::system::words::{Commas, Line, join};

const KEYS: [&str; 6] = ["device", "name", "fstype", "opts", "dump", "pass_num"];

/// One device may stand for many of these.
const SHARED: &str =
    "none tmpfs sysfs proc fusectl debugfs securityfs devtmpfs cgroup nfs nfs4 glusterfs btrfs cifs overlay";

pub struct Fstab(pub ConfigFile);

#[derive(Clone)]
pub struct Entry {
    pub device: String,
    pub point: String,
    pub fstype: String,
    pub options: Vec<String>,
    pub dump: String,
    pub pass: String,
}

/// The fields that make a line the one that is meant. With none, it goes by the mount point and then the device.
pub struct MatchOn(pub Vec<usize>);

/// A list of mount options, or text with commas between them.
#[derive(Clone)]
pub struct Options(pub Vec<String>);

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Present,
    New,
    Changed,
}

impl Fstab {
    pub fn open(path: &Path) -> Result<Self> {
        ConfigFile::open(path).map(Self)
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.0.lines.iter().filter_map(|line| Entry::parse(line))
    }

    pub fn set(&mut self, new: &Entry, match_on: &MatchOn, keeps_old: bool) -> Outcome {
        let by_point = new.fstype != "swap" && self.entries().any(|it| it.agrees(new, &[1]));
        let fields = match &match_on.0[..] {
            [] if by_point || SHARED.split(' ').any(|it| it == new.fstype) => &[1],
            [] => &[0],
            given => given,
        };
        let mut outcome = Outcome::New;
        for line in &mut self.0.lines {
            let Some(old) = Entry::parse(line).filter(|it| it.agrees(new, fields)) else { continue };
            if !keeps_old && !old.agrees(new, &[0, 1, 2, 3, 4, 5]) {
                (*line, outcome) = (new.line(), Outcome::Changed);
            } else if outcome == Outcome::New {
                outcome = Outcome::Present;
            }
        }
        self.0.lines.extend((outcome == Outcome::New).then(|| new.line()));
        outcome
    }

    /// Returns whether there was such a line.
    pub fn remove(&mut self, point: &str, device: Option<&str>) -> bool {
        let is_meant = |it: Entry| {
            Path::new(&it.point) == Path::new(point) && device.is_none_or(|device| it.device == unescape(device))
        };
        self.0.lines.extract_if(.., |line| Entry::parse(line).is_some_and(is_meant)).count() > 0
    }
}

impl Entry {
    pub fn new(device: &str, point: &str, fstype: &str, options: &Options, [dump, pass]: [u32; 2]) -> Self {
        let point = Some(point.trim_end_matches('/')).filter(|it| !it.is_empty()).unwrap_or("/");
        let (dump, pass, options) = (dump.to_string(), pass.to_string(), options.0.clone());
        Self { device: unescape(device), point: unescape(point), fstype: fstype.into(), options, dump, pass }
    }

    fn parse(line: &str) -> Option<Self> {
        let mut words =
            line.split([' ', '\t']).filter(|it| !it.is_empty()).take_while(|it| !it.starts_with('#')).map(unescape);
        let (device, point, fstype) = (words.next()?, words.next()?, words.next()?);
        let options = words.next().unwrap_or("defaults".into()).split(',').map(String::from).collect();
        let [dump, pass] = [(); 2].map(|()| words.next().unwrap_or("0".into()));
        Some(Self { device, point, fstype, options, dump, pass })
    }

    fn agrees(&self, other: &Self, fields: &[usize]) -> bool {
        let [own, other] = [self, other].map(|it| {
            let (point, options) = (it.point.trim_end_matches('/').into(), join(BTreeSet::from_iter(&it.options), ","));
            [it.device.clone(), point, it.fstype.clone(), options, it.dump.clone(), it.pass.clone()]
        });
        fields.iter().all(|at| own[*at] == other[*at])
    }

    fn line(&self) -> String {
        let fields = [&self.device, &self.point, &self.fstype, &self.options.join(",")];
        let [device, point, fstype, options] = fields.map(|it| escape(it));
        format!("{device}\t\t{point}\t{fstype}\t{options}\t{} {}", self.dump, self.pass)
    }
}

impl FromArg for MatchOn {
    fn from_arg(value: Value) -> Result<Self, String> {
        let field = |key: &String| {
            KEYS.iter().position(|it| it == key).ok_or(format!("must be auto, or among {}", KEYS.join(", ")))
        };
        Commas::<String>::from_arg(value)?
            .0
            .iter()
            .filter(|it| *it != "auto")
            .map(field)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl FromArg for Options {
    fn from_arg(value: Value) -> Result<Self, String> {
        let options: Vec<String> = Commas::<Line>::from_arg(value)?.0.iter().map(|it| unescape(it)).collect();
        Ok(Self(if options.is_empty() { vec!["defaults".into()] } else { options }))
    }
}

pub fn escape(text: &str) -> String {
    let escaped = text.replace('\\', "\\134").replace(' ', "\\040").replace('\t', "\\011").replace('\n', "\\012");
    escaped.strip_prefix('#').map(|rest| format!("\\043{rest}")).unwrap_or(escaped)
}

/// Salt's users also write a space as `\ `.
pub fn unescape(text: &str) -> String {
    let pairs = [("\\ ", " "), ("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\043", "#"), ("\\134", "\\")];
    pairs.into_iter().fold(text.into(), |text: String, (code, character)| text.replace(code, character))
}

#[cfg(test)]
mod fuzz {
    use sylvite_fuzz::Fuzz;

    use super::*;

    #[test]
    fn an_entry_is_read_as_it_is_written() {
        Fuzz::new(["\\043a /mnt/a\\040b\\134 ext4 ro,x=é 0 2 # note", "tmpfs\t/t tmpfs"]).text(|line| {
            let Some(entry) = Entry::parse(line) else { return false };
            assert!(Entry::parse(&entry.line()).is_some_and(|again| again.agrees(&entry, &[0, 1, 2, 3])));
            true
        });
    }

    #[test]
    fn only_blanks_and_tabs_part_fields_and_each_is_escaped() {
        let entry = Entry::parse("a /b\u{a0}c \\043").unwrap();
        assert_eq!(entry.line(), "a\t\t/b\u{a0}c\t\\043\tdefaults\t0 0");
    }
}
