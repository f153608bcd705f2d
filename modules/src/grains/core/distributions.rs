//! The names that Salt gives to distributions, and that state trees branch on.

/// The `os` grain for the `NAME` in os-release.
pub fn short_name(name: &str) -> String {
    let bare =
        [" GNU/Linux", " Linux", "/Linux", " linux"].iter().fold(name.to_owned(), |it, word| it.replace(word, ""));
    let key: String = bare.to_lowercase().chars().filter(|c| *c != ' ').take(10).collect();
    let known = match key.as_str() {
        "alibabaclo" => "Alinux",
        "amazonami" => "Amazon",
        "archarm" => "Arch ARM",
        "astra(orel" => "AstraLinuxCE",
        "astra(smol" => "AstraLinuxSE",
        "cloudlinux" | "cloudserve" => "CloudLinux",
        "enterprise" | "oracleserv" => "OEL",
        "fedoraremi" => "Fedora",
        "gentoobase" => "Gentoo",
        "linuxmint" => "Mint",
        "manjarolin" => "Manjaro",
        "neon" => "KDE neon",
        "nilrt" => "NILinuxRT",
        "photon" => "VMware Photon OS",
        "pop!_os" => "Pop",
        "redhatente" => "RedHat",
        "scientific" => "ScientificLinux",
        "sles" => "SUSE",
        "slesexpand" => "RES",
        "univention" => "Univention",
        "void" => "Void",
        _ => bare.trim(),
    };
    known.into()
}

/// The `os_family` grain. `ids` are the distribution's own id and those that it says it is like.
pub fn family<'a>(os: &'a str, mut ids: impl Iterator<Item = &'a str>) -> &'a str {
    let by_id = |id| match id {
        "debian" | "ubuntu" => Some("Debian"),
        "rhel" | "fedora" | "centos" | "amzn" => Some("RedHat"),
        "suse" | "sles" | "opensuse" => Some("Suse"),
        "arch" => Some("Arch"),
        "gentoo" => Some("Gentoo"),
        _ => None,
    };
    // These do not always say what they are like.
    match os {
        "ALT" | "AlterOS" | "OEL" | "OVS" | "RED OS" | "VMware Photon OS" | "XCP-ng" | "XenServer" => "RedHat",
        "Cumulus" | "Deepin" | "Devuan" | "Mendel" | "Mint" | "OSMC" | "TurnKey" | "Univention" => "Debian",
        "Arch ARM" | "Manjaro" => "Arch",
        "Funtoo" => "Gentoo",
        "SUSE" => "Suse",
        _ => ids.find_map(by_id).unwrap_or(os),
    }
}

/// What dpkg may call a processor, likeliest first: a 64-bit kernel can run a 32-bit system.
pub fn debian_architectures(cpu: &str) -> &'static [&'static str] {
    match cpu {
        "x86_64" => &["amd64", "i386"],
        "i386" | "i486" | "i586" | "i686" => &["i386"],
        "aarch64" => &["arm64", "armhf", "armel"],
        "ppc64le" => &["ppc64el"],
        "loongarch64" => &["loong64"],
        _ if cpu.starts_with("armv") => &["armhf", "armel"],
        _ => &[],
    }
}
