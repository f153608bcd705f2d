//! What a profile says of a unit: its options, its points and the requests of its functions.

mod point;

use indexmap::IndexMap;
pub use point::Point;
use point::{Order, Written};
use serde::Deserialize;
pub use sylvite_device::section;
use sylvite_device::{DeviceError, Profile, Result};

use crate::pdu::{Request, Table};

pub struct Points {
    pub options: Options,
    pub all: IndexMap<String, Point>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// 1 where the manual counts from 1.
    #[serde(default)]
    address_base: u8,
    #[serde(default)]
    word_order: Order,
    #[serde(default)]
    byte_order: Order,
    /// The most registers that neighbouring points are read with in one request.
    max_registers: Option<u16>,
    #[serde(default)]
    pub write_multiple: bool,
    /// The point that is read for a sign of life.
    ping: Option<String>,
}

/// A request under a function's `fetch`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fetch {
    #[serde(default)]
    pub points: Vec<String>,
    #[serde(default)]
    pub identify: bool,
}

/// Points that one request reads.
pub struct Block<'p> {
    pub table: Table,
    pub address: u16,
    pub count: u16,
    pub points: Vec<(&'p str, &'p Point)>,
}

impl Points {
    pub fn of(profile: &Profile) -> Result<Self> {
        let options: Options = section("options", &profile.options)?;
        if options.address_base > 1 {
            return Err(DeviceError::invalid("options.address_base: expected 0 or 1"));
        }
        if options.max_registers.is_some_and(|most| !(1..=125).contains(&most)) {
            return Err(DeviceError::invalid("options.max_registers: expected 1 to 125"));
        }
        // Null takes away a point of the profile that is extended.
        let written: IndexMap<String, Option<Written>> = section("points", &profile.points)?;
        let point = |(name, written): (String, Option<Written>)| match Point::new(written?, &options) {
            Ok(point) => Some(Ok((name, point))),
            Err(why) => Some(Err(DeviceError::invalid(format!("points.{name}: {why}")))),
        };
        Ok(Self { all: written.into_iter().filter_map(point).collect::<Result<_>>()?, options })
    }

    pub fn check(profile: &Profile) -> Result<()> {
        let points = Self::of(profile)?;
        points.check_overlaps()?;
        points.ping().map_err(|why| DeviceError::invalid(format!("options.ping: {why}")))?;
        profile.requests().try_for_each(|(place, request)| {
            let fetch: Fetch = section(&place, request)?;
            if fetch.identify != fetch.points.is_empty() {
                return Err(DeviceError::invalid(format!("{place}: it needs one of `points` and `identify`")));
            }
            points.blocks(&fetch.points).map(drop).map_err(|why| DeviceError::invalid(format!("{place}: {why}")))
        })
    }

    /// An address that is off by one reads halves of two values, and the unit sees nothing wrong in that.
    fn check_overlaps(&self) -> Result<()> {
        let mut sorted: Vec<_> = self.all.iter().collect();
        sorted.sort_by_key(|(_, it)| (it.table, it.address, it.count));
        for ((first, a), (second, b)) in sorted.iter().zip(sorted.iter().skip(1)) {
            if a.table == b.table && u32::from(b.address) < a.end() && a.end() < b.end() && a.address < b.address {
                let why = format!("points.{second}: it begins in the middle of `{first}`; is an address off by one?");
                return Err(DeviceError::invalid(why));
            }
        }
        Ok(())
    }

    pub fn get(&self, name: &str) -> Result<(&str, &Point)> {
        self.all.get_key_value(name).map(|(name, point)| (name.as_str(), point)).ok_or_else(|| {
            let names: Vec<&str> = self.all.keys().map(String::as_str).collect();
            let has = if names.is_empty() { "none".into() } else { names.join(", ") };
            DeviceError::invalid(format!("there is no point `{name}`; the profile has: {has}"))
        })
    }

    /// An address that the unit is known to have, since some stay silent on any other.
    pub fn ping(&self) -> Result<Request> {
        let named = self.options.ping.as_deref().map(|name| self.get(name)).transpose()?;
        Ok(match named.map(|(_, point)| point).or(self.all.values().next()) {
            Some(&Point { table, address, count, .. }) => Request::Read { table, address, count },
            None => Request::Read { table: Table::Holding, address: 0, count: 1 },
        })
    }

    /// Joins points that touch. It never spans a gap, which the unit may refuse, and never splits a value.
    pub fn blocks(&self, names: &[String]) -> Result<Vec<Block<'_>>> {
        let mut wanted: Vec<_> = names.iter().map(|name| self.get(name)).collect::<Result<_>>()?;
        wanted.sort_by_key(|(_, it)| (it.table, it.address));
        let mut blocks: Vec<Block> = Vec::new();
        for (name, point @ &Point { table, address, count, .. }) in wanted {
            let most = self.options.max_registers.unwrap_or(table.most_read());
            let touches = |block: &&mut Block| block.table == table && address - block.address <= block.count;
            let span = |block: &Block| point.end() - u32::from(block.address);
            match blocks.last_mut().filter(touches).filter(|block| span(block) <= most.into()) {
                Some(block) => {
                    block.count = block.count.max(span(block) as u16);
                    block.points.push((name, point));
                }
                None => blocks.push(Block { table, address, count, points: vec![(name, point)] }),
            }
        }
        Ok(blocks)
    }
}
