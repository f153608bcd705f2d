//! Packages and their repositories.

mod others;
mod repositories;

use super::*;

pub const DEBS: &str = include_str!("packages/debs.sh");

/// Counts the runs of apt's and dpkg's programs in /tmp/spawned.
const SPY: &str = r#"for tool in apt-get apt-cache apt-mark dpkg dpkg-query; do
    printf '#!/bin/sh\necho "%s $*" >>/tmp/spawned\nexec /usr/bin/%s "$@"\n' $tool $tool | install /dev/stdin /usr/local/bin/$tool
done; : >/tmp/spawned"#;

/// The `result`, `changes` and `comment` of `state.single WORDS`.
#[track_caller]
pub fn single(machine: &Machine, words: &str) -> Value {
    trial::results(&machine.call(&format!("state.single {words}")).data()["local"]).pop_first().unwrap().1
}

fn with_debs(script: &str) -> Machine {
    let machine = Machine::start(Commands::sylvite(), Init::None);
    machine.shell(&format!("{DEBS}\n{script}")).ok();
    machine
}

#[test]
#[ignore = "needs a Debian root and Salt"]
fn apt_s_states_do_what_salt_s_do() {
    let setup = "
        for name in one two three four five six seven nine old back ahead kept freed behind unwanted dirty left let-go native; do
            deb $name 1.0; deb $name 2.0
        done
        deb four 1.5 'Recommends: extra'; deb extra 1; deb epoch 3:1.0; deb eight 1; mv /repo/eight* /srv/salt/eight.deb; index
        add old=1.0 back ahead kept=1.0 freed behind=1.0 unwanted dirty left epoch let-go
        apt-get remove -qq left; apt-mark hold kept freed let-go";
    let probe = "dpkg-query -W -f '${Package} ${Version} ${Status}\n'; debconf-show tzdata | sort";
    compare(Init::None, &format!("{DEBS}{setup}"), include_str!("packages/apt.sls"), probe);
}

#[test]
#[ignore = "needs a Debian root and Salt"]
fn apt_s_functions_return_what_salt_s_do() {
    let setup = "dpkg --add-architecture s390x
        deb a 1.0 'Depends: b'; deb a 1:2.0; deb b 1; deb c 1; deb c 2; ARCH=s390x deb d 1; deb e 1; index; add a=1.0 c=1 d:s390x";
    let calls = "
        version('a', 'd*x', 'none')
        version('a', versions_as_list=True)
        version_cmp('1:1.0', '2.0~a', ignore_epoch=True)
        list_pkgs()
        latest_version('a', 'b', 'e', 'none')
        available_version('b', show_installed=True, refresh=False)
        upgrade_available('a')
        hold('c')
        list_upgrades()
        get_selections('?', state='hold')
        upgrade()
        unhold(pkgs=['c', 'a'])
        autoremove(list_only=True)
        autoremove()
        list_pkgs(removed=True)
        install('a', version='1.0')
        install(pkgs=['e', 'c'], refresh=True)
        owner('/etc/a.conf', '/no/such')
        file_list('a')
        remove('a,none')
        purge(pkgs=['a', 'e'])
        list_repos()";
    same_returns(Init::None, &format!("{DEBS}{setup}"), "pkg", calls);
}

