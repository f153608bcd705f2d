//! One simulated switch: its stores and their locks.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::{filter, state};
use crate::edit;
use crate::rpc::{CANDIDATE, RUNNING};
use crate::xml::Element;

pub(super) const CAPABILITIES: [&str; 5] =
    ["base:1.0", "base:1.1", "capability:candidate:1.0", "capability:confirmed-commit:1.1", "capability:validate:1.0"];

/// The nodes at the top of its config.
const MODELS: [(&str, &str); 2] = [
    ("system", "urn:ietf:params:xml:ns:yang:ietf-system"),
    ("interfaces", "urn:ietf:params:xml:ns:yang:ietf-interfaces"),
];

pub(super) struct Switch {
    name: String,
    booted: jiff::Timestamp,
    running: Vec<Element>,
    /// `None` while it holds no edits.
    candidate: Option<Vec<Element>>,
    /// The session that has each store locked.
    locks: HashMap<&'static str, u32>,
    unconfirmed: Option<Unconfirmed>,
}

/// A commit that waits for its confirmation.
struct Unconfirmed {
    before: Vec<Element>,
    until: Instant,
    session: u32,
    /// With this, it outlasts its session.
    token: Option<String>,
}

/// The error is an `rpc-error`.
type Answer<T = ()> = Result<T, Element>;

impl Switch {
    pub fn new(name: &str) -> Option<Self> {
        let running = state::first_config(name).ok()?;
        Some(Self {
            name: name.into(),
            booted: jiff::Timestamp::now(),
            running,
            candidate: None,
            locks: HashMap::new(),
            unconfirmed: None,
        })
    }

    /// What goes in the reply.
    pub fn handle(&mut self, session: u32, operation: &Element) -> Element {
        // Nobody can see the config but by asking, so it needs no timer of its own.
        self.revert_if(|it| it.until <= Instant::now());
        let answer = match &*operation.name {
            "get" | "get-config" => self.get(operation),
            _ => self.change(session, operation).map(|()| Element::new("ok")),
        };
        answer.unwrap_or_else(|error| error)
    }

    pub fn leave(&mut self, session: u32) {
        if self.locks.get(CANDIDATE) == Some(&session) {
            self.candidate = None;
        }
        self.locks.retain(|_, holder| *holder != session);
        self.revert_if(|it| it.token.is_none() && it.session == session);
    }

    fn revert_if(&mut self, is_due: impl FnOnce(&mut Unconfirmed) -> bool) {
        if let Some(unconfirmed) = self.unconfirmed.take_if(is_due) {
            self.running = unconfirmed.before;
        }
    }

    /// A commit that waits is for whoever has its token, or else for its session.
    fn check_may_end(&self, session: u32, operation: &Element) -> Answer {
        match (&self.unconfirmed, operation.child_text("persist-id")) {
            (None, None) if operation.name == "commit" => Ok(()),
            (Some(it), Some(token)) if it.token.as_deref() == Some(token) => Ok(()),
            (Some(it), None) if it.token.is_none() && it.session == session => Ok(()),
            (Some(_), None) => Err(error("in-use", "a commit awaits its confirmation")),
            _ => Err(error("invalid-value", "no such commit awaits its confirmation")),
        }
    }

    fn commit(&mut self, session: u32, operation: &Element) -> Answer {
        self.check_free(session, RUNNING, "in-use")?;
        self.check_may_end(session, operation)?;
        let seconds = operation.child_text("confirm-timeout").map_or(Ok(600), str::parse::<u32>);
        let seconds = seconds.map_err(|_| error("invalid-value", "the timeout is not a number of seconds"))?;
        let earlier = self.unconfirmed.take();
        self.unconfirmed = operation.child("confirmed").map(|_| Unconfirmed {
            before: earlier.map_or_else(|| self.running.clone(), |it| it.before),
            until: Instant::now() + Duration::from_secs(seconds.into()),
            session,
            token: operation.child_text("persist").map(String::from),
        });
        self.running = self.candidate.take().unwrap_or_else(|| self.running.clone());
        Ok(())
    }

