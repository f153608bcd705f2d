//! Salt's lowstate: a map that names a client, a function and all else about one command.

use std::time::Duration;

use axum::http::StatusCode;
use sylvite_common::config::API_CLIENTS;
use sylvite_common::function::{FromArg, split_named};
use sylvite_common::job::Call;
use sylvite_common::{Map, Value};
use sylvite_transport::local::{Proof, Publish};

use crate::formats::read_word;
use crate::problem::{Problem, Result};
use crate::server::Api;
use crate::wish::{Wanted, Wish, span};

const MAX_COMMANDS: usize = 1000;

/// Salt acts on these, so a job must not run without them.
const UNSUPPORTED: [&str; 6] = ["executor_opts", "jid", "module_executors", "raw", "raw_shell", "ret"];
/// They tune Salt's polling or what it prints.
const NEEDLESS: [&str; 4] = ["gather_job_timeout", "http_response", "listen", "print_event"];

/// What is left to read of one.
pub struct Lowstate(pub Map);

pub enum Command {
    Job {
        publish: Box<Publish>,
        shape: Shape,
        /// Names that mean nothing, here or in Salt.
        ignored: Vec<String>,
    },
    Runner {
        call: Call,
        full: bool,
        patience: Option<Duration>,
    },
    StartRunner(Call),
    Wheel(Call),
    StartWheel(Call),
}

/// How the course of a job is told.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Returns,
    FullReturns,
    OneByOne,
    Receipt,
}

impl Lowstate {
    /// From a body that holds one, or a list of them.
    pub fn all(body: Value) -> Result<Vec<Self>> {
        let items = if let Value::List(items) = body { items } else { vec![body] };
        if !(1..=MAX_COMMANDS).contains(&items.len()) {
            return Err(Problem::bad(format!("a request must hold from 1 to {MAX_COMMANDS} commands")));
        }
        let all: Option<_> = items.into_iter().map(|item| item.into_map().map(Self)).collect();
        all.ok_or_else(|| Problem::bad("the body must be a map, or a list of maps"))
    }

