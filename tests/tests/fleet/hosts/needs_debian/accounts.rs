//! Users, groups and their SSH keys.

use super::*;

/// Without the salts, which are random.
const ACCOUNTS: &str = r#"
cat /etc/passwd /etc/group /etc/gshadow
sed -E 's/^(hashed[^:]*:\$6)[^:]*/\1/' /etc/shadow
find /home /srv/homes -maxdepth 2 -printf '%p %u:%g %m\n' | sort"#;

/// What fails, with a part of its message.
#[track_caller]
pub fn refuses(machine: &Machine, cases: &[(&str, &str)]) {
    for (line, reason) in cases {
        let run = machine.call(line);
        assert!(run.code != 0 && format!("{}{}", run.out, run.err).contains(reason), "{line}: {run}");
    }
}

/// Makes each call, in order, under Salt and under Sylvite, and returns our machine. `steady` evens a value out.
#[track_caller]
pub fn compare_calls(init: Init, setup: &str, calls: &[&str], steady: fn(&str, Value) -> Value) -> Machine {
    // One state run spares Salt a start for each.
    let states = calls
        .iter()
        .enumerate()
        .map(|(at, call)| format!("'{at}': {{test.nop: [name: {{{{ salt.{call} | tojson | tojson }}}}]}}\n"));
    let template = states.collect::<String>();
    let run = |commands| {
        let machine = Machine::start(commands, init);
        machine.shell(setup).ok();
        machine.write("/srv/salt/calls.sls", &template);
        (machine.value("state.show_sls calls"), machine)
    };
    let (salt, (ours, machine)) = std::thread::scope(|scope| {
        let salt = scope.spawn(|| run(Commands::salt()).0);
        let ours = run(Commands::sylvite());
        (salt.join().unwrap(), ours)
    });
    let differences = calls.iter().enumerate().filter_map(|(at, call)| {
        let returned = |all: &Value| {
            let text = all[at.to_string()]["test"][0]["name"].as_str().expect(call);
            steady(call, serde_json::from_str(text).unwrap())
        };
        let (salt, ours) = (returned(&salt), returned(&ours));
        (salt != ours).then(|| format!("{call}\n     Salt: {salt}\n  Sylvite: {ours}\n"))
    });
    assert_eq!(differences.collect::<String>(), "");
    machine
}

#[test]
fn users_and_groups_come_out_as_under_salt() {
    let setup = r#"
        mkdir /srv/homes
        groupadd -g 2001 old; groupadd -g 2002 team; groupadd -g 2003 doomed; groupadd -g 2004 club
        for user in bob cat dan eve fay gus hal; do useradd -m -G team,club -c 'Old Name,1,2,3' $user; done
        usermod -p '$6$abc$def' cat; usermod -p '$6$abc$def' dan; usermod -p '!$6$abc$def' gus; useradd -M hashed_old"#;
    let machine = compare(Init::None, setup, include_str!("accounts/users.sls"), ACCOUNTS);
    let is_hash_of = |user: &str, password: &str| {
        let hash = machine.value(&format!("shadow.info {user}"))["passwd"].take();
        let check = format!("import crypt; h = {hash}.lstrip('!'); assert crypt.crypt('{password}', h) == h");
        machine.write("/check.py", check);
        machine.shell("python3 /check.py").ok();
    };
    is_hash_of("hashed_new", "a: sécret");

    // Salt unlocks this user on every other run, and makes a home without saying so.
    let locked = "state.single user.present lou password=pw hash_password=True password_lock=True expire=2031-01-01";
    let changes = |line: &str| machine.value(line).as_object().unwrap().values().next().unwrap()["changes"].clone();
    assert_eq!(changes(locked)["expire"], 22280);
    assert_eq!(changes(locked), json!({}));
    machine.shell("grep -q '^lou:!' /etc/shadow; rm -r /home/lou").ok();
    is_hash_of("lou", "pw");
    assert_eq!(changes(locked), json!({"home": "/home/lou"}));

    machine.value("state.single git.config_set user.name value=Lou global=True runas=lou");
    machine.shell("test -f ~lou/.gitconfig; test ! -e ~root/.gitconfig").ok();
    assert_eq!(changes("state.single module.run cmd.run cmd=whoami runas=lou")["ret"], "lou");

    let before = machine.shell(ACCOUNTS).out;
    refuses(
        &machine,
        &[
            ("user.add name=-D", "Argument 'name' must not start with '-'"),
            ("user.add 'a; touch /x'", "useradd: invalid user name"),
            ("user.chshell bob $'/bin/sh\\nx::0:0::/:'", "Argument 'shell' must be one line"),
            ("shadow.set_password bob $'x\\nroot:y'", "Argument 'password' must be one line"),
            ("state.single user.present zed password=a:b", "is a hash, and must not hold ':'"),
            ("state.single user.present zed shell=/bin/sh uid=0", "UID 0 is not unique"),
            ("state.single group.present g members=[bob] addusers=[bob]", "cannot be used together"),
            ("state.single module.run test.ping runas=lou", "Argument 'runas' is not supported"),
            ("group.delete bob", "cannot remove the primary group"),
            ("user.info bob root=/mnt", "Argument 'root' is not supported"),
        ],
    );
    assert_eq!(machine.shell(ACCOUNTS).out, before);
}

