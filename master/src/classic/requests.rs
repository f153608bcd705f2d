//! What an authenticated node may ask. Every handler takes the sender's id from its key, never from the load.

use std::sync::Arc;

use sylvite_common::capability::Environments;
use sylvite_common::entry::{Entry, JobEntry, Origin};
use sylvite_common::job::{Call, Job, Return};
use sylvite_common::target::Target;
use sylvite_common::value::merge;
use sylvite_common::{Jid, Map, Packed, Value, map};
use sylvite_transport::classic::request::{Request, Sealed};
use sylvite_transport::classic::{ClassicError, loads, text_of};
use sylvite_transport::link::{LinkError, Role, Up};

use super::Classic;
use crate::core::{Peer, unpack_grains};
use crate::events;
use crate::keys::Verified;
use crate::master::Attached;

impl Classic {
    pub(super) async fn serve(&self, sealed: Sealed) -> Result<Value, ClassicError> {
        let _room = self.items.acquire_many(sealed.weight()).await;
        let (who, request) = self.admit(&sealed).inspect_err(|_| self.note_first_try(&sealed))?;
        drop(sealed);
        let reply = match request.command() {
            "_pillar" => return self.send_pillar(&who, request).await,
            "_return" | "_syndic_return" if !self.is_signed_enough(&who, &request) => Ok(false.into()),
            "_return" => self.take_return(&who, &request.load).await.map(|()| Value::Null),
            "_syndic_return" => self.take_syndic_returns(&who, &request.load).await.map(|()| Value::Null),
            "_minion_event" => self.take_events(&who, &request.load).await.map(|()| Value::Null),
            errand if super::errands::COMMANDS.contains(&errand) => {
                Box::pin(self.serve_errand(&who, errand, &request.load)).await
            }
            other => Box::pin(self.serve_files(&who, other, &request.load)).await,
        };
        request.reply(&reply.map_err(|error| refused(&who, &error))?)
    }

    fn admit(&self, sealed: &Sealed) -> Result<(Arc<Verified>, Request), ClassicError> {
        let key = self.keyring().session(&sealed.id).ok_or(ClassicError::Unreadable)?;
        let request = sealed.open(key.clone())?;
        Ok((self.keyring().admit(&request, &key)?, request))
    }

    fn is_signed_enough(&self, who: &Verified, request: &Request) -> bool {
        let (must_have, must_hold) =
            (self.config.require_minion_sign_messages, self.config.drop_messages_signature_fail);
        let is_enough = match (must_have || must_hold).then(|| request.is_signed_by(who.key())).flatten() {
            Some(is_right) => is_right || !must_hold || self.is_sound_second_try(who, request),
            None => !must_have,
        };
        if !is_enough {
            tracing::warn!("dropped a return from {}, which lacks a sound `minion_sign_messages` signature", who.id());
        }
        is_enough
    }

    /// A session for one request, which may be from `salt-call` and so shows nothing of the minion.
    pub(super) fn as_caller(&self, who: &Verified) -> Result<Attached, LinkError> {
        Ok(Attached { peer: self.attach(who, Role::Caller)?, master: self.master.clone() })
    }

    pub(super) fn attach(&self, who: &Verified, role: Role) -> Result<Peer, LinkError> {
        self.master.with(|core| core.attach_broadcast(who, role)).map_err(|refusal| LinkError::Refused(refusal.why))
    }

    async fn send_pillar(&self, who: &Arc<Verified>, request: Request) -> Result<Value, ClassicError> {
        let pillar = self.pillar(who, &request.load).await.map_err(|error| refused(who, &error))?;
        let (key, who) = (self.key(), who.clone());
        let reply = tokio::task::spawn_blocking(move || request.reply_with_pillar(pillar, &key.pair, who.key()));
        reply.await.map_err(std::io::Error::other)?
    }

    async fn pillar(&self, who: &Verified, load: &Value) -> Result<Value, LinkError> {
        let given = |name: &str| load.get(name).filter(|value| value.is_truthy()).map(Value::py_str);
        let caller = self.as_caller(who)?;
        if given("ext").is_some() {
            return Ok(map! { "_errors" => vec!["This master does not support `ext`"] }.into());
        }
        let from = Environments { pillarenv: given("pillarenv"), saltenv: given("saltenv") };
        let packed = Packed::new(load.get("grains").unwrap_or(&Value::Null));
        let (grains, minion) = (unpack_grains(&packed)?, self.present(who.id()));
        let pillar =
            self.master.pillar(minion.as_ref().unwrap_or(&caller.peer), grains, from, minion.is_some()).await?;
        match minion {
            Some(minion) => self.master.with(|core| core.handle_report(&minion, Up::Grains(packed)))?,
            None => drop(self.keyring().swap_grains(who.id(), Some(packed))),
        }
        let mut pillar = pillar.unpack().into_map().unwrap_or_default();
        merge(&mut pillar, load.get("pillar_override").and_then(Value::as_map).cloned().unwrap_or_default());
        Ok(pillar.into())
    }

