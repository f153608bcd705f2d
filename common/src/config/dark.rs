//! How a master reaches those below it when they cannot reach it.

use super::classic::LinkMode;
use super::egress::Egress;
use super::options::Options;
use super::parse;
use super::upstream::{self, Upstream};
use crate::Value;

const MAX_DIALLED: usize = 1024;

#[derive(Clone, Debug, Default)]
pub struct DarkConfig {
    /// The master listens on no port.
    pub is_on: bool,
    /// `finger` is that of the relay's own key.
    pub relays: Vec<Upstream>,
    pub syndics: Vec<Upstream>,
}

impl DarkConfig {
    pub(super) fn read(options: &mut Options, link: LinkMode) -> Self {
        let egress = Egress::read(options);
        let heartbeat = options.get("link_heartbeat", upstream::heartbeat);
        let [relays, syndics] = ["dial_relays", "dial_syndics"].map(|name| {
            let places = options.get_if_on(name, places).unwrap_or_default();
            if link == LinkMode::Off && !places.is_empty() {
                options.error(&[name], "only the link can be dialled, and `link` is off");
            }
            let complete =
                |it: Upstream| Upstream { egress: egress.clone(), heartbeat: heartbeat.unwrap_or(it.heartbeat), ..it };
            places.into_iter().map(complete).collect::<Vec<_>>()
        });
        let is_on = options.flag("dark", false);
        if is_on && !options.is_on("dial_relays") && !options.is_on("dial_syndics") {
            options.warn(&["dark"], "no node can reach this master without `dial_relays` or `dial_syndics`");
        }
        if options.is_on("dial_syndics") && !options.is_on("order_masters") {
            options.warn(&["dial_syndics"], "they will be refused without `order_masters: True`");
        }
        Self { is_on, relays, syndics }
    }
}

fn places(value: &Value) -> Result<Vec<Upstream>, String> {
    let listed = value.as_list().unwrap_or(std::slice::from_ref(value));
    if listed.len() > MAX_DIALLED {
        return Err(format!("a master dials at most {MAX_DIALLED}"));
    }
    let all = listed.iter().map(place).collect::<Result<Vec<_>, _>>()?;
    // Two lines to one relay would each take the place of the other for ever.
    let is_repeat =
        |(at, it): &(usize, &Upstream)| all[..*at].iter().any(|one| (&one.host, one.port) == (&it.host, it.port));
    match all.iter().enumerate().find(is_repeat) {
        Some((_, repeat)) => Err(format!("{repeat} is listed twice")),
        None => Ok(all),
    }
}

/// `HOST[:PORT]`, or a map of that `address` and a `finger`.
fn place(value: &Value) -> Result<Upstream, String> {
    let Some(map) = value.as_map() else { return Upstream::at(value) };
    if let Some(key) = map.keys().find(|key| !matches!(key.as_str(), Some("address" | "finger"))) {
        return Err(format!("unknown key {}; expected `address` or `finger`", key.py_repr()));
    }
    let address = map.get("address").ok_or_else(|| parse::expected("an `address`", &Value::Null))?;
    Ok(Upstream { finger: map.get("finger").map(upstream::finger).transpose()?, ..Upstream::at(address)? })
}
