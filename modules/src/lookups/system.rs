//! Single facts that formulas branch on.

use jiff::ZonedDateTime;
use sylvite_common::Value;
use sylvite_common::capability::{Capabilities, Functions, Grains};
use sylvite_common::function::{Result, require};
use sylvite_common::job::Call;
use sylvite_jinja::format_time;
use sylvite_macros::function;

/// Returns the serial number of a DNS zone, which is kept in a grain and starts each day at `YYYYMMDD01`.
#[function("dnsutil.serial", example = "salt '*' dnsutil.serial example.com update=True")]
pub async fn zone_serial(
    place: &dyn Capabilities,
    #[default("")] zone: String,
    /// Raise it first.
    #[default(false)]
    update: bool,
) -> Result<Value> {
    let key = if zone.is_empty() { "dnsserial".into() } else { format!("dnsserial_{zone}") };
    let stored = require::<dyn Grains>(place)?.current().get(key.as_str()).filter(|it| it.is_truthy()).cloned();
    let first = format_time(&ZonedDateTime::now(), "%Y%m%d01")?;
    if !update {
        return Ok(stored.unwrap_or(first.into()));
    }
    let next =
        stored.map(|it| it.py_str()).filter(|it| *it >= first).and_then(|it| it.parse::<u64>().ok()?.checked_add(1));
    let serial = Value::from(next.map_or(first, |it| it.to_string()));
    let call = Call { args: vec![key.into(), serial.clone()], ..Call::new("grains.setval") };
    require::<dyn Functions>(place)?.try_call(place, &call).await.map(|_| serial)
}
