//! Finds a function by name, calls it, and words the outcome as a minion does.

use std::any::Any;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Poll;

use super::{Args, Error, Function, Reply, Result, is_disabled, require};
use crate::capability::{BoxFuture, Capabilities, Described, Extensions, Functions, Sort, Task};
use crate::job::{Call, Outcome};
use crate::{Map, Packed, Value};

/// A set of functions. It is built at compile time, so it costs nothing at start-up.
#[derive(Clone, Copy)]
pub struct Registry {
    groups: &'static [&'static [Function]],
}

impl Registry {
    pub const fn new(groups: &'static [&'static [Function]]) -> Self {
        Self { groups }
    }

    pub fn get(&self, fun: &str) -> Option<&'static Function> {
        self.functions().find(|function| function.names.contains(&fun))
    }

    /// Every name and alias with its function, in order of name.
    pub fn list(&self) -> Vec<(&'static str, &'static Function)> {
        let mut all: Vec<_> = self.functions().flat_map(|it| it.names.iter().map(move |name| (*name, it))).collect();
        all.sort_by_key(|(name, _)| *name);
        all
    }

    /// Whether the function is known, has no effect and may safely repeat.
    pub fn is_read_only(&self, fun: &str) -> bool {
        self.get(fun).is_some_and(|function| function.read_only)
    }

    /// Runs a call. Every failure becomes the text and the retcode that a Salt minion returns for it.
    pub async fn call(&self, place: &dyn Capabilities, call: &Call) -> Outcome {
        match Self::try_custom(place, call, self.get(&call.fun).is_some()).await {
            Ok(Some((doc, ran))) => outcome(call, ran, None, || doc),
            Ok(None) => self.call_native(place, call).await,
            Err(why) => Outcome::failure(1, why.to_string()),
        }
    }

    /// Like [`Self::call`], where it is known that no module of the user's has the function.
    pub async fn call_native(&self, place: &dyn Capabilities, call: &Call) -> Outcome {
        let Some(function) = self.get(&call.fun) else { return self.unavailable(&call.fun) };
        outcome(call, function.call(place, call).await, function.out, || function.doc())
    }

    /// Runs a call for a caller that handles errors itself.
    pub async fn try_call(&self, place: &dyn Capabilities, call: &Call) -> Result<Reply> {
        let native = self.get(&call.fun);
        if let Some((_, ran)) = Self::try_custom(place, call, native.is_some()).await? {
            return ran;
        }
        native.ok_or_else(|| Error::Invocation(self.not_available(&call.fun)))?.call(place, call).await
    }

    /// Its doc and what came of it, if the place's extensions have the function.
    async fn try_custom(
        place: &dyn Capabilities,
        call: &Call,
        is_native: bool,
    ) -> Result<Option<(String, Result<Reply>)>> {
        if is_disabled(place, &call.fun) {
            return Err(disabled(&call.fun));
        }
        let Some(described) = Described::custom(place, Sort::Function, &call.fun, is_native).await? else {
            return Ok(None);
        };
        Ok(Some((described.doc, require::<dyn Extensions>(place)?.run(place, Task::Call(call.clone())).await)))
    }

    fn functions(&self) -> impl Iterator<Item = &'static Function> + use<> {
        self.groups.iter().copied().flatten()
    }

    /// Like Salt, answers the start of a name with the docs of the functions that it could mean.
    fn unavailable(&self, fun: &str) -> Outcome {
        let longer = self.list().into_iter().filter(|(name, _)| name.starts_with(fun));
        let mut docs: Map = longer.map(|(name, function)| (name.into(), function.doc().into())).collect();
        if docs.is_empty() {
            return Outcome::failure(1, self.not_available(fun));
        }
        docs.insert(fun.into(), format!("'{fun}' is not available.").into());
        Outcome { value: Packed::new(&Value::from(docs)), ..Outcome::failure(1, "") }
    }

    fn not_available(&self, fun: &str) -> String {
        let names = self.functions().flat_map(|it| it.names).filter(|name| name.len().abs_diff(fun.len()) <= 2);
        match names.map(|name| (strsim::osa_distance(name, fun), name)).min() {
            Some((..=2, name)) => format!("'{fun}' is not available. Did you mean '{name}'?"),
            _ => format!("'{fun}' is not available."),
        }
    }
}

impl Function {
    /// A panic becomes an error.
    pub async fn call(&self, place: &dyn Capabilities, call: &Call) -> Result<Reply> {
        if self.names.iter().any(|name| is_disabled(place, name)) {
            return Err(disabled(&call.fun));
        }
        let mut running = (self.run)(place, Args::bind(&(self.signature)(), call)?);
        poll_fn(|context| {
            let polled = catch_unwind(AssertUnwindSafe(|| running.as_mut().poll(context)));
            polled.unwrap_or_else(|panic| Poll::Ready(Err(Error::Exception(panic_message(&*panic)))))
        })
        .await
    }
}

impl Functions for Registry {
    fn list(&self) -> Vec<(&'static str, &'static Function)> {
        self.list()
    }

    fn get(&self, fun: &str) -> Option<&'static Function> {
        self.get(fun)
    }

    fn try_call<'a>(&'a self, place: &'a dyn Capabilities, call: &'a Call) -> BoxFuture<'a, Result<Reply>> {
        Box::pin(self.try_call(place, call))
    }
}

fn outcome(call: &Call, ran: Result<Reply>, out: Option<&str>, doc: impl FnOnce() -> String) -> Outcome {
    match ran {
        Ok(reply) => {
            let (retcode, value) = (reply.final_retcode(), Packed::new(&reply.value));
            Outcome { value, retcode, failed: retcode != 0, out: reply.out.or_else(|| out.map(String::from)) }
        }
        Err(error) => Outcome::failure(1, error.returned(&call.fun, doc)),
    }
}

fn disabled(fun: &str) -> Error {
    Error::new(format!("'{fun}' is not available."))
}

fn panic_message(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    format!("panic: {}", text.unwrap_or("no message"))
}
