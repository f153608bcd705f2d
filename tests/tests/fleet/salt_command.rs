//! The flags, views and exit codes of `salt`.

use std::io::Read;

use crate::support::*;

#[test]
fn returns_are_printed_as_they_arrive_and_static_waits_for_all() {
    let fleet = Fleet::sylvite();
    let (top, [_, slow]) = flat(&fleet, "");
    slow.daemon("salt-minion").freeze();
    let mut gathered = top.spawn("salt '*' test.echo all --static --out=json");
    wait_eq(|| top.jobs_of("test.echo").len(), 1);
    let mut streamed = top.spawn("salt '*' test.ping");
    wait_eq(|| streamed.out(), "m1:\n    True\n");
    assert_eq!(gathered.out(), "");
    slow.daemon("salt-minion").signal(Signal::SIGCONT);
    assert_eq!(streamed.wait().ok().out, "m1:\n    True\nm2:\n    True\n");
    assert_eq!(gathered.wait().ok().documents(), [json!({"m1": "all", "m2": "all"})]);
}

#[test]
fn each_outputter_prints_its_form() {
    let fleet = Fleet::sylvite();
    let (top, [_]) = flat(&fleet, "");
    for (flags, expected) in [
        ("", "m1:\n    ----------\n    a:\n        - 1\n        - None\n"),
        ("--out=nested", "m1:\n    ----------\n    a:\n        - 1\n        - None\n"),
        ("--out=json --out-indent=-1", "{\"m1\": {\"a\": [1, null]}}\n"),
        ("--out=yaml", "m1:\n  a:\n  - 1\n  - null\n"),
        ("--out=txt", "m1: {'a': [1, None]}\n"),
        ("--out=raw", "{'m1': {'a': [1, None]}}\n"),
        ("--out=quiet", ""),
        ("--out=txt --out-file=saved", ""),
    ] {
        assert_eq!(
            top.run(&format!("salt m1 test.outputter '{{a: [1, null]}}' {flags}")).ok().out,
            expected,
            "{flags}"
        );
    }
    assert_eq!(top.read("saved"), "m1: {'a': [1, None]}\n");
}

