//! Whether a mount has its options. The kernel shows only some, and spells them in its own way.

use sylvite_common::Map;
use sylvite_common::function::FromArg;
use sylvite_macros::FromArgs;

use super::active::Mount;
use crate::file::accounts::{Kind, Who};
use crate::system::words::Commas;

/// These are for `mount` and its helpers, or leave no trace.
const UNSEEN: &str = "_netdev actimeo auto backup-volfile-servers bg bind comment credentials defaults delay_connect \
    direct-io-mode fg group intr loop noauto nobootwait nofail nointr nonempty nouser offset owner pass password port \
    private rbind reconnect remount retry rprivate rshared rslave secret secretfile shared slave soft strictatime \
    transform_symlinks user users";

/// The kernel shows the second of each pair, and nothing for the first.
const OPPOSITES: [(&str, &str); 7] = [
    ("async", "sync"),
    ("atime", "noatime"),
    ("dev", "nodev"),
    ("diratime", "nodiratime"),
    ("exec", "noexec"),
    ("nolazytime", "lazytime"),
    ("suid", "nosuid"),
];

#[derive(FromArgs)]
pub struct Blind {
    /// Options that the kernel does not show, and that would otherwise cause a remount on every run.
    #[default(())]
    hidden_opts: Commas<String>,
    /// As `hidden_opts`.
    #[default(())]
    extra_mount_invisible_options: Commas<String>,
    /// As `hidden_opts`, for any value of `KEY=VALUE`.
    #[default(())]
    extra_mount_invisible_keys: Commas<String>,
    /// Such keys, by type of file system.
    extra_mount_ignore_fs_keys: Option<Map>,
    /// Options, each with the kernel's spelling of it.
    extra_mount_translate_options: Option<Map>,
}

impl Blind {
    /// Whether the mount has the option. `None` if that cannot be seen.
    pub fn sees(&self, mount: &Mount, option: &str) -> Option<bool> {
        let translated =
            self.extra_mount_translate_options.as_ref().and_then(|it| it.get(option)).map(|it| it.py_str());
        let option = translated.as_deref().unwrap_or(option);
        if self.hides(&mount.fstype, option) {
            return None;
        }
        let shown: Vec<String> = mount.all_options().into_iter().map(normal).collect();
        let (option, has) = (normal(option), |wanted: &str| shown.iter().any(|it| it == wanted));
        let lacks_key = |key: &str| shown.iter().all(|it| !it.starts_with(key));
        Some(match OPPOSITES.iter().find(|it| it.0 == option) {
            Some((_, opposite)) => !has(opposite),
            // A file system shows none of these while it is the default.
            None if ["uid=0", "gid=0", "mode=1777"].contains(&&*option) && lacks_key(&option[..4]) => true,
            // NFS settles on a minor version.
            None => {
                has(&option)
                    || (option.starts_with("vers=") && shown.iter().any(|it| it.starts_with(&format!("{option}."))))
            }
        })
    }

    fn hides(&self, fstype: &str, option: &str) -> bool {
        let key = option.split('=').next().unwrap_or(option);
        let of_type = self.extra_mount_ignore_fs_keys.as_ref().and_then(|it| it.get(fstype)).cloned();
        let of_type = of_type.and_then(|it| Commas::<String>::from_arg(it).ok()).unwrap_or_default();
        let given =
            [&self.hidden_opts, &self.extra_mount_invisible_options, &self.extra_mount_invisible_keys, &of_type];
        let mut all = UNSEEN.split(' ').chain(given.into_iter().flat_map(|it| &it.0).map(String::as_str));
        key.to_lowercase().starts_with("x-")
            || (key == "size" && (fstype == "ramfs" || option.ends_with('%')))
            || all.any(|it| it == key || it == option)
    }
}

fn normal(option: &str) -> String {
    let id = |kind, name: &str| Who::Name(name.into()).id(kind).ok().flatten().map(u64::from);
    let number = match option.split_once('=') {
        None if ["tcp", "udp"].contains(&option) => return format!("proto={option}"),
        Some(("nfsvers", version)) => return format!("vers={version}"),
        Some((key @ "uid", name)) => Some(key).zip(id(Kind::User, name)),
        Some((key @ "gid", name)) => Some(key).zip(id(Kind::Group, name)),
        Some((key @ ("size" | "nr_inodes"), amount)) => Some(key).zip(bytes(amount)),
        // Without the zeros in front of a mode.
        Some((key, digits)) => Some(key).zip(digits.parse().ok()),
        None => None,
    };
    number.map_or(option.into(), |(key, number)| format!("{key}={number}"))
}

fn bytes(amount: &str) -> Option<u64> {
    let (digits, unit) = amount.split_at(amount.find(|it: char| !it.is_ascii_digit()).unwrap_or(amount.len()));
    let power = ["", "k", "m", "g", "t"].iter().position(|it| it.eq_ignore_ascii_case(unit))?;
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}
