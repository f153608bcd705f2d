//! The options of a place, as templates and `config.get` see them.

use std::path::Path;
use std::sync::LazyLock;

use super::Capabilities;
use crate::{Map, yaml};

/// Salt's defaults for the options that trees read.
const DEFAULTS: &str = "{
    interface: 0.0.0.0, master: salt, master_type: str, master_port: 4506, publish_port: 4505, master_finger: '',
    user: root, root_dir: /, config_dir: /etc/salt, conf_file: /etc/salt/minion, pki_dir: /etc/salt/pki/minion,
    cachedir: /var/cache/salt/minion, sock_dir: /var/run/salt/minion, pidfile: /var/run/salt-minion.pid,
    extension_modules: /var/cache/salt/minion/extmods, log_file: /var/log/salt/minion, log_level: warning,
    default_include: minion.d/*.conf, backup_mode: '', renderer: jinja|yaml, renderer_whitelist: [],
    renderer_blacklist: [], failhard: false, saltenv: null, pillarenv: null, pillar_opts: false,
    pillar_source_merging_strategy: smart, pillar_merge_lists: false, state_top: top.sls, state_verbose: true,
    state_output: full, state_auto_order: true, file_client: remote, local: false, file_roots: {base: [/srv/salt]},
    pillar_roots: {base: [/srv/pillar]}, fileserver_backend: [roots], hash_type: sha256, providers: {}, ipv6: null,
    test: false, transport: zeromq, keysize: 2048, mine_interval: 60, proxy_host: '', proxy_port: 0,
    proxy_username: '', proxy_password: '', engines: [], beacons: {}, schedule: {}, features: {}, nodegroups: {},
    jinja_env: {}, jinja_sls_env: {}, jinja_lstrip_blocks: false, jinja_trim_blocks: false
}";

static BASE: LazyLock<Map> = LazyLock::new(|| {
    let mut base = yaml::load(DEFAULTS).ok().and_then(|it| it.into_map()).unwrap_or_default();
    let command = command();
    let role = if ["salt-master", "salt-run"].contains(&command.as_str()) { "master" } else { "minion" };
    base.extend(crate::map! { "__role" => role, "__cli" => command });
    base
});

/// The host's options over Salt's defaults, with the minion's `id` and the `__cli` that runs.
pub fn opts(place: &dyn Capabilities) -> Map {
    let mut opts = BASE.clone();
    opts.extend(place.host().map(|host| host.opts().clone()).unwrap_or_default());
    opts.extend(place.grains().map(|grains| ("id".into(), grains.id().as_str().into())));
    opts
}

/// The binary goes by the name that it was called by, or by its first argument.
fn command() -> String {
    let mut names = std::env::args_os().take(2).filter_map(|it| Some(Path::new(&it).file_name()?.to_str()?.to_owned()));
    names.find(|name| name.starts_with("salt-")).unwrap_or_else(|| "salt-minion".into())
}
