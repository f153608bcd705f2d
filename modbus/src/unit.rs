//! What can be asked of one unit.

use std::sync::Arc;

use sylvite_common::{Map, Value};
use sylvite_device::{BoxFuture, Connection, DeviceError, Result};

use crate::bus::{Bus, Member};
use crate::pdu::{Objects, Request, Table, unpack};
use crate::points::{Fetch, Points, section};

const OBJECTS: [&str; 7] =
    ["vendor_name", "product_code", "revision", "vendor_url", "product_name", "model_name", "application_name"];

pub struct Unit {
    pub bus: Arc<Bus>,
    pub member: Member,
    pub points: Points,
}

impl Unit {
    async fn ask(&self, request: &Request) -> Result<Vec<u8>> {
        let Member { unit, reply_timeout, .. } = self.member;
        let silent = || DeviceError::broken(format!("unit {unit} did not answer {request} within {reply_timeout:?}"));
        self.bus.ask(&self.member, request).await?.ok_or_else(silent)
    }

    pub async fn read(&self, table: Table, address: u16, count: u16) -> Result<Vec<u16>> {
        Ok(unpack(table, &self.ask(&Request::Read { table, address, count }).await?, count))
    }

    pub async fn write(&self, table: Table, address: u16, values: Vec<u16>) -> Result<()> {
        self.ask(&Request::Write { table, address, values, as_many: self.points.options.write_multiple })
            .await
            .map(drop)
    }

    /// A refusal is an answer too.
    async fn answers(&self) -> Result<()> {
        match self.ask(&self.points.ping()?).await {
            Ok(_) | Err(DeviceError::Refused { .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub async fn identify(&self) -> Result<Map> {
        match self.objects(2).await {
            // A unit with only the basic objects should give those, but some refuse.
            Err(DeviceError::Refused { .. }) => self.objects(1).await,
            result => result,
        }
    }

    async fn objects(&self, category: u8) -> Result<Map> {
        let (mut all, mut next) = (Map::new(), Some(0));
        while let Some(from) = next {
            let Some(data) = self.bus.ask(&self.member, &Request::Identify { category, from }).await? else {
                return self.answers().await.and(Err(DeviceError::unsupported("identify itself")));
            };
            let objects =
                Objects::parse(&data).ok_or_else(|| DeviceError::broken("its identification is cut short"))?;
            for (id, text) in objects.found {
                let name = OBJECTS.get(usize::from(id)).map_or_else(|| format!("object_{id}"), |it| (*it).into());
                all.insert(name.into(), String::from_utf8_lossy(text).trim_matches(['\0', ' ']).into());
            }
            next = objects.next.filter(|next| *next > from);
        }
        Ok(all)
    }

    async fn values(&self, names: &[String]) -> Result<Map> {
        let mut values: Map = names.iter().map(|name| (name.into(), Value::Null)).collect();
        for block in self.points.blocks(names)? {
            let names = block.points.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
            let words = self.read(block.table, block.address, block.count).await;
            let words = words.map_err(|error| error.map_text(&|why| format!("cannot read {names}: {why}")))?;
            for (name, point) in block.points {
                let own = words.iter().skip((point.address - block.address).into()).take(point.count.into());
                let value = point.decode(&own.copied().collect::<Vec<_>>());
                values.insert(
                    name.into(),
                    value.map_err(|why| DeviceError::refused(format!("cannot read {name}: {why}")))?,
                );
            }
        }
        Ok(values)
    }
}

impl Connection for Unit {
    fn is_open(&mut self) -> bool {
        self.bus.is_open()
    }

    fn ping(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(self.answers())
    }

    fn fetch<'a>(&'a mut self, request: &'a Value, _: &'a Map) -> BoxFuture<'a, Result<String>> {
        Box::pin(async move {
            let fetch: Fetch = section("fetch", request)?;
            let found = if fetch.identify { self.identify().await } else { self.values(&fetch.points).await };
            serde_json::to_string(&found?).map_err(DeviceError::invalid)
        })
    }

    fn read_points<'a>(&'a mut self, names: &'a [String]) -> BoxFuture<'a, Result<Map>> {
        Box::pin(async move {
            match names {
                [] if self.points.all.is_empty() => Err(DeviceError::unsupported("read points: its profile has none")),
                [] => self.values(&self.points.all.keys().cloned().collect::<Vec<_>>()).await,
                _ => self.values(names).await,
            }
        })
    }

    fn write_points<'a>(&'a mut self, values: &'a Map) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let encode = |(name, value): (&Value, &Value)| {
                let (name, point) = self.points.get(&name.py_str())?;
                let wrong = |why| DeviceError::invalid(format!("cannot write {name}: {why}"));
                Ok((name, point, point.encode(&value.exposed()).map_err(wrong)?))
            };
            let mut done = String::new();
            for (name, point, words) in values.iter().map(encode).collect::<Result<Vec<_>>>()? {
                let written = self.write(point.table, point.address, words).await;
                written.map_err(|error| error.map_text(&|why| format!("cannot write {name}: {why}{done}")))?;
                done += &format!("; {name} was written");
            }
            Ok(())
        })
    }
}
