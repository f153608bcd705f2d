use sylvite_common::Value;
use sylvite_device::{Configure, Connection, Datastore, DeviceError, Fence, Result};
use tokio::io::AsyncWriteExt;

use super::*;
use crate::reply::Reply;
use crate::xml::Element;

const DENIED: &str = "<rpc-error><error-tag>lock-denied</error-tag><error-severity>error</error-severity>\
    <error-info><session-id>7</session-id></error-info></rpc-error>";

async fn device(answers: Vec<Vec<u8>>) -> (Netconf, Heard) {
    scripted(HELLO, answers, Lasting::default(), Fence::default()).await.unwrap()
}

async fn answered_with(bytes: &[u8]) -> Result<Reply> {
    device(vec![bytes.into()]).await.0.session.call(Element::new("get")).await
}

#[tokio::test]
async fn our_hello_ends_in_a_mark_and_what_follows_is_chunked() {
    let (near, mut far) = tokio::io::duplex(4096);
    let hello = HELLO.replace("base:1.0", "base:1.1");
    far.write_all(format!("{hello}]]>]]>\n\n#27\n<rpc-reply message-id='1'/>\n##\n").as_bytes()).await.unwrap();
    Session::open(Box::new(near), Fence::default()).await.unwrap().call(Element::new("get")).await.unwrap();
    let mut sent = String::new();
    far.read_to_string(&mut sent).await.unwrap();
    assert!(sent.contains("</hello>]]>]]>\n#") && sent.ends_with("<get/></rpc>\n##\n"), "{sent}");
}