#[test]
fn the_functions_answer_as_salts_do() {
    let calls: Vec<&str> = include_str!("accounts/calls.txt").lines().collect();
    let setup = "mkdir -p /keys; echo 'no-pty ssh-rsa CCCC from a file' > /keys/one.pub
        for name in rsa_key rsa_key.pub rsa_key-cert.pub; do echo $name > /keys/ssh_host_$name; done";
    compare_calls(Init::None, setup, &calls, |_, value| value);
}

#[test]
fn keys_come_out_as_under_salt_and_sshd_takes_them() {
    let folder = tempfile::tempdir().unwrap();
    let keygen = "ssh-keygen -q -t ed25519 -N '' -C '' -f key; cat key key.pub; ssh-keygen -lf key.pub";
    let made = std::process::Command::new("sh").args(["-c", keygen]).current_dir(&folder).output().unwrap();
    let made = String::from_utf8(made.stdout).unwrap();
    let (private, rest) = made.split_at(made.find("ssh-ed25519 ").unwrap());
    let words: Vec<&str> = rest.split_whitespace().collect();
    let (key, fingerprint) = (words[1], words[3]);
    let setup = format!(
        r#"add openssh-server
        useradd -m ann; useradd -m bob; useradd -m cat; useradd -M homeless
        install -m 600 <(echo '{private}') /key; mkdir -p /run/sshd
        /usr/sbin/sshd -f /dev/null -h /key -o UsePAM=yes -p 22 -p 2222
        printf '# Keys\nssh-rsa EEEE one\nno-pty ssh-ed25519 FFFF two words\n' > /srv/salt/ann.pub
        echo 'ssh-rsa GGGG' > /srv/salt/gone.pub
        su bob -c "mkdir ~/.ssh
            printf '# Mine\nssh-rsa AAAA old\nssh-rsa BBBB\nssh-rsa GGGG\n' > ~/.ssh/authorized_keys"
        su bob -c "printf 'gone ssh-rsa AAAA\nlocalhost ssh-ed25519 BBBB\nother ssh-rsa AAAA\n' > ~/.ssh/known_hosts"
        su cat -c "mkdir ~/.ssh; printf 'ssh-rsa AAAA stays\nssh-rsa BBBB goes\n' > ~/.ssh/authorized_keys""#
    );
    let probe = r"cd /home; find . -path '*.ssh*' ! -name '*.old' -printf '%p %u:%g %m\n' | sort
        find . -path '*.ssh/*' -type f ! -name '*.old' | sort | xargs sed -E 's/^\|1\|\S+/hashed/'";
    let machine = compare(Init::None, &setup, &include_str!("accounts/keys.sls").replace("KEY", key), probe);

    // Salt hashes no name that has a port, and takes no fingerprint as OpenSSH shows it.
    let pinned = format!("state.single ssh_known_hosts.present 127.0.0.1 port=2222 fingerprint={fingerprint}");
    machine.call(&pinned).ok();
    machine.shell("ssh -i /key -p 2222 -o BatchMode=yes -o StrictHostKeyChecking=yes ann@127.0.0.1 true").ok();
    assert_eq!(machine.shell("cd /etc/ssh; stat -c %a ssh_known_hosts; cut -c-3 ssh_known_hosts").out, "644\n|1|\n");
    machine.shell("ssh-keygen -Hf ~bob/.ssh/known_hosts").ok();
    assert_eq!(machine.value("ssh.check_known_host bob other key=AAAA"), "exists");

    machine.write("/home/cat/.ssh/authorized_keys", "\u{feff}ssh-rsa AAAA stays \r\n");
    assert_eq!(machine.value("ssh.set_auth_key cat AAAA comment=stays"), "no change");
    let plant = "su ann -c 'ln -sf /etc/shadow ~/.ssh/known_hosts'; su bob -c 'rm -r ~/.ssh; ln -s /root ~/.ssh'";
    let look = "cat /etc/shadow ~cat/.ssh/*; ls -A /root";
    let before = machine.shell(&format!("{plant}; {look}")).ok().out;
    refuses(
        &machine,
        &[
            ("ssh.set_auth_key bob AAAA", "the link /home/bob/.ssh belongs to uid"),
            ("ssh.set_known_host ann h key=AAAA enc=rsa", "the link /home/ann/.ssh/known_hosts belongs to uid"),
            (r#"ssh.set_auth_key cat AAAA comment='"x\nssh-rsa BBBB"'"#, "Argument 'comment' must be one line"),
            ("ssh.set_auth_key cat AAAA options='ssh-rsa BBBB'", "Argument 'options' must close its quotes"),
            ("ssh.set_known_host cat hostname=-f/etc/passwd", "must not start with '-'"),
            ("ssh.set_known_host cat 127.0.0.1 port=1", "Unable to receive remote host keys"),
        ],
    );
    assert_eq!(machine.shell(look).out, before);
}
