//! Changes a fleet so that it runs on this host, inside one folder and on loopback.

use std::collections::BTreeSet;

use sylvite_common::{Map, map};

use super::{Role, Topology};

const LOOPBACK: &str = "127.0.0.1";

/// The options that name no path, user or address. Any other is left out, so that a new one is safe by default.
const HARMLESS: &str = "auto_accept autosign_timeout cli_summary color enable_fqdns_grains
    enable_legacy_startup_events fileserver_backend grains_refresh_every hash_type keep_jobs keep_jobs_seconds keysize
    link_heartbeat log_level log_level_logfile max_minions max_open_files max_pending_keys nodegroups output
    output_indent pillar_from_above recon_default recon_max recon_randomize rejected_retry show_jid show_timeout
    timeout unique_jid worker_threads";

impl Topology {
    /// Gives each node the `root_dir` `DIR/ID`, and each master a port of 127.0.0.1.
    ///
    /// Returns the names of the options that are left out from now on.
    pub fn confine<E>(&mut self, dir: &str, mut port: impl FnMut() -> Result<u16, E>) -> Result<Vec<String>, E> {
        self.trial_dir = Some(dir.to_owned());
        let mut left_out = BTreeSet::new();
        for node in &mut self.nodes {
            node.host = LOOPBACK.into();
            if node.has(Role::Master) {
                node.port = port()?;
            }
            let settings = node.roles().flat_map(|role| node.settings(role));
            left_out.extend(settings.filter(|it| !allows(&it.name)).map(|it| it.name.clone()));
        }
        Ok(left_out.into_iter().collect())
    }
}

pub(super) fn allows(option: &str) -> bool {
    HARMLESS.split_ascii_whitespace().any(|name| name == option)
}

pub(super) fn add(root_dir: String, role: Role, options: &mut Map) {
    options.insert("root_dir".into(), root_dir.into());
    match role {
        Role::Master => options.extend(map! { "interface" => LOOPBACK }),
        // Whoever stops a master to see what happens should not wait long for its minions to come back.
        Role::Minion => {
            for (name, milliseconds) in map! { "recon_default" => 100, "recon_max" => 1000 } {
                options.entry(name).or_insert(milliseconds);
            }
        }
    }
}
