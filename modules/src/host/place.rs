//! A host and its functions, with no minion and no job: where the templates of a pillar run.

use std::sync::Arc;

use sylvite_common::capability::{Capabilities, Events, Extensions, Fleet, Functions, Host};

use super::LocalHost;
use crate::Custom;
use crate::orchestration::Conductor;

#[derive(Clone)]
pub struct OnHost(Arc<LocalHost>, Custom, Option<Arc<dyn Capabilities>>, Option<Arc<Box<dyn Conductor>>>);

impl OnHost {
    pub fn new(host: LocalHost) -> Self {
        Self(host.into(), Custom::default(), None, None)
    }

    /// With the fleet and the events of another place.
    pub fn within(self, outer: Arc<dyn Capabilities>) -> Self {
        Self(self.0, self.1, Some(outer), self.3)
    }

    /// With a master's runners and wheel functions.
    pub fn conducted_by(self, master: Box<dyn Conductor>) -> Self {
        Self(self.0, self.1, self.2, Some(Arc::new(master)))
    }

    /// With modules that have kept nothing from earlier work.
    pub fn afresh(&self) -> Self {
        Self(self.0.clone(), Custom::default(), None, None)
    }
}

impl Capabilities for OnHost {
    fn host(&self) -> Option<&dyn Host> {
        Some(&*self.0)
    }

    fn events(&self) -> Option<&dyn Events> {
        self.2.as_ref()?.events()
    }

    fn fleet(&self) -> Option<&dyn Fleet> {
        self.2.as_ref()?.fleet()
    }

    fn functions(&self) -> Option<&dyn Functions> {
        Some(crate::registry())
    }

    fn extensions(&self) -> Option<&dyn Extensions> {
        Some(&self.1)
    }

    fn subject(&self) -> Option<&dyn std::any::Any> {
        self.3.as_deref().map(|it| it as _)
    }

    fn shared(&self) -> Option<Arc<dyn Capabilities>> {
        Some(Arc::new(self.clone()))
    }
}
