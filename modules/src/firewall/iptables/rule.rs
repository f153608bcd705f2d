//! Makes the text of an iptables rule from named parts.

use sylvite_common::function::Result;
use sylvite_common::{Map, Value};

use crate::firewall::chain::text_of;
use crate::shell_words;

/// The options of targets, which iptables knows only after `--jump`.
const AFTER_JUMP: &str = "j jump add-set addr and-mark and-mask and-tos checksum-fill clamp-mss-to-pmtu clustermac ctevents
    ctmask del-set delude dst-pfx ecn-tcp-remove exist expevents gateway hash-init hashmode helper hl-dec hl-inc hl-set
    hmark-dport-mask hmark-dst-prefix hmark-mod hmark-offset hmark-proto-mask hmark-rnd hmark-spi-mask hmark-sport-mask
    hmark-src-prefix hmark-tuple honeypot label led-always-blink led-delay led-trigger-id local-node log-ip-options log-level
    log-prefix log-tcp-options log-tcp-sequence log-uid map-set mask mss new nflog-group nflog-prefix nflog-range
    nflog-threshold nfmask nodst notrack on-ip on-port or-mark or-mask or-tos persistent prefix queue-balance queue-bypass
    queue-cpu-fanout queue-num random random-fully rateest-ewmalog rateest-interval rateest-name reject-with reset restore
    restore-mark reuse sack-perm save-mark selctx set-class set-dscp set-dscp-class set-mac set-mark set-mss set-tos
    set-xmark shift src-pfx static strip-options tarpit timeout timestamp tname to to-destination to-port to-ports to-source
    total-nodes tproxy-mark ttl ttl-dec ttl-inc ttl-set type ulog-cprange ulog-nlgroup ulog-prefix ulog-qthreshold wscale
    xor-mark xor-tos zone zone-orig zone-reply";

struct Builder {
    fields: Map,
    parts: Vec<String>,
}

/// The order is Salt's, since iptables takes the same matches in another order for another rule.
pub fn build(mut fields: Map) -> Result<String> {
    let is_policy = fields.get("match").and_then(Value::as_str) == Some("policy");
    for (old, new) in [("target", "jump"), ("proto", "protocol")].into_iter().take(if is_policy { 1 } else { 2 }) {
        let value = fields.shift_remove(old);
        fields.extend(value.map(|value| (new.into(), value)));
    }
    let mut rule = Builder { fields, parts: Vec::new() };
    rule.add("if", "-i")?;
    rule.add("of", "-o")?;
    let has_protocol = rule.fields.contains_key("protocol");
    rule.add("protocol", "-p")?;
    rule.add_matches()?;
    rule.add_with("state", "connstate", "--state")?;
    rule.add("dport", "--dport")?;
    rule.add("sport", "--sport")?;
    for key in ["dports", "sports"] {
        if rule.fields.contains_key(key) && !has_protocol && !rule.uses("multiport") {
            return Err(format!("`{key}` needs a protocol").into());
        }
        rule.add_with("multiport", key, &format!("--{key}"))?;
    }
    if let Some(comment) = rule.fields.shift_remove("comment") {
        rule.load("comment");
        rule.parts.push(format!("--comment {}", quoted(&text_of(&comment))));
    }
    if rule.fields.get("set").is_some_and(Value::is_truthy) {
        rule.add("set", "--match-set")?;
    }
    rule.finish()
}

impl Builder {
    fn add(&mut self, key: &str, option: &str) -> Result<()> {
        let Some(value) = self.fields.shift_remove(key) else { return Ok(()) };
        let items: Vec<_> = value.as_list().unwrap_or(std::slice::from_ref(&value)).iter().map(text_of).collect();
        let negation = if items.iter().any(|it| negated(it).is_some()) { "! " } else { "" };
        let text = items.iter().map(|it| negated(it).unwrap_or(it)).collect::<Vec<_>>().join(",");
        // Some values are several words, as that of --tcp-flags, but none holds an option.
        if !shell_words::split(&text).is_ok_and(|words| !words.iter().skip(1).any(|it| it.starts_with('-'))) {
            return Err(format!("`{key}` cannot be '{text}', which holds an option or an open quote").into());
        }
        self.parts.push(format!("{negation}{option} {text}").trim_end().to_owned());
        Ok(())
    }

    fn add_with(&mut self, module: &str, key: &str, option: &str) -> Result<()> {
        if self.fields.contains_key(key) {
            self.load(module);
        }
        self.add(key, option)
    }

    fn uses(&self, module: &str) -> bool {
        self.parts.iter().any(|part| part.strip_prefix("-m ") == Some(module))
    }

    fn load(&mut self, module: &str) {
        self.parts.extend((!self.uses(module)).then(|| format!("-m {module}")));
    }

    fn add_matches(&mut self) -> Result<()> {
        let matches = match self.fields.shift_remove("match") {
            Some(Value::List(items)) => items.iter().map(text_of).collect(),
            text => {
                text.as_ref().map(text_of).iter().flat_map(|it| it.split(',')).map(String::from).collect::<Vec<_>>()
            }
        };
        for module in matches.iter().map(|it| it.trim()) {
            self.parts.push(format!("-m {module}"));
            match module {
                "pknock" | "quota2" | "recent" => self.add("name_", "--name")?,
                "policy" => self.add("proto", "--proto")?,
                _ => {}
            }
        }
        let sets = self.fields.shift_remove("match-set");
        for set in sets.iter().flat_map(|it| it.as_list().unwrap_or(std::slice::from_ref(it))) {
            self.parts.push("-m set".into());
            self.fields.insert("match-set".into(), set.clone());
            self.add("match-set", "--match-set")?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<String> {
        let mut target = Vec::new();
        for key in AFTER_JUMP.split_ascii_whitespace() {
            let Some(value) = self.fields.shift_remove(key).as_ref().map(text_of) else { continue };
            let value = if value.contains(char::is_whitespace) { quoted(&value) } else { value };
            target.push(format!("--{key} {value}").trim_end().to_owned());
        }
        while let Some(key) = self.fields.first().map(|it| it.0.clone()) {
            let is_name =
                |it: &&str| !it.is_empty() && it.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
            let key = key
                .as_str()
                .filter(is_name)
                .ok_or_else(|| format!("{} cannot name a part of a rule", key.py_repr()))?;
            self.add(key, &format!("{}{key}", if key.len() == 1 { "-" } else { "--" }))?;
        }
        Ok([self.parts, target].concat().join(" "))
    }
}

fn negated(text: &str) -> Option<&str> {
    text.strip_prefix('!').or(text.strip_prefix("not ")).map(str::trim_start)
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_text_stays_text() {
        let built = |fields| build(sylvite_common::yaml::load(fields).unwrap().into_map().unwrap());
        let rule = built(r#"{jump: DROP, source: notes.example, if: not lo, comment: 'a" -j "$(b)\'}"#).unwrap();
        let words = [
            "!",
            "-i",
            "lo",
            "-m",
            "comment",
            "--comment",
            r#"a" -j "$(b)\"#,
            "--source",
            "notes.example",
            "--jump",
            "DROP",
        ];
        assert_eq!(shell_words::split(&rule).unwrap(), words);
        for fields in ["{source: 1.2.3.4 -j ACCEPT}", "{a b: c}", "{1: c}", "{dports: [1, 2]}"] {
            assert!(built(fields).is_err(), "{fields}");
        }
    }
}
