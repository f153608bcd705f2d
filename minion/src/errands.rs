//! The mine and peer publishing: a master's work, but for the mine of a minion that has none.

use std::sync::Arc;

use sylvite_common::capability::{BoxFuture, Capabilities, Errand, Fleet, Rebuff};
use sylvite_common::config::MinionConfig;
use sylvite_common::files::{self, FileError};
use sylvite_common::target::{Subject, Target};
use sylvite_common::{Map, Packed, Value, map, mine};
use tokio::sync::oneshot;

use crate::disk::Format;
use crate::home::{Home, Notice, blocking};
use crate::place::Place;

const MINE: Format = Format { name: "mine", header: "sylvite-mine 1\n" };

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
        let (reply, answer) = oneshot::channel();
        self.ask_of(master, Notice::WantErrand(Box::new(errand), reply));
        Ok(answer.await.map_err(|_| "there is no link to the master".to_owned())??.unpack())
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
