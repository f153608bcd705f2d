//! Sends the mine's values when they are first defined, and then every `mine_interval`.

use std::sync::Arc;
use std::time::Duration;

use sylvite_common::Value;
use sylvite_common::job::Call;

use crate::home::Home;

const RETRY_AFTER: Duration = Duration::from_secs(30);

pub(super) fn settings(home: &Home) -> Option<Value> {
    let (pillar, opts) = (home.pillar(), &home.config.opts);
    let defined = [opts.get("mine_functions"), pillar.get("mine_functions")].into_iter().flatten().cloned();
    Some(defined.filter(Value::is_truthy).collect())
        .filter(|all: &Value| all.is_truthy() && home.config.mine_interval.is_some())
}

pub(super) async fn keep_fresh(home: Arc<Home>) {
    let Some(interval) = home.config.mine_interval else { return };
    loop {
        let outcome = home.call(Call::new("mine.update"), None).await;
        if outcome.failed {
            tracing::warn!("the mine of {} stays as it was: {}", home.config.id, outcome.value.unpack().py_str());
        }
        tokio::time::sleep(if outcome.failed { interval.min(RETRY_AFTER) } else { interval }).await;
    }
}
