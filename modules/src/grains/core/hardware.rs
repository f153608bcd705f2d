//! Processors, memory, firmware and devices.

use std::fs::File;
use std::io::{BufRead, BufReader};

use sylvite_common::{Map, Value, map};

use super::Root;

pub fn grains(root: Root) -> Map {
    let mut grains = processors(&root.text("/proc/cpuinfo"));
    let memory = root.text("/proc/meminfo");
    let mebibytes = |name| {
        let (_, size) = fields(&memory).find(|(key, _)| *key == name)?;
        Some(size.trim_end_matches(" kB").parse::<u64>().ok()? / 1024)
    };
    grains.extend(map! {
        "mem_total" => mebibytes("MemTotal").unwrap_or(0),
        "swap_total" => mebibytes("SwapTotal").unwrap_or(0),
        "disks" => disks(root, "1"),
        "ssds" => disks(root, "0"),
        "efi" => root.has("/sys/firmware/efi/efivars") || root.has("/sys/firmware/efi/vars"),
        "efi-secure-boot" => has_secure_boot(root),
        "num_gpus" => 0,
        "gpus" => Vec::<Value>::new(),
    });
    grains.extend(device_tree(root));
    grains.extend(firmware(root));
    grains
}

fn fields(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.split_once(':')).map(|(key, value)| (key.trim(), value.trim()))
}

fn processors(cpuinfo: &str) -> Map {
    let (mut count, mut model, mut flags) = (0_usize, "Unknown", "");
    for (key, value) in fields(cpuinfo) {
        match key {
            "processor" => count += 1,
            "# processors" => count = value.parse().unwrap_or(count),
            "vendor_id" | "model name" | "cpu" => model = value,
            "Processor" => model = value.split('-').next().unwrap_or(value),
            "flags" | "Features" => flags = value,
            _ => {}
        }
    }
    let flags: Value = flags.split_whitespace().collect();
    map! { "num_cpus" => count.max(1), "cpu_model" => model, "cpu_flags" => flags }
}

fn disks(root: Root, rotational: &str) -> Vec<String> {
    let is_real = |device: &str| !root.path(device).read_link().is_ok_and(|to| to.starts_with("../devices/virtual"));
    let is_wanted = |device: String| is_real(&device) && root.text(&format!("{device}/queue/rotational")) == rotational;
    root.list("/sys/block").into_iter().filter(|name| is_wanted(format!("/sys/block/{name}"))).collect()
}

fn has_secure_boot(root: Root) -> bool {
    let variable = root.path("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c");
    std::fs::read(variable).is_ok_and(|bytes| bytes.last() == Some(&1))
}

fn firmware(root: Root) -> Map {
    let files = [
        ("biosversion", "bios_version"),
        ("biosvendor", "bios_vendor"),
        ("biosreleasedate", "bios_date"),
        ("boardname", "board_name"),
        ("productname", "product_name"),
        ("manufacturer", "sys_vendor"),
        ("serialnumber", "product_serial"),
        ("uuid", "product_uuid"),
    ];
    let grain = |(name, file): (&str, &str)| {
        let fact = root.read(&format!("/sys/class/dmi/id/{file}"))?;
        Some((name.into(), if name == "uuid" { fact.to_lowercase() } else { fact }.into()))
    };
    files.into_iter().filter_map(grain).collect()
}

fn device_tree(root: Root) -> Map {
    let read = |name| root.read(&format!("/proc/device-tree/{name}")).filter(|fact| !fact.is_empty());
    let mut grains = read("model").map_or_else(Map::new, |model| match model.split_once(',') {
        Some((maker, product)) => map! { "manufacturer" => maker, "productname" => product },
        None => map! { "productname" => model },
    });
    grains.extend(read("serial-number").or_else(|| read("system-id")).map(|it| ("serialnumber".into(), it.into())));
    grains
}

pub fn gpus(root: Root) -> Map {
    let gpu = |slot: &String| {
        let id = |name| root.text(&format!("/sys/bus/pci/devices/{slot}/{name}")).replace("0x", "");
        id("class").starts_with("03").then(|| describe_gpu(root, &id("vendor"), &id("device")))
    };
    let gpus: Vec<Map> = root.list("/sys/bus/pci/devices").iter().filter_map(gpu).collect();
    map! { "num_gpus" => gpus.len(), "gpus" => gpus }
}

fn describe_gpu(root: Root, vendor: &str, device: &str) -> Map {
    let maker = match vendor {
        "10de" => "nvidia",
        "1002" | "1022" => "amd",
        "8086" => "intel",
        "1013" => "cirrus logic",
        "15ad" => "vmware",
        "102b" => "matrox",
        "1a03" => "aspeed",
        _ => "unknown",
    };
    map! { "vendor" => maker, "model" => pci_name(root, vendor, device).unwrap_or_else(|| format!("Device {device}")) }
}

fn pci_name(root: Root, vendor: &str, device: &str) -> Option<String> {
    let lists = ["/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids", "/usr/share/pci.ids"];
    let lines = BufReader::new(lists.iter().find_map(|list| File::open(root.path(list)).ok())?).lines();
    let mut below = lines.map_while(Result::ok).skip_while(|line| !line.starts_with(vendor)).skip(1);
    let mut devices = below.by_ref().take_while(|line| line.starts_with(['\t', '#']));
    devices.find_map(|line| Some(line.strip_prefix('\t')?.strip_prefix(device)?.trim().to_owned()))
}

#[cfg(test)]
mod tests {
    use super::super::{from_files, shown};
    use super::*;

    #[test]
    fn reads_proc_and_sys() {
        let files = [
            ("/proc/cpuinfo", "processor\t: 0\nvendor_id : V\nmodel name\t: Fast: One\nflags : a b\n\nprocessor : 1\n"),
            ("/proc/meminfo", "MemTotal:   2098000 kB\n"),
            ("/sys/block/sda/queue/rotational", "1\n"),
            ("/sys/block/nvme0n1/queue/rotational", "0\n"),
            ("/sys/class/dmi/id/product_uuid", "AB-12\n"),
            ("/proc/device-tree/model", "Acme,Board 4\0"),
        ];
        let names = "num_cpus cpu_model cpu_flags mem_total swap_total disks ssds uuid productname serialnumber";
        let expected = "2|Fast: One|['a', 'b']|2048|0|['sda']|['nvme0n1']|ab-12|Board 4|-";
        assert_eq!(shown(&from_files(&files, grains), names), expected);
    }

    #[test]
    fn names_display_devices() {
        let files = [
            ("/sys/bus/pci/devices/a/class", "0x030200\n"),
            ("/sys/bus/pci/devices/a/vendor", "0x10de\n"),
            ("/sys/bus/pci/devices/a/device", "0x0002\n"),
            ("/sys/bus/pci/devices/b/class", "0x020000\n"),
            (
                "/usr/share/misc/pci.ids",
                "1000  Other\n\t0002  Wrong\n10de  Maker\n\t0001  One\n\t\t0002 1  Sub\n\t0002  Two\n",
            ),
        ];
        assert_eq!(shown(&from_files(&files, gpus), "num_gpus gpus"), "1|[{'vendor': 'nvidia', 'model': 'Two'}]");
    }
}
