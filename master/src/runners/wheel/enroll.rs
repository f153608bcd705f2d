//! `enroll.*`: tokens with which new hosts have their keys accepted.

use jiff::{SignedDuration, Timestamp};
use sylvite_common::config::{LinkMode, MasterConfig, Upstream, authority};
use sylvite_common::function::{Error, Result};
use sylvite_common::glob::Glob;
use sylvite_common::{Map, Value, map};
use sylvite_macros::function;
use sylvite_transport::link::Token;

use crate::keys::Grant;
use crate::runners::Runner;

const MAX_LIFETIME: SignedDuration = SignedDuration::from_hours(366 * 24);
const MAX_PATTERN: usize = 255;

/// Makes a token for `sylvite enroll join`. Only the caller sees it, and only now.
#[function("enroll.create", example = "salt-run salt.cmd saltutil.wheel enroll.create 'web*' uses=10 expires=2h")]
pub(super) async fn create(
    runner: &Runner,
    /// A glob of the ids that may join with it.
    pattern: String,
    /// How many hosts may.
    #[default(1)]
    uses: u32,
    /// Seconds, or a number with `s`, `m`, `h` or `d`, up to a year.
    #[default("1h")]
    expires: String,
    /// `HOST` or `HOST:LINK_PORT` for those hosts to dial. By default it is the first relay, or else this master.
    master: Option<String>,
) -> Result<Map> {
    if runner.master.config().link == LinkMode::Off {
        return Err("hosts enrol by the link, and `link` is off".into());
    } else if pattern.is_empty() || pattern.len() > MAX_PATTERN || pattern.contains(char::is_control) {
        return Err(wrong("pattern", format!("it must be a glob of 1 to {MAX_PATTERN} bytes")));
    } else if uses == 0 {
        return Err(wrong("uses", "it must be at least 1"));
    }
    let lifetime =
        lifetime(&expires).ok_or_else(|| wrong("expires", "it must be such as 90s, 15m, 2h or 7d, up to a year"))?;
    let master = match master {
        Some(address) => Upstream::at(&address.into()).map_err(|why| wrong("master", why))?.to_string(),
        None => own_address(&runner.master.config())?,
    };
    let only =
        Glob::new(&pattern).is_literal().then(|| pattern.parse()).transpose().map_err(|why| wrong("pattern", why))?;
    let own = runner.master.gate.own();
    let token = Token::new(own.keys.newest.pair.public(), master, only).map_err(|error| error.to_string())?;
    let (expires, by) = (Timestamp::now().as_second() + lifetime.as_secs(), runner.who.user.clone());
    let grant = Grant { digest: token.voucher.digest(), pattern, uses, used: 0, expires, by };
    let (mut shown, word) = (describe(&grant), token.encode().map_err(|error| error.to_string())?);
    let id = runner.master.add_enrolment(token.voucher.id, grant).await?;
    runner.note("enrolment", map! { "id" => id.clone() });
    shown.extend(map! { "id" => id, "master" => token.master, "token" => Value::secret(word) });
    Ok(shown)
}

/// Lists the tokens that can still be used, by their ids.
#[function("enroll.list", example = "salt-run salt.cmd saltutil.wheel enroll.list", read_only)]
pub(super) async fn list(runner: &Runner) -> Result<Map> {
    Ok(runner.master.enrolments().await?.into_iter().map(|(id, grant)| (id.into(), describe(&grant).into())).collect())
}

/// Revokes a token. The keys that it has had accepted stay.
#[function("enroll.revoke", example = "salt-run salt.cmd saltutil.wheel enroll.revoke e5b0c44298fc1c14")]
pub(super) async fn revoke(runner: &Runner, id: String) -> Result<bool> {
    let number = u64::from_str_radix(id.trim(), 16).map_err(|_| wrong("id", "it is not as `enroll.list` gives it"))?;
    let was_there = runner.master.revoke_enrolment(number).await?;
    if was_there { Ok(true) } else { Err(format!("there is no token {number:016x}").into()) }
}

fn describe(grant: &Grant) -> Map {
    let Grant { pattern, uses, used, expires, by, .. } = grant;
    let expires = Timestamp::from_second(*expires).unwrap_or_default().to_string();
    map! { "pattern" => pattern, "uses" => *uses, "used" => *used, "expires" => expires, "by" => by }
}

fn lifetime(text: &str) -> Option<SignedDuration> {
    let (text, units) = (text.trim(), [("s", 1), ("m", 60), ("h", 3600), ("d", 86_400), ("", 1)]);
    let (number, unit) = units.into_iter().find_map(|(name, unit)| Some((text.strip_suffix(name)?, unit)))?;
    let span = SignedDuration::from_secs(i64::from(number.trim().parse::<u32>().ok()?) * unit);
    (span.is_positive() && span <= MAX_LIFETIME).then_some(span)
}

fn own_address(config: &MasterConfig) -> Result<String> {
    match config.dark.relays.first() {
        Some(relay) => Ok(relay.to_string()),
        None if config.dark.is_on => {
            Err("this master has neither a port nor a relay, so name a `master` to dial".into())
        }
        None if config.interface.is_unspecified() => {
            Ok(authority(&sylvite_modules::grains::host_name(), config.link_port))
        }
        None => Ok(authority(&config.interface.to_string(), config.link_port)),
    }
}

fn wrong(name: &str, why: impl std::fmt::Display) -> Error {
    Error::Invocation(format!("Argument '{name}' is wrong: {why}"))
}
