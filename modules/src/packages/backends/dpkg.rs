//! dpkg's database, read from its files.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use sylvite_common::function::Result;

use crate::file::spot::{Last, Spot};
use crate::file::text;
use crate::packages::database::Database;

const STATUS: &str = "/var/lib/dpkg/status";

/// What a dpkg that runs, or that was killed, has not yet merged into the status file.
const JOURNAL: &str = "/var/lib/dpkg/updates";

#[derive(Default)]
struct Record<'a> {
    name: &'a str,
    architecture: &'a str,
    status: &'a str,
    version: &'a str,
    provides: &'a str,
}

pub fn database() -> Result<Arc<Database>> {
    let entries = fs::read_dir(JOURNAL).into_iter().flatten().flatten();
    let numbered = entries.filter(|it| it.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit));
    let mut files: Vec<PathBuf> = numbered.map(|it| it.path()).chain([STATUS.into()]).collect();
    files.sort();
    Database::kept(&files, || {
        let mut all = text::read(&Spot::at(STATUS.as_ref(), Last::Target)?)?;
        // One that has gone meanwhile has changed the status file, which the next look will notice.
        files[1..].iter().flat_map(fs::read).for_each(|entry| all.extend([&b"\n\n"[..], &entry].concat()));
        Ok(parse(&String::from_utf8_lossy(&all)))
    })
}

fn parse(text: &str) -> Database {
    let records: Vec<_> = text.split("\n\n").map(Record::parse).filter(|it| !it.name.is_empty()).collect();
    let own = records.iter().find(|it| it.name == "dpkg").map_or("", |it| it.architecture);
    let named = records.iter().map(|it| match [own, "all", ""].contains(&it.architecture) {
        true => (it.name.to_owned(), it),
        false => (format!("{}:{}", it.name, it.architecture), it),
    });
    let mut database =
        Database { native: [own, "all", "any"].map(|it| format!(":{it}")).into(), ..Database::default() };
    for (name, record) in named.collect::<BTreeMap<_, _>>() {
        let [selection, _, state] = record.status.split(' ').collect::<Vec<_>>()[..] else { continue };
        database.selections.insert(name.clone(), selection.to_owned());
        let list = match state {
            "not-installed" => continue,
            "installed" | "triggers-pending" | "triggers-awaited" => {
                let provided = record.provides.split(',').filter_map(|it| it.split_whitespace().next());
                database.provided.extend(provided.map(String::from));
                &mut database.installed
            }
            "config-files" => &mut database.removed,
            _ => &mut database.broken,
        };
        list.insert(name, vec![record.version.to_owned()]);
    }
    database
}

impl<'a> Record<'a> {
    fn parse(paragraph: &'a str) -> Self {
        let mut record = Self::default();
        for (field, value) in paragraph.lines().filter(|it| !it.starts_with(' ')).filter_map(|it| it.split_once(':')) {
            *match field {
                "Package" => &mut record.name,
                "Architecture" => &mut record.architecture,
                "Status" => &mut record.status,
                "Version" => &mut record.version,
                "Provides" => &mut record.provides,
                _ => continue,
            } = value.trim();
        }
        record
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_later_record_counts_and_another_architecture_is_named() {
        let record = |(name, architecture, status)| {
            format!(
                "Package: {name}\nStatus: {status}\nArchitecture: {architecture}\nVersion: 1\nDescription: x\n Package: y\n"
            )
        };
        let records = [
            ("dpkg", "arm64", "install ok installed"),
            ("libc", "armhf", "hold ok triggers-pending"),
            ("cut", "all", "install ok installed"),
            ("never", "arm64", "hold ok not-installed"),
            ("cut", "all", "install reinstreq half-installed"),
        ];
        let database = super::parse(&records.map(record).join("\n"));
        assert!(database.installed.keys().eq(["dpkg", "libc:armhf"]) && database.broken.keys().eq(["cut"]));
        assert_eq!(["dpkg:arm64", "libc:armhf"].map(|it| database.normal(it)), ["dpkg", "libc:armhf"]);
    }
}
