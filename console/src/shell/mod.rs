//! The driver for a command line with prompts and modes.

mod dialect;
#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod limits;
mod login;
mod screen;
mod session;
mod transcript;

use std::sync::Arc;

use dialect::Dialect;
pub use dialect::{matches, tells_of_error};
use login::Credentials;
pub use session::Session;
use sylvite_common::{Map, Value};
use sylvite_device::{BoxFuture, Configure, Connection, Context, DeviceError, Driver, Profile, Result, Settings};
pub use transcript::Mode;

use crate::config::{Editor, History};
use crate::request;
use crate::text::Unsolicited;
use crate::wire::{Endpoint, Wire};

pub struct ConsoleDriver {
    endpoint: Endpoint,
    context: Context,
    dialect: Arc<Dialect>,
    who: Arc<Credentials>,
    pub unsolicited: Unsolicited,
    history: History,
}

pub struct Console {
    editor: Editor,
    /// The commands of one `net.cli` carry on in the mode that the last one left.
    is_in_cli: bool,
    pub unsolicited: Unsolicited,
}

pub fn check(profile: &Profile) -> Result<()> {
    Dialect::of(profile).and_then(|_| request::check_all(profile))
}

pub fn make(settings: &mut Settings, context: Context) -> Result<Box<dyn Driver>> {
    // SSH has used the name and the password by the time there is a console.
    let endpoint = Endpoint::from_settings(settings)?;
    let who = Credentials {
        username: settings.take("username")?,
        password: settings.take_password("password")?,
        enable_password: settings.take_password("enable_password")?,
    };
    let passwords = [&who.password, &who.enable_password].into_iter().flatten().map(|it| it.expose());
    if passwords.chain(who.username.as_deref()).any(|it| it.contains(char::is_control)) {
        return Err(DeviceError::invalid("a console's username and passwords cannot hold control characters"));
    }
    let (dialect, (unsolicited, history)) = (Dialect::of(&context.profile)?.into(), Default::default());
    Ok(Box::new(ConsoleDriver { endpoint, context, dialect, who: who.into(), unsolicited, history }))
}

impl Driver for ConsoleDriver {
    fn address(&self) -> String {
        self.endpoint.address()
    }

    fn connect(&self) -> BoxFuture<'_, Result<Box<dyn Connection>>> {
        Box::pin(async move {
            // A little before the call's own timeout, which could not say what the console showed.
            let deadline = tokio::time::Instant::now() + self.context.timeout.mul_f64(0.9);
            let wire = self.endpoint.open(self.context.fence.clone()).await?;
            let mut session = Session::new(wire, self.dialect.clone(), self.who.clone(), self.unsolicited.clone());
            let ready = tokio::time::timeout_at(deadline, session.get_ready()).await;
            ready.map_err(|_| match session.last_words.as_str() {
                "" => DeviceError::broken("the console is silent"),
                words => DeviceError::broken(format!("the console shows no prompt that the profile knows: {words}")),
            })??;
            let mut editor = Editor::new(session, self.history.clone(), self.context.timeout);
            editor.clear_up().await?;
            Ok(Box::new(Console { editor, is_in_cli: false, unsolicited: self.unsolicited.clone() }) as _)
        })
    }
}

impl Console {
    pub async fn send(&mut self, line: &str, answers: &[(String, String)]) -> Result<String> {
        let session = &mut self.editor.session;
        session.get_ready().await?;
        let output = session.ask(line, answers).await?;
        session.leave_config().await.map(|()| output)
    }

    pub async fn lend_wire(&mut self) -> Result<&mut Wire> {
        self.editor.session.lend_wire().await
    }
}

impl Connection for Console {
    fn is_open(&mut self) -> bool {
        self.editor.session.catch_up().is_ok()
    }

    fn overhear(&mut self, waker: &std::task::Waker) -> bool {
        self.editor.session.overhear(waker).is_ok()
    }

    fn ping(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let line = self.editor.session.dialect.comment.clone().unwrap_or_default();
            self.send(&line, &[]).await.map(drop)
        })
    }

    fn fetch<'a>(&'a mut self, request: &'a Value, args: &'a Map) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            let command = request::command(request, args)?;
            self.editor.session.get_ready().await?;
            self.editor.session.run(&command).await
        })
    }

    fn cli<'a>(&'a mut self, command: &'a str) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            if !std::mem::replace(&mut self.is_in_cli, true) {
                self.editor.session.get_ready().await?;
            }
            self.editor.session.run(command).await
        })
    }

    fn end_cli(&mut self) -> BoxFuture<'_, Result<()>> {
        self.is_in_cli = false;
        Box::pin(self.editor.session.leave_config())
    }

    fn configure(&mut self) -> Option<&mut dyn Configure> {
        self.editor.session.dialect.config.is_some().then_some(&mut self.editor as _)
    }

    fn holds_candidate(&self) -> bool {
        self.editor.holds_candidate()
    }
}