    pub fn first(body: Value) -> Result<Self> {
        Ok(Self::all(body)?.swap_remove(0))
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.into(), value.into());
    }

    /// Null counts as absent, which is how pepper sends it.
    pub fn take<T: FromArg>(&mut self, name: &str) -> Result<Option<T>> {
        let value = self.0.shift_remove(name).filter(|it| *it != Value::Null);
        value.map(T::from_arg).transpose().map_err(|why| Problem::bad(format!("`{name}` {why}")))
    }

    /// Takes all credentials out, so that none can pass for an argument. A token goes before a password, as in Salt.
    pub fn take_proof(&mut self) -> Option<Proof> {
        let [token, eauth, username, password] = ["token", "eauth", "username", "password"].map(|name| {
            let is_text = |it: &Value| matches!(it, Value::Str(_) | Value::Int(_));
            self.0.shift_remove(name).filter(is_text).map(|it| it.py_str())
        });
        let (username, password) = (username.unwrap_or_default(), password.unwrap_or_default());
        token.map(Proof::Token).or(eauth.map(|eauth| Proof::Password { eauth, username, password }))
    }

    pub fn into_command(mut self, api: &Api) -> Result<Command> {
        self.take_proof();
        self.0.retain(|name, _| !name.as_str().is_some_and(|name| NEEDLESS.contains(&name)));
        let client = self.take::<String>("client")?.unwrap_or_default();
        check_client(api, &client)?;
        let full = self.take("full_return")?.unwrap_or(false);
        if client.starts_with("local") {
            return self.into_job(client, full, api);
        }
        // It is how long the answer to a runner is waited for, and never an argument.
        let patience = span("timeout", self.take("timeout")?).map_err(Problem::bad)?;
        let call = self.into_call()?;
        Ok(match client.as_str() {
            "runner" => Command::Runner { call, full, patience },
            "runner_async" => Command::StartRunner(call),
            "wheel" => Command::Wheel(call),
            _ => Command::StartWheel(call),
        })
    }

    fn into_job(mut self, client: String, full: bool, api: &Api) -> Result<Command> {
        for name in UNSUPPORTED {
            if self.0.shift_remove(name).is_some_and(|it| it.is_truthy()) {
                return Err(Problem::bad(format!("`{name}` is not supported")));
            }
        }
        let shape = match client.as_str() {
            "local_async" => Shape::Receipt,
            "local_batch" => Shape::OneByOne,
            _ if full => Shape::FullReturns,
            _ => Shape::Returns,
        };
        let batch = self.take::<Value>("batch")?.map(|it| it.py_str());
        let wish = Wish {
            tgt: self.take("tgt")?,
            tgt_type: self.take("tgt_type")?.or(self.take("expr_form")?),
            delimiter: self.take("delimiter")?,
            calls: self.take_calls()?,
            timeout: self.take("timeout")?,
            subset: self.take_subset()?.or((client == "local_subset").then_some(3)),
            batch: batch.or_else(|| (shape == Shape::OneByOne).then(|| "10%".into())),
            batch_wait: self.take("batch_wait")?,
            failhard: self.take("failhard")?,
            metadata: self.take("metadata")?,
            deliver_within: self.take("deliver_within")?,
            replace: self.take("replace")?,
            client,
        };
        if shape == Shape::Receipt && wish.batch.is_some() {
            return Err(Problem::bad("`batch` does not go with local_async"));
        }
        let publish = wish.publish(api.usual).map_err(Problem::bad)?.into();
        Ok(Command::Job { publish, shape, ignored: self.0.keys().map(Value::py_str).collect() })
    }

    fn take_subset(&mut self) -> Result<Option<usize>> {
        let Some(count) = self.take::<Value>("sub")?.or(self.take("subset")?) else { return Ok(None) };
        let count = count.py_str().parse().ok().filter(|&count| count > 0);
        count.map(Some).ok_or_else(|| Problem::bad("`subset` must be a whole number above zero"))
    }

    /// With a list of functions, `arg` holds a list for each.
    fn take_calls(&mut self) -> Result<Vec<Wanted>> {
        let (arg, kwarg) = (self.take_arg()?, self.take::<Map>("kwarg")?.unwrap_or_default());
        let Some(Value::List(_)) = self.0.get("fun") else { return Ok(vec![wanted(self.take_fun()?, arg, kwarg)]) };
        let funs: Vec<String> = self.take("fun")?.unwrap_or_default();
        let lists = if arg.is_empty() { vec![Value::List(Vec::new()); funs.len()] } else { arg };
        let lists: Option<Vec<_>> = lists.iter().map(Value::as_list).collect();
        match lists.filter(|lists| lists.len() == funs.len() && !funs.is_empty() && kwarg.is_empty()) {
            Some(lists) => {
                Ok(funs.into_iter().zip(lists).map(|(fun, arg)| wanted(fun, arg.into(), Map::new())).collect())
            }
            None => Err(Problem::bad("with a list as `fun`, `arg` must hold a list for each, and `kwarg` nothing")),
        }
    }

    /// For a runner or a wheel function, whose named arguments may also stand beside `fun`.
    fn into_call(mut self) -> Result<Call> {
        let (fun, arg, kwarg) = (self.take_fun()?, self.take_arg()?, self.take("kwarg")?.unwrap_or_default());
        let mut call = wanted(fun, arg, kwarg).call();
        for arg in &mut call.args {
            if let Value::Str(word) = arg {
                *arg = read_word(word);
            }
        }
        call.kwargs.extend(self.0);
        Ok(call)
    }

    fn take_fun(&mut self) -> Result<String> {
        self.take("fun")?.ok_or_else(|| Problem::bad("there is no `fun`"))
    }

    fn take_arg(&mut self) -> Result<Vec<Value>> {
        Ok(match self.take("arg")? {
            Some(Value::List(items)) => items,
            one => one.into_iter().collect(),
        })
    }
}

pub fn check_client(api: &Api, client: &str) -> Result<()> {
    if !API_CLIENTS.contains(&client) {
        return Err(Problem::bad(format!("`client` is '{client:.100}', and not one of {}", API_CLIENTS.join(", "))));
    }
    if !api.config.clients.iter().any(|it| it == client) {
        let why = format!("the client {client} is not in `netapi_enable_clients`");
        return Err(Problem::refusal(StatusCode::BAD_REQUEST, why));
    }
    Ok(())
}

/// Takes the `name=value` texts out here, so that their values get the reader that is safe for strangers.
fn wanted(fun: String, words: Vec<Value>, kwarg: Map) -> Wanted {
    let mut wanted = Wanted { fun, arg: Vec::new(), kwarg: Map::new() };
    for word in words {
        match word.as_str().and_then(split_named) {
            Some((name, text)) => _ = wanted.kwarg.insert(name.into(), read_word(text)),
            None => wanted.arg.push(word),
        }
    }
    wanted.kwarg.extend(kwarg);
    wanted
}
