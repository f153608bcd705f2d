//! The `.repo` files of dnf, yum and zypper. An edit leaves all other lines as they are.

use std::path::{Path, PathBuf};

use sylvite_common::function::{Error, FromArg, Result};
use sylvite_common::{Map, Value, map};

use super::{Edit, Terms, Write, differences, files_in, read};
use crate::packages::backends::Family;

struct File {
    path: PathBuf,
    /// The first has no name, and holds what comes before any heading.
    sections: Vec<Section>,
}

#[derive(Default)]
struct Section {
    name: String,
    /// Each is a heading, a comment, a blank line, or a setting with the lines that continue it.
    items: Vec<String>,
    is_new: bool,
}

fn folder(family: Family) -> &'static str {
    if family == Family::Zypper { "/etc/zypp/repos.d" } else { "/etc/yum.repos.d" }
}

fn files(family: Family) -> Result<Vec<File>> {
    files_in(folder(family), &["repo"]).into_iter().map(File::read).collect()
}

fn find(family: Family, name: &str) -> Result<Option<(File, usize)>> {
    let position = |file: &File| file.sections.iter().position(|it| it.name == name && !name.is_empty());
    Ok(files(family)?.into_iter().find_map(|file| position(&file).map(|at| (file, at))))
}

pub fn list(family: Family) -> Result<Map> {
    let mut all = Map::new();
    for file in files(family)? {
        for section in &file.sections[1..] {
            let mut shown = section.shown(family);
            shown.extend((family == Family::Dnf).then(|| ("file".into(), file.path.display().to_string().into())));
            all.insert(section.name.as_str().into(), shown.into());
        }
    }
    Ok(all)
}

pub fn get(family: Family, name: &str) -> Result<Map> {
    Ok(find(family, name)?.map(|(file, at)| file.sections[at].shown(family)).unwrap_or_default())
}

pub fn manage(family: Family, name: &str, terms: &Terms, others: Map) -> Result<Edit> {
    if name.is_empty()
        || name.starts_with(['-', '.'])
        || name.contains(|it: char| it.is_control() || "/[]".contains(it))
    {
        return Err(Error::Invocation(format!("'{}' cannot be the name of a repository", name.escape_debug())));
    }
    let (mut file, at) = find(family, name)?.map_or_else(|| File::with_new(family, name, terms), Ok)?;
    let section = &mut file.sections[at];
    let before = section.settings();
    for (key, value) in wishes(family, terms, others)? {
        section.set(&key, value);
    }
    terms.comments.iter().for_each(|it| section.set_comments(it));
    let after = section.settings();
    if !["baseurl", "mirrorlist", "metalink"].iter().any(|it| after.contains_key(*it)) {
        return Err(Error::Invocation("A repository needs a baseurl, a mirrorlist or a metalink".into()));
    }
    let changes = if section.is_new {
        map! { "repo" => name }
    } else {
        differences(&before, &after)
    };
    let writes = Vec::from_iter((!changes.is_empty()).then(|| file.write()));
    Ok(Edit { changes, writes, key: None })
}

pub fn remove(family: Family, name: &str) -> Result<Edit> {
    let without = |(mut file, at): (File, usize)| {
        file.sections.remove(at);
        file.write()
    };
    Ok(Edit { writes: Vec::from_iter(find(family, name)?.map(without)), ..Edit::default() })
}

/// The settings to make, or with an empty value to take out.
fn wishes(family: Family, terms: &Terms, mut all: Map) -> Result<Vec<(String, String)>> {
    all.extend(terms.humanname.iter().map(|it| ("name".into(), it.into())));
    all.extend(terms.is_enabled()?.map(|it| ("enabled".into(), it.into())));
    if family == Family::Zypper {
        all.extend(terms.refresh.map(|it| ("autorefresh".into(), it.into())));
        for (ours, theirs) in [("cache", "keeppackages"), ("url", "baseurl")] {
            let value = all.shift_remove(ours);
            all.extend(value.map(|it| (theirs.into(), it)));
        }
    }
    match ["baseurl", "mirrorlist"].map(|it| all.get(it).is_some_and(Value::is_truthy)) {
        [true, true] => {
            return Err(Error::Invocation("Only one of 'mirrorlist' and 'baseurl' can be specified".into()));
        }
        [true, false] => all.extend(map! { "mirrorlist" => "" }),
        [false, true] => all.extend(map! { "baseurl" => "" }),
        [false, false] => {}
    }
    let wish = |(key, value): (Value, Value)| {
        let key = key.py_str();
        let text = match value {
            _ if key.is_empty() || !key.chars().all(|it| it.is_ascii_alphanumeric() || "_-.".contains(it)) => {
                Err("is no setting".into())
            }
            Value::Bool(is_on) => Ok(u8::from(is_on).to_string()),
            value => Option::<Vec<String>>::from_arg(value).map(|it| it.unwrap_or_default().join(" ")),
        };
        text.map(|it| (key.clone(), it))
            .map_err(|why| Error::Invocation(format!("Argument '{}' {why}", key.escape_debug())))
    };
    all.into_iter().map(wish).collect()
}

