//! A host and its functions, with no minion and no job: where the templates of a pillar run.

use std::sync::Arc;

use sylvite_common::capability::{Capabilities, Functions, Host};

use super::LocalHost;

#[derive(Clone)]
pub struct OnHost(Arc<LocalHost>);

impl OnHost {
    pub fn new(host: LocalHost) -> Self {
        Self(host.into())
    }
}

impl Capabilities for OnHost {
    fn host(&self) -> Option<&dyn Host> {
        Some(&*self.0)
    }

    fn functions(&self) -> Option<&dyn Functions> {
        Some(crate::registry())
    }

    fn shared(&self) -> Option<Arc<dyn Capabilities>> {
        Some(Arc::new(self.clone()))
    }
}
