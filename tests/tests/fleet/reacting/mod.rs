//! Events, what they set off and where they go; the mine; peers.

mod events;
mod mine;
mod needs_salt;
mod reactor;
mod sinks;

use crate::support::*;

/// A function and its arguments that send events numbered `from..to`, each with its number as `n`.
pub fn burst(tag: &str, from: u32, to: u32) -> String {
    let template =
        format!("{{% for n in range({from}, {to}) %}}{{% do salt.event.send('{tag}', n=n) %}}{{% endfor %}}");
    format!("slsutil.renderer default_renderer=jinja \"string={template}\"")
}

/// The numbers of those that have this tag.
fn numbers(heard: &[(String, Value)], tag: &str) -> Vec<u64> {
    heard.iter().filter(|it| it.0 == tag).map(|it| it.1["data"]["n"].as_u64().unwrap()).collect()
}

/// Writes each file, and returns the `reactor` option that renders it for its pattern.
fn rules(folder: &Node, files: &[(&str, &str)]) -> String {
    let rule = |(at, (pattern, text)): (usize, &(&str, &str))| {
        let (pattern, limits) = pattern.split_once(' ').unwrap_or((pattern, ""));
        let file = folder.write(&format!("{at}.sls"), text.replace("$HERE", folder.root.to_str().unwrap()));
        format!(
            "  - '{pattern}': [{file:?}{}]\n",
            if limits.is_empty() { String::new() } else { format!(": {limits}") }
        )
    };
    "reactor:\n".to_owned() + &files.iter().enumerate().map(rule).collect::<String>()
}
