//! `test`, `sys` and `saltutil`.

use super::{Minion, OTHER_JID};

#[tokio::test]
async fn test_functions() {
    let minion = Minion::new("hash_type: sha1\n");
    for (line, retcode, expected) in [
        ("test.arg_repr 1 a=[x]", 0, r#"{'args': '(1,)', 'kwargs': "{'a': ['x']}"}"#),
        ("test.arg_clean '{__kwarg__: true, a: 1}' __b=2", 0, "{'args': [], 'kwargs': {'a': 1}}"),
        ("test.retcode", 42, "True"),
        ("test.fib 0", 0, "[0, ..."),
        ("test.fib 100", 0, "['354224848179261915075', ..."),
        ("test.collatz 5", 0, "[[5, 16, 8.0, 4.0, 2.0], ..."),
        ("test.random_hash 0", 0, "b6589fc6ab0dc82cf12099d1c2d40ab994e8410c"),
        ("test.cross_test test.retcode [3]", 3, "True"),
        ("test.try test.exception", 0, "None"),
        ("test.raise_exception salt.exceptions.CommandExecutionError oops", 1, "ERROR: oops"),
        ("check.run test.ping within=1.0e+19", 1, "ERROR executing 'check.run': Argument 'within' must be a number..."),
        ("test.assertion 0", 1, "The minion function caused an exception: AssertionError"),
    ] {
        minion.check(line, retcode, expected).await;
    }
}

#[tokio::test]
async fn sys_describes_the_declarations() {
    let minion = Minion::new("");
    minion.check("sys.list_modules 'sy*' cmd", 0, "['cmd', 'sys', 'sysctl', 'system']").await;
    minion.check("sys.list_functions 'sys.list_[fm]*' nothing", 0, "['sys.list_functions', 'sys.list_modules']").await;
    minion.check("sys.list_state_modules 'mysql*'", 0, "['mysql_database', 'mysql_grants', 'mysql_user']").await;
    minion.check("sys.list_state_functions mysql_user", 0, "['mysql_user.absent', 'mysql_user.present']").await;
    let spec = "{'args': ['key', 'default', 'delimiter', 'ordered'], 'defaults': ['', ':', True], 'varargs': None, ...";
    minion.check("sys.argspec grains.get", 0, &format!("{{'grains.get': {spec}")).await;
    let doc = minion.call("sys.doc grains.item").await.0.get("grains.item").unwrap().py_str();
    assert!(doc.contains("\n    grains.item [KEYS...] [default=''] [delimiter=':'] [sanitize=False]\n"), "{doc}");
}

#[tokio::test]
async fn saltutil_finds_and_signals_jobs() {
    let (minion, job) = (Minion::new(""), format!("{{'jid': '{OTHER_JID}', 'fun': 'cmd.run'}}"));
    minion.check(&format!("saltutil.find_job {OTHER_JID}"), 0, &job).await;
    minion.check("saltutil.find_job 1", 0, "{}").await;
    minion.check("saltutil.is_running 'cmd.*'", 0, &format!("[{job}]")).await;
    minion.check("saltutil.is_running 'test.*'", 0, "[]").await;
    minion
        .check(&format!("saltutil.term_job {OTHER_JID}"), 0, &format!("Signal 15 sent to job {OTHER_JID} at pid 7"))
        .await;
    minion.check("saltutil.kill_job 20260102030405060709", 0, "").await;
    minion.check("saltutil.kill_all_jobs", 0, "['Signal 9 sent to job ...").await;
    minion.check("saltutil.signal_job 1 999", 1, "ERROR executing 'saltutil.signal_job': Argument 'sig' ...").await;
}
