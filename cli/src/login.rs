//! How a command reaches its master: as the account that runs it, or with a login.

use std::io::{self, BufRead, IsTerminal, Write};
use std::path::{Path, PathBuf};

use nix::sys::termios::{self, LocalFlags, SetArg};
use nix::unistd::{Uid, User};
use sylvite_common::config::MasterConfig;
use sylvite_common::files;
use sylvite_transport::local::{Client, Denial, LocalError, Pass, Proof, Reply, Request, Session};

use crate::failure::{Context, Failure, unexpected_reply};

#[derive(clap::Args)]
#[command(next_help_heading = "Logging in")]
pub struct LoginFlags {
    /// Log in by this backend of `external_auth`, such as pam or ldap
    #[arg(short = 'a', long = "auth", visible_alias = "eauth", alias = "external-auth", value_name = "BACKEND")]
    eauth: Option<String>,
    /// Keep a token in ~/salt_token, so that later commands need no password
    #[arg(short = 'T', long, requires = "eauth")]
    make_token: bool,
    /// The name to log in with [default: it is asked for]
    #[arg(long, value_name = "NAME", requires = "eauth")]
    username: Option<String>,
    /// Other accounts can see this on the command line [default: it is asked for, or read from stdin]
    #[arg(long, requires = "eauth", allow_hyphen_values = true)]
    password: Option<String>,
}

/// The master of this host, and the pass that requests to it carry.
#[derive(Clone)]
pub struct Line {
    pub sock_dir: PathBuf,
    pub pass: Option<Pass>,
    /// Where the pass came from, if it was a file.
    token_file: Option<PathBuf>,
}

impl LoginFlags {
    /// Root and the master's own user need no token, so theirs counts only with `-a`.
    pub async fn connect(&self, config: &MasterConfig) -> Result<Line, Failure> {
        self.connect_with(config, self.eauth.is_some() || !is_operator(config)).await
    }

    /// As in Salt, `salt` itself uses a token whenever there is one.
    pub async fn connect_by_any_token(&self, config: &MasterConfig) -> Result<Line, Failure> {
        self.connect_with(config, true).await
    }

    async fn connect_with(&self, config: &MasterConfig, takes_token: bool) -> Result<Line, Failure> {
        let kept = if takes_token { Line::by_token(config)? } else { None };
        let Some(eauth) = &self.eauth else { return Ok(kept.unwrap_or_else(|| Line::own(&config.node.sock_dir))) };
        if let Some(kept) = kept.filter(|_| self.password.is_none() && !self.make_token) {
            let is_meant =
                |it: Session| it.eauth == *eauth && self.username.as_ref().is_none_or(|name| *name == it.name);
            if kept.session(&Request::WhoAmI).await.is_ok_and(is_meant) {
                return Ok(kept);
            }
        }
        let username = self.username.clone().map_or_else(|| ask("username", false), Ok)?;
        let username = if username.is_empty() { own_account().map(|it| it.name).unwrap_or_default() } else { username };
        let password = self.password.clone().map_or_else(|| ask("password", true), Ok)?;
        let line = Line::with(config, Proof::Password { eauth: eauth.clone(), username, password });
        if !self.make_token {
            return Ok(line);
        }
        let token = line.session(&Request::Login { lifetime: None }).await?.token.ok_or_else(unexpected_reply)?;
        let file = token_file(config).ok_or_else(|| Failure::new("there is no home folder to keep the token in"))?;
        files::replace(&file, token.as_bytes(), 0o600)?;
        Ok(Line::with(config, Proof::Token(token)))
    }
}

impl Line {
    pub fn own(sock_dir: &Path) -> Self {
        Self { sock_dir: sock_dir.to_owned(), pass: None, token_file: None }
    }

