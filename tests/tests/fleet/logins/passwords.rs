//! `sharedsecret` and `file`.

use super::*;

fn with_file(fleet: &Fleet, name: &str, keys: &str, text: impl AsRef<[u8]>) -> Door {
    let master = fleet.master(name, &format!("external_auth: {{file: {{^filename: users, {keys} {ANYONE}}}}}"));
    master.write("conf/users", text);
    Door { master, eauth: "file" }
}

#[test]
fn the_shared_secret_admits_any_sound_name() {
    let fleet = Fleet::sylvite();
    let door = Door::open(&fleet, "top", "sharedsecret", "sharedsecret: s3cret-word");
    door.admits("alice", "s3cret-word", &["alice"]);
    door.refuses("alice", "s3cret-wor", "the secret is wrong");
    door.refuses("alice", "s3cret-word ", "the secret is wrong");
    for password in ["", "s3cret-word\0", &"x".repeat(1025)] {
        assert_eq!(door.who("alice", password), None);
    }
    for name in ["", "alice ", "\u{a0}alice", "ali\nce", "ops%", &"a".repeat(257)] {
        assert_eq!(door.who(name, "s3cret-word"), None, "{name:?}");
    }
    assert!(!door.log().contains("s3cret"));

    let unset = Door::open(&fleet, "unset", "sharedsecret", "");
    unset.refuses("alice", "None", "is not set up");
}

#[test]
fn a_text_file_is_read_anew_at_each_login() {
    let fleet = Fleet::sylvite();
    let text = "\u{feff}alice:alice-pw \r\n\r\n#bob:bob-pw\r\nstray\r\ncarol:\r\nalice:second\r\ndave:dave pw:x";
    let door = with_file(&fleet, "top", "", text);
    door.admits("alice", "alice-pw", &["alice"]);
    door.admits("dave", "dave pw", &["dave"]);
    door.refuses("alice", "second", "the password is wrong");
    door.refuses("Alice", "alice-pw", "users, whose line 4 cannot be read");
    door.refuses("#bob", "bob-pw", "the name is not in");
    assert_eq!(door.who("carol", ""), None);

    let file = door.master.write("conf/users", b"caf\xe9:latin\rbob:bob-pw\r");
    door.admits("bob", "bob-pw", &["bob"]);
    door.refuses("alice", "alice-pw", "the name is not in");
    std::fs::remove_file(file).unwrap();
    door.refuses("bob", "bob-pw", "users: No such file");
}

#[test]
fn a_text_file_may_hold_digests_in_any_fields() {
    let fleet = Fleet::sylvite();
    let digests = [
        ("md5", "5F807E1813957BD22B735FDD1349A961"),
        ("sha256", "cefd4bcd86ca3d6d9d1064593870b4cd4fdb3fef0136b1c43684cb7f58a29036"),
        (
            "sha512",
            "4cc70834a631b893732410903200747a3f6feaaeea15456cd0b2ce18fb2a5f33\
             f802280d9bf3bdff9cc7eaebb95f4bf7b6e276ee0107192c1d94f9758c1d7367",
        ),
    ];
    for (hash, digest) in digests {
        let keys = format!("^hashtype: {hash}, ^field_separator: '|', ^username_field: 3, ^password_field: '2',");
        let door = with_file(&fleet, hash, &keys, format!("7|{digest}|alice\n"));
        door.admits("alice", "alice-pw", &["alice"]);
        door.refuses("alice", digest, "the password is wrong");
    }
}

#[test]
fn apaches_files_are_understood() {
    let fleet = Fleet::sylvite();
    let door = with_file(&fleet, "basic", "^filetype: htpasswd,", include_str!("htpasswd"));
    for name in ["bcrypt", "apr1", "md5", "sha256", "sha512", "rounds", "sha1"] {
        door.admits(name, &format!("pw-{name}"), &[name]);
        door.refuses(name, "pw-other", "the password is wrong");
    }
    door.admits("long", &"é".repeat(40), &["long"]);
    door.refuses("nobody", "pw-bcrypt", "the name is not in");
    door.refuses("des", "pw-des", "line 10: the hash is of no supported kind");
    door.refuses("plain", "pw-plain", "line 11: the hash is of no supported kind");
    door.refuses("costly", "pw-costly", "line 12: the hash would take too long");

    let text = "alice:wiki:9e868774ebbb3da1a74fd35a30d6e804\nalice:fleet:631557ae6df3d482d9938d138e79d01d\n";
    let door = with_file(&fleet, "digest", "^filetype: htdigest, ^realm: fleet,", text);
    door.admits("alice", "fleet-pw", &["alice"]);
    door.refuses("alice", "wiki-pw", "the password is wrong");
}
