//! Who is asking, and whether they may.

mod breadth;
mod caller;
#[cfg(test)]
mod limits;
mod permits;
mod region;
mod rights;
mod sight;
mod throttle;
mod tokens;
mod verdict;

pub use breadth::check_rules;
pub(crate) use caller::Caller;
pub(crate) use rights::Rights;
pub(crate) use sight::Sight;
use sylvite_auth::Logins;
use sylvite_common::config::MasterConfig;
use sylvite_common::job::Call;
use sylvite_common::{Map, map};
use sylvite_store::Journal;
use sylvite_transport::local::Denial;
pub(crate) use tokens::Token;

use crate::ServerError;
use crate::audit::{self, Audit};
use crate::live::Live;
use crate::master::{Asker, Master};

pub(crate) struct Access {
    pub audit: Audit,
    pub tokens: tokens::Tokens,
    logins: Live<Logins>,
    throttle: throttle::Throttle,
}

impl Access {
    pub fn restore(config: &MasterConfig, journal: &Journal, audit: Audit) -> Result<Self, ServerError> {
        check_rules(config).iter().for_each(|problem| tracing::warn!("{problem}"));
        let (tokens, logins) = (tokens::Tokens::restore(journal)?, Live::new(Logins::new(&config.logins)));
        Ok(Self { audit, tokens, logins, throttle: Default::default() })
    }

    pub fn reload(&self, config: &MasterConfig) {
        check_rules(config).iter().for_each(|problem| tracing::warn!("{problem}"));
        self.logins.set(Logins::new(&config.logins));
    }
}

impl Master {
    /// What `publisher_acl_blacklist` has against a job. It holds for everyone, and for the master's own work.
    pub fn barred(&self, user: &str, calls: &[Call]) -> Option<String> {
        let config = &self.config().access;
        if config.barred_users.iter().any(|it| it.matches(user)) {
            return Some(format!("`publisher_acl_blacklist` bars the user {user}"));
        }
        let is_barred = |call: &&Call| {
            let aliases = sylvite_modules::registry().get(&call.fun).map_or(&[][..], |it| it.names);
            let names = aliases.iter().copied().chain([call.fun.as_str()]);
            let mut names = names.flat_map(|name| [name, name.split('.').next().unwrap_or(name)]);
            names.any(|name| config.barred_functions.iter().any(|it| it.matches(name)))
        };
        let call = calls.iter().filter(|_| !config.barred_functions.is_empty()).find(is_barred)?;
        Some(format!("`publisher_acl_blacklist` bars {:.200}", call.fun))
    }

    /// Records that someone known was refused, and words it for them.
    pub fn deny(&self, who: &Asker, what: Map, why: String) -> Denial {
        tracing::warn!("{} is refused: {why}", who.user);
        let facts = who.described().into_iter().chain(what).chain(map! { "reason" => &why }).collect();
        self.access.audit.record_some(format!("user {}", who.user), audit::REFUSAL, facts);
        Denial::Forbidden(format!("Authorization error occurred: {why}"))
    }
}
