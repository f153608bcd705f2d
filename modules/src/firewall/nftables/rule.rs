//! The text of an nftables rule: made from named parts, checked, and compared.

use sylvite_common::Map;
use sylvite_common::function::Result;

use crate::firewall::chain::text_of;

/// The arguments that give each part, in the order of the rule. `@` stands for the value.
const PARTS: [(&[&str], &str); 17] = [
    (&["if"], "meta iifname @"),
    (&["of"], "meta oifname @"),
    (&["connstate"], "ct state { @ }"),
    (&["icmp-type"], "icmp type { @ }"),
    (&["pkttype"], "meta pkttype { @ }"),
    (&["proto"], "meta l4proto @"),
    (&["counter"], "counter"),
    (&["saddr", "source"], "FAMILY saddr @"),
    (&["daddr", "destination"], "FAMILY daddr @"),
    (&["dport", "dports"], "PROTO dport { @ }"),
    (&["sport", "sports"], "PROTO sport { @ }"),
    (&["jump", "j", "target"], "@"),
    (&["redirect-to", "to-port"], "redirect to @"),
    (&["to-source"], "@"),
    (&["to-destination"], "@"),
    (&["reject-with"], "reject with @"),
    (&["comment"], "comment \"@\""),
];

pub fn build(family: &str, mut fields: Map) -> Result<String> {
    // nft has no modules to load.
    fields.shift_remove("match");
    let implies_proto = ["dport", "dports", "sport", "sports", "icmp-type"].iter().any(|key| fields.contains_key(*key));
    let proto = implies_proto.then(|| fields.shift_remove("proto")).flatten().as_ref().map(text_of);
    let mut parts = Vec::new();
    for (keys, form) in PARTS {
        let Some((key, value)) = keys.iter().find_map(|key| Some((key, text_of(&fields.shift_remove(*key)?)))) else {
            continue;
        };
        let value = match *key {
            "dports" | "sports" => descending(&value),
            "dport" | "sport" => value.replace(':', "-"),
            "comment" if value.contains('"') => return Err("An nftables comment cannot hold a double quote".into()),
            _ => value,
        };
        let family = if family != "inet" {
            family
        } else if value.contains(':') {
            "ip6"
        } else {
            "ip"
        };
        let proto =
            proto.as_deref().or((!form.contains("PROTO")).then_some("")).ok_or(format!("`{key}` needs `proto`"))?;
        parts.push(form.replace("FAMILY", family).replace("PROTO", proto).replace('@', &value));
    }
    // A condition that was left out would let through more than was meant.
    match fields.keys().next() {
        Some(key) => Err(format!("{} is not a part of an nftables rule that Sylvite knows", key.py_repr()).into()),
        None => Ok(checked(&parts.join(" "))?.into()),
    }
}

fn descending(ports: &str) -> String {
    let mut ports: Vec<_> = ports.split(',').map(|it| it.trim().replace(':', "-")).collect();
    ports.sort_by_key(|port| std::cmp::Reverse(port.parse::<u16>().ok()));
    ports.join(", ")
}

/// Refuses what would end the rule and start another command.
pub fn checked(rule: &str) -> Result<&str> {
    let is_open = rule.matches('"').count() % 2 == 1;
    if is_open || rule.contains(char::is_control) || rule.split('"').step_by(2).any(|bare| bare.contains([';', '#'])) {
        return Err(format!("The rule '{}' holds `;`, `#`, a line break or an open quote", rule.escape_debug()).into());
    }
    Ok(rule)
}

/// The same for two spellings that differ in blanks, in the order within a set, or in their comment.
pub fn essence(rule: &str) -> String {
    let rule = rule.split_once(" comment \"").map_or(rule, |it| it.0);
    let sorted = |piece: &str| {
        let Some((set, after)) = piece.split_once('}') else { return piece.to_owned() };
        let mut items: Vec<_> = set.split(',').map(str::trim).collect();
        items.sort_unstable();
        if items.len() == 1 { format!("{set}{after}") } else { format!("{{{}}}{after}", items.join(",")) }
    };
    rule.split('{').map(sorted).collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ")
}