    /// `None` if there is no token file.
    pub fn by_token(config: &MasterConfig) -> Result<Option<Self>, Failure> {
        let Some(file) = token_file(config).filter(|it| it.exists()) else { return Ok(None) };
        let token = files::read_text(&file).context(format_args!("cannot read {}", file.display()))?;
        Ok(Some(Self { token_file: Some(file), ..Self::with(config, Proof::Token(token.trim().into())) }))
    }

    fn with(config: &MasterConfig, proof: Proof) -> Self {
        Self { pass: Some(Pass { proof, from: None }), ..Self::own(&config.node.sock_dir) }
    }

    pub fn token_file(&self) -> Option<&Path> {
        self.token_file.as_deref()
    }

    /// Gives the first reply, and the client for any that follow.
    pub async fn ask(&self, request: &Request) -> Result<(Reply, Client), LocalError> {
        let mut client = self.request(request).await?;
        client.next().await.map(|reply| (reply, client)).map_err(|error| self.explained(error))
    }

    pub async fn request(&self, request: &Request) -> Result<Client, LocalError> {
        match &self.pass {
            Some(pass) => Client::request_as(&self.sock_dir, pass, request).await,
            None => Client::request(&self.sock_dir, request).await,
        }
    }

    /// A token that is refused may be one that its owner has forgotten about.
    pub fn explained(&self, error: LocalError) -> LocalError {
        match (error, &self.token_file) {
            (LocalError::NotAllowed(Denial::Unknown(why)), Some(file)) => {
                Denial::Unknown(format!("{why}; log in again with -a and -T, or remove {}", file.display())).into()
            }
            (error, _) => error,
        }
    }

    async fn session(&self, request: &Request) -> Result<Session, Failure> {
        let (Reply::Session(session), _) = self.ask(request).await? else { return Err(unexpected_reply()) };
        Ok(session)
    }
}

fn is_operator(config: &MasterConfig) -> bool {
    use std::os::unix::fs::MetadataExt;
    let socket = std::fs::metadata(config.node.sock_dir.join(sylvite_transport::local::MASTER_SOCKET));
    Uid::effective().is_root() || socket.map_or(true, |it| it.uid() == Uid::effective().as_raw())
}

fn token_file(config: &MasterConfig) -> Option<PathBuf> {
    let named = config.access.token_file.as_deref().unwrap_or(Path::new("~/salt_token"));
    let Ok(in_home) = named.strip_prefix("~") else { return Some(named.to_owned()) };
    let home = std::env::var_os("HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
    Some(home.or_else(|| Some(own_account()?.dir))?.join(in_home))
}

fn own_account() -> Option<User> {
    User::from_uid(Uid::effective()).ok().flatten()
}

/// Reads a line, with a prompt on a terminal.
pub fn ask(what: &str, is_secret: bool) -> Result<String, Failure> {
    let (stdin, mut line) = (io::stdin(), String::new());
    let usual = termios::tcgetattr(&stdin).ok().filter(|_| is_secret);
    if let Some(mut quiet) = usual.clone() {
        quiet.local_flags.remove(LocalFlags::ECHO | LocalFlags::ISIG);
        quiet.local_flags.insert(LocalFlags::ECHONL);
        // Ctrl-C ends the line, since a signal would leave the terminal without its echo.
        quiet.control_chars[termios::SpecialCharacterIndices::VEOL as usize] = 3;
        termios::tcsetattr(&stdin, SetArg::TCSANOW, &quiet).context("cannot hide the password")?;
    }
    if stdin.is_terminal() {
        _ = write!(io::stderr(), "{what}: ");
    }
    let is_interrupted = stdin.lock().fill_buf().is_ok_and(|typed| typed.contains(&3));
    let read = if is_interrupted { Ok(0) } else { stdin.read_line(&mut line) };
    _ = usual.map(|usual| termios::tcsetattr(&stdin, SetArg::TCSANOW, &usual));
    if read.context(format_args!("cannot read the {what}"))? == 0 {
        return Err(Failure::new(format!("no {what} was given; type it, or use --{what}")));
    }
    Ok(line.trim_end_matches(['\r', '\n']).to_owned())
}
