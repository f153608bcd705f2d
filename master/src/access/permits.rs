//! What a caller may do. A check that passes gives what the next step needs.

use std::collections::BTreeSet;

use sylvite_common::job::{Call, Job, Via};
use sylvite_common::rules::Kind;
use sylvite_common::target::Target;
use sylvite_common::{Map, MinionId, Value, map};
use sylvite_transport::local::{Denial, Key, KeyAction, LocalError, Publish};

use super::caller::{Caller, Standing};
use super::verdict::weigh;
use super::{Rights, Sight};
use crate::master::{Asker, Master};
use crate::{audit, publish};

impl Caller {
    /// Gives whom the job is recorded under, and the only minions that it may run on.
    pub async fn permit_job(
        &self,
        master: &Master,
        request: &Publish,
    ) -> Result<(Asker, Option<Vec<MinionId>>), LocalError> {
        let Publish { target, calls, sudo_user, .. } = request;
        let (mut who, config) = (self.asker(sudo_user.as_deref()), &master.config().access);
        if let (Standing::Operator, Some(name), true) = (&self.standing, sudo_user, config.sudo_acl)
            && !config.local.0.is_empty()
        {
            who.rights = Some(Rights::of(master, None, name, &[]).await.into());
            who.via = Some(Via { eauth: "local".into(), from: format!("local:{name}"), by_runner: false }.into());
        }
        let forbid = |why| master.deny(&who, audit::asked("job", calls, Some(target)), why).into();
        let account = self.account.as_ref().filter(|_| !matches!(self.standing, Standing::Operator));
        if let Some(why) = master.barred(&who.user, calls).or_else(|| master.barred(&account?.name, &[])) {
            return Err(forbid(why));
        }
        let Some(rights) = &who.rights else { return Ok((who, None)) };
        if rights.is_empty() {
            return Err(forbid(format!("there is no rule for {}", name_of(&who))));
        }
        let verdict = rights.judge_job(master, target, calls).await.map_err(LocalError::Refused)?;
        verdict.refusal(&who.user).map_or(Ok(()), |why| Err(forbid(why)))?;
        let mut only = verdict.only;
        if let Some(sight) = Sight::of(master, &who) {
            let hidden = sight.hidden_from_finding(calls).await.map_err(LocalError::Refused)?;
            if only.is_none() && !hidden.is_empty() {
                only = Some(publish::preview(master, target).await.map_err(LocalError::Refused)?);
            }
            only.iter_mut().for_each(|ids| ids.retain(|id| !hidden.contains(id)));
        }
        Ok((who.clone(), only))
    }

    /// The matches on which they may run anything.
    pub async fn preview(&self, master: &Master, target: &Target) -> Result<Vec<MinionId>, LocalError> {
        let sight = self.permit_reading(master, "preview")?;
        self.who.rights.as_ref().map(|_| weigh(master, target)).transpose().map_err(LocalError::Refused)?;
        let ids = publish::preview(master, target).await.map_err(LocalError::Refused)?;
        Ok(if let Some(sight) = sight { sight.minions(ids) } else { ids })
    }

    /// For a runner or a wheel function.
    pub fn permit_call(&self, master: &Master, kind: Kind, call: &Call, sudo: Option<&str>) -> Result<Asker, Denial> {
        let Some(rights) = &self.who.rights else { return Ok(self.asker(sudo)) };
        let calls: Vec<_> = [call.clone()].into_iter().chain(for_each_key(kind, call)).collect();
        match rights.judge(kind, &calls, |_| Vec::new()).refusal(name_of(&self.who)) {
            Some(why) => Err(master.deny(&self.who, audit::asked(kind.name(), &calls[..1], None), why)),
            None => Ok(self.asker(sudo)),
        }
    }

    /// Whether they may call it with no arguments. A no is not recorded.
    pub fn may_call(&self, kind: Kind, fun: &str) -> bool {
        self.who.rights.as_ref().is_none_or(|rights| rights.include(kind, fun))
    }

    pub fn has_sent(&self, job: &Job) -> bool {
        self.who.has_sent(job)
    }

    /// Each key has to pass as the wheel function would for it alone.
    pub fn permit_keys(&self, master: &Master, action: KeyAction, keys: &[Key]) -> Result<Asker, Denial> {
        let Some(rights) = &self.who.rights else { return Ok(self.who.clone()) };
        let fun = format!("key.{action:?}").to_lowercase();
        let names = keys.iter().map(|key| Some(key.id.as_str())).chain(keys.is_empty().then_some(None));
        for name in names {
            let by_name = Call { kwargs: map! { "match" => name }, ..Call::new(&fun) };
            let by_place = Call { args: vec![name.into()], ..Call::new(&fun) };
            let others = [by_place, Call::new(&format!("{fun}_dict"))];
            if !others.iter().any(|call| rights.fitting(Kind::Wheel, call).next().is_some()) {
                self.permit_call(master, Kind::Wheel, &by_name, None)?;
            }
        }
        Ok(self.who.clone())
    }

