//! The mine and peer publishing, in the words of Salt's minion.

use std::time::Duration;

use sylvite_common::capability::{Errand, Rebuff};
use sylvite_common::job::Call;
use sylvite_common::{Jid, Map, MinionId, Packed, Value, map, mine};
use sylvite_transport::classic::{loads, text_of};
use sylvite_transport::link::LinkError;

use super::{Classic, Heard};
use crate::keys::Verified;

pub(super) const COMMANDS: [&str; 7] =
    ["_mine", "_mine_get", "_mine_delete", "_mine_flush", "minion_pub", "pub_ret", "minion_runner"];

/// Salt's minion asks again after a minute, and the job would then run twice.
const MAX_WAIT: Duration = Duration::from_secs(50);
/// Salt's minion fetches the returns of its job with a second request. They are kept for this many jobs.
const MAX_UNFETCHED: usize = 64;

impl Classic {
    /// As from a Salt master, what is refused gets an empty map.
    pub(super) async fn serve_errand(&self, who: &Verified, command: &str, load: &Value) -> Result<Value, LinkError> {
        let (caller, nothing) = (self.as_caller(who)?, || Value::from(Map::new()));
        if command == "pub_ret" {
            let unfetched = &mut self.heard().unfetched;
            let at = unfetched.iter().position(|(id, jid, _)| id == who.id() && Some(jid) == loads::jid(load).as_ref());
            return Ok(at.and_then(|at| unfetched.remove(at)).map_or_else(nothing, |it| it.2.unpack()));
        }
        let Some(errand) = errand(command, load) else { return Ok(nothing()) };
        let answer = match self.master.run_errand(&caller.peer, None, errand).await {
            Ok(Value::Map(found)) if command == "_mine_get" => {
                mine::shaped(load.get("fun").unwrap_or(&Value::Null), *found).into()
            }
            Ok(answer) => answer,
            Err(Rebuff::Forbidden(_)) => return Ok(nothing()),
            Err(Rebuff::Failed(why)) => {
                self.master.gate.complain(format_args!("{command} of {} has failed: {why}", who.id()));
                return Ok(nothing());
            }
        };
        if command != "minion_pub" {
            return Ok(answer);
        }
        let jid = self.master.with(|core| core.new_jid());
        self.heard().keep_unfetched(who.id(), &jid, &answer);
        let minions: Value = answer.into_map().unwrap_or_default().into_keys().collect();
        // With no minions to wait for, Salt's would return None.
        Ok(if minions.is_truthy() { map! { "jid" => &jid, "minions" => minions }.into() } else { nothing() })
    }
}

fn errand(command: &str, load: &Value) -> Option<Errand> {
    let call = || Some(Call::from_salt(text_of(load, "fun")?, load.get("arg")?.as_list()?));
    let seconds = load.get("tmo").and_then(|it| Duration::try_from_secs_f64(it.py_str().parse().ok()?).ok());
    let timeout = seconds.unwrap_or(Duration::from_secs(5)).min(MAX_WAIT);
    Some(match command {
        "_mine" => Errand::MineSet {
            entries: Packed::new(load.get("data")?),
            clear: load.get("clear").is_some_and(Value::is_truthy),
        },
        "_mine_flush" => Errand::MineSet { entries: Packed::new(&Map::new().into()), clear: true },
        "_mine_delete" => Errand::MineDelete(load.get("fun")?.py_str()),
        "_mine_get" => Errand::MineGet { target: loads::target(load)?, names: mine::names(load.get("fun")?) },
        "minion_pub" => Errand::Publish { target: loads::target(load)?, call: call()?, timeout, depth: 0 },
        _ => Errand::Runner { call: call()?, timeout, depth: 0 },
    })
}

impl Heard {
    fn keep_unfetched(&mut self, id: &MinionId, jid: &Jid, answer: &Value) {
        if self.unfetched.len() >= MAX_UNFETCHED {
            self.unfetched.pop_front();
        }
        self.unfetched.push_back((id.clone(), jid.clone(), Packed::new(answer)));
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;

    #[test]
    fn what_a_peer_publishes() {
        up_to(50, |n| {
            let asked = errand("minion_runner", &map! { "fun" => "a.b", "arg" => vec![1], "tmo" => n }.into());
            matches!(asked, Some(Errand::Runner { timeout, .. }) if timeout.as_secs() == n as u64)
        });
        up_to(64, |n| {
            let (mut heard, id, jid) = (Heard::default(), "m1".parse().unwrap(), Jid::generate(None));
            (0..n).for_each(|it| heard.keep_unfetched(&id, &jid, &it.into()));
            heard.unfetched[0].2.unpack().as_int() == Some(0)
        });
    }
}
