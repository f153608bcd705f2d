//! `salt-key`: lists and changes minions' keys.

mod flags;
mod listing;
mod signature;

use std::fs;
use std::io::{self, Write};

use flags::{Action, Flags};
use listing::whereabouts;
use sylvite_common::config::{HashType, MasterConfig};
use sylvite_common::{Map, MinionId, map};
use sylvite_master::{KeyAdmin, KeyNames};
use sylvite_transport::keys::{KeyPair, fingerprint};
use sylvite_transport::local::{Key, KeyAction, KeyReport, KeyState, Reply, Request};

use crate::daemon::Account;
use crate::failure::{Context, Exit, Failure, code, unexpected_reply};
use crate::flags::{Invocation, LACKING_IN_CLIENTS};
use crate::login::Line;
use crate::output::{Printer, note};

pub fn main(invocation: Invocation) -> Exit {
    let flags: Flags = invocation.parse(&[flags::LACKING, LACKING_IN_CLIENTS]);
    let config = MasterConfig::load(&flags.config.path())?.config;
    crate::log::start_for_command(&flags.log(), &config.node)?;
    let mut printer = Printer::open(&flags.output, &config.node)?;
    if let Some(name) = flags.name_to_generate() {
        let finger = generate(name, &flags, config.node.hash_type)?;
        if !flags.quiet {
            printer.data(&map! { "return" => finger }.into(), None, false);
        }
        return printer.flush().map(|()| code::OK);
    }
    // Whatever is made in the folders of a stopped master has to be its own.
    if flags.user.is_some() || nix::unistd::Uid::effective().is_root() {
        Account::for_command(flags.user.as_deref(), &config.node)?.assume().context("cannot change the user")?;
    }
    if let Some(signature) = flags.signature_to_generate() {
        let path = signature.write(&config, flags.keysize)?;
        (!flags.quiet).then(|| note(format_args!("Wrote the signature to {}", path.display())));
        return Ok(code::OK);
    }
    if flags.rotate_aes_key.as_ref().is_some_and(|it| !it.eq_ignore_ascii_case("true")) && config.classic.is_some() {
        note("warning: --rotate-aes-key has no effect; the master's `rotate_aes_key` option decides");
    }
    crate::block_on(async {
        let (admin, line) = (KeyAdmin::new(&config), flags.login.connect(&config).await?);
        let report = if line.pass.is_some() { ask(&line, Request::ListKeys).await? } else { admin.list().await? };
        report.problems.iter().for_each(|problem| note(format_args!("warning: {problem}")));
        let names = KeyNames::new(&report.keys);
        Session { flags: &flags, admin, line, keys: report.keys, names, printer }.run(config.node.hash_type).await
    })
}

/// With a login, only the master touches the files.
async fn ask(line: &Line, request: Request) -> Result<KeyReport, Failure> {
    let (Reply::Keys(report), _) = line.ask(&request).await? else { return Err(unexpected_reply()) };
    Ok(report)
}

fn generate(name: &str, flags: &Flags, hash: HashType) -> Result<String, Failure> {
    let (name, dir) = (name.parse::<MinionId>().map_err(Failure::usage)?, &flags.gen_keys_dir);
    fs::create_dir_all(dir).context(format_args!("cannot make {}", dir.display()))?;
    Ok(fingerprint(&KeyPair::create(dir, name.as_str(), flags.keysize)?.public().pem(), hash))
}

struct Session<'a> {
    flags: &'a Flags,
    admin: KeyAdmin,
    line: Line,
    keys: Vec<Key>,
    names: KeyNames,
    printer: Printer,
}

impl Session<'_> {
    async fn run(mut self, hash: HashType) -> Exit {
        let (keys, data) = match self.flags.action() {
            Action::Change(action, globs) => return self.change(action, globs).await,
            Action::List(states) => {
                self.keys.retain(|key| states.contains(&key.state));
                (self.keys.clone(), self.names.lists(&self.keys, states))
            }
            Action::Print(globs) => {
                let keys = KeyAdmin::select(&self.keys, globs);
                let pems = self.names.details(&keys, str::to_owned);
                (keys, pems)
            }
            Action::Finger(globs) => {
                let keys = KeyAdmin::select(&self.keys, globs);
                let mut fingers =
                    if self.line.pass.is_some() { Map::new() } else { self.admin.own_fingers(globs, hash)? };
                fingers.extend(self.names.details(&keys, |pem| fingerprint(pem, hash)));
                (keys, fingers)
            }
        };
        self.show(&keys, data).map(|()| code::OK)
    }

    fn show(&mut self, keys: &[Key], data: Map) -> Result<(), Failure> {
        self.printer.data(&data.into(), Some("key"), false);
        self.printer.flush()?;
        whereabouts(keys).iter().for_each(note);
        Ok(())
    }

    async fn change(mut self, action: KeyAction, globs: &str) -> Exit {
        let keys = KeyAdmin::select(self.keys.iter().filter(|key| self.flags.covers(action, key.state)), globs);
        if keys.is_empty() {
            self.report(&format!("The key glob '{globs}' does not match any {} keys.", self.states_tried(action)));
            return self.printer.flush().map(|()| code::OK);
        }
        if action == KeyAction::Accept {
            KeyAdmin::check_unambiguous(&keys)?;
        }
        let done = format!("{action:?}").to_lowercase().trim_end_matches('e').to_owned() + "ed";
        if !(self.flags.quiet && self.flags.yes) {
            self.printer.say(&format!("The following keys are going to be {done}:"));
            self.show(&keys, self.names.lists(&keys, &[]))?;
        }
        if !self.flags.yes && !confirm(action != KeyAction::Delete)? {
            return Ok(code::OK);
        }
        let changed = match self.line.pass {
            Some(_) => ask(&self.line, Request::ChangeKeys { action, keys }).await?,
            None => self.admin.change(action, keys).await?,
        };
        for key in &changed.keys {
            self.report(&format!("Key for minion {} {done}.", self.names.of(key)));
        }
        self.printer.flush()?;
        Ok(changed.problems.iter().map(|problem| Failure::new(problem).report()).max().unwrap_or(code::OK))
    }

    fn report(&mut self, line: &str) {
        if !self.flags.quiet {
            self.printer.say(line);
        }
    }

    /// Salt says "unaccepted" of a deletion too, and scripts match on the whole line.
    fn states_tried(&self, action: KeyAction) -> String {
        let others = [(KeyState::Accepted, "accepted"), (KeyState::Rejected, "rejected"), (KeyState::Denied, "denied")];
        let others = others.into_iter().filter(|it| action != KeyAction::Delete && self.flags.covers(action, it.0));
        match others.map(|(_, word)| word).collect::<Vec<_>>()[..] {
            [first, second] => format!("unaccepted, {first} or {second}"),
            [only] => format!("unaccepted or {only}"),
            _ => "unaccepted".to_owned(),
        }
    }
}

fn confirm(by_default: bool) -> Result<bool, Failure> {
    let mut stdout = io::stdout();
    write!(stdout, "Proceed? {} ", if by_default { "[n/Y]" } else { "[N/y]" }).and_then(|()| stdout.flush())?;
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer)? == 0 {
        _ = writeln!(stdout);
        return Err(Failure::new("no answer came, so nothing was changed; -y goes ahead without asking"));
    }
    Ok(answer.trim().chars().next().map_or(by_default, |first| first.eq_ignore_ascii_case(&'y')))
}
