use std::fs;
use std::os::unix::fs::PermissionsExt;

use sylvite_common::config::{HashType, MasterConfig, MinionConfig, SyndicConfig};
use sylvite_common::yaml::{self, Document};
use sylvite_topology::file::Role;
use sylvite_transport::keys::fingerprint;

use super::render::Folder;
use super::*;

fn checked(text: &str) -> Checked {
    Checked::new("f".as_ref(), &Document::parse(text).unwrap()).unwrap()
}

fn render(text: &str, dir: &Path) -> (Vec<Outcome>, Vec<String>) {
    let topology = checked(text).accept().unwrap();
    (render::write(&topology, dir, &AtomicBool::new(false)).unwrap(), stale::sweep(&topology, dir).unwrap())
}

#[test]
fn a_loaders_complaint_is_told_once_at_the_line_of_the_option() {
    let text = "defaults:
  minion_config:
    log_level: loud
    sudo_user: deploy
master:
  master_config:
    auto_acept: True
    nodegroups: {a: 'G@x:y and'}
  minions: w[1-50]
  syndics:
    east:
      minions: {db: {minion_config: {keysize: 7}}}
";
    let report = checked(text).report(Palette::default());
    let starts = [
        "error: f:3: `log_level`: expected one of",
        "error: f:4: `sudo_user`: it restricts access",
        "warning: f:7: `auto_acept`: unknown option; did you mean `auto_accept`?",
        "error: f:8: `nodegroups.a`:",
        "error: f:12: `keysize`: expected one of",
        "f: 4 errors, 1 warning",
    ];
    let lines: Vec<_> = report.lines().filter(|line| !line.is_empty()).collect();
    assert!(
        lines.len() == starts.len() && lines.iter().zip(starts).all(|(it, start)| it.starts_with(start)),
        "{report}"
    );
}

#[test]
fn rendered_nodes_trust_each_other_and_keep_their_text() {
    let grains = r#"{a: 'no', b: '0644', c: "x\nmaster: evil", d: '{{ e }} # f', '1': 1.5}"#;
    let dir = tempfile::tempdir().unwrap();
    render(
        &format!("master: {{syndics: {{east: {{port: 9, minions: {{'007': {{grains: {grains}}}}}}}}}}}"),
        dir.path(),
    );
    let [top, east, leaf] = ["master", "east", "007"].map(|id| Folder::of(dir.path(), id));
    let public = |it: &Folder, role: Role| fs::read_to_string(it.pki_dir(role).join(role.name()).with_extension("pub"));
    let finger = |master| Some(fingerprint(&public(master, Role::Master).unwrap(), HashType::Sha256));

    let minion = MinionConfig::load(&leaf.config_dir(), String::new).unwrap();
    let syndic = SyndicConfig::load(&east.config_dir(), String::new).unwrap();
    let master = MasterConfig::load(&top.config_dir()).unwrap();
    assert_eq!([minion.warnings, syndic.warnings, master.warnings].concat(), []);
    let (minion, syndic, master) = (minion.config, syndic.config, master.config);
    assert_eq!(Some(&minion.grains), yaml::load(grains).unwrap().as_map());
    assert_eq!((&*minion.upstream.host, minion.upstream.port, minion.upstream.finger), ("east", 9, finger(&east)));
    assert_eq!((&*syndic.upstream.host, syndic.upstream.port, syndic.upstream.finger), ("salt", 4507, finger(&top)));
    let scope = &master.syndics.unwrap()["east"];
    assert!(scope.allows(&minion.id) && !scope.allows(&"008".parse().unwrap()));
    assert_eq!(fs::read_to_string(east.accepted().join("007")).unwrap(), public(&leaf, Role::Minion).unwrap());
    assert_ne!(public(&east, Role::Master).unwrap(), public(&east, Role::Minion).unwrap());

    let pki_dir = leaf.path().join(minion.node.pki_dir.strip_prefix("/").unwrap());
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!([leaf.path(), &pki_dir, &pki_dir.join("minion.pem")].map(mode), [0o755, 0o700, 0o400]);
}

#[test]
fn rendering_again_keeps_keys_and_withdraws_those_that_left() {
    use Outcome::{Changed, New, Unchanged};
    let dir = tempfile::tempdir().unwrap();
    let [top, a, b] = ["master", "a", "b"].map(|id| Folder::of(dir.path(), id));
    assert_eq!(render("master: {minions: a}", dir.path()), (vec![New, New], vec![]));
    assert_eq!(render("master: {minions: [a, b]}", dir.path()), (vec![Changed, Unchanged, New], vec![]));

    let (outcomes, notes) = render("master: {minions: b}", dir.path());
    assert_eq!(outcomes, [Changed, Unchanged]);
    assert!(notes[0].contains("salt-key -d a") && notes[1].starts_with("a is not in the file"), "{notes:?}");
    assert!(!top.accepted().join("a").exists() && a.pki_dir(Role::Minion).join("minion.pem").exists());
    assert_eq!(render("master: {minions: b}", dir.path()), (vec![Unchanged, Unchanged], notes[1..].to_vec()));

    fs::write(b.config(Role::Minion), "id: mine").unwrap();
    let refused = render::write(&checked("master: {minions: b}").accept().unwrap(), dir.path(), &false.into());
    assert!(refused.unwrap_err().message.ends_with("is not from an earlier render"));
}

#[test]
fn a_word_is_quoted_for_a_shell() {
    assert_eq!(
        up::shell_line("/a b/salt", &["-G", "role:web", "*", "it's", ""]),
        r"'/a b/salt' -G role:web '*' 'it'\''s' ''"
    );
}
