//! A job from the master above, on its way into this region.

use std::sync::Arc;

use bytes::Bytes;
use sylvite_common::entry::Origin;
use sylvite_topology::Selection;
use sylvite_transport::link::{Dispatch, LinkError, Time, decode_job};

use super::{Rounds, Tier};
use crate::core::{Audience, Launch, Launched};

impl Rounds {
    /// A job that cannot be taken gets no answer, and the master above says so when its time is up.
    pub async fn relay(
        &mut self,
        tier: &impl Tier,
        Dispatch { deadline, path, only }: Dispatch,
        body: Bytes,
        has_passed: impl FnOnce(Time) -> bool,
        launch: impl FnOnce(Launch<'_>) -> Result<Option<Launched>, String>,
    ) -> Result<(), LinkError> {
        let job = Arc::new(decode_job(&body)?);
        // A held job comes again on every link until its outcome has gone up.
        let is_repeat = job.hold.is_some() && tier.recall(&job.jid).await?;
        self.handle_job(&job.jid);
        let audience = || Audience::Above(self.sink.clone());
        let take = || {
            if has_passed(deadline) {
                return Err("it came after its deadline".to_owned());
            }
            let matcher = job.target.compile().map_err(|error| error.to_string())?;
            let refuse =
                |selection, why: &str| tier.step(|core| core.refuse_job(job.clone(), selection, audience(), why));
            let selection = Selection { matcher: &matcher, above: &path, only: only.as_deref() };
            let checked = match tier.admit(&job, selection) {
                Ok(checked) => checked,
                Err(_) if is_repeat => return Ok(()),
                Err(why) => {
                    refuse(selection, &why);
                    return Ok(());
                }
            };
            let selection = Selection { only: checked.as_deref().or(selection.only), ..selection };
            if is_repeat {
                tier.step(|core| core.handle_held_again(job.clone(), selection, deadline));
                return Ok(());
            }
            let (origin, audience) = (Origin::Above, audience());
            match launch(Launch { job: job.clone(), body, selection, deadline, origin, audience }) {
                Err(why) if job.hold.is_some() => refuse(selection, &why),
                launched => _ = launched?,
            }
            Ok(())
        };
        if let Err(why) = take() {
            tracing::warn!("job {} from the master above is not run: {why}", job.jid);
        }
        Ok(())
    }
}
