use std::time::Duration;

use nix::unistd::{Uid, User};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::tests::Minion;

#[tokio::test]
async fn options_shape_the_run_and_its_result() {
    let minion = Minion::new("");
    for (line, retcode, expected) in [
        ("cmd.run 'echo a; echo b >&2; echo c; exit 3'", 3, "a\nb\nc"),
        ("cmd.run_stdout 'echo a; echo b >&2' rstrip=False", 0, "a\n"),
        ("cmd.run_stderr 'echo a; echo b >&2'", 0, "b"),
        ("cmd.retcode 'kill -9 $$'", -9, "-9"),
        ("cmd.retcode 'exit 3' ignore_retcode=True", 0, "3"),
        ("cmd.retcode 'exit 3' success_retcodes=2,3", 0, "0"),
        ("cmd.run 'echo fine; exit 3' success_stdout=[fin]", 0, "fine"),
        ("cmd.run 'echo no; exit 3' raise_err=True", 1, "ERROR: no"),
        (r"cmd.shell 'pwd; cat' / 'a\nb'", 0, "/\na\nb"),
        (r#"cmd.run 'echo "a  b" | $HOME' python_shell=False"#, 0, "a  b | $HOME"),
        ("cmd.run '[echo, $HOME, 1]'", 0, "$HOME 1"),
        ("cmd.run 'echo $A $B $LC_TIME $LC_NAME' env='[{A: 1}, {B: yes, LC_NAME: POSIX}]'", 0, "1 True C POSIX"),
        ("cmd.run /usr/bin/env python_shell=no clean_env=yes reset_system_locale=no prepend_path=/x", 0, "PATH=/x"),
        ("cmd.run umask umask=027", 0, "0027"),
        (r#"cmd.run 'printf "a\\377"'"#, 0, "a\u{fffd}"),
        (r#"cmd.run 'printf "\\351"' output_encoding=latin-1"#, 0, "é"),
        ("cmd.run 'echo a; exit 3' bg=True", 0, ""),
    ] {
        minion.check(line, retcode, expected).await;
    }
}

#[tokio::test]
async fn what_cannot_be_done_is_named() {
    let minion = Minion::new("");
    for (options, expected) in [
        ("cwd=tmp", "ERROR: Specified cwd 'tmp' either not absolute or does not exist"),
        ("shell=/nowhere", "ERROR: The shell /nowhere is not available"),
        ("runas=no-such-user", "ERROR: User 'no-such-user' is not available"),
        ("group=no-such-group", "ERROR: Group 'no-such-group' is not available"),
        ("python_shell=False", "ERROR: Unable to run command '/nowhere': No such file..."),
        ("template=jinja", "ERROR executing 'cmd.run': Argument 'template' is not supported by Sylvite"),
        ("umask=89", "ERROR executing 'cmd.run': Argument 'umask' must be three octal digits, not '89'"),
        ("env=A=1", "ERROR executing 'cmd.run': Argument 'env' must be a map, not 'A=1'"),
        ("timeout=-1", "ERROR executing 'cmd.run': Argument 'timeout' is wrong: ..."),
    ] {
        minion.check(&format!("cmd.run /nowhere {options}"), 1, expected).await;
    }
}

#[tokio::test]
async fn input_larger_than_a_pipe_does_not_deadlock() {
    let (minion, input) = (Minion::new(""), "x".repeat(300_000));
    minion.check(&format!("cmd.run cat stdin={input}"), 0, &input).await;
    minion.check(&format!("cmd.run 'echo unread' stdin={input}"), 0, "unread").await;
}

#[tokio::test]
async fn the_job_knows_the_group_and_sees_the_lines() {
    let minion = Minion::new("");
    let (all, _) = minion.call("cmd.run_all 'cut -d\" \" -f5 /proc/self/stat; printf end >&2'").await;
    let pid = all.get("pid").unwrap().py_str();
    let expected = [format!("add {pid}"), format!("Stdout {pid}"), "Stderr end".into(), format!("remove {pid}")];
    assert_eq!(std::mem::take(&mut *minion.told.lock().unwrap()), expected);
    minion.check("cmd.run 'echo secret' hide_output=True", 0, "").await;
    assert_eq!(minion.told.lock().unwrap().len(), 2);
}

/// A named pipe, which ends when every process that has opened it is gone.
fn named_pipe(minion: &Minion) -> (String, pipe::Receiver) {
    let path = minion.path("pipe");
    nix::unistd::mkfifo(&path, nix::sys::stat::Mode::S_IRWXU).unwrap();
    (path.display().to_string(), pipe::OpenOptions::new().open_receiver(path).unwrap())
}

#[tokio::test]
async fn a_timeout_kills_the_whole_group() {
    let minion = Minion::new("");
    let (path, mut pipe) = named_pipe(&minion);
    let script = format!("sleep 600 >{path} & wait");
    minion
        .check(&format!("cmd.run '{script}' timeout=0.3"), 1, &format!("{script} : Timed out after 0.3 seconds"))
        .await;
    assert_eq!(tokio::time::timeout(Duration::from_secs(30), pipe.read(&mut [0])).await.unwrap().unwrap(), 0);
}

#[tokio::test]
async fn a_command_outlives_its_caller() {
    let minion = Minion::new("");
    let ((path, mut pipe), gate) = (named_pipe(&minion), minion.path("gate"));
    let line = format!("cmd.run 'until test -e {}; do echo on; done; echo more; echo alive >{path}'", gate.display());
    let started = async {
        while minion.told.lock().unwrap().is_empty() {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        _ = minion.call(&line) => panic!("the command ended early"),
        () = started => std::fs::write(gate, "").unwrap(),
    }
    let mut said = String::new();
    tokio::time::timeout(Duration::from_secs(30), pipe.read_to_string(&mut said)).await.unwrap().unwrap();
    assert_eq!(said, "alive\n");
    assert!(minion.told.lock().unwrap().last().unwrap().starts_with("remove "));
}

#[tokio::test]
async fn runas_takes_root_and_then_drops_every_id() {
    let (minion, user) = (Minion::new(""), User::from_name("nobody").unwrap().unwrap());
    let line = "cmd.run 'echo $(id -u) $(id -G) $USER $HOME' runas=nobody shell=/bin/sh";
    if Uid::effective().is_root() {
        minion.check(line, 0, &format!("{} {} nobody {}", user.uid, user.gid, user.dir.display())).await;
    } else if Uid::effective() != user.uid {
        minion.check(line, 1, "ERROR: Only a minion that runs as root ...").await;
    }
}

#[tokio::test]
async fn the_config_can_forbid_commands() {
    let minion = Minion::new("cmd_whitelist_glob: ['echo *']\ncmd_blacklist_glob: ['*secret*']\n");
    assert_eq!(minion.call("cmd.run 'echo hi'").await, ("hi".into(), 0));
    for line in ["echo secret", "id"] {
        let refusal = format!("ERROR: The shell command \"{line}\" is not permitted");
        assert_eq!(minion.call(&format!("cmd.run '{line}'")).await, (refusal.into(), 1));
    }
}
