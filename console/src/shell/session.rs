//! A console that is logged in, and runs one command after another.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use sylvite_device::{DeviceError, Result};
use tokio::time::Instant;

use super::dialect::Dialect;
use super::login::{Credentials, Login, Step};
use super::transcript::{Mode, Prompt, Sight, Transcript};
use crate::text::{Unsolicited, brief, one_line, refusal};
use crate::wire::Wire;

// How long silence lasts before it means something, in multiples of the option `settle`.
const DOUBT: u32 = 5;
const PATIENCE: u32 = 20;
const LOGIN_PATIENCE: u32 = 150;

pub struct Session {
    wire: Wire,
    pub dialect: Arc<Dialect>,
    who: Arc<Credentials>,
    seen: Transcript,
    /// Where the last command ended.
    pub prompt: Prompt,
    /// Nobody knows where the console is.
    is_lost: bool,
    /// For the error if the login never ends.
    pub last_words: String,
}

impl Session {
    pub fn new(wire: Wire, dialect: Arc<Dialect>, who: Arc<Credentials>, unsolicited: Unsolicited) -> Self {
        let seen = Transcript::new(dialect.clone(), unsolicited);
        Self { wire, dialect, who, seen, prompt: Prompt::default(), is_lost: true, last_words: String::new() }
    }

    /// Reads what came while nobody was listening.
    pub fn catch_up(&mut self) -> Result<()> {
        self.overhear(Waker::noop())
    }

    pub fn overhear(&mut self, waker: &Waker) -> Result<()> {
        self.seen.handle_unasked(&self.wire.backlog(waker)?)
    }

    /// Starts a call: at the prompt for commands, logged in again if the device has meanwhile ended the session.
    pub async fn get_ready(&mut self) -> Result<()> {
        self.catch_up()?;
        let is_demoted = self.prompt.mode == Mode::User && self.dialect.enable.is_some();
        if self.is_lost || is_demoted || !self.seen.is_uneventful() {
            self.log_in().await.map_err(DeviceError::broken)?;
        }
        self.leave_config().await
    }

    pub async fn lend_wire(&mut self) -> Result<&mut Wire> {
        self.catch_up()?;
        self.is_lost = true;
        self.seen.restart(None);
        Ok(&mut self.wire)
    }

    /// Does nothing while the console is lost, since the next call sees to that.
    pub async fn leave_config(&mut self) -> Result<()> {
        if self.prompt.mode == Mode::Config && !self.is_lost {
            let said = self.ask(&self.dialect.leave_config.clone(), &[]).await?;
            if self.prompt.mode == Mode::Config {
                return Err(DeviceError::broken(format!("the device stays in config mode: {}", brief(&said))));
            }
        }
        Ok(())
    }

    async fn log_in(&mut self) -> Result<()> {
        let (dialect, mut login) = (self.dialect.clone(), Login::default());
        let mut patience = if std::mem::take(&mut self.wire.is_fresh) { PATIENCE } else { 2 };
        self.prompt = loop {
            self.wait_for_quiet(patience).await?;
            self.last_words =
                Some(self.seen.last_words()).filter(|it| !it.is_empty()).unwrap_or(self.last_words.clone());
            match login.next(&self.seen, &dialect, &self.who)? {
                Step::Type(keys) => self.press(&keys, None).await?,
                Step::Mark(line) => self.press(&(dialect.erase.clone() + &dialect.keys(&line)), Some(&line)).await?,
                Step::Done(prompt) => break prompt,
            }
            patience = if login.is_under_way() { LOGIN_PATIENCE } else { PATIENCE };
        };
        (self.seen.name, self.is_lost) = (self.prompt.name.clone(), false);
        self.leave_config().await?;
        if let Some(command) = dialect.enable.as_ref().filter(|_| self.prompt.mode == Mode::User) {
            self.enable(command).await?;
        }
        for command in &dialect.setup {
            // They are comforts, and an account may lack the right to them.
            let said = self.ask(command, &[]).await?;
            if dialect.is_error(&said) {
                tracing::debug!("the set-up command `{command}` was refused: {}", brief(&said));
            }
        }
        self.seen.restart(None);
        Ok(())
    }

    async fn enable(&mut self, command: &str) -> Result<()> {
        self.press(&self.dialect.keys(command), Some(command)).await?;
        let mut sight = self.wait_for_sight().await?;
        if sight == Sight::Password {
            let unset =
                || DeviceError::broken(format!("`{command}` asks for a password, and `enable_password` is not set"));
            let keys =
                format!("{}{}", self.who.enable_password.as_ref().ok_or_else(unset)?.expose(), self.dialect.newline);
            self.press(&keys, None).await?;
            sight = self.wait_for_sight().await?;
        }
        match sight {
            Sight::Prompt(prompt) if prompt.mode == Mode::Enabled => self.prompt = prompt,
            _ => return Err(DeviceError::broken(format!("`{command}` was refused: {}", self.seen.last_words()))),
        }
        Ok(())
    }

    /// The command's output, unless that is an error message.
    pub async fn run(&mut self, command: &str) -> Result<String> {
        let output = self.ask(command, &[]).await?;
        if self.dialect.is_error(&output) { Err(refusal(command, &output)) } else { Ok(output) }
    }

    /// The command's output. Each of `answers` is a piece of a question with the line to type, and is used once.
    pub async fn ask(&mut self, command: &str, answers: &[(String, String)]) -> Result<String> {
        answers.iter().try_for_each(|(_, line)| one_line(line).map(drop))?;
        self.press(&self.dialect.keys(one_line(command)?), Some(command)).await?;
        self.read_output(command, answers.iter().collect()).await
    }

