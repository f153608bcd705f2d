//! The mine and peer publishing: a master's work, but for the mine of a minion that has none.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sylvite_common::capability::{BoxFuture, Capabilities, Errand, Fleet, Rebuff};
use sylvite_common::config::MinionConfig;
use sylvite_common::files::{self, FileError};
use sylvite_common::target::{Subject, Target};
use sylvite_common::{Map, Packed, Value, lock, map, mine};
use sylvite_transport::link::Time;
use tokio::sync::oneshot;

use crate::disk::Format;
use crate::home::{Home, Notice, blocking};
use crate::place::Place;

const MINE: Format = Format { name: "mine", header: "sylvite-mine 1\n" };

/// After this an unchanged mine is sent all the same, in case the master's copy has been cleared.
const RESEND_MINE: Duration = Duration::from_secs(23 * 3600);

/// A metered minion's last change to its mine, with the answer and until when it need not be repeated.
#[derive(Default)]
pub(crate) struct SentMine(Mutex<Option<Box<(Errand, Packed, Time)>>>);

impl SentMine {
    pub fn forget(&self) {
        *lock(&self.0) = None;
    }

    fn answer_to(&self, errand: &Errand) -> Option<Value> {
        lock(&self.0).as_ref().filter(|it| it.0 == *errand && Time::now() < it.2).map(|it| it.1.unpack())
    }
}

/// A minion without a master, which is the whole of its own fleet.
#[derive(Clone)]
pub(crate) struct Alone {
    config: Arc<MinionConfig>,
    grains: Arc<Map>,
    pillar: Arc<Map>,
}

impl Home {
    pub(crate) fn alone(&self) -> Alone {
        Alone { config: self.config.clone(), grains: self.grains(), pillar: self.pillar() }
    }

    pub(crate) async fn run_errand(&self, master: Option<usize>, errand: Errand) -> Result<Value, Rebuff> {
        if self.config.local {
            return self.alone().ask(errand).await;
        }
        let is_change = matches!(errand, Errand::MineSet { .. } | Errand::MineDelete(_));
        let change = (is_change && self.config.upstream.is_metered && self.is_agent()).then(|| errand.clone());
        if let Some(change) = &change {
            // What a master has asked for is always sent.
            match self.sent_mine.answer_to(change).filter(|_| master.is_none()) {
                Some(answer) => return Ok(answer),
                None => self.sent_mine.forget(),
            }
        }
        let (reply, answer) = oneshot::channel();
        self.ask_of(master, Notice::WantErrand(Box::new(errand), reply));
        let answer = answer.await.map_err(|_| "there is no link to the master".to_owned())??;
        if let Some(change) = change {
            *lock(&self.sent_mine.0) = Some(Box::new((change, answer.clone(), Time::now() + RESEND_MINE)));
        }
        Ok(answer.unpack())
    }
}

impl Fleet for Place {
    fn ask(&self, errand: Errand) -> BoxFuture<'_, Result<Value, Rebuff>> {
        Box::pin(self.running.home.run_errand(self.running.master(), errand))
    }
}

impl Capabilities for Alone {
    fn fleet(&self) -> Option<&dyn Fleet> {
        Some(self)
    }
}

impl Fleet for Alone {
    fn ask(&self, errand: Errand) -> BoxFuture<'_, Result<Value, Rebuff>> {
        if let Errand::History(_) = errand {
            return Box::pin(async { Err(Rebuff::Forbidden("this minion has no master".into())) });
        }
        let this = self.clone();
        Box::pin(async { Ok(blocking(move || this.answer(errand)).await?) })
    }
}

impl Alone {
    fn answer(&self, errand: Errand) -> Result<Value, String> {
        match errand {
            Errand::MineGet { target, names } => self.get(&target, &names).map(Value::from),
            Errand::MineDelete(name) => self.edit(|mine| _ = mine.shift_remove(name.as_str())),
            Errand::MineSet { entries, clear } => self.edit(|mine| {
                mine.retain(|_, _| !clear);
                mine.extend(entries.masked().unpack().into_map().unwrap_or_default());
            }),
            _ => Err("this minion has no master".into()),
        }
    }

    fn get(&self, target: &Target, names: &[String]) -> Result<Map, String> {
        let (id, matcher) = (&self.config.id, target.compile().map_err(|error| error.to_string())?);
        let subject = Subject { id: id.as_str(), grains: &self.grains, pillar: Some(&self.pillar), path: &[] };
        let stored = if matcher.matches(&subject) { self.read()? } else { Map::new() };
        let found = |name: &String| {
            Some((name.into(), map! { id => mine::opened(stored.get(name.as_str())?, |_| true)?.clone() }.into()))
        };
        Ok(names.iter().filter_map(found).collect())
    }

    fn edit(&self, edit: impl FnOnce(&mut Map)) -> Result<Value, String> {
        let dir = self.config.node.cachedir.join("sylvite");
        files::make_private_dir(&dir).map_err(|error| error.to_string())?;
        let lock = std::fs::File::open(&dir).and_then(|lock| lock.lock().map(|()| lock));
        let _lock = lock.map_err(|error| FileError::on("lock", &dir)(error).to_string())?;
        let mut mine = self.read()?;
        edit(&mut mine);
        MINE.write(&dir, Some(&Packed::new(&mine.into()))).map(|()| true.into()).map_err(|error| error.to_string())
    }

    fn read(&self) -> Result<Map, String> {
        let stored: Option<Packed> =
            MINE.read(&self.config.node.cachedir.join("sylvite")).map_err(|it| it.to_string())?;
        Ok(stored.and_then(|it| it.unpack().into_map()).unwrap_or_default())
    }
}
