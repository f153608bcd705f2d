//! Runs the system's git, as a user and with credentials.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use sylvite_common::function::{Result, Unsupported};
use sylvite_macros::FromArgs;
use sylvite_render::Place;
use tempfile::TempPath;

use crate::fetching::http::{is_web, shown};
use crate::file::path::FilePath;
use crate::file::source::Found;
use crate::host::{Output, Tool, lend, operand};
use crate::shell_words::quote;

const TIMEOUT: Duration = Duration::from_secs(3600);

/// The password is in the environment, which other users cannot read.
const HELPER: &str = r#"!f() { printf 'username=%s\npassword=%s\n' "$SYLVITE_GIT_USER" "$SYLVITE_GIT_PASSWORD"; }; f"#;

/// Who runs git.
#[derive(FromArgs)]
pub struct Runner {
    pub user: Option<String>,
    /// It is for Windows alone.
    _password: Option<String>,
    _output_encoding: Option<Unsupported>,
}

/// What a remote is shown.
#[derive(FromArgs)]
pub struct Login {
    /// Private keys for SSH, as paths or salt:// URLs.
    identity: Option<Vec<FilePath>>,
    https_user: Option<String>,
    https_pass: Option<String>,
}

#[derive(Clone)]
pub struct Git {
    place: Place,
    tool: Tool,
    /// Copies of the master's keys, which end with the last that uses them.
    keys: Vec<Arc<TempPath>>,
}

impl Runner {
    pub fn git(&self, place: &Place) -> Git {
        let tool = Tool::new("git").user(self.user.as_deref().filter(|it| !it.is_empty())).timeout(Some(TIMEOUT));
        Git { place: place.clone(), tool: tool.env("GIT_TERMINAL_PROMPT", "0"), keys: Vec::new() }
    }
}

impl Login {
    /// The URL that it returns holds no password.
    pub fn apply(&self, runner: &Runner, place: &Place, saltenv: &str, url: &str) -> Result<(Git, String)> {
        if self.https_user.is_none() && self.https_pass.as_ref().is_some_and(|it| !it.is_empty()) {
            return Err("`https_pass` needs `https_user`".into());
        }
        let (mut git, mut options) = (runner.git(place), String::new());
        for key in self.identity.iter().flatten() {
            let copy = key.0.starts_with("salt://").then(|| copy_of(place, &key.0, saltenv, runner)).transpose()?;
            let path = copy.as_ref().map_or_else(|| key.clone().absolute(), |copy| Ok(FilePath::of(copy)))?;
            options += &format!(" -i {}", quote(&path.0));
            git.keys.extend(copy.map(Arc::new));
        }
        if !options.is_empty() {
            let ssh = "ssh -o BatchMode=yes -o IdentitiesOnly=yes -o StrictHostKeyChecking=accept-new";
            git.tool = git.tool.env("GIT_SSH_COMMAND", format!("{ssh}{options}"));
        }
        let Some(parsed) = Url::parse(url).ok().filter(|_| is_web(url)) else { return Ok((git, url.into())) };
        let decoded = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (user, password) = match &self.https_user {
            Some(_) if parsed.scheme() != "https" => return Err("Basic Auth only supported for HTTPS".into()),
            Some(user) => (user.clone(), self.https_pass.clone().unwrap_or_default()),
            None if parsed.username().is_empty() => return Ok((git, url.into())),
            None => (decoded(parsed.username()), decoded(parsed.password().unwrap_or_default())),
        };
        if [&user, &password].iter().any(|it| it.contains(char::is_control)) {
            return Err("The name or the password for git holds a control character".into());
        }
        // Only this server is told, and no other helper may store it.
        let helper = format!("credential.{}.helper", parsed.origin().ascii_serialization());
        git.tool = git.tool.args(["-c", "credential.helper=", "-c", &format!("{helper}={HELPER}")]);
        git.tool = git.tool.env("SYLVITE_GIT_USER", user).env("SYLVITE_GIT_PASSWORD", password);
        Ok((git, without_login(url)))
    }

