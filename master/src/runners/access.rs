//! `access.*` and `audit.*`.

use std::sync::Arc;

use sylvite_common::function::{Error, Function, Reply, Result};
use sylvite_common::job::Call;
use sylvite_common::rules::Kind;
use sylvite_common::target::Target;
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::{FromArgs, function};

use super::Runner;
use crate::access::{Rights, Token};
use crate::audit::Search;

pub(super) const FUNCTIONS: &[Function] = functions![explain, tokens, revoke, head, show];

#[derive(FromArgs)]
struct Question {
    /// The backend of `external_auth`. Without it, the user is an account under `publisher_acl`.
    eauth: Option<String>,
    /// By default, those of the user's newest token.
    groups: Option<Vec<String>>,
    /// `local`, `runner` or `wheel`.
    #[default("local")]
    client: String,
    tgt: Option<Value>,
    #[default("glob")]
    tgt_type: String,
    arg: Option<Vec<Value>>,
    kwarg: Option<Map>,
}

/// Says which rule allows or refuses a call, and runs nothing.
#[function("access.explain", example = "salt-run access.explain alice cmd.run tgt='web*' eauth=pam", read_only)]
async fn explain(runner: &Runner, user: String, fun: String, #[flatten] question: Question) -> Result<Reply> {
    let (master, Question { eauth, groups, client, tgt, tgt_type, arg, kwarg }) = (&*runner.master, question);
    if let Some(eauth) = eauth.as_ref().filter(|it| !master.config().access.external.contains_key(*it)) {
        return Err(Error::Invocation(format!("Argument 'eauth' is {eauth}, which `external_auth` does not have")));
    }
    let newest =
        || master.access.tokens.all().into_iter().rfind(|it| it.name == user && Some(&it.eauth) == eauth.as_ref());
    let groups = groups.or_else(|| Some(newest()?.groups.clone())).unwrap_or_default();
    let rights = Rights::of(master, eauth.as_deref(), &user, &groups).await;
    let calls = [Call { fun, args: arg.unwrap_or_default(), kwargs: kwarg.unwrap_or_default() }];
    let (verdict, barred) = match (client.as_str(), tgt) {
        ("local", Some(tgt)) => {
            let unknown = || Error::Invocation(format!("Argument 'tgt_type' is not a matcher: '{tgt_type}'"));
            let target = Target::of_type(&tgt_type, &tgt).ok_or_else(unknown)?;
            (rights.judge_job(master, &target, &calls).await?, master.barred(&user, &calls))
        }
        ("runner", None) => (rights.judge(Kind::Runner, &calls, |_| Vec::new()), None),
        ("wheel", None) => (rights.judge(Kind::Wheel, &calls, |_| Vec::new()), None),
        _ => return Err(Error::Invocation("Give 'tgt', or else 'client' as runner or wheel".into())),
    };
    let is_operator = eauth.is_none() && (user == "root" || user == crate::local::own_name());
    let (is_allowed, reasons) = match barred {
        Some(why) => (false, vec![why]),
        None if is_operator => (true, vec!["root and the master's own user need no rule".into()]),
        None if rights.is_empty() => (false, vec![format!("there is no rule for {user}")]),
        None => (verdict.refusal(&user).is_none(), verdict.explained()),
    };
    let mut said = map! { "allowed" => is_allowed, "reasons" => reasons, "groups" => groups };
    said.extend(verdict.only.filter(|_| is_allowed).map(|ids| ("minions".into(), ids.iter().collect())));
    Ok(Reply::new(said, (!is_allowed).into()))
}

/// Lists the tokens that are still good, or those of one user. An id lets nobody in.
#[function("access.tokens", example = "salt-run access.tokens alice", read_only)]
fn tokens(runner: &Runner, user: Option<String>) -> Vec<Map> {
    let all = runner.master.access.tokens.all();
    all.iter().filter(|it| user.as_ref().is_none_or(|user| it.name == *user)).map(|it| it.described()).collect()
}

/// Revokes every token of a user, or the one with this id, and lists them.
#[function("access.revoke", example = "salt-run access.revoke alice")]
async fn revoke(runner: &Runner, user: Option<String>, id: Option<String>) -> Result<Vec<Map>> {
    if user.is_some() == id.is_some() {
        return Err(Error::Invocation("Give either 'user' or 'id'".into()));
    }
    let (tokens, is_meant) = (&runner.master.access.tokens, |it: &Arc<Token>| {
        Some(&it.name) == user.as_ref() || Some(it.id()) == id.as_deref()
    });
    let meant: Vec<_> = tokens.all().into_iter().filter(is_meant).collect();
    if let (true, Some(id)) = (meant.is_empty(), &id) {
        return Err(format!("No token has the id {id}").into());
    }
    meant.iter().for_each(|it| runner.note("revoked", map! { "id" => it.id(), "owner" => &it.name }));
    tokens.revoke(&runner.master, &meant).await?;
    Ok(meant.iter().map(|it| it.described()).collect())
}

/// Brings the audit trail up to date on disk, and returns the number and the hash of its last record.
#[function("audit.head", example = "salt-run audit.head", read_only)]
async fn head(runner: &Runner) -> Result<Map> {
    let head = runner.master.access.audit.flush().await?;
    Ok(map! { "n" => head.n, "hash" => head.hash })
}

/// Returns the newest `records` of the audit trail, whoever they are about, and as `older` the place to go on from.
#[function("audit.show", example = "salt-run audit.show kind=refusal", read_only)]
async fn show(
    runner: &Runner,
    kind: Option<String>,
    user: Option<String>,
    /// Only records that hold this, such as a jid.
    text: Option<String>,
    /// The `older` of an earlier call.
    before: Option<String>,
    /// Up to 1,000.
    #[default(50)]
    limit: u32,
) -> Result<Map> {
    if !(1..=1000).contains(&limit) {
        return Err(Error::Invocation(format!("Argument 'limit' must be from 1 to 1000, not {limit}")));
    }
    let dir = runner.master.config().access.audit.as_ref().ok_or("`audit` is off")?.dir.clone();
    // What the disk has can be read even while it takes no more.
    _ = runner.master.access.audit.flush().await;
    let search = Search { kind, user, text, limit: limit as usize };
    Ok(tokio::task::spawn_blocking(move || search.run(&dir, before.as_deref()))
        .await
        .map_err(|it| it.to_string())??)
}
