//! `cmd_yaml` and `cmd_json`: what a command prints.

use std::time::Duration;

use sylvite_common::capability::{Command, End, Host, Program};
use sylvite_common::{Map, Value, yaml};

use crate::tree::{Compiling, as_map};

const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) fn read(line: &str, is_json: bool, compiling: &Compiling) -> Result<Map, String> {
    let id = compiling.minion.0.as_str();
    if line.contains("%s") && !is_word(id) {
        return Err("the minion's id could mean something to a shell, so the command was not run".into());
    }
    let program = Program::Script(line.replace("%s", id));
    let host = compiling.place.get::<dyn Host>().map_err(|error| error.to_string())?;
    let finished =
        compiling.place.wait(host.run(Command { program, timeout: Some(TIMEOUT), ..Command::default() }, None));
    let finished = finished.map_err(|error| error.to_string())?;
    match finished.end {
        End::Exited(0) => {}
        // `cat /srv/%s.yaml` fails for each minion that has no file.
        End::Exited(code @ 1..126) => tracing::warn!("in the pillar of {id}: `{line}` ended with {code}"),
        End::Exited(code) => return Err(format!("`{line}` ended with {code}: {}", text(&finished.stderr).trim())),
        End::TimedOut | End::Detached => return Err(format!("`{line}` took more than {} s", TIMEOUT.as_secs())),
    }
    let printed = text(&finished.stdout);
    let value = match printed.trim_start_matches('\u{feff}') {
        blank if blank.trim().is_empty() => Ok(Value::Null),
        json if is_json => serde_json::from_str(json).map_err(|why| why.to_string()),
        text => yaml::load(text).map_err(|why| why.to_string()),
    };
    let value = value.map_err(|why| format!("cannot read what `{line}` printed: {why}"))?;
    as_map(value).ok_or_else(|| format!("`{line}` printed no map of keys to values"))
}

fn text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// No quoting can be right both within a command's own quotes and outside them.
fn is_word(id: &str) -> bool {
    !id.starts_with(['-', '.']) && id.chars().all(|c| c.is_alphanumeric() || "._-@:+,".contains(c))
}

#[cfg(test)]
mod limits {
    use std::sync::Arc;

    use sylvite_common::config::{External, PillarConfig};
    use sylvite_common::testing::{Slow, at_limit_async};

    use super::*;

    #[tokio::test]
    async fn a_command() {
        at_limit_async(60, "ext_pillar", async |n| {
            let (dir, files) =
                (tempfile::tempdir().unwrap(), Arc::new(sylvite_files::Roots::new(Default::default(), Arc::default())));
            let config = PillarConfig {
                external: vec![External::Command { line: "a".into(), is_json: false }],
                ..Default::default()
            };
            let tree = Arc::new(crate::PillarTree::new(config, files, Default::default(), dir.path()));
            let minion = sylvite_render::GivenGrains("m1".parse().unwrap(), Arc::default());
            let pillar = tree.compile(Arc::new(Slow(n, Map::new())), minion, Default::default()).await;
            pillar.get("_errors").map(Value::py_str).map_or(Ok(()), Err)
        })
        .await;
    }
}
