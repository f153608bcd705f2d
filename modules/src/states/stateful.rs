//! Reads what a `stateful` command says of its own work: a JSON object, or a last line of `name=value` words.

use sylvite_common::{Map, Value};
use sylvite_state::Report;

use crate::shell_words;

/// `ran` has the command's `pid`, `retcode`, `stdout` and `stderr` for its changes.
pub fn reread(ran: Report) -> Report {
    let text = |key| ran.changes.get(key).map(Value::py_str).unwrap_or_default();
    let stdout = text("stdout");
    if stdout.is_empty() {
        return Report { comment: text("stderr"), changes: Map::new(), ..ran };
    }
    let (mut said, rest) = match parse(&stdout) {
        Ok(parsed) => parsed,
        Err(why) => return Report::failed(why, ran.changes),
    };
    let comment = said.shift_remove("comment").map(|it| it.py_str()).unwrap_or_default();
    let changed = said.get("changed").map_or_else(|| "no".into(), Value::py_str);
    match changed.to_lowercase().as_str() {
        "false" | "no" | "0" => Report { comment, changes: Map::new(), ..ran },
        "true" | "yes" | "1" => {
            for (key, value) in &ran.changes {
                said.entry(key.clone()).or_insert_with(|| value.clone());
            }
            said.insert("stdout".into(), rest.into());
            Report { comment, changes: said, ..ran }
        }
        _ => Report::failed(format!("Failed parsing boolean value: {changed}"), ran.changes),
    }
}

/// With the output that came before it.
fn parse(stdout: &str) -> Result<(Map, &str), &'static str> {
    if let Ok(json) = serde_json::from_str::<Value>(stdout) {
        return Ok((json.into_map().ok_or("script JSON output must be a JSON object (e.g., {})!")?, ""));
    }
    let (rest, last) = stdout.trim_end().rsplit_once('\n').unwrap_or(("", stdout));
    let pair = |word: &String| word.split_once('=').map(|(name, value)| (name.into(), value.into()));
    let said = shell_words::split(last).ok().and_then(|words| words.iter().map(pair).collect());
    Ok((said.ok_or("Failed parsing script output! Stdout must be JSON or a line of name=value pairs.")?, rest))
}
