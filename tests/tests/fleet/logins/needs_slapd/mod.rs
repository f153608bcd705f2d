//! A real OpenLDAP server, with trees laid out as its own, Active Directory's and FreeIPA's are.

mod needs_salt;
mod reaching;
mod slapd;

use slapd::*;

use super::*;

const WRONG: &str = "the directory refused the password";
const UNKNOWN: &str = "the directory has no such user";

#[test]
#[ignore = "needs slapd"]
fn each_way_of_binding_gives_one_name_and_its_groups() {
    let fleet = Fleet::sylvite();
    let slapd = Slapd::start(&fleet, "slapd");
    let anonymous = json!({"anonymous": true, "auth_by_group_membership_only": true, "filter": "(uid={{ username }})"});
    for (name, options, unknown) in
        [("two", two_step(), UNKNOWN), ("anon", anonymous, UNKNOWN), ("one", direct(), WRONG)]
    {
        let door = slapd.door(&fleet, name, &[&options]);
        door.admits("alice", "alice-pw", &["alice", "dba", "ops"]);
        door.admits("ALICE", "alice-pw", &["alice", "dba", "ops"]);
        door.admits("jsmith", "jsmith-pw", &["jsmith", "dba", "ops"]);
        door.admits("o(d)d*, one", "o(d)d*, one-pw", &["o(d)d*, one", "ops"]);
        door.refuses("alice", "bob-pw", WRONG);
        for name in ["nobody", "*", "al*", "alice)(uid=*", "\\61lice", "{{ 'alice' }}"] {
            door.refuses(name, "alice-pw", unknown);
        }
        door.refuses("deep,ou=more", "deep-pw", unknown);
        // The directory would take each of these.
        door.refuses("ａlice", "alice-pw", "spells the name differently");
        assert_eq!([door.who("alice ", "alice-pw"), door.who("o(d)d*,  one", "o(d)d*, one-pw")], [None, None]);
        assert_eq!(door.who("alice", ""), None);
        assert!(!door.log().contains("-pw"));
    }
}

#[test]
#[ignore = "needs slapd"]
fn the_search_must_find_one_entry() {
    let fleet = Fleet::sylvite();
    let slapd = Slapd::start(&fleet, "slapd");
    let either = json!({"filter": "(|(uid={{ username }})(mail={{ username }}@example.com))"});
    let door = slapd.door(&fleet, "wide", &[&two_step(), &either]);
    door.admits("A.Smith", "alice-pw", &["alice", "dba", "ops"]);
    door.admits("deep", "deep-pw", &["deep"]);
    door.refuses("twin", "twin-pw", "several users of that name");

    let door =
        slapd.door(&fleet, "narrow", &[&two_step(), &json!({"basedn": format!("ou=people,{BASE}"), "scope": 1})]);
    door.admits("twin", "twin-pw", &["twin"]);
    door.refuses("deep", "deep-pw", UNKNOWN);

    let door = slapd.door(&fleet, "barred", &[&two_step(), &json!({"bindpw": "stale"})]);
    door.refuses("alice", "alice-pw", "refused `auth.ldap.binddn`");
}

#[test]
#[ignore = "needs slapd"]
fn groups_are_found_in_each_kind_of_tree() {
    let fleet = Fleet::sylvite();
    let slapd = Slapd::start(&fleet, "slapd");
    let door = slapd.door(&fleet, "member-of", &[&two_step(), &member_of()]);
    door.admits("alice", "alice-pw", &["alice", "admins"]);
    // His own `cn` is admins.
    door.admits("bob", "bob-pw", &["bob"]);

    let door = slapd.door(&fleet, "ad", &[&two_step(), &active_directory()]);
    door.admits("Carol", "carol-pw", &["carol", "Auditors", "Web Admins"]);
    door.admits("dan", "dan-pw", &["dan", "Web Admins"]);

    let port = slapd.with_alias("carol@accounts.corporate.example.com", "cn=Carol Lee,ou=ad,dc=example,dc=com");
    let by_address = json!({"port": port, "binddn": "{{ username }}@accounts.corporate.example.com"});
    let door = slapd.door(&fleet, "ad-direct", &[&active_directory(), &by_address]);
    door.admits("Carol", "carol-pw", &["carol", "Auditors", "Web Admins"]);
    door.refuses("corp\\carol", "carol-pw", "would change the form");
    let door =
        slapd.door(&fleet, "ad-bare", &[&active_directory(), &json!({"port": port, "binddn": "{{ username }}"})]);
    door.refuses("carol@accounts.corporate.example.com", "carol-pw", "the name is not the account's");

    // The second filter also finds admins, which has a group named finn as a member.
    for (name, filter) in [("ipa", json!({})), ("ipa-all", json!({"group_filter": "objectClass=groupOfNames"}))] {
        let door = slapd.door(&fleet, name, &[&two_step(), &free_ipa(), &filter]);
        door.admits("erin", "erin-pw", &["erin", "editors", "ipausers"]);
        door.admits("finn", "finn-pw", &["finn", "admins, retired", "ipausers"]);
    }
}

#[test]
#[ignore = "needs slapd"]
fn a_rule_may_name_the_computers_below_an_entry() {
    let fleet = Fleet::sylvite();
    let slapd = Slapd::start(&fleet, "slapd");
    let domains = json!({"minion_stripdomains": [".example.org", ".corp.example.com"]});
    let mut options = slapd.options(&[&two_step(), &active_directory(), &domains]);
    let under = |unit: &str| json!({format!("ldap(OU={unit},OU=ad,{BASE})"): ["test.ping"]});
    options["external_auth"] =
        json!({"ldap": {"Web Admins%": [under("web"), under("gone")], "Auditors%": [under("db")]}});
    let door = Door { master: fleet.master("top", &yaml(&options)), eauth: "ldap" };
    for id in ["web1", "db1"] {
        fleet.minion(id, &door.master, "");
    }
    door.master.wait_for_minions(&["web1", "db1"]);

    let ping =
        |name, target| door.master.json(&format!("{} {target} test.ping", door.salt(name, &format!("{name}-pw"))));
    assert_eq!(ping("dan", "web1").ok().data(), json!({"web1": true}));
    assert_eq!(ping("carol", "'db*'").ok().data(), json!({"db1": true}));
    let refused = ping("dan", "db1");
    assert!(refused.code != 0 && refused.answered().is_empty(), "{refused}");
}
