//! The attribute and the registry together.

use sylvite_common::capability::{Capabilities, Capability, Host};
use sylvite_common::function::{Registry, parse_args};
use sylvite_common::{Jid, functions};
use sylvite_macros::function;

use super::Minion;
use crate::registry;

#[tokio::test]
async fn wrong_calls_get_salts_messages() {
    let minion = Minion::new("");
    let invalid = "Passed invalid arguments to";
    for (line, expected) in [
        ("foo.bar", "'foo.bar' is not available.".into()),
        ("test.pnig", "'test.pnig' is not available. Did you mean 'test.ping'?".into()),
        ("test.pin", "{'test.ping': ...".into()),
        ("test.ping 1", format!("{invalid} test.ping: ping() takes 0 positional arguments but 1 was given\n...")),
        (
            "test.retcode 1 2",
            format!("{invalid} test.retcode: retcode() takes from 0 to 1 positional arguments but 2..."),
        ),
        ("test.echo a text=b", format!("{invalid} test.echo: echo() got multiple values for argument 'text'\n...")),
        (
            "grains.equals",
            format!("{invalid} grains.equals: equals() missing 2 required positional arguments: 'key' and..."),
        ),
        (
            "test.ping a=1 b=x",
            "ERROR executing 'test.ping': The following keyword arguments are not valid: a=1, b=x".into(),
        ),
        ("test.sleep soon", "ERROR executing 'test.sleep': Argument 'length' must be a number, not 'soon'".into()),
        ("test.fib -1", "ERROR executing 'test.fib': Argument 'num' must be from 0 to 4294967295, not -1".into()),
    ] {
        minion.check(line, 1, &expected).await;
    }
}

#[tokio::test]
async fn a_map_can_deny_success() {
    let minion = Minion::new("");
    minion.check("test.kwarg result=False", 1, "{'result': False}").await;
    minion.check("test.kwarg result=True success=None", 1, "{'result': True, 'success': None}").await;
    minion.check("test.kwarg result=1", 0, "{'result': 1}").await;
}

#[tokio::test]
async fn a_function_reads_a_key_that_is_a_secret() {
    use sylvite_common::{Value, job::Call, map};
    let args = vec![map! { Value::secret("a") => Value::secret("b") }.into()];
    let reply = registry().try_call(&Minion::new(""), &Call { args, ..Call::new("test.arg") }).await.unwrap();
    assert_eq!(reply.value.get("args").unwrap().py_str(), "[{'a': '**********'}]");
}

#[test]
fn names_are_unique_and_only_harmless_functions_repeat() {
    let all = registry().list();
    assert!(all.is_sorted_by(|a, b| a.0 < b.0));
    assert!(all.iter().all(|(_, function)| function.example.contains(function.names[0])));
    assert!(registry().is_read_only("test.ping") && registry().is_read_only("grains.fetch"));
    for fun in ["cmd.run", "grains.set", "saltutil.kill_job", "test.cross_test", "test.try", "foo.bar"] {
        assert!(!registry().is_read_only(fun), "{fun}");
    }
}

struct Elsewhere(&'static str);

impl Capabilities for Elsewhere {}

impl Capability for Elsewhere {
    const NAME: &str = "elsewhere";

    fn find(place: &dyn Capabilities) -> Option<&Self> {
        (place as &dyn std::any::Any).downcast_ref()
    }
}

/// Panics without a jid.
#[function("own.place", example = "salt-run own.place", out = "txt")]
async fn own_place(place: &Elsewhere, host: Option<&dyn Host>, jid: Option<Jid>) -> String {
    format!("{} {} {}", place.0, host.is_some(), jid.expect("no jid"))
}

#[tokio::test]
async fn another_place_brings_its_own_capabilities() {
    static OWN: Registry = Registry::new(&[functions![own_place], crate::cmd::FUNCTIONS]);
    let call = async |fun, words: &[String]| {
        let outcome = OWN.call(&Elsewhere("here"), &parse_args(fun, words, &[])).await;
        format!("{} {} {}", outcome.retcode, outcome.out.unwrap(), outcome.value.unpack().py_str())
    };
    assert_eq!(call("own.place", &[super::OTHER_JID.into()]).await, "0 txt here false 20260102030405060708");
    assert_eq!(call("own.place", &[]).await, "1 nested The minion function caused an exception: panic: no jid");
    assert_eq!(
        call("cmd.run", &["ls".into()]).await,
        "1 nested ERROR executing 'cmd.run': It needs a host, which cannot be had where it ran"
    );
}
