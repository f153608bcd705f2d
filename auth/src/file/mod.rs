//! A file of names and passwords, read at each login so that a change needs no restart.

mod hashes;
mod md5_crypt;

use std::sync::Arc;
use std::time::Duration;

use sylvite_common::config::{PasswordFile, PasswordFormat, PasswordHash};

use crate::gate::Gate;
use crate::support::{read_file, same_secret, unavailable, wrong};
use crate::{Account, Refusal};

/// Hashes are slow on purpose, and must leave the processors to jobs.
const AT_ONCE: usize = 2;
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_MIB: u64 = 16;

pub struct Passwords {
    file: Arc<PasswordFile>,
    gate: Gate,
}

struct Line<'a> {
    number: usize,
    name: &'a str,
    stored: &'a str,
}

impl Passwords {
    pub fn new(file: &PasswordFile) -> Self {
        Self { file: Arc::new(file.clone()), gate: Gate::new("the password file", AT_ONCE, TIMEOUT) }
    }

    pub async fn check(&self, name: &str, password: &str) -> Result<Account, Refusal> {
        let (file, name, password) = (self.file.clone(), name.to_owned(), password.to_owned());
        self.gate.run_blocking(move || check(&file, &name, &password).map(|()| Account::new(name, Vec::new()))).await
    }
}

fn check(file: &PasswordFile, name: &str, password: &str) -> Result<(), Refusal> {
    let (bytes, path) = (read_file(&file.path, MAX_MIB)?, file.path.display());
    let (lines, first_bad) = lines(&bytes, &file.format);
    let Some(line) = lines.iter().find(|line| line.name == name) else {
        // The same work as for a name that is there, so that the time does not tell which are.
        std::hint::black_box(lines.first().map(|line| verify(&file.format, line, password)));
        let note = first_bad.map(|number| format!(", whose line {number} cannot be read")).unwrap_or_default();
        return Err(wrong(format_args!("the name is not in {path}{note}")));
    };
    match verify(&file.format, line, password) {
        Ok(true) => Ok(()),
        Ok(false) => Err(wrong("the password is wrong")),
        Err(why) => Err(unavailable(format_args!("{path}, line {}: {why}", line.number))),
    }
}

/// The lines that count, and the number of the first that makes no sense.
fn lines<'a>(bytes: &'a [u8], format: &PasswordFormat) -> (Vec<Line<'a>>, Option<usize>) {
    let (mut lines, mut first_bad) = (Vec::new(), None);
    let end = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
    let numbered = bytes.split(|byte| *byte == end).map(<[u8]>::trim_ascii).zip(1..);
    for (line, number) in numbered.filter(|(line, _)| !line.is_empty() && !line.starts_with(b"#")) {
        match str::from_utf8(line).ok().and_then(|line| fields(line, format)) {
            Some((name, stored, true)) => lines.push(Line { number, name, stored }),
            Some(_) => {}
            None => first_bad = first_bad.or(Some(number)),
        }
    }
    (lines, first_bad)
}

/// The name, what is stored of the password, and whether the line is for this realm.
fn fields<'a>(line: &'a str, format: &PasswordFormat) -> Option<(&'a str, &'a str, bool)> {
    let field = |separator: &str, index| line.split(separator).nth(index);
    match format {
        PasswordFormat::Text { separator, name_field, password_field, .. } => {
            Some((field(separator, *name_field)?, field(separator, *password_field)?, true))
        }
        PasswordFormat::Htpasswd => Some((field(":", 0)?, field(":", 1)?, true)),
        PasswordFormat::Htdigest { realm } => Some((field(":", 0)?, field(":", 2)?, field(":", 1)? == realm)),
    }
}

fn verify(format: &PasswordFormat, line: &Line, password: &str) -> Result<bool, &'static str> {
    Ok(match format {
        PasswordFormat::Text { hash: PasswordHash::Plain, .. } => same_secret(password, line.stored),
        PasswordFormat::Text { hash, .. } => hashes::is_hex_digest(*hash, password, line.stored),
        PasswordFormat::Htpasswd => hashes::is_apache_hash(password, line.stored)?,
        PasswordFormat::Htdigest { realm } => {
            hashes::is_hex_digest(PasswordHash::Md5, &format!("{}:{realm}:{password}", line.name), line.stored)
        }
    })
}

#[cfg(test)]
mod limits {

    use super::*;
    use crate::limits::crowd;

    #[tokio::test(start_paused = true)]
    async fn at_once_and_for_how_long() {
        let backend = Passwords::new(&PasswordFile { path: "a".into(), format: PasswordFormat::Htpasswd });
        assert_eq!(crowd(&backend.gate).await, (2, 30));
    }
}
