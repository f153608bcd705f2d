//! Salt's own LDAP module, on the same directory.

use super::*;

/// Debian's Python has python-ldap, and finds Salt in its virtual environment.
const ASK_SALT: &str = r#"
import glob, json, sys
sys.path += glob.glob(sys.argv[1] + "/../lib/*/site-packages")
import salt.auth.ldap as module
assert module.HAS_LDAP
for options, name, password in json.load(open("cases.json")):
    module.__opts__ = options
    passed = module.auth(name, password)
    print(json.dumps([name] + sorted(set(module.groups(name, password=password))) if passed else None))
"#;

#[test]
#[ignore = "needs slapd, python3-ldap and Salt"]
fn salt_gives_the_same_verdicts_and_groups() {
    let fleet = Fleet::sylvite();
    let slapd = Slapd::start(&fleet, "slapd");
    let setups: [(&[&Value], &[&str]); 5] = [
        (&[&two_step()], &["alice", "bob", "deep", "twin", "nobody", "al*"]),
        (&[&direct()], &["alice", "bob", "deep"]),
        (&[&two_step(), &json!({"groupou": "people"})], &["alice", "erin"]),
        (&[&two_step(), &active_directory()], &["carol", "dan", "alice"]),
        (&[&two_step(), &free_ipa()], &["erin", "alice"]),
    ];
    let (mut cases, mut ours) = (Vec::new(), Vec::new());
    for (number, (layers, names)) in setups.into_iter().enumerate() {
        let door = slapd.door(&fleet, &format!("top{number}"), layers);
        for (name, password) in
            names.iter().flat_map(|name| [format!("{name}-pw"), "x".into(), String::new()].map(|it| (name, it)))
        {
            ours.push(json!(door.who(name, &password)));
            cases.push(json!([slapd.options(layers), name, password]));
        }
    }

    let python = system(&fleet, "judge", "/usr/bin");
    python.write("ask.py", ASK_SALT);
    python.write("cases.json", json!(cases).to_string());
    let Commands::Folder(salt) = Commands::salt() else { unreachable!() };
    let salts = python.run(&format!("python3 -B ask.py {salt:?}")).ok().documents();
    assert_eq!(salts.len(), cases.len());
    assert_eq!(salts.iter().filter(|it| !it.is_null()).count(), 11);
    for ((case, salt), ours) in cases.iter().zip(salts).zip(ours) {
        assert_eq!(ours, salt, "for {case}");
    }
}