    /// `None` if they may read everything.
    pub fn permit_reading<'a>(&'a self, master: &'a Master, request: &str) -> Result<Option<Sight<'a>>, Denial> {
        match self.standing {
            Standing::Stranger => Err(self.forbid(master, request, "it takes a login")),
            _ => Ok(Sight::of(master, &self.who)),
        }
    }

    /// The API has checked a stranger's signature, or was told not to.
    pub fn permit_hook(&self, master: &Master, tag: &str) -> Result<(), Denial> {
        if !self.is_by_operator() {
            return Err(self.forbid(master, "hook", "only the API may fire a webhook"));
        }
        self.record_some(master, "hook", map! { "tag" => tag });
        Ok(())
    }

    pub fn permit_operator(&self, master: &Master, request: &str) -> Result<Asker, Denial> {
        match self.standing {
            Standing::Operator => Ok(self.who.clone()),
            _ => Err(self.forbid(master, request, "only root and the master's own user may ask that")),
        }
    }

    /// Records what the API has refused this caller.
    pub fn note_refusal(&self, master: &Master, what: &str, why: &str) -> Result<(), Denial> {
        if !self.is_by_operator() {
            return Err(self.forbid(master, "refused", "only the API may add to the audit trail"));
        }
        self.record_some(
            master,
            audit::REFUSAL,
            map! { "request" => format!("{what:.200}"), "reason" => format!("{why:.500}") },
        );
        Ok(())
    }

    /// Whether the process at the socket is root's or the master's own, as the API is.
    fn is_by_operator(&self) -> bool {
        self.account.as_ref().is_none_or(|it| it.is_operator)
    }

    pub(super) fn record(&self, master: &Master, kind: &'static str, facts: Map) {
        master.access.audit.record(kind, self.who.described().into_iter().chain(facts).collect());
    }

    fn record_some(&self, master: &Master, kind: &'static str, facts: Map) {
        let from = self.who.via.as_ref().map_or("local", |it| &it.from);
        let source = format!("{kind}s of {} from {from}", name_of(&self.who));
        master.access.audit.record_some(source, kind, self.who.described().into_iter().chain(facts).collect());
    }

    pub(super) fn forbid(&self, master: &Master, request: &str, why: &str) -> Denial {
        master.deny(&self.who, map! { "request" => request }, why.into())
    }

    /// Only root's word counts for who has become root.
    fn asker(&self, sudo_user: Option<&str>) -> Asker {
        match (&self.standing, sudo_user) {
            (Standing::Operator, Some(name)) => Asker::user(format!("sudo_{name}")),
            _ => self.who.clone(),
        }
    }
}

/// A `key.*` function takes several globs at once, and a limit has to hold for each.
fn for_each_key(kind: Kind, call: &Call) -> Vec<Call> {
    let (args, kwargs) = call.split();
    let given = args.first().or(kwargs.get("match")).filter(|_| kind == Kind::Wheel && call.fun.starts_with("key."));
    let Some(given) = given.map(Value::exposed).filter(|it| it.as_map().is_none()) else { return Vec::new() };
    let texts: Vec<_> = given.as_list().unwrap_or(std::slice::from_ref(&given)).iter().map(Value::py_str).collect();
    // The other arguments are switches, so nothing large is copied.
    let short = |it: &Value| {
        if matches!(it, Value::Bool(_) | Value::Null) { it.clone() } else { format!("{:.64}", it.py_str()).into() }
    };
    let rest: Vec<_> = args.iter().skip(1).take(4).map(short).collect();
    let named: Map = kwargs.iter().take(4).map(|(name, it)| (short(name), short(it))).collect();
    let alone = |glob: &str| {
        let mut alone = Call { kwargs: named.clone(), ..Call::new(&call.fun) };
        match args.is_empty() {
            true => _ = alone.kwargs.insert("match".into(), glob.trim().into()),
            false => alone.args = [glob.trim().into()].into_iter().chain(rest.clone()).collect(),
        }
        alone
    };
    let globs: BTreeSet<&str> = texts.iter().flat_map(|text| text.split(',')).collect();
    globs.into_iter().map(alone).collect()
}

fn name_of(who: &Asker) -> &str {
    if who.user.is_empty() { "a stranger" } else { &who.user }
}