#[tokio::test]
async fn a_filter_with_no_namespace_is_sent_with_none() {
    let (near, mut far) = tokio::io::duplex(4096);
    let hello = HELLO.replace("base:1.0", "base:1.1");
    far.write_all(format!("{hello}]]>]]>\n#27\n<rpc-reply message-id='1'/>\n##\n").as_bytes()).await.unwrap();
    let get = crate::rpc::operation("<get><filter><a><b/></a><c xmlns=''/><d xmlns='urn:d'/></filter></get>").unwrap();
    Session::open(Box::new(near), Fence::default()).await.unwrap().call(get).await.unwrap();
    let mut sent = String::new();
    far.read_to_string(&mut sent).await.unwrap();
    assert!(sent.contains(r#"<filter><a xmlns=""><b/></a><c xmlns=""/><d xmlns="urn:d"/></filter>"#), "{sent}");
}

#[tokio::test]
async fn a_bad_hello_is_named() {
    for (hello, expected) in [("<rpc-reply/>", "expected a hello"), (&HELLO.replace("base:1.0", "base:2.0"), "neither")]
    {
        let error = scripted(hello, Vec::new(), Lasting::default(), Fence::default()).await.err().unwrap();
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn netconfd_is_nudged_until_it_answers() {
    let hello = HELLO.replace("</capabilities>", "<capability>http://yuma123.org/ns/x</capability></capabilities>");
    let all = replies(&["<data/>", "<data/>", "<third/>"]);
    let answers = vec![Vec::new(), all[..2].concat(), all[2].clone()];
    let (mut netconf, _) = scripted(&hello, answers, Lasting::default(), Fence::default()).await.unwrap();
    assert!(netconf.session.call(Element::new("get")).await.unwrap().root.child("third").is_some());
}

#[tokio::test]
async fn a_bad_reply_breaks_the_connection_with_its_cause() {
    for (bytes, expected) in [
        (&b"<rpc-reply message-id='1'><da"[..], "closed the connection mid-reply"),
        (b"", "closed the connection"),
        (b"<rpc-reply message-id='1'><a></rpc-reply>]]>]]>", "broken XML"),
        (b"<rpc-reply message-id='1'>\xff</rpc-reply>]]>]]>", "not UTF-8 at byte 26"),
        (b"<!DOCTYPE a [<!ENTITY x 'y'>]><rpc-reply message-id='1'>&x;</rpc-reply>]]>]]>", "DOCTYPE"),
        (b"<rpc-reply message-id='0'><ok/></rpc-reply>]]>]]>", "message-id"),
        (b"<rpc-reply><ok/></rpc-reply>]]>]]>", "message-id"),
        (b"<hello/>]]>]]>", "<hello> in place of a reply"),
    ] {
        let error = answered_with(bytes).await.unwrap_err();
        assert!(matches!(&error, DeviceError::Broken(why) if why.contains(expected)), "{expected}: {error:?}");
    }
}

#[tokio::test]
async fn a_notification_is_not_taken_for_the_reply() {
    let reply =
        answered_with(b"<notification><a/></notification>]]>]]><rpc-reply message-id='1'><b/></rpc-reply>]]>]]>");
    assert_eq!(reply.await.unwrap().root.children[0].name, "b");
}

#[tokio::test]
async fn an_error_needs_no_id_and_no_namespace() {
    for bytes in [format!("<rpc-reply>{DENIED}</rpc-reply>]]>]]>"), format!("{DENIED}]]>]]>")] {
        let Err(DeviceError::Refused { why, details }) = answered_with(bytes.as_bytes()).await else { panic!() };
        assert_eq!(why, "lock-denied, session 7");
        assert_eq!(details.as_list().unwrap()[0].get("info").unwrap().get("session-id"), Some(&Value::from("7")));
    }
}

#[tokio::test]
async fn nothing_is_discarded_after_a_refused_lock() {
    let (mut netconf, heard) = device(replies(&[DENIED, "<ok/>"])).await;
    assert!(netconf.load("<a/>", false).await.unwrap_err().to_string().contains("session 7"));
    netconf.discard().await.unwrap();
    netconf.guarded(Element::new("discard-changes")).await.unwrap();
    netconf.guarded(Element::new("commit")).await.unwrap_err();
    assert_eq!(names(&heard), ["lock"]);
}

#[tokio::test]
async fn a_refused_discard_ends_the_session() {
    let (mut netconf, _) = device(replies(&["<ok/>", DENIED, DENIED])).await;
    let edit = crate::rpc::edit_config("candidate", &[], Vec::new());
    assert!(matches!(netconf.guarded(edit).await, Err(DeviceError::Broken(_))));
}

#[tokio::test]
async fn a_commit_that_the_device_drops_is_a_failure() {
    let [old, new] = ["<data><a>1</a></data>", "<data><a>2</a></data>"];
    let (mut netconf, _) = device(replies(&["<ok/>", "<ok/>", old, new, "<ok/>", old])).await;
    netconf.load("<a>2</a>", false).await.unwrap();
    assert!(netconf.commit().await.unwrap_err().to_string().contains("did not change"));
}

#[tokio::test]
async fn a_running_store_that_took_half_a_change_is_put_back() {
    let [old, half] = ["<data><a>1</a></data>", "<data><a>2</a></data>"];
    let (hello, answers) =
        (HELLO.replace("candidate", "writable-running"), replies(&["<ok/>", old, DENIED, half, "<ok/>"]));
    let (mut netconf, heard) = scripted(&hello, answers, Lasting::default(), Fence::default()).await.unwrap();
    netconf.load("<a>2</a><b>3</b>", false).await.unwrap();
    assert!(matches!(netconf.commit().await, Err(DeviceError::Refused { .. })));
    let restore = "<copy-config><target><running/></target><source><config><a>1</a></config></source></copy-config>";
    assert_eq!(heard.lock().unwrap()[4], restore);
}

#[tokio::test]
async fn without_the_lease_only_reads_are_sent() {
    let fence = Fence::new(|| false);
    let (mut netconf, heard) =
        scripted(HELLO, replies(&["<data/>", "<ok/>"]), Lasting::default(), fence).await.unwrap();
    netconf.ping().await.unwrap();
    assert!(netconf.guarded(Element::new("reboot")).await.unwrap_err().to_string().contains("lease"));
    assert_eq!(names(&heard), ["get-config"]);
}

#[tokio::test]
async fn only_a_lock_that_can_be_tracked_is_taken() {
    let (mut netconf, heard) = device(replies(&["<ok/>"])).await;
    for text in ["<lock><target><datastore>a/>&lt;b</datastore></target></lock>", "<partial-lock/>"] {
        assert!(matches!(netconf.guarded(crate::rpc::operation(text).unwrap()).await, Err(DeviceError::Invalid(_))));
    }
    assert!(names(&heard).is_empty());
}

#[tokio::test]
async fn a_control_character_is_never_sent() {
    let (mut netconf, heard) = device(replies(&["<ok/>"])).await;
    assert!(matches!(netconf.guarded(Element::leaf("get-x", "\0")).await, Err(DeviceError::Invalid(_))));
    assert!(names(&heard).is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_rollback_keeps_an_empty_container_at_the_top() {
    let [ok, old, new] = ["<ok/>", "<data><a>1</a><on/></data>", "<data><a>2</a><on/></data>"];
    let with_candidate = [ok, ok, old, new, ok, new, ok, ok, ok, new, ok, new, old, ok, old, ok, ok];
    let without = [ok, old, ok, new, ok, ok, new, new, ok, old, ok];
    let yuma = HELLO.replace("</capabilities>", "<capability>http://yuma123.org/ns/x</capability></capabilities>");
    for (hello, first, shown) in [(HELLO, &[old][..], "<a>1</a>\n<on/>\n"), (&yuma, &[ok, old], "<a>1</a>\n")] {
        for (store, rest) in [("candidate", &with_candidate[..]), ("writable-running", &without)] {
            let (hello, answers) = (hello.replace("candidate", store), replies(&[first, rest].concat()));
            let (mut netconf, heard) = scripted(&hello, answers, Lasting::default(), Fence::default()).await.unwrap();
            assert_eq!(netconf.read(Datastore::Running).await.unwrap(), shown);
            netconf.load("<a>2</a>", false).await.unwrap();
            netconf.commit().await.unwrap();
            netconf.rollback().await.unwrap();
            assert!(heard.lock().unwrap().concat().contains("<source><config><a>1</a><on/></config>"), "{hello}");
        }
    }
}
