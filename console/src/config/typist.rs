//! Types config lines, each in its own section.

use sylvite_device::{DeviceError, Result};
use tokio::time::Instant;

use super::Rules;
use super::lines::{DELIMITER, Line};
use crate::shell::{Mode, Session};
use crate::text::{brief, refusal};

const MAX_EXITS: usize = 8;

/// The session is in config mode. It stops at the first refusal of a line that may not fail, or at the deadline.
pub async fn type_lines(session: &mut Session, lines: &[Line], rules: &Rules, deadline: Option<Instant>) -> Result<()> {
    // The prompt at which each depth is typed, and the depth of a section that could not be entered.
    let (mut contexts, mut refused_at) = (Vec::<String>::new(), None);
    for (at, line) in lines.iter().enumerate() {
        if refused_at.is_some_and(|depth| line.depth > depth) {
            continue;
        }
        if deadline.is_some_and(|it| Instant::now() > it) {
            let why = format!("only {at} of {} lines were typed in half of `timeout`, so raise it", lines.len());
            return Err(DeviceError::refused(why));
        }
        let is_outdented = line.depth + 1 < contexts.len();
        contexts.truncate(line.depth + 1);
        match contexts.get(line.depth) {
            Some(context) if line.leaves || is_outdented => return_to(session, context).await?,
            Some(_) => {}
            None => contexts.push(session.prompt.context.clone()),
        }
        if session.prompt.mode != Mode::Config {
            return Err(DeviceError::refused(format!("the device left config mode before `{}`", brief(&line.text))));
        }
        let opens = lines.get(at + 1).is_some_and(|next| next.depth > line.depth);
        refused_at = match type_line(session, &line.text, opens, rules).await {
            Err(DeviceError::Refused { .. }) if line.may_fail => Some(line.depth),
            typed => typed.map(|()| None)?,
        };
    }
    Ok(())
}

/// A device takes an outer line within a section too, but some lines mean something else there.
async fn return_to(session: &mut Session, context: &str) -> Result<()> {
    for _ in 0..MAX_EXITS {
        if session.prompt.context == context || session.prompt.mode != Mode::Config {
            return Ok(());
        }
        session.run("exit").await?;
    }
    Err(DeviceError::refused(format!("`exit` does not lead back to {context}")))
}

async fn type_line(session: &mut Session, text: &str, opens: bool, rules: &Rules) -> Result<()> {
    let text = with_delimiter(text, rules)?;
    if let Some((first, rest)) = text.split_once('\n') {
        return session.run_block(first, &rest.split('\n').collect::<Vec<_>>()).await;
    }
    let before = session.prompt.context.clone();
    let output = session.run(&text).await?;
    // Whatever its words, it has not opened the section.
    if opens && !output.is_empty() && session.prompt.context == before { Err(refusal(&text, &output)) } else { Ok(()) }
}

/// `^C` is shown as two characters, and a delimiter is typed as one.
fn with_delimiter(text: &str, rules: &Rules) -> Result<String> {
    let first = text.lines().next().unwrap_or_default();
    let is_delimited = rules.blocks.iter().any(|it| it.start.extract(first) == Some(DELIMITER));
    let parts = text.strip_suffix(DELIMITER).and_then(|it| it.split_once(DELIMITER)).filter(|_| is_delimited);
    let Some((head, body)) = parts else { return Ok(text.to_owned()) };
    let unused = "^~@%&#$|=+".chars().find(|it| !body.contains(*it));
    let unused = unused.ok_or_else(|| DeviceError::refused(format!("no delimiter is left for `{}`", head.trim())))?;
    Ok(format!("{head}{unused}{body}{unused}"))
}