    /// For a remote of the repository in `folder`.
    pub fn apply_within(
        &self,
        runner: &Runner,
        place: &Place,
        saltenv: &str,
        folder: &Path,
        remote: Option<&str>,
    ) -> Result<Git> {
        let find = || runner.git(place).at(folder).run(["ls-remote", "--get-url", "--"].into_iter().chain(remote));
        let url = self.https_user.as_ref().map(|_| find()).transpose()?.unwrap_or_default();
        Ok(self.apply(runner, place, saltenv, &url)?.0.at(folder))
    }
}

fn copy_of(place: &Place, url: &str, saltenv: &str, runner: &Runner) -> Result<TempPath> {
    let found = Found::at(place, url, saltenv)?.ok_or_else(|| format!("identity '{url}' does not exist."))?;
    lend(found.open()?, runner.user.as_deref())
}

pub fn without_login(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://").filter(|_| is_web(url)) else { return url.into() };
    let host = rest[..rest.find('/').unwrap_or(rest.len())].rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host..])
}

/// For messages. The user of an SSH URL is no secret.
pub fn named(url: &str) -> String {
    if is_web(url) { shown(url) } else { url.into() }
}

impl Git {
    pub fn at(mut self, folder: &Path) -> Self {
        self.tool = self.tool.cwd(folder);
        self
    }

    /// If the folder's own repository is damaged, git must not take one above it.
    pub fn confined_to(mut self, folder: &Path) -> Self {
        let real = folder.canonicalize().unwrap_or(folder.into());
        self.tool = self.tool.env("GIT_CEILING_DIRECTORIES", real.parent().unwrap_or(&real).to_string_lossy());
        self.at(folder)
    }

    pub fn output(&self, words: impl IntoIterator<Item: AsRef<str>>) -> Result<Output> {
        self.tool.clone().args(words).output(&self.place)
    }

    pub fn run(&self, words: impl IntoIterator<Item: AsRef<str>>) -> Result<String> {
        Ok(self.output(words)?.success()?.trim_end().into())
    }

    /// `None` if git answers with status 1, which is its no.
    pub fn ask(&self, words: impl IntoIterator<Item: AsRef<str>>) -> Result<Option<String>> {
        let output = self.output(words)?;
        if output.code == 1 { Ok(None) } else { Ok(Some(output.success()?.trim_end_matches('\n').into())) }
    }

    /// The commit that a name stands for.
    pub fn commit(&self, name: &str) -> Result<Option<String>> {
        self.ask(["rev-parse", "--verify", "--quiet", &format!("{}^{{commit}}", operand(name)?)])
    }

    /// `None` if HEAD is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        Ok(self.ask(["symbolic-ref", "--quiet", "HEAD"])?.map(|it| it.trim_start_matches("refs/heads/").into()))
    }
}

#[cfg(test)]
mod limits {

    use super::*;

    #[tokio::test]
    async fn one_run() {
        crate::host::may_take(3600, |place| {
            Runner { user: None, _password: None, _output_encoding: None }.git(place).tool
        })
        .await;
    }
}

#[cfg(test)]
mod tests {
    use sylvite_common::testing::Nowhere;

    use super::*;

    #[tokio::test]
    async fn a_password_needs_its_user() {
        let (runner, place) =
            (Runner { user: None, _password: None, _output_encoding: None }, Place::new(Arc::new(Nowhere)));
        let refusal = |user: Option<&str>| {
            let login =
                Login { identity: None, https_user: user.map(String::from), https_pass: Some("hunter2".into()) };
            login.apply(&runner, &place, "base", "https://example.com/app.git").err().map(|why| why.to_string())
        };
        assert_eq!([refusal(Some("ann")), refusal(None)], [None, Some("`https_pass` needs `https_user`".into())]);
    }
}
