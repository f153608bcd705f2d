//! The mine, peer publishing and `salt-call`'s events, in the words of a Salt master.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use sylvite_common::capability::{Errand, Rebuff};
use sylvite_common::event::Event;
use sylvite_common::job::Call;
use sylvite_common::target::Target;
use sylvite_common::{Map, Packed, Value, map};
use tokio::sync::{Mutex, mpsc};

use super::Downward;
use crate::classic::Channel;
use crate::link::{DialError, Down, Role, Time};

/// A Salt master cannot say when a peer's job has returned, so it is asked this often.
const LOOK_EVERY: Duration = Duration::from_millis(200);

/// One at a time, beside the node's other requests.
pub(super) async fn run(
    role: Role,
    channel: &Mutex<Channel>,
    down: &Downward,
    mut errands: mpsc::UnboundedReceiver<(u64, Errand)>,
) -> Result<Infallible, DialError> {
    while let Some((number, errand)) = errands.recv().await {
        let answer = match role {
            Role::Syndic => Err(Rebuff::Forbidden("a Salt master takes no request on behalf of a minion".into())),
            _ => Salt(channel).answer(errand).await?.map(|value| Packed::new(&value)),
        };
        _ = down.send((Down::Errand { number, answer: Box::new(answer) }, Bytes::new())).await;
    }
    std::future::pending().await
}

/// A minion's events, each of which the master fires as it is.
pub(super) fn load_of(events: impl IntoIterator<Item = Event>) -> Map {
    let listed = |event: Event| map! { "tag" => event.tag, "data" => event.data.unpack() };
    map! { "cmd" => "_minion_event", "events" => events.into_iter().map(listed).collect::<Value>() }
}

struct Salt<'a>(&'a Mutex<Channel>);

impl Salt<'_> {
    async fn answer(&self, errand: Errand) -> Result<Result<Value, Rebuff>, DialError> {
        let load = match errand {
            Errand::History(_) => return Ok(Err(Rebuff::Forbidden("a Salt master keeps no history".into()))),
            Errand::Event(event) => Some(load_of([event])),
            Errand::MineSet { entries, clear } => {
                Some(map! { "cmd" => "_mine", "data" => entries.masked().unpack(), "clear" => clear })
            }
            Errand::MineDelete(name) => Some(map! { "cmd" => "_mine_delete", "fun" => name }),
            Errand::MineGet { target, names } => aimed(&target, map! { "cmd" => "_mine_get", "fun" => names }),
            Errand::Runner { call, timeout, .. } => Some(calling("minion_runner", &call, timeout)),
            Errand::Publish { target, call, timeout, .. } => {
                match aimed(&target, calling("minion_pub", &call, timeout)) {
                    Some(load) => return self.publish(load, timeout).await,
                    None => None,
                }
            }
        };
        let Some(load) = load else {
            return Ok(Err(Rebuff::Failed("a Salt master has no such kind of target".into())));
        };
        self.request(load).await.map(Ok)
    }

    async fn publish(&self, load: Map, timeout: Duration) -> Result<Result<Value, Rebuff>, DialError> {
        let (deadline, sent) = (Time::now() + timeout, self.request(load).await?);
        let (Some(jid), Some(minions)) = (sent.get("jid"), sent.get("minions").and_then(Value::as_list)) else {
            return Ok(Err(Rebuff::Forbidden("the master's `peer` option does not allow it".into())));
        };
        loop {
            let returns = self.request(map! { "cmd" => "pub_ret", "jid" => jid.clone() }).await?;
            if Time::now() >= deadline || minions.iter().all(|id| returns.get(&id.py_str()).is_some()) {
                return Ok(Ok(returns));
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    async fn request(&self, load: Map) -> Result<Value, DialError> {
        self.0.lock().await.request(load).await
    }
}

fn calling(command: &str, call: &Call, timeout: Duration) -> Map {
    map! { "cmd" => command, "fun" => &call.fun, "arg" => call.arg(), "ret" => "", "tmo" => timeout.as_secs_f64() }
}

fn aimed(target: &Target, mut load: Map) -> Option<Map> {
    let (tgt_type, tgt) = target.for_salt()?;
    load.extend(map! { "tgt" => tgt, "tgt_type" => tgt_type });
    Some(load)
}
