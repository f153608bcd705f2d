//! The keys of `external_auth.file` that start with `^`.

use std::path::PathBuf;

use super::{Options, lacks, parse, unknown};
use crate::Value;

const NAMES: &str = "field_separator filename filetype hashtype password_field realm username_field";

#[derive(Clone, Debug)]
pub struct PasswordFile {
    pub path: PathBuf,
    pub format: PasswordFormat,
}

#[derive(Clone, Debug)]
pub enum PasswordFormat {
    /// The fields count from 0.
    Text {
        hash: PasswordHash,
        separator: String,
        name_field: usize,
        password_field: usize,
    },
    Htpasswd,
    Htdigest {
        realm: String,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum PasswordHash {
    Plain,
    Md5,
    Sha256,
    Sha512,
}

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Htpasswd,
    Htdigest,
}

const KINDS: [(&str, Kind); 3] = [("text", Kind::Text), ("htpasswd", Kind::Htpasswd), ("htdigest", Kind::Htdigest)];
const HASHES: [(&str, PasswordHash); 4] = [
    ("plaintext", PasswordHash::Plain),
    ("md5", PasswordHash::Md5),
    ("sha256", PasswordHash::Sha256),
    ("sha512", PasswordHash::Sha512),
];

struct Section<'a> {
    options: &'a mut Options,
    written: &'a Value,
}

impl PasswordFile {
    pub(super) fn read(options: &mut Options, written: &Value) -> Option<Self> {
        let mut section = Section { options, written };
        section.refuse_unknown();
        let format = match section.get("^filetype", |it| parse::choice(it, &KINDS)).unwrap_or(Kind::Text) {
            Kind::Text => section.text_format(),
            Kind::Htpasswd => PasswordFormat::Htpasswd,
            Kind::Htdigest => PasswordFormat::Htdigest { realm: section.needed("^realm")? },
        };
        let name = section.needed("^filename")?;
        Some(Self { path: options.conf_dir.join(name), format })
    }
}

impl Section<'_> {
    /// With `^hashtype` misspelt, each hash in the file would be a password.
    fn refuse_unknown(&mut self) {
        for key in self.written.as_map().into_iter().flat_map(|map| map.keys()).map(Value::py_str) {
            if let Some(name) = key.strip_prefix('^').filter(|name| !NAMES.split(' ').any(|it| it == *name)) {
                self.options.error(&["external_auth", "file", &key], unknown("^", name, NAMES));
            }
        }
    }

    fn text_format(&mut self) -> PasswordFormat {
        let mut field = |key| self.get(key, |it| parse::integer(it, 1..=1000_usize)).map(|number| number - 1);
        let (name_field, password_field) =
            (field("^username_field").unwrap_or(0), field("^password_field").unwrap_or(1));
        if name_field == password_field {
            let why = "`^username_field` and `^password_field` are the same, so each name would be its own password";
            self.options.error(&["external_auth", "file"], why);
        }
        let hash = self.get("^hashtype", |it| parse::choice(it, &HASHES)).unwrap_or(PasswordHash::Plain);
        let separator = self.get("^field_separator", some_text).unwrap_or_else(|| ":".into());
        PasswordFormat::Text { hash, separator, name_field, password_field }
    }

    fn needed(&mut self, key: &str) -> Option<String> {
        self.get(key, some_text).or_else(|| lacks(self.options, "file", &format!("`{key}`")))
    }

    fn get<T>(&mut self, key: &str, parse: impl FnOnce(&Value) -> Result<T, String>) -> Option<T> {
        parse(self.written.get(key)?).map_err(|why| self.options.error(&["external_auth", "file", key], why)).ok()
    }
}

fn some_text(value: &Value) -> Result<String, String> {
    Some(parse::text(value)?).filter(|text| !text.is_empty()).ok_or_else(|| parse::expected("some text", value))
}
