//! `cmd.script`: fetches a script and runs a private copy of it.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use nix::unistd::Uid;
use sylvite_common::capability::Capabilities;
use sylvite_common::function::{FromArg, Kwargs, Reply, Result};
use sylvite_common::job::Call;
use sylvite_common::{Map, Value, map};
use sylvite_macros::{FromArgs, function};
use sylvite_render::{Place, Renderer};
use tempfile::TempPath;

use crate::file::source::{Found, Template, variables};
use crate::host::find_user;
use crate::shell_words;

#[derive(FromArgs)]
pub struct Script {
    /// A salt:// or web URL, or a path on the minion.
    source: String,
    /// A list, or a line that is split into words. No shell expands them.
    args: Option<Value>,
    /// The folder to run in.
    cwd: Option<String>,
    /// The script's input.
    stdin: Option<Value>,
    /// The user to run as.
    runas: Option<String>,
    /// With jinja, the script is rendered first.
    #[default(())]
    template: Template,
    /// Variables for the template.
    context: Option<Map>,
    /// Variables that `context` may override.
    defaults: Option<Map>,
    /// The environment of a salt:// source.
    saltenv: Option<String>,
    /// Starts the script and returns at once.
    #[default(false)]
    bg: bool,
}

/// Runs a script and returns its `pid`, `retcode`, `stdout` and `stderr`. It also takes the options of cmd.run_all.
#[function("cmd.script", example = "salt '*' cmd.script salt://scripts/report.sh args='--days 7'")]
pub async fn script(
    place: &dyn Capabilities,
    #[flatten(source, args, cwd, stdin, runas)] script: Script,
    options: Kwargs,
) -> Result<Reply> {
    Place::of(place)?.run(move |place| script.run(&place, options.0)).await?
}

impl Script {
    fn run(self, place: &Place, mut options: Map) -> Result<Reply> {
        let opts = sylvite_common::capability::opts(&*place.capabilities);
        let saltenv = self.saltenv.as_deref().or_else(|| opts.get("saltenv")?.as_str()).unwrap_or("base");
        let Some(found) = Found::at(place, &self.source, saltenv)? else {
            let missed = map! { "pid" => 0, "retcode" => 1, "stdout" => "", "stderr" => "", "cache_error" => true };
            return Ok(Reply::new(missed, 1));
        };
        let context = variables(options.clone(), self.defaults.clone(), self.context.clone());
        let renderer = Renderer::new(place.clone());
        let text = self.template.0.then(|| found.render(&renderer, &context)).transpose()?;
        let user = self.runas.as_deref().filter(|name| !name.is_empty());
        let owner = user.map(find_user).transpose()?.map_or_else(Uid::effective, |user| user.uid);
        let copy = self.copy(&found, text, owner).map_err(|why| format!("Cannot make a copy of the script: {why}"))?;
        let line = self.line(&copy)?;
        options.extend(map! { "cwd" => self.cwd, "stdin" => self.stdin, "runas" => self.runas });
        options.extend(map! { "bg" => self.bg, "python_shell" => true });
        let reply = place.call(&Call { fun: "cmd.run_all".into(), args: vec![line.into()], kwargs: options })?;
        if self.bg {
            copy.keep().map_err(|why| why.to_string())?;
        }
        Ok(Reply { value: renderer.known_secrets().mark(reply.value), ..reply })
    }

    fn copy(&self, found: &Found, text: Option<String>, owner: Uid) -> io::Result<TempPath> {
        let name = found.url.split('?').next().unwrap_or_default();
        let suffix = Path::new(name).extension().map(|it| format!(".{}", it.display())).unwrap_or_default();
        let mut file = tempfile::Builder::new().prefix("sylvite.").suffix(&suffix).tempfile_in(self.folder(owner))?;
        match text {
            Some(text) => file.write_all(text.as_bytes())?,
            None => drop(io::copy(&mut found.open().map_err(io::Error::other)?, &mut file)?),
        }
        file.as_file().set_permissions(Permissions::from_mode(0o500))?;
        fchown(file.as_file(), Some(owner.as_raw()), None)?;
        Ok(file.into_temp_path())
    }

    /// Trees name a `cwd` to get round a /tmp without `exec`, so the copy goes there if nobody else could swap it.
    fn folder(&self, owner: Uid) -> PathBuf {
        let is_safe = |folder: &Path| {
            let is_closed = |mode: u32| mode & 0o022 == 0 || mode & 0o1000 != 0;
            folder.symlink_metadata().is_ok_and(|it| [0, owner.as_raw()].contains(&it.uid()) && is_closed(it.mode()))
        };
        let cwd = self.cwd.as_deref().map(Path::new).filter(|cwd| cwd.is_absolute() && cwd.ancestors().all(is_safe));
        cwd.map_or_else(std::env::temp_dir, Path::to_owned)
    }

    /// A shell starts it, so that it needs no `#!` line.
    fn line(&self, copy: &Path) -> Result<String> {
        let words = match self.args.as_ref().map(Value::exposed) {
            None => Ok(Vec::new()),
            Some(Value::Str(line)) => shell_words::split(&line).map_err(String::from),
            Some(words) => Vec::<String>::from_arg(words),
        };
        let words = words.map_err(|why| format!("Argument 'args' is wrong: {why}"))?;
        let program = shell_words::quote(&copy.to_string_lossy());
        let line = words.iter().fold(program.clone(), |line, word| line + " " + &shell_words::quote(word));
        Ok(if self.bg { format!("{line}; rm -f {program}") } else { line })
    }
}