/// Makes the calls, one to a line, under Salt and under Sylvite. One template makes them all, since Salt is slow to start.
#[track_caller]
pub fn same_returns(init: Init, setup: &str, module: &str, calls: &str) {
    let calls: Vec<_> = calls.trim().lines().map(|it| format!("salt.{module}.{}", it.trim())).collect();
    let returns = |commands| {
        let machine = Machine::start(commands, init);
        machine.shell(setup).ok();
        machine.write("/tmp/calls", format!("{{{{ [{}] | tojson }}}}", calls.join(", ")));
        machine.value("slsutil.renderer /tmp/calls default_renderer='jinja|json'")
    };
    let (salt, ours) = std::thread::scope(|scope| {
        let salt = scope.spawn(|| returns(Commands::salt()));
        let ours = returns(Commands::sylvite());
        (salt.join().unwrap(), ours)
    });
    assert_eq!(salt.as_array().map(Vec::len), Some(calls.len()), "{salt}");
    let differing = calls.iter().enumerate().filter(|(at, _)| salt[at] != ours[at]);
    let wrong: Vec<_> =
        differing.map(|(at, call)| format!("{call}\n     Salt: {}\n  Sylvite: {}", salt[at], ours[at])).collect();
    assert!(wrong.is_empty(), "these differ:\n{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs a Debian root"]
fn a_run_refreshes_once_waits_for_the_lock_and_then_spawns_nothing() {
    let machine = with_debs(&format!("deb a 1; deb b 1; deb c 1; deb c 2; index; add c=1; {SPY}"));
    let tree = "a: pkg.installed\nb: {pkg.installed: [version: '>=1', hold: True]}\nnone: pkg.purged\n";
    machine.write("/srv/salt/tree.sls", tree);
    // It lets go of the lock when apt has been turned away once.
    let locker = "import fcntl, time
lock = open('/var/lib/dpkg/lock-frontend', 'w'); fcntl.lockf(lock, fcntl.LOCK_EX); open('/tmp/locked', 'w')
while open('/tmp/spawned').read().count('install -- a') < 2: time.sleep(0.02)";
    machine.write("/tmp/locker.py", locker);
    machine.shell("python3 /tmp/locker.py >/dev/null 2>&1 & until [ -e /tmp/locked ]; do sleep 0.01; done").ok();
    assert_eq!(apply(&machine, "tree")["a"]["changes"], json!({"a": {"old": "", "new": "1"}}));
    assert_eq!(machine.shell("grep -c 'apt-get -q update' /tmp/spawned; : >/tmp/spawned").ok().out, "1\n");

    assert!(apply(&machine, "tree").values().all(|it| it["result"] == true && it["changes"] == json!({})));
    assert_eq!(machine.shell("cat /tmp/spawned").ok().out, "");

    machine.write("/srv/salt/all.sls", "all: pkg.uptodate");
    let upgraded = json!({"c": {"old": "1", "new": "2"}});
    let changes = ["all test=True", "all", "all"].map(|it| apply(&machine, it)["all"]["changes"].clone());
    assert_eq!(changes, [upgraded.clone(), upgraded, json!({})]);
}

#[test]
#[ignore = "needs a Debian root"]
fn names_stay_names_and_failures_say_why() {
    let machine = with_debs(
        "deb real 1 'Provides: virtual, both'; deb both 1; deb needy 1 'Depends: absent'; deb epoch 2:1.0; deb epoch 2:3.0
        POSTINST='echo the disk is on fire; exit 3' deb bad 1; index; cp /repo/both_1_all.deb /tmp/download",
    );
    let state = |words: &str| single(&machine, words);
    assert_eq!(state("pkg.installed virtual")["changes"], json!({"real": {"old": "", "new": "1"}}));
    assert_eq!(state("pkg.installed virtual")["comment"], "All specified packages are already installed");
    assert_eq!(state("pkg.installed both test=True")["result"], json!(null));
    assert_eq!(state("pkg.installed x sources='[both: /tmp/download]'")["changes"]["both"]["new"], "1");
    assert_eq!(state("pkg.installed epoch version='\"1.0\"'")["changes"]["epoch"]["new"], "2:1.0");
    for (call, reason) in [
        ("install name=--purge", "starts with '-'"),
        ("install real-", "would not take 'real-'"),
        ("install 'nee.y'", "Unable to locate package nee.y"),
        ("install '$(touch /tmp/ran); x'", "Unable to locate package $(touch"),
        ("install pkgs='[real: 1, real: 2]'", "real is named twice"),
        ("install needy", "Depends: absent"),
        ("install sources='[a: /etc/passwd]'", "not a Debian format archive"),
        ("install bad", "the disk is on fire"),
    ] {
        machine.call(&format!("pkg.{call}")).fails(1, reason);
    }
    // A package that is half installed is neither there nor gone.
    assert_eq!(machine.value("pkg.version real bad"), json!({"real": "1", "bad": ""}));
    assert_eq!(state("pkg.removed bad")["changes"], json!({"bad": {"old": "1", "new": ""}}));
}
