//! What a new config changes about who may be a syndic, and for whom.

use std::sync::Arc;
use std::time::Duration;

use sylvite_common::MinionId;
use sylvite_common::config::{MasterConfig, Scope};
use sylvite_store::Table;
use sylvite_transport::link::{Question, Role};

use super::{Ask, Core, Mark};

impl Core {
    pub fn reload(&mut self, config: Arc<MasterConfig>) {
        let scope_of = |(id, _): (&MinionId, bool)| (id.clone(), self.syndic_scope(id).ok().flatten());
        let before: Vec<_> = self.census.syndics().map(scope_of).collect();
        self.config = config.clone();
        for (id, old) in before {
            match self.syndic_scope(&id) {
                Ok(scope) if scope == old => {}
                Ok(scope) => self.rescope(&id, old, scope),
                Err(why) => {
                    tracing::warn!("{id} is a syndic no longer: {why}");
                    self.dismiss(&id);
                }
            }
        }
        config.syndics.iter().flat_map(|all| all.keys()).for_each(|id| self.expect_syndic(id));
    }

    /// A syndic that loses minions or twins loses its link too, which accounts for the jobs that it was running.
    fn rescope(&mut self, id: &MinionId, old: Option<Scope>, scope: Option<Scope>) {
        let leaves_twins = old
            .and_then(|it| it.region)
            .is_some_and(|old| scope.as_ref().and_then(|it| it.region.as_ref()) != Some(&old));
        let loses = leaves_twins || scope.as_ref().is_some_and(|it| self.census.exceeds(id, it));
        let has_claims = self.census.refused(id).next().is_some();
        if loses || (has_claims && !self.can_examine(id, Role::Syndic)) {
            tracing::warn!("the link of syndic {id} is closed, for its new scope");
            self.drop_syndic(id);
        }
        self.census.rescope(id, scope);
        if self.can_examine(id, Role::Syndic) {
            let reply = tokio::sync::oneshot::channel().0;
            self.ask(id, Role::Syndic, Ask { question: Question::Retell, within: Duration::ZERO, reply });
        }
    }

    fn dismiss(&mut self, id: &MinionId) {
        self.drop_syndic(id);
        self.census.remove_branch(id);
        if self.marks.remove(id).is_some() {
            self.journal.batch().set(Table::Syndics, id.as_str(), None::<&Mark>);
        }
        if self.keys.contains_key(id) && self.pools.of_proxy(id).is_none() {
            self.census.key_accepted(id);
        }
    }
}
