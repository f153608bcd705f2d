//! Completion, and the man pages.

use crate::support::*;

fn offered(node: &Node, typed: &str) -> Vec<String> {
    let run = node.run_with("sylvite complete", |command| {
        _ = command.arg(typed).env("SALT_CONFIG_DIR", node.root.join("conf")).env("HOME", &node.root)
    });
    assert_eq!(run.err, "");
    run.ok().out.lines().map(String::from).collect()
}

#[test]
fn commands_flags_ids_functions_and_arguments_are_completed() {
    let fleet = Fleet::sylvite();
    let tiers = Estate::start(&fleet, "");
    tiers.top.write("conf/roster", "box1: 127.0.0.1\nbox2: 127.0.0.1\n");
    for (typed, expected) in [
        ("sylvite rollo", &["rollout"][..]),
        ("sylvite rollout p", &["pause", "plan"]),
        ("/usr/bin/salt we", &["web1", "web2"]),
        ("sylvite salt -t 5 'we", &["web1", "web2"]),
        ("salt -L db1,h", &["db1,hub"]),
        ("salt -G we", &[]),
        ("salt -c /nowhere we", &[]),
        ("salt -c ~/conf h", &["hub"]),
        ("salt-ssh b", &["box1", "box2"]),
        ("salt -C 'a and b' test.pi", &["test.ping"]),
        ("salt '*' net.lld", &["net.lldp"]),
        ("salt '*' cmd.run 'ls -l' cw", &["cwd="]),
        ("salt --batch-w", &["--batch-wait"]),
        ("salt --out=j", &["--out=json"]),
        ("salt --out ya", &["yaml"]),
        ("salt-call --local pkg.instal", &["pkg.install"]),
        ("salt-run manage.st", &["manage.status"]),
        ("salt-key -yd hu", &["hub"]),
        ("sylvite completion ", &["bash", "fish", "zsh"]),
        ("nothing ", &[]),
    ] {
        // A master that is slow to answer is passed over in silence.
        wait_eq(|| (typed, offered(&tiers.top, typed).join(" ")), (typed, expected.join(" ")));
    }
}

#[test]
fn bash_gets_an_id_as_text() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    let _minion = fleet.minion("odd", &top, "id: 'a:$(touch pwned);b'");
    top.run("sylvite aliases bin").ok();
    let script = r#"sylvite() { "$(readlink bin/salt)" "$@"; }; source <(sylvite completion bash)
        COMP_LINE='salt a:' COMP_POINT=7; _sylvite salt ''; eval "printf '%s' a:$COMPREPLY""#;
    let completed = || {
        let mut bash = std::process::Command::new("bash");
        bash.args(["-c", script]).current_dir(&top.root).env("SALT_CONFIG_DIR", top.root.join("conf"));
        Run::of(bash).ok().out
    };
    wait_eq(completed, "a:$(touch pwned);b");
    assert!(!top.has("pwned"));
}

#[test]
fn every_command_has_a_man_page_with_its_flags() {
    let fleet = Fleet::sylvite();
    let host = fleet.node("host");
    let overview = host.run("sylvite man").ok().out.replace("\\-", "-");
    for name in host.run("sylvite man --list").ok().out.lines() {
        let page = host.run(&format!("sylvite man {name}")).ok().out.replace("\\-", "-");
        let help = host.run(&format!("sylvite {name} --help")).ok().out;
        let flags = help
            .lines()
            .filter(|it| it.trim_start().starts_with('-'))
            .filter_map(|it| it.split(' ').find(|it| it.starts_with("--")));
        flags.for_each(|flag| assert!(page.contains(flag.split(['=', '[', '.']).next().unwrap()), "{name} {flag}"));
        assert!(page.contains(".SH SYNOPSIS") && overview.contains(&format!("{name}(1)")), "{name}");
    }
    assert!(host.run("sylvite man enroll").ok().out.contains("\\-\\-expires"));
    host.run("sylvite man nothing").fails(64, "there is no command `nothing`");
}