    /// Enters a command whose further lines get no prompt, such as a banner.
    pub async fn run_block(&mut self, first: &str, rest: &[&str]) -> Result<()> {
        let newline = &self.dialect.newline;
        let keys = rest.iter().map(|line| Ok(format!("{}{newline}", one_line(line)?))).collect::<Result<String>>()?;
        self.dialect.encoding.encode(&keys)?;
        self.press(&self.dialect.keys(one_line(first)?), Some(first)).await?;
        while self.seen.awaits_echo() {
            self.seen.handle(&self.wire.read().await?)?;
        }
        self.wait_for_quiet(DOUBT).await?;
        // At a prompt, the text would be run as commands.
        if let Some(Sight::Prompt(_)) = self.seen.sight() {
            return Err(refusal(first, &self.read_output(first, Vec::new()).await?));
        }
        self.press(&keys, Some(&keys)).await?;
        let output = self.read_output(first, Vec::new()).await?;
        if self.dialect.is_error(&output) { Err(refusal(first, &output)) } else { Ok(()) }
    }

    async fn read_output(&mut self, command: &str, mut answers: Vec<&(String, String)>) -> Result<String> {
        let dialect = self.dialect.clone();
        self.prompt = loop {
            let (sight, showing) = (self.seen.sight(), self.seen.showing().unwrap_or_default());
            let answer = answers.iter().position(|(question, _)| showing.contains(question));
            match sight {
                Some(Sight::Prompt(prompt)) if self.seen.is_own(&prompt) => break prompt,
                // It has repeated the prompt when asked to, so it has a new name.
                Some(Sight::Prompt(prompt)) if self.seen.last_line() == showing.as_bytes() => {
                    self.seen.name = prompt.name.clone();
                    break prompt;
                }
                Some(Sight::Pager) => {
                    self.seen.forget_line();
                    self.write(&dialect.pager_next).await?;
                }
                // A second key would land at the prompt, so the pager first has to stand still.
                Some(Sight::PagerEnd) if self.hear(Instant::now() + dialect.settle.0).await? => {}
                Some(Sight::PagerEnd) => {
                    self.seen.forget_line();
                    self.write(&dialect.pager_quit).await?;
                }
                None if answer.is_none() => self.seen.handle(&self.wire.read().await?)?,
                // Output can look like any of the rest, but does not stop there.
                _ if self.hear(Instant::now() + dialect.settle.0 * DOUBT).await? => {}
                sight => {
                    let keys = match (answer, sight) {
                        (Some(at), _) => format!("{}{}", answers.remove(at).1, dialect.newline),
                        (None, Some(Sight::Prompt(_))) => dialect.newline.clone(),
                        (None, _) => return Err(self.decline(command, &showing).await),
                    };
                    self.write(&keys).await?;
                    let asked = (self.seen.progress(), Some(showing));
                    while (self.seen.progress(), self.seen.showing()) == asked {
                        self.seen.handle(&self.wire.read().await?)?;
                    }
                }
            }
        };
        if self.prompt.mode != Mode::Config {
            self.seen.name.clone_from(&self.prompt.name);
        }
        dialect.encoding.decode(self.seen.finish())
    }

    /// Backs out of a question that nobody has an answer to.
    async fn decline(&mut self, command: &str, question: &str) -> DeviceError {
        let (command, question) = (brief(command), brief(question));
        let backed_out = async {
            self.press(&self.dialect.interrupt.clone(), None).await?;
            self.wait_for_quiet(PATIENCE).await
        };
        match (backed_out.await, self.seen.sight()) {
            (Ok(()), Some(Sight::Prompt(prompt))) => {
                self.prompt = prompt;
                self.seen.restart(None);
                DeviceError::refused(format!("`{command}` asks {question:?}; serial.send can give `answers`"))
            }
            _ => DeviceError::broken(format!("`{command}` ended at {question:?}")),
        }
    }

    async fn press(&mut self, keys: &str, echo: Option<&str>) -> Result<()> {
        self.catch_up()?;
        let keys = self.dialect.encoding.encode(keys)?;
        self.seen.restart(echo.map(str::as_bytes));
        self.wire.write(&keys).await
    }

    async fn write(&mut self, keys: &str) -> Result<()> {
        self.wire.write(&self.dialect.encoding.encode(keys).map_err(DeviceError::broken)?).await
    }

    /// False if nothing came in time.
    async fn hear(&mut self, deadline: Instant) -> Result<bool> {
        let Some(bytes) = self.wire.read_before(deadline).await? else { return Ok(false) };
        self.seen.handle(&bytes).map(|()| true)
    }

    async fn wait_for_sight(&mut self) -> Result<Sight> {
        loop {
            self.wait_for_quiet(PATIENCE).await?;
            if let Some(sight) = self.seen.sight() {
                return Ok(sight);
            }
        }
    }

    /// Until the console has stood still for a moment at something known, or for `patience` at anything else.
    async fn wait_for_quiet(&mut self, patience: u32) -> Result<()> {
        let (mut state, mut since) = ((self.seen.progress(), self.seen.sight()), Instant::now());
        loop {
            let wait: Duration = self.dialect.settle.0 * if state.1.is_some() { 1 } else { patience };
            if !self.hear(since + wait).await? {
                return Ok(());
            }
            let now = (self.seen.progress(), self.seen.sight());
            if now != state {
                (state, since) = (now, Instant::now());
            }
        }
    }
}
