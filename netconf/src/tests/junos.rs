use sylvite_device::{Configure, Connection, Datastore, DeviceError, Fence, Library};

use super::*;
use crate::profile::Options;

const JUNOS_HELLO: &str = "<!-- No zombies were killed -->\n<!-- user ops, class j-super-user -->\n\
    <hello><capabilities><capability>urn:ietf:params:xml:ns:netconf:base:1.0</capability>\
    <capability>urn:ietf:params:xml:ns:netconf:capability:candidate:1.0</capability></capabilities></hello>\n";

const WARNING: &str = "<rpc-error><error-severity>warning</error-severity>\
    <error-message>\nstatement not found\n</error-message></rpc-error>";

async fn junos(contents: &[&str]) -> (Netconf, Heard) {
    let options = Options::of(&Library::new(KINDS, Vec::new()).load("junos").unwrap().0).unwrap();
    scripted(JUNOS_HELLO, replies(contents), Lasting { options, ..Lasting::default() }, Fence::default()).await.unwrap()
}

#[tokio::test]
async fn comments_and_old_capability_names_are_understood() {
    assert_eq!(junos(&[]).await.0.writable_store(), Ok("candidate"));
}

#[tokio::test]
async fn each_form_of_config_has_its_rpc() {
    for (text, replace, expected) in [
        ("# x\nset system host-name a", false, "action=\"set\" format=\"text\"><configuration-set># x\nset system"),
        (
            "system { host-name <a>; }",
            false,
            "action=\"replace\" format=\"text\"><configuration-text>system { host-name &lt;",
        ),
        ("system { }", true, "action=\"override\" format=\"text\""),
        (
            "<configuration><system/></configuration>",
            false,
            "action=\"merge\" format=\"xml\"><configuration><system/></",
        ),
        ("{\"configuration\": {}}", false, "format=\"json\"><configuration-json>"),
    ] {
        let (mut netconf, heard) = junos(&["<ok/>", "<ok/>"]).await;
        netconf.load(text, replace).await.unwrap();
        assert!(heard.lock().unwrap()[1].contains(expected), "{heard:?}");
    }
    assert!(matches!(junos(&[]).await.0.load("set a", true).await, Err(DeviceError::Invalid(_))));
}

#[tokio::test]
async fn a_change_is_compared_and_committed_despite_warnings() {
    let loaded = format!("<load-configuration-results>{WARNING}<ok/></load-configuration-results>");
    let diff = "<configuration-information><configuration-output>\n[edit]\n+ a;\n</configuration-output></configuration-information>";
    let (mut netconf, heard) = junos(&["<ok/>", &loaded, diff, "<ok/>", "<ok/>", "<ok/>"]).await;
    netconf.load("set a", false).await.unwrap();
    assert_eq!(netconf.compare().await.unwrap(), "[edit]\n+ a;");
    netconf.commit().await.unwrap();
    assert_eq!(
        names(&heard),
        ["lock", "load-configuration", "get-configuration", "commit", "discard-changes", "unlock"]
    );
}

#[tokio::test]
async fn nested_errors_are_found_and_told_from_warnings() {
    let errors = format!(
        "<load-configuration-results>{WARNING}<rpc-error><error-severity>error</error-severity>\
         <error-message>syntax error</error-message><error-info><bad-element>hots</bad-element></error-info></rpc-error>\
         <xnm:error xmlns:xnm='http://xml.juniper.net/xnm/1.1/xnm'><message>load failed</message></xnm:error>\
         </load-configuration-results>"
    );
    let (mut netconf, heard) = junos(&["<ok/>", &errors, "<ok/>", "<ok/>"]).await;
    let Err(DeviceError::Refused { why, details }) = netconf.load("set hots", false).await else { panic!() };
    assert_eq!(why, "syntax error (element hots); load failed");
    let severities: Vec<_> = details.as_list().unwrap().iter().map(|it| it.get("severity").unwrap().py_str()).collect();
    assert_eq!(severities, ["error", "error", "warning"]);
    assert_eq!(names(&heard)[2..], ["discard-changes", "unlock"]);
}

#[tokio::test]
async fn a_rollback_loads_the_previous_config() {
    let (mut netconf, heard) = junos(&["<ok/>"; 5]).await;
    netconf.rollback().await.unwrap();
    assert_eq!(heard.lock().unwrap()[1..3], ["<load-configuration rollback=\"1\"/>", "<commit/>"]);
    assert!(!netconf.holds_candidate());
}

#[tokio::test]
async fn commands_and_configs_come_as_text() {
    let (mut netconf, _) =
        junos(&["<output>\nModel: mx204\n</output>", "<configuration-text>\na;\n</configuration-text>"]).await;
    assert!(matches!(netconf.cli("show version\nrequest system halt").await, Err(DeviceError::Invalid(_))));
    assert_eq!(netconf.cli("show version").await.unwrap(), "Model: mx204");
    assert_eq!(netconf.read(Datastore::Running).await.unwrap(), "a;\n");
}

#[tokio::test]
async fn a_commit_on_trial_counts_minutes_and_is_found_by_its_log() {
    let history = |more: &str| {
        format!("<commit-information><commit-history><user>ops</user>{more}</commit-history></commit-information>")
    };
    let (ours, ok) = (history("<log>sylvite-a</log>"), "<ok/>");
    let (mut netconf, heard) = junos(&[ok, ok, ok, ok, ok, &ours, &ours, ok, &ours, ok, ok, ok, ok]).await;
    netconf.load("set a", false).await.unwrap();
    netconf.commit_on_trial("a", Some(std::time::Duration::from_secs(61))).await.unwrap();
    assert!(!netconf.holds_candidate());
    assert_eq!(netconf.end_trial("b", true, false).await, Ok(false));
    assert_eq!(netconf.end_trial("a", false, false).await, Ok(true));
    let heard = heard.lock().unwrap().clone();
    assert!(heard[2].contains("<confirmed/><confirm-timeout>2</confirm-timeout><log>sylvite-a</log>"), "{heard:?}");
    assert!(heard[9].contains("rollback=\"1\"") && heard[10].starts_with("<commit-configuration><log>"), "{heard:?}");

    for (newest, waits) in [(ours, true), (history("<rollback-pending/>"), true), (history("<log>other</log>"), false)]
    {
        assert_eq!(junos(&[&newest]).await.0.check_none_waits().await.is_err(), waits);
    }
}
