//! Finds what configs commonly hold of secrets, line by line, in commands, XML and JSON, and in diffs of them.
//!
//! Where it is in doubt it hides too much. A changed line still shows as changed.

use crate::value::MASK;

/// A name with one of these in it is followed by a secret.
const WITHIN: [&str; 7] = ["password", "passwd", "passphrase", "secret", "psk", "token", "credential"];
/// So is one that ends in one of these.
const LAST: [&str; 7] = ["key", "key-string", "keystring", "key-data", "md5", "pass", "pin"];
/// A line of nothing but Base64 is part of a key if it is this long.
const BLOB: usize = 40;

/// What an earlier line has opened.
#[derive(Default)]
struct Masker {
    /// The text that ends a secret of several lines.
    until: Option<String>,
    /// Junos names a community in the leaf after `<community>`.
    is_in_community: bool,
}

pub fn masked(text: &str) -> String {
    let mut masker = Masker::default();
    let line = |line: &str| {
        let body = line.trim_end();
        // A diff's sign and the indent stay. The dashes of a PEM line are its own.
        let start = body.find("-----").filter(|at| body[..*at].trim_start_matches(['+', ' ']).is_empty());
        let start = start.unwrap_or_else(|| body.len() - body.trim_start_matches(['+', '-', ' ', '\t']).len());
        format!("{}{}{}", &body[..start], masker.line(&body[start..]), &line[body.len()..])
    };
    text.split_inclusive('\n').map(line).collect()
}

impl Masker {
    fn line(&mut self, line: &str) -> String {
        if line.starts_with("@@ ") || line.is_empty() {
            return line.into();
        }
        if let Some(end) = self.until.take() {
            match line.find(&end) {
                Some(0) => return line.into(),
                Some(at) => return format!("{MASK}{}", &line[at..]),
                // It was a container, or the diff has left out its end.
                None if line.starts_with('<') => {}
                None => {
                    self.until = Some(end);
                    return MASK.into();
                }
            }
        }
        if line.starts_with('<') {
            return self.xml(line);
        } else if line.contains("-----BEGIN") && !line.contains("-----END") {
            self.until = Some("-----END".into());
        } else if line.len() >= BLOB && line.bytes().all(|it| it.is_ascii_alphanumeric() || b"+/=".contains(&it)) {
            return MASK.into();
        }
        secret_start(line).map_or_else(|| line.into(), |at| format!("{}{MASK}", &line[..at]))
    }

    fn xml(&mut self, line: &str) -> String {
        let mut shown = String::new();
        for part in line.split_inclusive('<') {
            let Some((tag, text)) = part.split_once('>').filter(|(tag, _)| !tag.starts_with('/')) else {
                shown += part;
                continue;
            };
            let name = tag.split_whitespace().next().unwrap_or_default();
            let (local, (value, end)) =
                (name.rsplit(':').next().unwrap_or(name), text.split_at(text.trim_end_matches('<').len()));
            // A diff has the old name and then the new one.
            let is_community = self.is_in_community && local == "name";
            self.is_in_community = is_community || local == "community";
            let is_secret = is_community || names_secret(local) || names_community(local, value) || is_hash(value);
            if is_secret && end.is_empty() && !tag.ends_with('/') {
                self.until = Some(format!("</{name}"));
            }
            // A leaf may hold commands.
            let kept = if is_secret { Some(0) } else { secret_start(value).filter(|_| local != "description") };
            match kept.filter(|_| !value.trim().is_empty()) {
                Some(at) => shown.extend([tag, ">", &value[..at], MASK, end]),
                None => shown += part,
            }
        }
        shown
    }
}

/// Where the rest of a command or of a line of JSON is to be hidden.
fn secret_start(line: &str) -> Option<usize> {
    let is_in_word = |it: char| it.is_alphanumeric() || "-_$./".contains(it);
    let offset = |part: &str| part.as_ptr() as usize - line.as_ptr() as usize;
    let words: Vec<&str> = line.split(|it| !is_in_word(it)).filter(|it| !it.is_empty()).collect();
    let has = |word: &str| words.contains(&word);
    let is_snmp = words.iter().take(3).any(|it| it.starts_with("snmp"));
    if matches!(words.first(), Some(&"description" | &"remark")) {
        return None;
    }
    words.iter().enumerate().find_map(|(at, word)| {
        let next = words.get(at + 1).copied().unwrap_or_default();
        let is_followed = match *word {
            _ if is_hash(word) => return Some(offset(word)),
            "key" if next == "chain" => false,
            "auth" | "priv" => is_snmp,
            // `snmp-server host ADDRESS ... COMMUNITY` has no word for it.
            _ if is_snmp && at > 0 && words[at - 1] == "host" => true,
            _ => names_secret(word) || (names_community(word, next) && (is_snmp || at == 0) && !has("members")),
        };
        let rest =
            line[offset(word) + word.len()..].trim_start_matches(['"', '\'']).trim_start_matches([' ', '\t', ':', '=']);
        (is_followed && !["", "{", "[", ";", ","].contains(&rest)).then(|| offset(rest))
    })
}

