use sylvite_fuzz::{Fuzz, pieces};

use crate::framing::Framer;
use crate::hello::Hello;
use crate::reply::Reply;
use crate::xml::{parse, pretty};

fn check_framing(is_chunked: bool, seed: &str) {
    let read = move |pieces: &mut dyn Iterator<Item = &[u8]>| {
        let (mut framer, mut messages) = (Framer::new(0), Vec::new());
        framer.switch_to_chunks(is_chunked, 4096);
        for piece in pieces {
            framer.handle_input(piece);
            while let Some(message) = framer.poll_message().ok()? {
                messages.push(message);
            }
        }
        Some((messages, framer.is_midway()))
    };
    Fuzz::new([seed]).words("]]>]]> ## #").bytes(move |bytes| {
        let whole = read(&mut [bytes].into_iter());
        assert_eq!(whole, read(&mut pieces(bytes)));
        whole.is_some_and(|(messages, _)| !messages.is_empty())
    });
}

#[test]
fn marked_messages_are_the_same_however_they_are_cut() {
    check_framing(false, "<a>]]></a>]]>]]>\n<b/>]]>]]>");
}

#[test]
fn chunks_are_the_same_however_they_are_cut() {
    check_framing(true, "\n#4\n<a/>\n##\n\r\n\n#2\n<b\n#10\n>\n##\n </b>\n##\n");
}

#[test]
fn xml_keeps_its_data_when_it_is_written_again() {
    let seeds = [
        super::HELLO,
        "<?xml version='1.0'?><n:rpc-reply xmlns:n='urn:n' n:message-id=\"1\"><data xmlns='urn:d' xmlns:t='urn:t'>\
         <i a='&lt;&#10;'><name>e&amp;&#xe9;</name><type b='1'>t:eth</type></i><i><![CDATA[<x>]]></i><!-- c --><e/></data></n:rpc-reply>",
        "<rpc-reply><r><rpc-error><error-tag>a</error-tag><error-severity>warning</error-severity><error-info>\
         <session-id>4</session-id></error-info></rpc-error></r><rpc-error><error-message xml:lang='en'>m</error-message></rpc-error></rpc-reply>",
    ];
    Fuzz::new(seeds).words("<!DOCTYPE &#0; &#13; &x; xmlns:xml xmlns:").text(|text| {
        let Ok(root) = parse(text) else { return false };
        let written = root.to_xml();
        assert_eq!(parse(&written).map(|it| it.children_as_data()), Ok(root.children_as_data()), "{written}");
        pretty(&root.children);
        _ = Hello::read(&root);
        _ = Reply::new(String::new(), root).accepted();
        true
    });
}

#[test]
fn a_message_keeps_no_room_for_those_behind_it() {
    let mut framer = Framer::new(1 << 20);
    framer.handle_input(&b"<a/>]]>]]>".repeat(1000));
    assert!(framer.poll_message().unwrap().unwrap().capacity() < 100);
}

#[test]
fn an_attribute_keeps_its_tabs_and_line_breaks() {
    let written = parse("<a b='&#9;&#10;&#13;'/>").unwrap().to_xml();
    assert_eq!(parse(&written).unwrap().attribute("b"), Some("\t\n\r"));
}

#[test]
fn a_name_has_a_limit() {
    let named = |length| parse(&format!("<{} b='1'/>", "a".repeat(length)));
    assert!(named(256).is_ok() && named(257).unwrap_err().contains("a name is longer than 256 bytes"));
}