    async fn take_return(&self, who: &Verified, load: &Value) -> Result<(), LinkError> {
        let (id, jid, caller) = (who.id(), loads::jid(load), self.as_caller(who)?);
        if let Some(jid) = jid.as_ref().filter(|jid| self.is_own_probe(jid)) {
            let grains = self.take_answer(jid, id, load.get("fun"), load);
            return self.seat(who, grains.map(|grains| Packed::new(&grains.into()))).await;
        }
        let returns = vec![Return::new(id.clone(), loads::outcomes(load.get("fun"), load))];
        // It has run a job from `salt-call` or its schedule, or from the master that was here before.
        let own_jid = || match &jid {
            Some(jid) => jid.with_suffix_of(id),
            None => Jid::generate(Some(&Jid::suffix_of(id))),
        };
        self.keep_returns(&caller.peer, jid.clone(), own_jid, load, returns).await
    }

    /// A job that this master has no record of is recorded first, under `own_jid`, from what the load says of it.
    pub(super) async fn keep_returns(
        &self,
        peer: &Peer,
        jid: Option<Jid>,
        own_jid: impl FnOnce() -> Jid,
        load: &Value,
        returns: Vec<Return>,
    ) -> Result<(), LinkError> {
        self.master.wait_for_room(returns.iter().map(Return::size).sum()).await?;
        let jid = match jid {
            Some(jid) if self.master.recall(&jid).await? => jid,
            _ => {
                let (job, minions) = (job_in(load, own_jid()), returns.iter().map(|it| it.id.clone()).collect());
                let entry = JobEntry { job: job.clone(), origin: Origin::Below, minions, syndics: Vec::new() };
                self.master.take_entry(peer, Entry::Job(entry)).await?;
                job.jid.clone()
            }
        };
        self.master.take_entry(peer, Entry::Returns { jid, returns }).await?;
        // The reply ends the sender's care for it. What may as well be asked again is not worth a commit of its own.
        if !text_of(load, "fun").is_some_and(|fun| sylvite_modules::registry().is_read_only(fun)) {
            self.master.journal.commit(self.master.journal.head()).await.map_err(std::io::Error::other)?;
        }
        Ok(())
    }

    async fn take_events(&self, who: &Verified, load: &Value) -> Result<(), LinkError> {
        let (id, tag) = (who.id(), text_of(load, "tag").unwrap_or_default());
        self.master.wait_for_room(0).await?;
        let listed = load.get("events").and_then(Value::as_list);
        if let Some(events) = listed.filter(|_| text_of(load, "pretag") == Some(&format!("syndic/{id}"))) {
            return self.take_syndic_events(who, events);
        }
        let _caller = self.as_caller(who)?;
        match events::starter(id, tag) {
            Some(Role::Syndic) => self.handle_syndic_start(who)?,
            Some(_) => self.handle_minion_start(who).await?,
            None => {}
        }
        let as_listed = |event: &Value| {
            (text_of(event, "tag").unwrap_or_default().to_owned(), event.get("data").unwrap_or(event).clone())
        };
        let all = listed.map_or_else(|| vec![(tag.to_owned(), load.clone())], |it| it.iter().map(as_listed).collect());
        for (tag, data) in all {
            self.master.with(|core| core.take_event(id, events::now(tag, as_event_data(data))));
        }
        let pause = self.master.with(|core| core.pause_for(id));
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        Ok(())
    }
}

fn refused(who: &Verified, error: &LinkError) -> ClassicError {
    std::io::Error::other(format!("{}: {error}", who.id())).into()
}

/// A syndic sends the whole publication along with its first return, as `load`.
fn job_in(load: &Value, jid: Jid) -> Arc<Job> {
    let asked = load.get("load").filter(|it| it.is_truthy()).unwrap_or(load);
    let calls = loads::calls(load.get("fun"), asked.get("fun_args").or(asked.get("arg")));
    let (target, calls) =
        (loads::target(asked).unwrap_or(Target::List(Vec::new())), calls.unwrap_or_else(|| vec![Call::new("")]));
    Arc::new(Job {
        metadata: asked.get("metadata").cloned(),
        schedule: text_of(load, "schedule").map(Box::from),
        ..Job::new(jid, target, calls, text_of(asked, "user").unwrap_or_default())
    })
}

/// Without the parts of a request that prove who sent it.
pub(super) fn as_event_data(data: Value) -> Map {
    let mut data = if let Value::Map(map) = data {
        *map
    } else {
        map! { "data" => data }
    };
    if data.contains_key("tok") {
        data.retain(|name, _| !matches!(name.as_str(), Some("tok" | "nonce" | "sig")));
    }
    data
}