pub fn names_secret(name: &str) -> bool {
    let name = name.to_lowercase().replace('_', "-");
    let ends_in =
        |last: &str| name.strip_suffix(last).is_some_and(|it| last == "key" || it.is_empty() || it.ends_with('-'));
    WITHIN.iter().any(|word| name.contains(word)) || LAST.into_iter().any(ends_in)
}

/// BGP's communities, such as `65000:1`, are no secret.
fn names_community(name: &str, value: &str) -> bool {
    let name = name.to_lowercase();
    let is_bgp = value.split_once(':').is_some_and(|(a, b)| a.parse::<u32>().and(b.parse::<u32>()).is_ok());
    ["community", "community-name", "community-string", "communitystring"].iter().any(|it| name.ends_with(it))
        && !["send-community", "set-community"].contains(&&*name)
        && !is_bgp
}

/// As `crypt` and Junos write them: `$6$…`.
fn is_hash(word: &str) -> bool {
    word.strip_prefix('$')
        .and_then(|it| it.split_once('$'))
        .is_some_and(|(kind, rest)| kind.len() <= 4 && !rest.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_and_the_rest_stays() {
        let blob = "QUJD".repeat(16);
        for (text, expected) in [
            ("-username ops password 7 0822455D0A16\r\n", "-username ops password *\r\n"),
            ("+ neighbor 192.0.2.1 password é!x y", "+ neighbor 192.0.2.1 password *"),
            (" enable secret 5 $1$abc", " enable secret *"),
            ("snmp-server community 65000 RO", "snmp-server community *"),
            ("snmp-server host 192.0.2.9 version 2c hush", "snmp-server host 192.0.2.9 *"),
            ("snmp-server user u g v3 auth sha one priv aes two", "snmp-server user u g v3 auth *"),
            ("  community hush {", "  community *"),
            ("set security ike pre-shared-key ascii-text \"x\";", "set security ike pre-shared-key *"),
            (" key-string hush\n ip ospf message-digest-key 1 md5 x", " key-string *\n ip ospf message-digest-key *"),
            ("  value \"$9$abc\";", "  value \"*"),
            ("+  \"AdminPassword\": \"x\",\n \"wpa_psk\": 1", "+  \"AdminPassword\": *\n \"wpa_psk\": *"),
            ("-  <s:shared-secret a=\"b\">x</s:shared-secret>", "-  <s:shared-secret a=\"b\">*</s:shared-secret>"),
            ("<u><name>a</name><password>x</password></u>", "<u><name>a</name><password>*</password></u>"),
            ("<community>\n+ <name>hush</name>", "<community>\n+ <name>*</name>"),
            ("<community>\n- <name>a</name>\n+ <name>b</name>", "<community>\n- <name>*</name>\n+ <name>*</name>"),
            ("<key>\n  <id>1</id>\n</key>", "<key>\n  <id>1</id>\n</key>"),
            ("<private-key>a\nb\nc</private-key>\n<x>y</x>", "<private-key>*\n*\n*</private-key>\n<x>y</x>"),
            ("+-----BEGIN X-----\n+ab\n+-----END X-----\nmtu 9", "+-----BEGIN X-----\n+*\n+-----END X-----\nmtu 9"),
            (&format!("@@ -1 +1 @@\n-{blob}"), "@@ -1 +1 @@\n-*"),
        ] {
            assert_eq!(masked(text).replace(MASK, "*"), expected);
            assert_eq!(masked(&masked(text)), masked(text));
        }
        let plain = "service password-encryption\nkey chain ospf\n set community 65000:1\n description key site\n\
                     community peers members 65000:1;\n<community>65000:1</community>\nip bypass on\n";
        assert_eq!(masked(plain), plain);
    }
}
