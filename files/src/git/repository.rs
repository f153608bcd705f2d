//! A local copy of a git repository, kept by the system's `git`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use sylvite_common::config::GitOrigin;
use sylvite_common::{files, lock};
use tokio::process::Command;

use crate::{blocking, hash};

const TIMEOUT: Duration = Duration::from_secs(600);

/// A checkout that nobody has asked for in this long is removed at the next fetch.
const KEEP_CHECKOUT: Duration = Duration::from_secs(3600);

/// Files come out as they were committed, and a repository cannot have a filter run on them.
const ATTRIBUTES: &str = "* -text -eol -ident -filter -working-tree-encoding\n";

/// The password is in the environment, which other users cannot read.
const HELPER: &str = r#"!f() { printf 'username=%s\npassword=%s\n' "$SYLVITE_USER" "$SYLVITE_PASSWORD"; }; f"#;

const LOCK: &str = "update.lk";

/// The commit of each branch and tag.
type References = BTreeMap<String, String>;

pub struct Repository {
    origin: GitOrigin,
    dir: PathBuf,
    references: Mutex<Arc<References>>,
    fetching: tokio::sync::Mutex<()>,
    checking_out: tokio::sync::Mutex<()>,
}

impl Repository {
    /// Any number of repositories can share `cache`. Nothing is done until [`Self::fetch`].
    pub fn new(origin: GitOrigin, cache: &Path) -> Self {
        let dir = cache.join(&hash::name_for(origin.url.as_bytes())[..32]);
        Self {
            origin,
            dir,
            references: Mutex::default(),
            fetching: Default::default(),
            checking_out: Default::default(),
        }
    }

    /// Brings every branch and tag up to date. After a failure, those of the last fetch can still be checked out,
    /// even if that was by an earlier process.
    pub async fn fetch(&self) -> Result<(), String> {
        let _turn = self.fetching.lock().await;
        let (dir, url) = (self.dir.clone(), self.origin.url.clone());
        let prepared = blocking(move || prepare(&dir, &url).map_err(|cause| format!("{}: {cause}", dir.display())));
        let fetched = async {
            prepared.await?;
            let fetched = match self.is_locked().await? {
                true => Ok(String::new()),
                false => self.run(self.git_with_credentials().args(["fetch", "--quiet", "--prune", "origin"])).await,
            };
            let format = "--format=%(refname:lstrip=2) %(objectname)";
            let listed = self.run(self.git().args(["for-each-ref", format, "refs/heads", "refs/tags"])).await?;
            // In reverse, so that a branch wins over a tag of the same name.
            let pairs = listed.lines().rev().filter_map(|line| line.split_once(' '));
            *lock(&self.references) = Arc::new(pairs.map(|(name, id)| (name.to_owned(), id.to_owned())).collect());
            fetched.map(drop)
        };
        let fetched = fetched.await.map_err(|why| format!("cannot fetch {}: {why}", self.origin));
        let (_turn, trees) = (self.checking_out.lock().await, self.dir.join("trees"));
        fetched.and(blocking(move || remove_unused(&trees).map_err(|it| format!("{}: {it}", trees.display()))).await)
    }

    /// Without its password.
    pub fn name(&self) -> String {
        self.origin.to_string()
    }

    /// While it is locked, a fetch brings nothing new, in this process or a later one. Returns whether that changed.
    pub async fn set_locked(&self, is_locked: bool) -> Result<bool, String> {
        let (_turn, dir) = (self.fetching.lock().await, self.dir.clone());
        let change = move || match is_locked {
            true => files::make_private_dir(&dir).and_then(|()| files::create(&dir.join(LOCK), b"", 0o600)),
            false => (files::if_found(fs::remove_file(dir.join(LOCK))).map(|removed| removed.is_some()))
                .map_err(files::FileError::on("delete", &dir.join(LOCK))),
        };
        blocking(move || change().map_err(|error| error.to_string())).await
    }

    async fn is_locked(&self) -> Result<bool, String> {
        let path = self.dir.join(LOCK);
        blocking(move || Ok(path.exists())).await
    }

