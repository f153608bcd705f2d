//! What `check-config` says of the options.

use super::*;

const LDAP: &str = "external_auth: {ldap: {}}\n";
const OIDC: &str = "external_auth: {oidc: {}}\nauth.oidc.audience: fleet\n";

#[test]
fn mistakes_are_named() {
    let fleet = Fleet::sylvite();
    let node = fleet.node("top");
    let check = |code, start: &str, options: &str, said: &str| {
        fleet.configure_master(&node, None, &format!("{start}{options}"));
        let run = node.run("sylvite check-config -c $CONF").exits(code);
        assert!(run.out.contains(said), "expected {said:?} from {run}");
    };
    let direct = format!("{LDAP}auth.ldap.binddn: 'uid={{{{ username }}}},dc=example'\n");
    let search = format!("{LDAP}auth.ldap.anonymous: True\n");
    check(0, &direct, "auth.pam.python: /usr/bin/python3", "0 errors, 0 warnings");

    check(0, "", "auth.ldap.bindpwd: x", "did you mean `auth.ldap.bindpw`?");
    check(0, "", "auth.oidc.isuer: x", "did you mean `auth.oidc.issuer`?");
    check(0, LDAP, "", "nobody can log in this way without `auth.ldap.binddn`");
    check(0, &direct, "auth.ldap.server: 192.0.2.1", "passwords go to ldap://192.0.2.1:389 unencrypted");
    check(0, &direct, "auth.ldap.auth_by_group_membership_only: True", "a password is always checked");
    check(0, &direct, "auth.ldap.freeipa: True", "without `auth.ldap.group_basedn`");

    check(1, LDAP, "auth.ldap.binddn: cn=admin", "one password would do for every name");
    check(1, &search, "auth.ldap.filter: uid=alice", "one password would do for every name");
    check(1, &search, "auth.ldap.filter: uid={{ username[:3] }}", "the only Jinja");
    check(1, &search, "auth.ldap.filter: (uid={{ username }}", "brackets do not pair up");
    check(1, &direct, "auth.ldap.bindpw: 1.25", "expected text; put it in quotes");
    check(1, &direct, "auth.ldap.tls: True\nauth.ldap.starttls: True", "cannot be on together");
    check(1, &direct, "auth.ldap.tls: True\nauth.ldap.uri: ldap://localhost", "write ldaps://");
    check(1, &direct, "auth.ldap.uri: 'ldap:///'", "ldap://HOST");
    check(1, "", "external_auth: {file: {^filename: x, ^hashtyp: md5}}", "did you mean `^hashtype`?");
    check(1, "", "external_auth: {file: {^filename: x, ^username_field: 2}}", "its own password");
    check(1, OIDC, "auth.oidc.issuer: http://id.example.com", "starts with https://");
    check(1, OIDC, "auth.oidc.issuer: http://localhost:1@id.example.com", "starts with https://");
}
