//! What a simulated switch starts with, and the state that follows from its config.

use crate::xml::{self, Element, escape};

const YANG: &str = "urn:ietf:params:xml:ns:yang";

pub(super) fn first_config(name: &str) -> Result<Vec<Element>, String> {
    let interface = |name: &str, description: &str, kind: &str, ip: &str, length: u8| {
        format!(
            "<interface><name>{name}</name><description>{description}</description>\
             <type xmlns:ianaift='{YANG}:iana-if-type'>ianaift:{kind}</type><enabled>true</enabled>\
             <ipv4 xmlns='{YANG}:ietf-ip'><mtu>1500</mtu>\
             <address><ip>{ip}</ip><prefix-length>{length}</prefix-length></address></ipv4></interface>"
        )
    };
    let interfaces = [
        interface("eth0", "uplink", "ethernetCsmacd", "192.0.2.2", 24),
        interface("eth1", "servers", "ethernetCsmacd", "198.51.100.1", 24),
        interface("lo0", "loopback", "softwareLoopback", "203.0.113.1", 32),
    ];
    xml::parse_all(&format!(
        "<system xmlns='{YANG}:ietf-system'><hostname>{}</hostname></system>\
         <interfaces xmlns='{YANG}:ietf-interfaces'>{}</interfaces>",
        escape(name),
        interfaces.concat()
    ))
}

/// The trees of state whose names are wanted.
pub(super) fn now(
    name: &str,
    booted: jiff::Timestamp,
    config: &[Element],
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Vec<Element>, String> {
    let id = name.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    let trees: [(&str, &str, &dyn Fn() -> String); 5] = [
        ("system-state", "urn:ietf:params:xml:ns:yang:ietf-system", &|| system(booted)),
        ("hardware", "urn:ietf:params:xml:ns:yang:ietf-hardware", &|| hardware(id)),
        ("interfaces-state", "urn:ietf:params:xml:ns:yang:ietf-interfaces", &|| interfaces(id, booted, config)),
        ("routing-state", "urn:ietf:params:xml:ns:yang:ietf-routing", &|| routes(booted)),
        ("lldp", "urn:ieee:std:802.1AB:yang:ieee802-dot1ab-lldp", &|| NEIGHBOUR.into()),
    ];
    let wanted = trees.into_iter().filter(|(name, ..)| is_wanted(name));
    wanted
        .map(|(name, namespace, make)| xml::parse(&format!("<{name} xmlns='{namespace}'>{}</{name}>", make())))
        .collect()
}

fn system(booted: jiff::Timestamp) -> String {
    format!(
        "<platform><os-name>simulated</os-name><os-release>{}</os-release></platform>\
         <clock><current-datetime>{:.0}</current-datetime><boot-datetime>{booted:.0}</boot-datetime></clock>",
        env!("CARGO_PKG_VERSION"),
        jiff::Timestamp::now()
    )
}

fn hardware(id: u32) -> String {
    format!(
        "<component><name>chassis</name><class xmlns:ianahw='{YANG}:iana-hardware'>ianahw:chassis</class>\
         <serial-num>SIM{id:08X}</serial-num><mfg-name>Sylvite</mfg-name>\
         <model-name>Simulated switch</model-name></component>"
    )
}

fn interfaces(id: u32, booted: jiff::Timestamp, config: &[Element]) -> String {
    let [a, b, c, d] = id.to_be_bytes();
    let state = |(index, interface): (usize, &Element)| {
        let name = escape(interface.child_text("name").unwrap_or_default());
        let status = if interface.child_text("enabled") == Some("false") { "down" } else { "up" };
        let gateway =
            "<neighbor><ip>192.0.2.1</ip><link-layer-address>02:00:00:00:00:01</link-layer-address></neighbor>";
        format!(
            "<interface><name>{name}</name><admin-status>{status}</admin-status><oper-status>{status}</oper-status>\
             <last-change>{booted:.0}</last-change>\
             <phys-address>02:{a:02x}:{b:02x}:{c:02x}:{d:02x}:{:02x}</phys-address><speed>10000000000</speed>\
             <ipv4 xmlns='{YANG}:ietf-ip'>{}</ipv4></interface>",
            index % 256,
            if name == "eth0" && status == "up" { gateway } else { "" }
        )
    };
    config.iter().filter(|it| it.name == "interfaces").flat_map(|it| &it.children).enumerate().map(state).collect()
}

fn routes(booted: jiff::Timestamp) -> String {
    let ipv4 = format!("xmlns='{YANG}:ietf-ipv4-unicast-routing'");
    let route = |prefix: &str, protocol: &str, preference: u8, interface: &str, via: Option<&str>| {
        let via = via.map(|it| format!("<next-hop-address {ipv4}>{it}</next-hop-address>")).unwrap_or_default();
        format!(
            "<route><route-preference>{preference}</route-preference>\
             <destination-prefix {ipv4}>{prefix}</destination-prefix>\
             <next-hop><outgoing-interface>{interface}</outgoing-interface>{via}</next-hop>\
             <source-protocol>{protocol}</source-protocol><active/><last-updated>{booted:.0}</last-updated></route>"
        )
    };
    let routes = [
        route("0.0.0.0/0", "static", 5, "eth0", Some("192.0.2.1")),
        route("192.0.2.0/24", "direct", 0, "eth0", None),
        route("198.51.100.0/24", "direct", 0, "eth1", None),
    ];
    format!("<ribs><rib><name>default</name><routes>{}</routes></rib></ribs>", routes.concat())
}

const NEIGHBOUR: &str = "<port><name>eth0</name><remote-systems-data>\
    <chassis-id>02-00-00-00-00-01</chassis-id><port-id>eth7</port-id><port-desc>downlink</port-desc>\
    <system-name>spine1</system-name><system-description>Simulated neighbour</system-description>\
    <system-capabilities-supported>bridge router</system-capabilities-supported>\
    <system-capabilities-enabled>router</system-capabilities-enabled></remote-systems-data></port>";
