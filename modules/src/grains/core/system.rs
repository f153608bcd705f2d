//! The kernel and what it started.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use sylvite_common::{Map, Value, map};

use super::Root;
use crate::shell_words;

pub fn grains(root: Root) -> Map {
    let mut grains = map! {
        "kernelparams" => kernel_parameters(&root.text("/proc/cmdline")),
        "init" => init(root),
        "ps" => "ps -efHww",
        "transactional" => root.program("transactional-update").is_some(),
    };
    if let Ok(uname) = nix::sys::utsname::uname() {
        let names = ["kernel", "nodename", "kernelrelease", "kernelversion", "cpuarch"];
        let facts = [uname.sysname(), uname.nodename(), uname.release(), uname.version(), uname.machine()];
        grains
            .extend(names.into_iter().zip(facts).map(|(name, fact)| (name.into(), fact.display().to_string().into())));
    }
    let machine_id = root.read("/etc/machine-id").or_else(|| root.read("/var/lib/dbus/machine-id"));
    let optional =
        [("machine_id", machine_id.map(Value::from)), ("systemd", systemd(root)), ("selinux", selinux(root))];
    grains.extend(optional.into_iter().filter_map(|(name, fact)| Some((name.into(), fact?))));
    grains
}

fn kernel_parameters(line: &str) -> Vec<Value> {
    let words = shell_words::split(line).unwrap_or_else(|_| line.split_whitespace().map(String::from).collect());
    let pair =
        |word: &String| word.split_once('=').map_or(vec![Some(&**word), None], |(a, b)| vec![Some(a), Some(b)]).into();
    words.iter().map(pair).collect()
}

fn init(root: Root) -> &'static str {
    if root.has("/run/systemd/system") {
        return "systemd";
    }
    let command_line = root.text("/proc/1/cmdline");
    let mut words = command_line.split(['\0', ' ']);
    if let Some(program) = words.clone().next().filter(|it| *it == "init" || it.ends_with("bin/init")) {
        let code = root.text(if program == "init" { "/sbin/init" } else { program }).to_ascii_lowercase();
        return ["upstart", "sysvinit", "systemd"].into_iter().find(|name| code.contains(name)).unwrap_or("unknown");
    }
    let known = words.find_map(|word| match word.rsplit('/').next()? {
        "supervisord" => Some("supervisord"),
        "dumb-init" => Some("dumb-init"),
        "tini" => Some("tini"),
        "runit" | "my_init" => Some("runit"),
        _ => None,
    });
    known.unwrap_or("unknown")
}

fn selinux(root: Root) -> Option<Value> {
    root.program("selinuxenabled")?;
    let mode = match root.read("/sys/fs/selinux/enforce").as_deref() {
        Some("1") => "Enforcing",
        Some(_) => "Permissive",
        None => "Disabled",
    };
    Some(map! { "enabled" => mode != "Disabled", "enforced" => mode }.into())
}

fn systemd(root: Root) -> Option<Value> {
    let systemctl = root.program("localectl").and_then(|_| root.program("systemctl"))?;
    let (version, features) = systemd_from_library(root).or_else(|| systemd_from_program(&systemctl))?;
    Some(map! { "version" => version, "features" => features }.into())
}

/// `systemctl --version` is slow to load. Its library has the version in its name and the features inside.
fn systemd_from_library(root: Root) -> Option<(String, String)> {
    let multiarch = format!("/usr/lib/{}-linux-gnu/systemd", std::env::consts::ARCH);
    [&*multiarch, "/usr/lib64/systemd", "/usr/lib/systemd"].into_iter().find_map(|folder| {
        let name = root.list(folder).into_iter().rfind(|name| name.starts_with("libsystemd-shared-"))?;
        let version = name.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?;
        Some((version.to_owned(), features_in(File::open(root.path(folder).join(&name)).ok()?)?))
    })
}

fn features_in(library: File) -> Option<String> {
    let mut reader = BufReader::with_capacity(64 << 10, library);
    while reader.skip_until(b'+').ok()? > 0 {
        if reader.fill_buf().ok()?.starts_with(b"PAM ") {
            let mut features = vec![b'+'];
            reader.take(2048).read_until(0, &mut features).ok()?;
            return String::from_utf8(features.strip_suffix(&[0])?.to_vec()).ok();
        }
    }
    None
}

fn systemd_from_program(systemctl: &Path) -> Option<(String, String)> {
    let output = Command::new(systemctl).arg("--version").env_clear().stdin(Stdio::null()).output().ok()?;
    let mut lines = str::from_utf8(&output.stdout).ok()?.lines();
    Some((lines.next()?.strip_prefix("systemd ")?.split(' ').next()?.into(), lines.next()?.into()))
}

#[cfg(test)]
mod tests {
    use super::super::{from_files, shown};
    use super::*;

    #[test]
    fn reads_the_system_without_running_it() {
        let files = [
            ("/proc/cmdline", "ro root=UUID=7 label=\"a b\"\n"),
            ("/proc/1/cmdline", "/usr/bin/python3\0/usr/bin/supervisord\0"),
            ("/usr/bin/systemctl", ""),
            ("/usr/bin/localectl", ""),
            ("/usr/lib64/systemd/libsystemd-shared-255.4-1.fc40.so", "a+b\0+PAM -AUDIT\0+c"),
        ];
        assert_eq!(
            shown(&from_files(&files, grains), "kernelparams init systemd selinux"),
            "[['ro', None], ['root', 'UUID=7'], ['label', 'a b']]|supervisord|\
             {'version': '255', 'features': '+PAM -AUDIT'}|-"
        );
    }
}
