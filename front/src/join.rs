//! `sylvite enroll join`: writes a host's config and key, and has the master accept it.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sylvite_common::config::{MinionConfig, Upstream};
use sylvite_common::files::{self, FileError, if_found};
use sylvite_common::{Map, MinionId, Value, map};
use sylvite_modules::grains::host_name;
use sylvite_transport::keys::KeyPair;
use sylvite_transport::link::{Dialer, Petition, Role, Token};

use crate::failure::{Context, Exit, Failure, code};
use crate::flags::ConfigDir;
use crate::output;

pub(crate) const FILE: &str = "minion.d/enrolment.conf";
const PASSWORD: &str = "SYLVITE_PROXY_PASSWORD";
const MAX_TOKEN: u64 = 4096;

#[derive(clap::Args)]
pub struct Flags {
    /// The token, or - to read it from standard input
    #[arg(env = "SYLVITE_TOKEN", hide_env_values = true)]
    token: String,
    /// This host's id [default: the one that the token is for, or else the minion's own]
    #[arg(long)]
    id: Option<MinionId>,
    /// Dial this in place of the address in the token
    #[arg(long, value_name = "HOST[:LINK_PORT]")]
    master: Option<String>,
    /// Dial through http://HOST:PORT or socks5://HOST:PORT
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
    /// Log in to that proxy, with the password in $SYLVITE_PROXY_PASSWORD
    #[arg(long, value_name = "NAME", requires = "proxy")]
    proxy_username: Option<String>,
    #[command(flatten)]
    config: ConfigDir,
}

/// A config file that goes back to what it was when dropped, unless it is kept.
struct Draft {
    path: PathBuf,
    before: Option<(Vec<u8>, u32)>,
    is_kept: bool,
}

impl Flags {
    pub async fn join(self) -> Exit {
        let (token, dir) = (self.token()?, self.config.path());
        let options = self.options(&token)?;
        // The master is dialled by the config as the minion will read it, so that one cannot work without the other.
        let mut draft = Draft::write(dir.join(FILE), &options)?;
        let config = MinionConfig::load(&dir, host_name)?.config;
        check_in_force(&options, &config, &draft.path)?;
        let MinionConfig { node, upstream, id, .. } = &config;
        let key = KeyPair::load_or_create(&node.pki_dir, "minion", node.keysize)?;
        let dialer = Dialer::new(node, upstream, id, Role::Minion, key);
        let joined = dialer.petition(Petition::Enrol(token.voucher)).await;
        joined.context(format_args!("{id} cannot join the master {upstream}"))?;
        draft.is_kept = true;
        config.cache_id()?;
        output::print(&format!(
            "The master {upstream} has accepted {id}, whose config is in {}.\n\
             Now start or restart salt-minion. To run it by hand: sylvite salt-minion -c {} -d",
            draft.path.display(),
            dir.display()
        ))?;
        Ok(code::OK)
    }

    fn token(&self) -> Result<Token, Failure> {
        let mut text = self.token.clone();
        if text == "-" {
            text.clear();
            std::io::stdin().take(MAX_TOKEN).read_to_string(&mut text).context("cannot read the token")?;
        }
        Token::decode(&text).map_err(Failure::usage)
    }

    fn options(&self, token: &Token) -> Result<Map, Failure> {
        let address = self.master.as_ref().unwrap_or(&token.master);
        let master = Upstream::at(&address.into()).map_err(|why| Failure::usage(format!("--master: {why}")))?;
        let mut options = map! {
            "master" => master.host,
            "link_port" => u32::from(master.port),
            "link" => "required",
            "master_finger" => token.finger(),
        };
        options.extend(self.id.as_ref().or(token.only.as_ref()).map(|id| ("id".into(), id.into())));
        options.extend(self.proxy.as_ref().map(|url| ("link_proxy".into(), url.into())));
        if let Some(name) = &self.proxy_username {
            let password = std::env::var(PASSWORD).map_err(|_| Failure::usage(format!("${PASSWORD} is not set")))?;
            options.extend(map! { "link_proxy_username" => name, "link_proxy_password" => password });
        }
        Ok(options)
    }
}

/// Above all, no other file may put its own pin in the place of the token's.
fn check_in_force(options: &Map, config: &MinionConfig, file: &Path) -> Result<(), Failure> {
    let is_overridden =
        |(name, value): &(&Value, &Value)| config.opts.get(*name).map(|it| it.exposed()).as_ref() != Some(*value);
    match options.iter().find(is_overridden) {
        Some((name, _)) => {
            let (name, file) = (name.py_str(), file.display());
            Err(Failure::new(format!(
                "the minion would not take `{name}` from {file}: another file sets it, or `default_include` leaves that one out"
            )))
        }
        None if config.local => {
            Err(Failure::new("this minion is set to have no master, by `file_client` or `master_type`"))
        }
        None => Ok(()),
    }
}

impl Draft {
    fn write(path: PathBuf, options: &Map) -> Result<Self, Failure> {
        let read = || Ok((fs::read(&path)?, fs::metadata(&path)?.permissions().mode() & 0o777));
        let before = if_found(read()).map_err(FileError::on("read", &path))?;
        let mut text = "# Written by `sylvite enroll join`.\n".to_owned();
        for (name, value) in options {
            // JSON is YAML, and no text in it can be read as anything else.
            text += &format!("{}: {}\n", name.py_str(), serde_json::to_string(value)?);
        }
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).map_err(FileError::on("make", folder))?;
        }
        let has_secret = options.contains_key("link_proxy_password");
        files::replace(&path, text.as_bytes(), if has_secret { 0o600 } else { 0o644 })?;
        Ok(Self { path, before, is_kept: false })
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let undone = match &self.before {
            _ if self.is_kept => return,
            Some((bytes, mode)) => files::replace(&self.path, bytes, *mode),
            None => fs::remove_file(&self.path).map_err(FileError::on("delete", &self.path)),
        };
        if let Err(error) = undone {
            output::note(format_args!("warning: {error}"));
        }
    }
}
