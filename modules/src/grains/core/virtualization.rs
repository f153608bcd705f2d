//! Whether this is a container, a virtual machine or bare metal.

use std::os::unix::fs::MetadataExt;

use sylvite_common::{Map, Value, map};

use super::Root;

/// The `virtual` and `virtual_subtype` grains.
type Kind = (&'static str, Option<&'static str>);

/// `known` holds the hardware grains.
pub fn grains(root: Root, known: &Map) -> Map {
    let (kind, subtype) = container(root).or_else(|| machine(root, known)).unwrap_or(("physical", None));
    let mut grains = map! { "virtual" => kind };
    let subtype = subtype.or_else(|| is_chroot(root).then_some("chroot"));
    grains.extend(subtype.map(|subtype| ("virtual_subtype".into(), subtype.into())));
    grains
}

fn container(root: Root) -> Option<Kind> {
    let environment = root.text("/proc/1/environ");
    let declared = environment.split('\0').find_map(|it| it.strip_prefix("container=")).map(String::from);
    let manager = declared.unwrap_or_else(|| root.text("/run/systemd/container"));
    let groups = root.text("/proc/1/cgroup");
    let subtype = match manager.as_str() {
        "systemd-nspawn" => return Some(("systemd-nspawn", None)),
        _ if root.has("/proc/vz/version") => return Some(("openvzhn", None)),
        _ if root.has("/proc/vz/veinfo") => return Some(("openvzve", None)),
        _ if manager.starts_with("lxc") || groups.contains(":/lxc/") => "LXC",
        _ if groups.contains(":/kubepods") => "kubernetes",
        _ if manager == "podman" || root.has("/run/.containerenv") => "Podman",
        _ if manager == "docker" || root.has("/.dockerenv") || groups.contains(":/docker") => "Docker",
        "" => return None,
        _ => return Some(("container", None)),
    };
    Some(("container", Some(subtype)))
}

fn machine(root: Root, known: &Map) -> Option<Kind> {
    let facts = ["productname", "manufacturer", "biosvendor"].map(|name| known.get(name).and_then(Value::as_str));
    let says = |word: &str| facts.iter().flatten().any(|fact| fact.contains(word));
    let is_guest = known.get("cpu_flags").and_then(Value::as_list).is_some_and(|it| it.contains(&"hypervisor".into()));
    Some(match () {
        () if root.text("/proc/xen/capabilities").contains("control_d") => ("xen", Some("Xen Dom0")),
        () if says("HVM domU") => ("xen", Some("Xen HVM DomU")),
        () if root.text("/sys/hypervisor/type") == "xen" => ("xen", Some("Xen PV DomU")),
        () if says("VirtualBox") => ("VirtualBox", None),
        () if says("RHEV Hypervisor") => ("kvm", Some("rhev")),
        () if says("oVirt") => ("kvm", Some("ovirt")),
        () if says("Google Compute Engine") => ("gce", None),
        () if says("BHYVE") => ("bhyve", None),
        () if says("VMware") => ("VMware", None),
        () if says("Microsoft") && says("Virtual Machine") => ("VirtualPC", None),
        () if says("Parallels") => ("Parallels", None),
        () if says("Amazon EC2") && !says(".metal") => ("Nitro", Some("Amazon EC2")),
        () if says("KVM") || says("OpenStack") || has_kvm_clock(root) => ("kvm", None),
        () if says("QEMU") => ("qemu", None),
        () if is_guest => ("virtual", None),
        () => return None,
    })
}

fn has_kvm_clock(root: Root) -> bool {
    root.text("/sys/devices/system/clocksource/clocksource0/available_clocksource").contains("kvm-clock")
}

fn is_chroot(root: Root) -> bool {
    let identity = |path| root.path(path).metadata().ok().map(|it| (it.dev(), it.ino()));
    identity("/proc/1/root/.").is_some_and(|of_init| Some(of_init) != identity("/"))
}

#[cfg(test)]
mod tests {
    use super::super::{from_files, shown};
    use super::*;

    fn check(files: &[(&str, &str)], maker: &str, expected: &str) {
        let found = from_files(files, |root| grains(root, &map! { "manufacturer" => maker }));
        assert_eq!(shown(&found, "virtual virtual_subtype"), expected);
    }

    #[test]
    fn a_container_comes_before_the_machine_that_it_is_on() {
        let clock = "/sys/devices/system/clocksource/clocksource0/available_clocksource";
        check(&[], "Dell Inc.", "physical|-");
        check(&[], "VMware, Inc.", "VMware|-");
        check(&[(clock, "kvm-clock tsc")], "QEMU", "kvm|-");
        check(&[(clock, "kvm-clock tsc")], "Amazon EC2", "Nitro|Amazon EC2");
        check(&[("/.dockerenv", "")], "QEMU", "container|Docker");
        check(&[("/proc/1/environ", "A=1\0container=lxc\0")], "", "container|LXC");
    }
}
