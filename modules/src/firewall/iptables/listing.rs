//! What `iptables-save` prints, as data.

use sylvite_common::{Map, Value, map};

use crate::shell_words;

/// Salt's names for the options that have another than their own.
const NAMES: [(&str, &str); 13] = [
    ("p", "protocol"),
    ("s", "source"),
    ("d", "destination"),
    ("j", "jump"),
    ("g", "goto"),
    ("i", "in-interface"),
    ("o", "out-interface"),
    ("f", "fragment"),
    ("m", "match"),
    ("sport", "source_port"),
    ("dport", "destination_port"),
    ("sports", "source-ports"),
    ("dports", "destination-ports"),
];

/// Each table's chains, with their policy, counters and rules.
pub fn parse(saved: &str) -> Map {
    let table = |text: &str| {
        let (name, lines) = text.split_once('\n')?;
        Some((name.trim().into(), lines.lines().filter_map(|line| chain(line.trim(), lines)).collect::<Map>().into()))
    };
    format!("\n{}", saved.trim_start_matches('\u{feff}')).split("\n*").skip(1).filter_map(table).collect()
}

fn chain(head: &str, table: &str) -> Option<(Value, Value)> {
    let [name, policy, counters] = head.strip_prefix(':')?.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let (packets, bytes) = counters.trim_matches(['[', ']']).split_once(':')?;
    let own = table.lines().filter_map(|line| line.trim().strip_prefix("-A ")?.strip_prefix(name));
    let rules: Vec<_> = own.filter(|rest| rest.is_empty() || rest.starts_with(' ')).map(rule).collect();
    let by_comment = |rule: &Map| Some((rule.get("comment")?.as_list()?.first()?.clone(), rule.clone().into()));
    let commented: Map = rules.iter().filter_map(by_comment).collect();
    let fields = map! {
        "policy" => policy, "packet count" => packets, "byte count" => bytes, "rules" => rules, "rules_comment" => commented,
    };
    Some((name.into(), fields.into()))
}

/// Each option with a list of its values.
fn rule(text: &str) -> Map {
    let (mut options, mut is_negated) = (Vec::<(String, Vec<String>)>::new(), false);
    for word in shell_words::split(text).unwrap_or_default() {
        let is_text = options.last().is_some_and(|(name, words)| name == "comment" && words.is_empty());
        if word == "!" && !is_text {
            is_negated = true;
        } else if word.starts_with('-') && !is_text {
            let option = word.trim_start_matches('-');
            let name = NAMES.iter().find(|it| it.0 == option).map_or(option, |it| it.1);
            options.push((name.into(), std::mem::take(&mut is_negated).then(|| "!".into()).into_iter().collect()));
        } else if let Some((_, words)) = options.last_mut() {
            words.push(word);
        }
    }
    let values = |name: &String| options.iter().filter(|it| it.0 == *name).map(|it| it.1.join(" ")).collect();
    options.iter().map(|(name, _)| (name.into(), values(name))).collect()
}
