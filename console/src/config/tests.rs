use sylvite_device::{Kind, Library};

use super::tree::{self, Tree};
use super::{Rules, lines};
use crate::text::section;

const RUNNING: &str = "\
hostname a
interface Loopback1
 description old
 shutdown
!
ip access-list extended in
 permit a
 permit b
 deny c
router bgp 1
 neighbor 192.0.2.1 remote-as 2
 address-family ipv4
  network x
 exit-address-family
end
";

fn rules() -> Rules {
    static KINDS: &[&Kind] = &[&crate::CONSOLE];
    let (profile, _) = Library::new(KINDS, Vec::new()).load("iosxe").unwrap();
    section("", profile.options.get("config").unwrap()).unwrap()
}

#[test]
fn lines_give_a_diff_and_the_lines_that_undo_it() {
    let rules = rules();
    let check = |text: &str, diff: &str, undo: &str| {
        let running = Tree::of(&lines::parse(RUNNING, &rules).unwrap());
        let mut merged = running.clone();
        merged.merge(&mut lines::parse(text, &rules).unwrap(), &rules);
        let changes = running.changes_to(&merged, &rules);
        assert_eq!(tree::describe(&changes).replace('\n', "|"), diff, "{text}");
        let mut reverted = merged.clone();
        reverted.revert(&changes, &rules);
        assert_eq!(running.changes_to(&reverted, &rules), [], "{text}");
        let commands = tree::commands(&merged.changes_to(&reverted, &rules), &rules);
        let commands: Vec<String> = commands.iter().map(|it| " ".repeat(it.depth) + &it.text).collect();
        assert_eq!(commands.join("|"), undo, "{text}");
    };
    check(RUNNING, "", "");
    check("\u{feff}  interface Loopback1 \r\n\t\t\tshutdown\r\n", "", "");
    check("hostname b", "-hostname a|+hostname b", "hostname a");
    check("no interface Loopback2", "", "");
    check("no cdp run", "+no cdp run", "cdp run");
    check("interface Loopback1\n no shutdown", " interface Loopback1|- shutdown", "interface Loopback1| shutdown");
    check("interface Loopback1\nno shutdown", " interface Loopback1|- shutdown", "interface Loopback1| shutdown");
    check("interface Loopback1\n!\nntp x", "+ntp x", "no ntp x");
    check(
        "interface Loopback1\nno interface Vlan1",
        " interface Loopback1|+ no interface Vlan1",
        "interface Loopback1| interface Vlan1",
    );
    check("vlan 2\n name x", "+vlan 2|+ name x", "vlan 2| no name x| no name|no vlan 2");
    check(
        "router bgp 1\n address-family ipv4\n  no network x\n neighbor 192.0.2.1 remote-as 3",
        " router bgp 1|- neighbor 192.0.2.1 remote-as 2|  address-family ipv4|-  network x|+ neighbor 192.0.2.1 remote-as 3",
        "router bgp 1| address-family ipv4|  network x| neighbor 192.0.2.1 remote-as 2",
    );
    check(
        "no ip access-list extended in\nip access-list extended in\n permit a\n deny c\n permit b",
        " ip access-list extended in|- permit b|- deny c|+ deny c|+ permit b",
        "ip access-list extended in| no permit b| no deny c| permit b| deny c",
    );
}

#[test]
fn text_that_cannot_be_typed_names_its_line() {
    let deep: String = (0..40).map(|depth| " ".repeat(depth) + "a\n").collect();
    for (text, expected) in [
        ("a\nbanner motd #\nhello", "line 2 of the config starts a block that never ends"),
        (&deep, "line 33 of the config is more than 32 sections deep"),
    ] {
        assert_eq!(lines::parse(text, &rules()).unwrap_err().to_string(), expected);
    }
}