    /// Deletes the local copy. Nothing can be checked out until the next fetch.
    pub async fn clear(&self) -> Result<(), String> {
        let (_turns, dir) = ((self.fetching.lock().await, self.checking_out.lock().await), self.dir.clone());
        if self.is_locked().await? {
            return Err(format!("{} is locked, so it could not be fetched again", self.origin));
        }
        *lock(&self.references) = Arc::default();
        let remove = move || {
            // Under another name, so that what a crash leaves of it is never taken for a copy.
            let doomed = dir.with_extension("old");
            files::if_found(fs::remove_dir_all(&doomed))?;
            files::if_found(fs::rename(&dir, &doomed))?.map_or(Ok(()), |()| fs::remove_dir_all(&doomed))
        };
        let removed = blocking(move || remove().map_err(|cause| cause.to_string())).await;
        removed.map_err(|why| format!("cannot delete the copy of {}: {why}", self.origin))
    }

    /// The names of the branches and tags, in order.
    pub fn references(&self) -> Vec<String> {
        lock(&self.references).keys().cloned().collect()
    }

    pub fn has(&self, branch_or_tag: &str) -> bool {
        lock(&self.references).contains_key(branch_or_tag)
    }

    /// A folder with the files of a branch, a tag or a full commit id, or `None` if there is none of that name. It
    /// never changes, and lasts an hour. Its symlinks may point anywhere, so read it through [`super::confined`].
    pub async fn checkout(&self, reference: &str) -> Result<Option<PathBuf>, String> {
        let is_id = reference.len() == 40 && reference.bytes().all(|it| it.is_ascii_hexdigit());
        let known = lock(&self.references).get(reference).cloned();
        let Some(id) = known.or_else(|| is_id.then(|| reference.to_owned())) else { return Ok(None) };
        let (_turn, tree) = (self.checking_out.lock().await, self.dir.join("trees").join(&id));
        let path = tree.clone();
        if !blocking(move || Ok(File::open(path).and_then(|it| it.set_modified(SystemTime::now())).is_ok())).await? {
            let written = self.write_tree(&id, tree.clone()).await;
            written.map_err(|why| format!("cannot check out {reference} of {}: {why}", self.origin))?;
        }
        Ok(Some(tree))
    }

    async fn write_tree(&self, id: &str, tree: PathBuf) -> Result<(), String> {
        let text = |cause: io::Error| cause.to_string();
        let stage = tempfile::tempdir_in(self.dir.join("trees")).map_err(text)?;
        let work = stage.path().join("work");
        fs::create_dir(&work).map_err(text)?;
        let mut git = self.git();
        git.env("GIT_INDEX_FILE", stage.path().join("index")).env("GIT_WORK_TREE", &work);
        self.run(git.args(["read-tree", "--reset", "-u", id])).await?;
        let keep = move || {
            // After a power cut, a checkout must not be there with its files empty.
            sync_tree(&work)?;
            // Another process may have been quicker.
            fs::rename(&work, &tree).or_else(|cause| if tree.is_dir() { Ok(()) } else { Err(cause) })?;
            stage.close()
        };
        blocking(move || keep().map_err(text)).await
    }

    fn git(&self) -> Command {
        let mut git = Command::new("git");
        git.env("GIT_DIR", self.dir.join("repository")).env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        git.env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE").stdin(Stdio::null()).kill_on_drop(true);
        git
    }

    fn git_with_credentials(&self) -> Command {
        let (mut git, origin) = (self.git(), &self.origin);
        if let Some((password, server)) = origin.password.as_ref().zip(server_of(&origin.url)) {
            git.env("SYLVITE_USER", origin.user.as_deref().unwrap_or_default()).env("SYLVITE_PASSWORD", password);
            // A server that this one redirects to is not told, and no other helper may store it.
            git.args(["-c", "credential.helper=", "-c", &format!("credential.{server}.helper={HELPER}")]);
        }
        if let Some(key) = &origin.privkey {
            let ssh = r#"ssh -o BatchMode=yes -o IdentitiesOnly=yes -i "$SYLVITE_KEY""#;
            git.env("SYLVITE_KEY", key).env("GIT_SSH_COMMAND", ssh);
        }
        if origin.skip_tls_check {
            git.args(["-c", "http.sslVerify=false"]);
        }
        git
    }

