use super::super::{from_files, shown};

/// `release` is an os-release file with `;` for its line breaks.
fn check(release: &str, others: &[(&str, &str)], expected: &str) {
    let release = release.replace(';', "\r\n");
    let grains =
        from_files(&[&[("/etc/os-release", &*release)], others].concat(), |root| super::grains(root, "x86_64"));
    assert_eq!(shown(&grains, "os os_family osfullname osrelease osmajorrelease oscodename osfinger osarch"), expected);
}

#[test]
fn the_debian_family() {
    check(
        "NAME='Debian GNU/Linux';ID=debian;VERSION_ID=12;VERSION_CODENAME=bookworm",
        &[],
        "Debian|Debian|Debian GNU/Linux|12|12|bookworm|Debian-12|amd64",
    );
    check(
        "NAME='Debian GNU/Linux';ID=debian;VERSION_CODENAME=forky",
        &[("/etc/debian_version", "forky/sid\n"), ("/var/lib/dpkg/arch", "i386\namd64\n")],
        "Debian|Debian|Debian GNU/Linux|forky/sid|-|forky|Debian-forky/sid|i386",
    );
    check(
        "NAME=Ubuntu;ID=ubuntu;ID_LIKE=debian;VERSION_ID=24.04;VERSION_CODENAME=noble",
        &[("/etc/lsb-release", "DISTRIB_ID=Ubuntu\nDISTRIB_RELEASE=24.04\nDISTRIB_CODENAME=noble\n")],
        "Ubuntu|Debian|Ubuntu|24.04|24|noble|Ubuntu-24.04|amd64",
    );
}

#[test]
fn the_red_hat_family() {
    check(
        "NAME='Red Hat Enterprise Linux';ID=rhel;VERSION='9.4 (Plow)';VERSION_ID=9.4;\
         PRETTY_NAME='Red Hat Enterprise Linux 9.4 (Plow)'",
        &[],
        "RedHat|RedHat|Red Hat Enterprise Linux|9.4|9|Plow|Red Hat Enterprise Linux-9|x86_64",
    );
    check(
        "NAME='Rocky Linux';ID=rocky;ID_LIKE='rhel centos';VERSION_ID=9.3;PRETTY_NAME='Rocky Linux 9.3 (Blue Onyx)'",
        &[],
        "Rocky|RedHat|Rocky Linux|9.3|9|Blue Onyx|Rocky Linux-9|x86_64",
    );
    check(
        "NAME=AlmaLinux;ID=almalinux;ID_LIKE='rhel centos';VERSION_ID=8.9;\
         PRETTY_NAME='AlmaLinux 8.9 (Midnight Oncilla)'",
        &[],
        "AlmaLinux|RedHat|AlmaLinux|8.9|8|Midnight Oncilla|AlmaLinux-8|x86_64",
    );
    check(
        "NAME='CentOS Linux';ID=centos;VERSION_ID=7;PRETTY_NAME='CentOS Linux 7 (Core)'",
        &[("/etc/centos-release", "CentOS Linux release 7.9.2009 (Core)\n")],
        "CentOS|RedHat|CentOS Linux|7.9.2009|7|CentOS Linux 7 (Core)|CentOS Linux-7|x86_64",
    );
    check(
        "NAME='CentOS Stream';ID=centos;VERSION_ID=9;PRETTY_NAME='CentOS Stream 9'",
        &[],
        "CentOS Stream|RedHat|CentOS Stream|9|9|CentOS Stream 9|CentOS Stream-9|x86_64",
    );
    check(
        "NAME='Fedora Linux';ID=fedora;VERSION_ID=40;VERSION_CODENAME='';PRETTY_NAME='Fedora Linux 40 (Forty)'",
        &[],
        "Fedora|RedHat|Fedora Linux|40|40||Fedora Linux-40|x86_64",
    );
    check(
        "NAME='Amazon Linux';ID=amzn;ID_LIKE=fedora;VERSION_ID=2023;PRETTY_NAME='Amazon Linux 2023'",
        &[],
        "Amazon|RedHat|Amazon Linux|2023|2023|Amazon Linux 2023|Amazon Linux-2023|x86_64",
    );
}

#[test]
fn other_families() {
    check(
        "NAME=SLES;ID=sles;VERSION_ID=15.5;\
         PRETTY_NAME='SUSE Linux Enterprise Server 15 SP5';CPE_NAME=cpe:/o:suse:sles:15:sp5",
        &[],
        "SUSE|Suse|SLES|15.5|15|SUSE Linux Enterprise Server 15 SP5|SLES-15|x86_64",
    );
    check(
        "NAME='openSUSE Leap';ID=opensuse-leap;VERSION_ID=15.6;\
         PRETTY_NAME='openSUSE Leap 15.6';CPE_NAME=cpe:/o:opensuse:leap:15.6",
        &[],
        "SUSE|Suse|Leap|15.6|15|openSUSE Leap 15.6|Leap-15|x86_64",
    );
    check(
        "NAME='Alpine Linux';ID=alpine;VERSION_ID=3.20.1;PRETTY_NAME='Alpine Linux v3.20'",
        &[],
        "Alpine|Alpine|Alpine Linux|3.20.1|3|Alpine Linux v3.20|Alpine Linux-3|x86_64",
    );
    check("NAME='Arch Linux';ID=arch;PRETTY_NAME='Arch Linux'", &[], "Arch|Arch|Arch Linux||-|Arch Linux|-|x86_64");
}

#[test]
fn a_broken_file_still_gives_the_grains_that_trees_read() {
    check("# NAME=x;=;NAME='open;junk", &[], "Linux|Linux|Linux||-||-|x86_64");
}
