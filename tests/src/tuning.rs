//! Options that suit a test: for every master, and for every minion, syndic and proxy.

pub(crate) const SYLVITE: [&str; 2] =
    ["log_level: info\ntimeout: 30\n", "log_level: info\nrecon_default: 20\nrecon_max: 200\n"];

pub(crate) const SALT: [&str; 2] = [SALT_MASTER, SALT_MINION];

/// One worker starts sooner. `loop_interval` is how long a deleted key goes unnoticed.
const SALT_MASTER: &str = "
timeout: 30
worker_threads: 1
loop_interval: 1
syndic_event_forward_timeout: 0.05
";

/// A request that was lost in a restart is soon sent again, and 3008 shows pillar as 3006 does.
const SALT_MINION: &str = "
recon_default: 100
recon_max: 200
recon_randomize: False
acceptance_wait_time: 1
random_reauth_delay: 1
request_channel_timeout: 15
syndic_event_forward_timeout: 0.05
enable_gpu_grains: False
pillar_mask_output: False
";
