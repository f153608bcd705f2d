use sylvite_device::Library;
use sylvite_fuzz::Fuzz;

use super::{Rules, Tree, lines, tree};
use crate::text::section;

const CONFIG: &str = "hostname a\n!\ninterface Gi1\n description é\n no shutdown\n exit\nbanner motd ^Cone\ntwo^C\n\
    ip access-list extended A\n permit ip any any\n deny ip any any\nrouter bgp 1\n address-family ipv4\n  network 10.0.0.0\nend\n";

#[test]
fn a_config_differs_from_another_and_never_from_itself() {
    static KINDS: &[&sylvite_device::Kind] = &[&crate::CONSOLE];
    let (profile, _) = Library::new(KINDS, Vec::new()).load("iosxe").unwrap();
    let rules: Rules = section("config", profile.options.get("config").unwrap()).unwrap();
    let old = Tree::of(&lines::parse(CONFIG, &rules).unwrap());
    let typed = "interface Gi1\nno description\nshutdown\nexit\nno router bgp 1\nbanner motd #a#\nhostname b\n";
    Fuzz::new([CONFIG, typed]).mebibytes(16).cases(300).text(move |text| {
        let Ok(mut lines) = lines::parse(text, &rules) else { return false };
        let (new, mut merged) = (Tree::of(&lines), old.clone());
        assert_eq!(new.changes_to(&new, &rules), []);
        merged.merge(&mut lines, &rules);
        let changes = old.changes_to(&merged, &rules);
        merged.revert(&changes, &rules);
        _ = (tree::describe(&changes), tree::commands(&old.changes_to(&new, &rules), &rules), merged.render(0));
        true
    });
}