#[test]
fn a_terminal_gets_colour_but_never_a_minions_control_codes() {
    let fleet = Fleet::sylvite();
    let (top, [_]) = flat(&fleet, "");
    assert!(Terminal::run(&top, "salt m1 test.ping").finish().contains("\x1b[0;36mm1\x1b[0;0m:"));
    assert!(Terminal::run(&top, "salt m1 test.ping --no-color").finish().contains("m1:\r\n    True\r\n"));
    for flags in ["", "--out=txt", "--out=json", "--out=yaml", "--out=raw", "--group", "--follow"] {
        let line = format!(r#"salt m1 cmd.run 'printf "a\033]0;b\007c"' {flags}"#);
        let written = Terminal::run(&top, &line).finish();
        assert!(written.contains("]0;b") && !written.contains("\x1b]") && !written.contains('\x07'), "{written:?}");
    }
}

#[test]
fn a_long_run_shows_progress_by_region_on_a_terminal() {
    let fleet = Fleet::sylvite();
    let (Estate { top, .. }, gate) = (Estate::start(&fleet, ""), Gate::new(&fleet));
    let terminal = Terminal::run(&top, &format!("salt '*' {}", gate.call()));
    for (region, count) in [("(direct)", "0/1"), ("east", "0/2"), ("west", "0/1")] {
        let row = format!("{region:16} [{:24}] {count}", "");
        retry(PATIENCE, || terminal.written().contains(&row).then_some(()).ok_or(format!("{:?}", terminal.written())));
    }
    gate.open();
    assert_eq!(terminal.finish().matches("passed").count(), 4);
}

#[test]
fn several_functions_run_as_one_job() {
    let fleet = Fleet::sylvite();
    let (top, [_]) = flat(&fleet, "");
    let expected = json!({"m1": {"test.ping": true, "cmd.run": "a", "test.echo": "b"}});
    assert_eq!(top.data("salt m1 test.ping,cmd.run,test.echo , 'echo a' , b"), expected);
    assert_eq!(top.jobs_of("cmd.run"), top.jobs_of("test.echo"));
    let failed = top.json("salt m1 cmd.retcode,test.ping 'exit 3' ,").exits(1).data();
    assert_eq!(failed, json!({"m1": {"cmd.retcode": 3, "test.ping": true}}));
}

#[test]
fn verbose_and_summary_count_and_name_the_minions() {
    let fleet = Fleet::sylvite();
    let (top, [_, _, gone]) = flat(&fleet, "");
    gone.stop("salt-minion");
    top.wait_for_tree("/down", json!(["m3"]));
    let run = top.run("salt -v --summary '*' test.ping").exits(1);
    let (rule, jid) = ("-".repeat(43), run.jid());
    assert!(run.out.starts_with(&format!("Executing job with jid {jid}\n{rule}\n\n")), "{run}");
    let counts = "# of minions targeted: 3\n# of minions returned: 2\n# of minions that did not return: 1\n";
    let summary = format!("Summary\n{rule}\n{counts}# of minions with errors: 0\nMinions not connected: m3\n{rule}\n");
    assert!(run.out.ends_with(&summary), "{run}");
    assert_eq!(top.json("salt --hide-timeout '*' test.ping").exits(1).data(), each(&["m1", "m2"], true));
}

#[test]
fn async_and_an_interrupt_leave_the_job_running() {
    let fleet = Fleet::sylvite();
    let ((top, [_]), gate) = (flat(&fleet, ""), Gate::new(&fleet));
    let detached = top.run(&format!("salt --async m1 {}", gate.call())).ok();
    assert_eq!(detached.out, format!("Executed command with job ID: {}\n", detached.jid()));
    let mut waiting = top.spawn(&format!("salt --show-jid m1 {}", gate.call()));
    waiting.wait_for("jid: ");
    let interrupted = waiting.end_with(Signal::SIGINT);
    let jids = [detached.jid(), interrupted.jid()];
    interrupted.fails(130, &format!("salt-run jobs.lookup_jid {}", jids[1]));
    gate.open();
    jids.iter().for_each(|jid| wait_eq(|| top.returns_of(jid), json!({"m1": Gate::OUTPUT})));
}

#[test]
fn group_folds_equal_returns_and_puts_the_odd_ones_last() {
    let fleet = Fleet::sylvite();
    let Estate { top, hub, .. } = Estate::start(&fleet, "");
    hub.stop("salt-minion");
    top.wait_for_tree("/down", json!(["hub"]));
    let expected =
        format!("2 minions (web1, web2):\n    web\n1 minion (db1):\n    db\n1 minion (hub):\n    {NOT_CONNECTED}\n");
    assert_eq!(top.run("salt --group '*' grains.get role").exits(1).out, expected);
    let group = json!({"count": 2, "minions": ["web1", "web2"], "return": "web", "retcode": 0, "missing": false});
    assert_eq!(top.data("salt --group 'web*' grains.get role"), json!([group]));
}

#[test]
fn follow_shows_lines_from_any_tier_while_the_command_runs() {
    let fleet = Fleet::sylvite();
    let (Estate { top, .. }, gate) = (Estate::start(&fleet, ""), Gate::new(&fleet));
    let mut job = top.spawn(&format!("salt --follow '*' {}", gate.call()));
    let lines = |text: String| {
        let mut lines: Vec<_> = text.lines().map(String::from).collect();
        lines.sort_by_key(|line| line.split(':').next().map(String::from));
        lines
    };
    wait_eq(|| lines(job.out()), Estate::IDS.map(|id| format!("{id}: waiting")));
    gate.open();
    let expected = Estate::IDS.map(|id| ["waiting", "passed"].map(|line| format!("{id}: {line}"))).concat();
    assert_eq!(lines(job.wait().ok().out), expected);
    assert_eq!(top.returns_of(&top.jobs_of("cmd.run")[0]), each(&Estate::IDS, Gate::OUTPUT));
}

#[test]
fn a_large_job_and_a_large_return_cross_the_tiers_whole() {
    let fleet = Fleet::sylvite();
    let Estate { top, .. } = Estate::start(&fleet, "");
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = |length| std::iter::repeat_with(|| random.alphabetic()).take(length).collect::<String>();
    let (argument, content) = (text(100_000), text(12 << 20));
    assert!(top.data(&format!("salt '*' test.echo {argument}")) == each(&Estate::IDS, argument));
    let (file, expected) = (top.write("large", &content), json!({"web2": content}));
    assert!(top.data(&format!("salt web2 cmd.run 'cat {}'", file.display())) == expected);
    assert!(top.returns_of(&top.jobs_of("cmd.run")[0]) == expected);
}

#[test]
fn a_stalled_reader_holds_up_only_itself_and_loses_nothing() {
    let fleet = Fleet::sylvite();
    let (top, [_, _, _]) = flat(&fleet, "");
    let listener = top.spawn("salt-run state.event -l info");
    listener.wait_for("Listening");
    listener.freeze();
    let (content, (mut reader, writer)) = ("x".repeat(2 << 20), std::io::pipe().unwrap());
    let line = format!("salt '*' cmd.run 'cat {}' --out=txt", top.write("large", &content).display());
    let mut stalled = top.spawn_with(&line, |command| _ = command.stdout(writer));

    wait_eq(|| top.jobs_of("cmd.run").len(), 1);
    let succeeded = format!("salt-run jobs.exit_success {}", top.jobs_of("cmd.run")[0]);
    wait_eq(|| top.data(&succeeded), each(&["m1", "m2", "m3"], true));
    assert_eq!(top.data("salt '*' test.echo later"), each(&["m1", "m2", "m3"], "later"));
    assert!(stalled.is_running());

    let mut read = String::new();
    reader.read_to_string(&mut read).unwrap();
    assert_eq!(read.lines().filter(|line| line[4..] == content).count(), 3);
    stalled.wait().ok();
    listener.signal(Signal::SIGCONT);
    wait_eq(|| listener.out().matches("/ret/m").count(), 6);
}

#[test]
fn a_wrong_function_argument_or_flag_is_named_and_fails() {
    let fleet = Fleet::sylvite();
    let (top, [_]) = flat(&fleet, "");
    for (call, reason) in [
        ("no.such", "'no.such' is not available."),
        ("test.echo", "Passed invalid arguments to test.echo"),
        ("test.ping extra", "Passed invalid arguments to test.ping"),
        ("test.echo a colour=red", "colour"),
        ("test.sleep soon", "length"),
        ("cmd.run pwd cwd=/no/such/folder", "/no/such/folder"),
    ] {
        let run = top.json(&format!("salt m1 {call}")).exits(1);
        assert!(run.data()["m1"].as_str().is_some_and(|it| it.contains(reason)), "{run}");
    }
    for (words, code, reason) in [
        ("m1", 42, "name a function"),
        ("m1 test.ping,test.echo a", 42, "between their arguments"),
        ("m1 test.ping --no-such-flag", 64, "--no-such-flag"),
        ("m1 test.ping -t soon", 64, "soon"),
        ("m1 test.ping -b 0", 64, "--batch"),
        ("m1 test.ping --out=nothing", 64, "nothing"),
        ("m1 test.ping --return=redis", 64, "--return"),
    ] {
        assert_eq!(top.run(&format!("salt {words}")).fails(code, reason).out, "", "{words}");
    }
}