    async fn run(&self, git: &mut Command) -> Result<String, String> {
        let ran = tokio::time::timeout(TIMEOUT, git.output()).await;
        let ran = ran.map_err(|_| format!("git took more than {} s", TIMEOUT.as_secs()))?;
        let output = ran.map_err(|cause| format!("cannot run git: {cause}"))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let said = String::from_utf8_lossy(&output.stderr).replace(&self.origin.url, &self.origin.to_string());
        Err(said.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

/// The scheme, host and port of a URL.
fn server_of(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://")?;
    let host = rest.split(['/', '?', '#']).next()?.rsplit('@').next()?;
    Some(format!("{scheme}://{host}"))
}

/// Lays out a bare repository. The URL goes in its config, since it may hold a password and arguments are public.
fn prepare(dir: &Path, url: &str) -> io::Result<()> {
    let repository = dir.join("repository");
    if repository.join("HEAD").exists() {
        return Ok(());
    }
    files::make_private_dir(dir).map_err(|error| error.cause)?;
    for folder in ["trees", "repository/objects", "repository/refs", "repository/info"] {
        fs::create_dir_all(dir.join(folder))?;
    }
    let url = url.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    let config = format!(
        "[core]\nbare = true\nsymlinks = true\n[gc]\nautoDetach = false\n[remote \"origin\"]\nurl = \"{url}\"\n\
         fetch = +refs/heads/*:refs/heads/*\nfetch = +refs/tags/*:refs/tags/*\n"
    );
    for (name, text) in [("config", &*config), ("info/attributes", ATTRIBUTES), ("HEAD", "ref: refs/heads/master\n")] {
        files::replace(&repository.join(name), text.as_bytes(), 0o600).map_err(|error| error.cause)?;
    }
    Ok(())
}

fn sync_tree(top: &Path) -> io::Result<()> {
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            match entry.file_type()? {
                kind if kind.is_dir() => folders.push(entry.path()),
                kind if kind.is_file() => File::open(entry.path())?.sync_data()?,
                _ => {}
            }
        }
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}

fn remove_unused(trees: &Path) -> io::Result<()> {
    for entry in fs::read_dir(trees).into_iter().flatten().flatten() {
        if entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age > KEEP_CHECKOUT) {
            // Under another name, so that what a crash leaves of it is never taken for a checkout.
            let doomed = entry.path().with_extension("old");
            fs::rename(entry.path(), &doomed)?;
            fs::remove_dir_all(doomed)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod limits {

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn one_command() {
        let (repository, start) =
            (Repository::new(GitOrigin::default(), Path::new("unused")), tokio::time::Instant::now());
        let error = repository.run(Command::new("sleep").arg("3600").kill_on_drop(true)).await.unwrap_err();
        assert_eq!((&*error, start.elapsed().as_secs()), ("git took more than 600 s", 10 * 60));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_remotes_own_server_gets_the_password() {
        let (url, user, password) = ("https://me@git.example:8443/a@b.git".into(), "me".into(), "sesame".into());
        let origin = GitOrigin { url, user: Some(user), password: Some(password), ..GitOrigin::default() };
        let dir = tempfile::tempdir().unwrap();
        let (repository, question) = (Repository::new(origin, dir.path()), dir.path().join("question"));
        for (server, is_told) in [
            ("https://git.example:8443", true),
            ("https://me@git.example:8443", true),
            ("https://git.example", false),
            ("http://git.example:8443", false),
            ("https://other.example:8443", false),
        ] {
            fs::write(&question, format!("url={server}/a.git\n")).unwrap();
            let mut git = repository.git_with_credentials();
            git.args(["credential", "fill"]).env("GIT_ASKPASS", "").stdin(File::open(&question).unwrap());
            assert_eq!(repository.run(&mut git).await.is_ok_and(|it| it.contains("sesame")), is_told, "{server}");
        }
    }
}