    fn get(&self, operation: &Element) -> Answer<Element> {
        let selection = operation.child("filter");
        if selection.is_some_and(|it| it.attribute("type") == Some("xpath")) {
            return Err(error("operation-not-supported", "the simulated switch has no XPath"));
        }
        let whole;
        let tree = if operation.name == "get" {
            let is_wanted = |name: &str| selection.is_none_or(|it| it.child(name).is_some());
            let state = state::now(&self.name, self.booted, &self.running, is_wanted);
            let config = self.running.iter().filter(|it| is_wanted(&it.name)).cloned();
            whole = config.chain(state.map_err(|why| error("operation-failed", &why))?).collect();
            &whole
        } else {
            self.store(store_name(operation, "source")?)
        };
        Ok(Element::new("data").with(selection.map_or_else(|| tree.clone(), |it| filter::select(tree, &it.children))))
    }

    fn store(&self, name: &str) -> &Vec<Element> {
        self.candidate.as_ref().filter(|_| name == CANDIDATE).unwrap_or(&self.running)
    }

    fn change(&mut self, session: u32, operation: &Element) -> Answer {
        match &*operation.name {
            "lock" => return self.lock(session, store_name(operation, "target")?),
            "unlock" => return self.unlock(session, store_name(operation, "target")?),
            "validate" => return operation.find("config").map_or(Ok(()), |config| check(&config.children)),
            "close-session" => return Ok(()),
            "cancel-commit" => return self.check_may_end(session, operation).map(|()| self.revert_if(|_| true)),
            "edit-config" | "copy-config" | "commit" | "discard-changes" => {
                self.check_free(session, CANDIDATE, "in-use")?
            }
            other => return Err(error("operation-not-supported", &format!("the simulated switch has no {other}"))),
        }
        match &*operation.name {
            "commit" => self.commit(session, operation)?,
            "discard-changes" => self.candidate = None,
            _ => self.candidate = Some(self.edited(operation)?),
        }
        Ok(())
    }

    fn edited(&self, operation: &Element) -> Answer<Vec<Element>> {
        let how = operation.child_text("default-operation");
        if store_name(operation, "target")? != CANDIDATE || how == Some("none") {
            return Err(error(
                "operation-not-supported",
                "the simulated switch only merges into or replaces its candidate",
            ));
        }
        let edits = &operation.find("config").ok_or_else(|| error("missing-element", "there is no <config>"))?.children;
        check(edits)?;
        let replaces_all = operation.name == "copy-config" || how == Some("replace");
        let mut config = if replaces_all { Vec::new() } else { self.store(CANDIDATE).clone() };
        let refused = |it: edit::Conflict| error(it.tag, &format!("cannot edit <{}>", it.element));
        edit::apply(&mut config, edits, &edit::Keys::new()).map_err(refused)?;
        Ok(config)
    }

    fn lock(&mut self, session: u32, store: &'static str) -> Answer {
        self.check_free(0, store, "lock-denied")?;
        if store == CANDIDATE && self.candidate.is_some() {
            return Err(error("resource-denied", "the candidate holds edits"));
        }
        self.locks.insert(store, session);
        Ok(())
    }

    fn unlock(&mut self, session: u32, store: &str) -> Answer {
        if self.locks.get(store) != Some(&session) {
            return Err(error("operation-failed", "this session does not hold that lock"));
        }
        self.locks.remove(store);
        self.candidate.take_if(|_| store == CANDIDATE);
        Ok(())
    }

    /// No session has the number 0, so for it any lock is another's.
    fn check_free(&self, session: u32, store: &str, tag: &str) -> Answer {
        let Some(holder) = self.locks.get(store).filter(|holder| **holder != session) else { return Ok(()) };
        let info = Element::new("error-info").with([Element::leaf("session-id", holder)]);
        Err(error(tag, "the config is locked").with([info]))
    }
}

fn check(config: &[Element]) -> Answer {
    match config.iter().find(|it| !MODELS.contains(&(&it.name, &it.namespace))) {
        Some(it) => {
            Err(error("unknown-element", &format!("there is no <{}> in the namespace {:?}", it.name, it.namespace)))
        }
        None => Ok(()),
    }
}

fn store_name(operation: &Element, role: &str) -> Answer<&'static str> {
    let named =
        [RUNNING, CANDIDATE].into_iter().find(|name| operation.child(role).is_some_and(|it| it.child(name).is_some()));
    named.ok_or_else(|| error("invalid-value", &format!("the {role} is running or candidate")))
}

pub(super) fn error(tag: &str, message: &str) -> Element {
    let fields = [("type", "protocol"), ("tag", tag), ("severity", "error"), ("message", message)];
    Element::new("rpc-error").with(fields.map(|(name, text)| Element::leaf(&format!("error-{name}"), text)))
}
