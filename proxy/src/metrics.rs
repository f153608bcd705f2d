//! A proxy's health and figures.

use std::sync::Weak;

use sylvite_common::lock;
use sylvite_common::metrics::Report;
use sylvite_transport::link::{Time, vitals};

use crate::Site;

impl Site {
    /// A device that cannot be reached is no fault of the proxy's, and shows only in the figures.
    pub(crate) fn measure(&self, report: &mut Report) {
        let agents: Vec<_> = self.agents().iter().filter_map(|it| Some((it.0.upgrade()?, it.1.upgrade()?))).collect();
        let holding = Weak::upgrade(&lock(&self.holding));
        if let Some(until) = holding.map(|it| lock(&it).until()) {
            let left = until.saturating_sub(Time::now().uptime());
            if left.is_zero() {
                let why = if vitals::links_up() == 0 { vitals::trouble() } else { "the master gives it none".into() };
                report.problem(format_args!("it has no lease: {why}"));
            }
            report.gauge("sylvite_proxy_lease_seconds", "What is left of its lease in the pool.", left.as_secs_f64());
        } else if let Some((own, _)) = agents.iter().find(|(_, body)| body.is_own()) {
            own.check_health(report);
        } else {
            report.problem(vitals::trouble());
        }
        let devices: Vec<_> = agents.iter().filter_map(|(home, body)| Some((home, body.is_connected()?))).collect();
        report.gauge("sylvite_proxy_devices", "Devices that it runs.", devices.len());
        let linked = devices.iter().filter(|it| it.0.is_linked()).count();
        report.gauge("sylvite_proxy_devices_linked", "Those whose link to the master is up.", linked);
        let connected = devices.iter().filter(|it| it.1).count();
        report.gauge("sylvite_proxy_devices_connected", "Those to which a connection is open.", connected);
        sylvite_minion::measure(&agents.into_iter().map(|it| it.0).collect::<Vec<_>>(), report);
    }
}