impl File {
    fn read(path: PathBuf) -> Result<Self> {
        let mut sections = vec![Section::default()];
        for line in read(&path)?.lines() {
            let heading = line.strip_prefix('[').and_then(|it| it.split_once(']'));
            sections.extend(heading.map(|it| Section { name: it.0.into(), ..Section::default() }));
            let Some(Section { items, .. }) = sections.last_mut() else { continue };
            let continues = line.starts_with([' ', '\t']) && !line.trim().is_empty();
            match items.last_mut().filter(|it| continues && setting(it).is_some()) {
                Some(last) => *last += &format!("\n{line}"),
                None => items.push(line.into()),
            }
        }
        Ok(Self { path, sections })
    }

    fn with_new(family: Family, name: &str, terms: &Terms) -> Result<(Self, usize)> {
        let chosen = terms.file.clone().filter(|it| it.is_absolute() && it.extension().is_some_and(|it| it == "repo"));
        let mut file = Self::read(chosen.unwrap_or_else(|| Path::new(folder(family)).join(format!("{name}.repo"))))?;
        file.sections.push(Section {
            name: name.into(),
            items: vec![format!("[{name}]"), format!("name={name}"), String::new()],
            is_new: true,
        });
        let at = file.sections.len() - 1;
        Ok((file, at))
    }

    /// One that is left without a repository is removed.
    fn write(self) -> Write {
        let text: String = self.sections.iter().flat_map(|it| &it.items).map(|it| format!("{it}\n")).collect();
        Write { path: self.path, content: (self.sections.len() > 1).then_some(text) }
    }
}

impl Section {
    fn settings(&self) -> Map {
        let shown = |(key, value): (&str, String)| {
            (key.into(), if key.ends_with("password") { Value::secret(value) } else { value.into() })
        };
        let mut all: Map = self.items.iter().filter_map(|it| setting(it)).map(shown).collect();
        let comments: Vec<_> = self.items.iter().filter_map(|it| it.strip_prefix('#')).map(str::trim).collect();
        all.extend((!comments.is_empty()).then(|| ("comments".into(), comments.into())));
        all
    }

    fn shown(&self, family: Family) -> Map {
        let mut all = self.settings();
        if family == Family::Zypper {
            all.values_mut()
                .filter(|it| matches!(it.as_str(), Some("0" | "1")))
                .for_each(|it| *it = (it.py_str() == "1").into());
            all.insert("alias".into(), self.name.as_str().into());
        }
        all
    }

    fn set(&mut self, key: &str, value: String) {
        let lines: Vec<_> = value.split(['\n', '\r']).map(str::trim).filter(|it| !it.is_empty()).collect();
        let found = self
            .items
            .iter()
            .enumerate()
            .rev()
            .find_map(|(at, it)| Some((at, setting(it).filter(|it| it.0 == key)?.1)));
        // A repository that does not say is enabled.
        let old = found.as_ref().map_or(if key == "enabled" && !self.is_new { "1" } else { "" }, |it| &it.1);
        if truth(old) == truth(&lines.join("\n")) {
            return;
        }
        // The indent keeps a further line of the value from being a heading or a setting.
        let item = (!lines.is_empty()).then(|| format!("{key}={}", lines.join("\n ")));
        let end = self.end();
        self.items.splice(found.map_or(end..end, |it| it.0..it.0 + 1), item);
    }

    fn set_comments(&mut self, comments: &[String]) {
        self.items.retain(|it| !it.starts_with('#'));
        let end = self.end();
        self.items.splice(end..end, comments.iter().flat_map(|it| it.split(['\n', '\r'])).map(|it| format!("# {it}")));
    }

    /// Where its last setting ends.
    fn end(&self) -> usize {
        self.items.iter().rposition(|it| setting(it).is_some()).map_or(1, |it| it + 1)
    }
}

fn setting(item: &str) -> Option<(&str, String)> {
    let (key, value) = item.split_once('=').filter(|_| !item.trim_start().starts_with(['#', ';', '[']))?;
    Some((key.trim(), value.trim().lines().map(str::trim).collect::<Vec<_>>().join("\n")))
}

/// One spelling for each of yes and no.
fn truth(value: &str) -> &str {
    match value.to_lowercase().as_str() {
        "true" | "yes" | "on" => "1",
        "false" | "no" | "off" => "0",
        _ => value,
    }
}
