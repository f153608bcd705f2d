use sylvite_common::{Value, map, yaml};

use crate::reply::Reply;
use crate::xml::{parse, pretty};
use crate::{profile, rpc};

#[test]
fn bad_xml_is_refused_with_its_cause() {
    for (text, expected) in [
        ("<!DOCTYPE a [<!ENTITY x 'y'>]><a>&x;</a>", "a DOCTYPE is not allowed"),
        ("<a>&x;</a>", "&x; is not expanded"),
        ("<a b='&x;'/>", "entity"),
        ("<a>\n<b></a>", "line 2: "),
        ("<a><b/>", "<a> is not closed"),
        ("<a/></rpc><rpc>", "rpc"),
        ("<a/>]]>]]><b/>", "text outside any element"),
        ("<a/><b/>", "expected one element, got 2"),
        ("<p:a/>", "the prefix `p` is not declared"),
        ("<a]]/>", "is not a name"),
        (&"<a>".repeat(100_000), "nested more than 48 deep"),
        (&format!("<a xmlns='{}'/>", "n".repeat(300)), "longer than 256 bytes"),
    ] {
        let why = parse(text).unwrap_err();
        assert!(why.contains(expected), "{text:.60}: {why}");
    }
}

#[test]
fn an_argument_cannot_end_the_frame() {
    let text = "<rpc><a b=']]>]]>'><!-- ]]>]]> --><?pi ]]>]]> ?><![CDATA[]]]]><![CDATA[>]]>]]&gt;</a></rpc>";
    assert_eq!(rpc::operation(text).unwrap().to_xml(), r#"<a b="]]&gt;]]&gt;">]]&gt;]]&gt;</a>"#);
}

#[test]
fn a_placeholder_is_only_ever_text() {
    let (request, args) = (map! { "rpc" => "<get-x a='{it}'>{it}</get-x>" }, map! { "it" => "'/><commit/>&" });
    let operation = profile::operation(&request.into(), Some(&args)).unwrap();
    assert_eq!((operation.attribute("a"), &*operation.text), (Some("'/><commit/>&"), "'/><commit/>&"));
}

#[test]
fn an_element_takes_the_prefixes_it_uses_with_it() {
    let root =
        parse("\u{feff}<r xmlns:t='urn:t' xmlns:p='urn:p' xmlns:u='urn:u'>\r\n<p:a><p:b>t:x</p:b></p:a></r>").unwrap();
    assert_eq!(pretty(&root.children), "<a xmlns=\"urn:p\">\n  <b xmlns:t=\"urn:t\">t:x</b>\n</a>\n");
}

#[test]
fn data_has_lists_where_names_repeat() {
    let root = parse("<r><a>\n1&amp;&#50;\n</a><a>2</a><b k='v'><c/><d s='5'>x</d></b></r>").unwrap();
    let expected = yaml::load("{a: ['1&2', '2'], b: {c: '', d: x, d@s: '5', '@k': v}}").unwrap();
    assert_eq!(Value::from(root.children_as_data()), expected);
}

#[test]
fn a_blank_value_is_kept_and_layout_is_not() {
    let root = parse("<r> <a> </a> <b>&#9;</b> <c>\r\n  </c> </r>").unwrap();
    assert_eq!(root.to_xml(), "<r><a> </a><b>\t</b><c/></r>");
    let reply = Reply::new(String::new(), parse("<rpc-reply><data> </data></rpc-reply>").unwrap());
    assert_eq!(reply.into_body().name, "data");
}
