//! Wheel functions. Like `salt-key`, `key.*` reach the keys that wait in a region.

mod enroll;
mod master_key;

use sylvite_common::config::HashType;
use sylvite_common::function::{Error, Function, Result};
use sylvite_common::{Map, MinionId, Value, functions, map};
use sylvite_macros::function;
use sylvite_transport::keys::{KeyPair, fingerprint};
use sylvite_transport::local::{Key, KeyAction, KeyState};

use super::Runner;
use crate::keys::{KeyAdmin, KeyNames};
use crate::survey;

pub(super) const FUNCTIONS: &[Function] = functions![
    list,
    list_all,
    name_match,
    accept,
    accept_dict,
    reject,
    reject_dict,
    delete,
    delete_dict,
    print,
    master_key_str,
    finger,
    finger_master,
    generate,
    gen_accept,
    enroll::create,
    enroll::list,
    enroll::revoke,
    master_key::rotate,
    master_key::retire,
    master_key::status,
];

/// Lists the keys in one state.
#[function("key.list", example = "salt-run salt.cmd saltutil.wheel key.list pre", read_only)]
async fn list(
    runner: &Runner,
    /// `accepted`, `pre` or `unaccepted`, `rejected`, `denied` or `all`.
    r#match: String,
) -> Result<Map> {
    let starts = [
        ("acc", KeyState::Accepted),
        ("pre", KeyState::Pending),
        ("un", KeyState::Pending),
        ("rej", KeyState::Rejected),
        ("den", KeyState::Denied),
    ];
    let Some((_, state)) = starts.into_iter().find(|(start, _)| r#match.starts_with(start)) else {
        let wrong = || Err(Error::Invocation(format!("Argument 'match' is not a state of a key: '{}'", r#match)));
        return if r#match.starts_with("all") { list_all(runner).await } else { wrong() };
    };
    let (mut keys, names) = keys(runner).await;
    keys.retain(|key| key.state == state);
    Ok(names.lists(&keys, &[state]))
}

/// Lists every key by its state, and the master's own under `local`.
#[function("key.list_all", example = "salt-run salt.cmd saltutil.wheel key.list_all", read_only)]
async fn list_all(runner: &Runner) -> Result<Map> {
    let (keys, names) = keys(runner).await;
    let mut lists = names.lists(&keys, &KeyState::ALL);
    lists.insert("local".into(), own_keys(runner)?.into_iter().map(|(name, _)| name).collect());
    Ok(lists)
}

/// Lists the keys that match: a glob, several with commas between, or a list.
#[function("key.name_match", example = "salt-run salt.cmd saltutil.wheel key.name_match 'web*'", read_only)]
async fn name_match(runner: &Runner, r#match: Vec<String>) -> Map {
    let (keys, names) = keys(runner).await;
    names.lists(&Choice::Globs(r#match).among(&keys), &[])
}

/// Accepts the waiting keys that match, and lists all that match.
#[function("key.accept", example = "salt-run salt.cmd saltutil.wheel key.accept web9")]
async fn accept(
    runner: &Runner,
    r#match: Vec<String>,
    #[default(false)] include_rejected: bool,
    #[default(false)] include_denied: bool,
) -> Result<Map> {
    change(runner, KeyAction::Accept, Choice::Globs(r#match), [false, true, include_rejected, include_denied]).await
}

/// `key.accept` for whole ids, listed under their states.
#[function("key.accept_dict", example = "salt-run salt.cmd saltutil.wheel key.accept_dict '{minions_pre: [web9]}'")]
async fn accept_dict(
    runner: &Runner,
    r#match: Map,
    #[default(false)] include_rejected: bool,
    #[default(false)] include_denied: bool,
) -> Result<Map> {
    change(runner, KeyAction::Accept, Choice::listed(r#match)?, [false, true, include_rejected, include_denied]).await
}

/// Rejects the waiting keys that match, and lists all that match.
#[function("key.reject", example = "salt-run salt.cmd saltutil.wheel key.reject web9")]
async fn reject(
    runner: &Runner,
    r#match: Vec<String>,
    #[default(false)] include_accepted: bool,
    #[default(false)] include_denied: bool,
) -> Result<Map> {
    change(runner, KeyAction::Reject, Choice::Globs(r#match), [include_accepted, true, false, include_denied]).await
}

/// `key.reject` for whole ids, listed under their states.
#[function("key.reject_dict", example = "salt-run salt.cmd saltutil.wheel key.reject_dict '{minions_pre: [web9]}'")]
async fn reject_dict(
    runner: &Runner,
    r#match: Map,
    #[default(false)] include_accepted: bool,
    #[default(false)] include_denied: bool,
) -> Result<Map> {
    change(runner, KeyAction::Reject, Choice::listed(r#match)?, [include_accepted, true, false, include_denied]).await
}

/// Deletes the keys that match, in any state.
#[function("key.delete", example = "salt-run salt.cmd saltutil.wheel key.delete web9")]
async fn delete(runner: &Runner, r#match: Vec<String>) -> Result<Map> {
    change(runner, KeyAction::Delete, Choice::Globs(r#match), [true; 4]).await
}

/// `key.delete` for whole ids, listed under their states.
#[function("key.delete_dict", example = "salt-run salt.cmd saltutil.wheel key.delete_dict '{minions: [web9]}'")]
async fn delete_dict(runner: &Runner, r#match: Map) -> Result<Map> {
    change(runner, KeyAction::Delete, Choice::listed(r#match)?, [true; 4]).await
}

/// Returns the public keys that match.
#[function("key.print", example = "salt-run salt.cmd saltutil.wheel key.print web9", read_only)]
async fn print(runner: &Runner, r#match: Vec<String>) -> Map {
    let (keys, names) = keys(runner).await;
    names.details(&Choice::Globs(r#match).among(&keys), str::to_owned)
}

/// Returns the master's public key.
#[function("key.master_key_str", example = "salt-run salt.cmd saltutil.wheel key.master_key_str", read_only)]
async fn master_key_str(runner: &Runner) -> Result<Map> {
    let public = own_keys(runner)?.into_iter().filter(|(name, _)| name == "master.pub");
    Ok(map! { "local" => public.map(|(name, pem)| (name.into(), pem.into())).collect::<Map>() })
}

/// Returns the fingerprints of the keys that match, the master's own among them.
#[function("key.finger", example = "salt-run salt.cmd saltutil.wheel key.finger 'web*'", read_only)]
async fn finger(runner: &Runner, r#match: Vec<String>, hash_type: Option<String>) -> Result<Map> {
    let ((keys, names), hash) = (keys(runner).await, hash(runner, hash_type)?);
    let mut fingers = own_fingers(runner, &r#match.join(","), hash)?;
    fingers.extend(names.details(&Choice::Globs(r#match).among(&keys), |pem| fingerprint(pem, hash)));
    Ok(fingers)
}

/// Returns the fingerprint of the master's public key.
#[function("key.finger_master", example = "salt-run salt.cmd saltutil.wheel key.finger_master", read_only)]
async fn finger_master(runner: &Runner, hash_type: Option<String>) -> Result<Map> {
    own_fingers(runner, "master.pub", hash(runner, hash_type)?)
}

/// Makes a pair of keys, `pub` and `priv`, and keeps neither. Only the caller sees the private one.
#[function("key.gen", example = "salt-run salt.cmd saltutil.wheel key.gen")]
async fn generate(
    /// A pair is the same for any id.
    _id_: Option<String>,
    /// 2048, 3072, 4096 or 8192.
    #[default(2048)]
    keysize: u32,
) -> Result<Map> {
    Ok(pair(keysize).await?.1)
}

/// Makes a pair as `key.gen` does, and accepts it. Returns nothing if the id has an accepted key.
#[function("key.gen_accept", example = "salt-run salt.cmd saltutil.wheel key.gen_accept web9")]
async fn gen_accept(
    runner: &Runner,
    id_: MinionId,
    #[default(2048)] keysize: u32,
    /// Replace an accepted key.
    #[default(false)]
    force: bool,
) -> Result<Map> {
    let (made, texts) = pair(keysize).await?;
    let is_filed = runner.master.preseed_key(runner.who.clone(), id_, made.public().clone(), force).await?;
    Ok(if is_filed { texts } else { Map::new() })
}

async fn pair(bits: u32) -> Result<(KeyPair, Map)> {
    let made = tokio::task::spawn_blocking(move || KeyPair::generate(bits.max(2048))).await;
    let (pair, private) = made.map_err(|it| it.to_string())?.map_err(|it| it.to_string())?;
    let texts = map! { "priv" => Value::secret(private), "pub" => pair.public().pem() };
    Ok((pair, texts))
}

enum Choice {
    Globs(Vec<String>),
    /// An id may have its region before it.
    Listed(Vec<(KeyState, String)>),
}

impl Choice {
    fn listed(by_state: Map) -> Result<Self> {
        let mut listed = Vec::new();
        for (folder, ids) in by_state.iter().filter(|(folder, _)| folder.as_str() != Some("local")) {
            let state = KeyState::ALL.into_iter().find(|it| Some(it.folder()) == folder.as_str());
            let wrong = || Error::Invocation(format!("Argument 'match' has {}, which is no state", folder.py_repr()));
            let (state, ids) = (state.ok_or_else(wrong)?, ids.as_list().unwrap_or(std::slice::from_ref(ids)));
            listed.extend(ids.iter().map(|id| (state, id.py_str())));
        }
        Ok(Self::Listed(listed))
    }

    fn among(&self, keys: &[Key]) -> Vec<Key> {
        self.select(keys, |listed, key| listed == key.state)
    }

    fn select(&self, keys: &[Key], counts: impl Fn(KeyState, &Key) -> bool) -> Vec<Key> {
        let listed = match self {
            Self::Globs(globs) => return KeyAdmin::select(keys, &globs.join(",")),
            Self::Listed(listed) => listed,
        };
        let is_named = |key: &Key, name: &str| name == key.id.as_str() || name == key.qualified_name();
        let is_listed = |key: &&Key| listed.iter().any(|(state, name)| counts(*state, key) && is_named(key, name));
        keys.iter().filter(is_listed).cloned().collect()
    }
}

/// `from` says for each of [`KeyState::ALL`] whether its keys are changed.
async fn change(runner: &Runner, action: KeyAction, choice: Choice, from: [bool; 4]) -> Result<Map> {
    let mut chosen = choice.among(&keys(runner).await.0);
    chosen.retain(|key| KeyState::ALL.into_iter().zip(from).any(|it| it == (key.state, true)));
    if let (true, KeyAction::Delete | KeyAction::Reject, Choice::Globs(names)) = (chosen.is_empty(), action, &choice) {
        let region = |name: &String| runner.master.with(|core| core.census.member(name)?.region().cloned());
        if let Some((name, region)) = names.iter().find_map(|name| Some((name, region(name)?))) {
            return Err(format!("{name} is behind {region}, and only its own master can change an accepted key").into());
        }
    }
    if action == KeyAction::Accept {
        KeyAdmin::check_unambiguous(&chosen).map_err(|why| why.to_string())?;
    }
    let report = survey::change_keys(&runner.master, &runner.who, action, chosen, survey::PATIENCE_FOR_CHANGES).await;
    if !report.problems.is_empty() {
        return Err(report.problems.join("; ").into());
    }
    let (mut now, names) = keys(runner).await;
    // A region lists only the keys that wait there.
    let state = [(KeyAction::Accept, KeyState::Accepted), (KeyAction::Reject, KeyState::Rejected)];
    let state = state.into_iter().find(|it| it.0 == action).map(|it| it.1);
    let regional = report.keys.into_iter().filter(|key| !key.region.is_empty());
    now.extend(regional.filter_map(|key| Some(Key { state: state?, ..key })));
    Ok(names.lists(&choice.select(&now, |_, _| true), &[]))
}

async fn keys(runner: &Runner) -> (Vec<Key>, KeyNames) {
    let report = survey::list_keys(&runner.master, &KeyState::ALL, survey::PATIENCE).await;
    report.problems.iter().for_each(|problem| tracing::warn!("{problem}"));
    let names = KeyNames::new(&report.keys);
    (report.keys, names)
}

fn own_keys(runner: &Runner) -> Result<Vec<(String, String)>> {
    KeyAdmin::new(&runner.master.config()).own_keys().map_err(|why| why.to_string().into())
}

fn own_fingers(runner: &Runner, globs: &str, hash: HashType) -> Result<Map> {
    KeyAdmin::new(&runner.master.config()).own_fingers(globs, hash).map_err(|why| why.to_string().into())
}

fn hash(runner: &Runner, named: Option<String>) -> Result<HashType> {
    let parsed = named.map(|name| name.parse()).transpose();
    let parsed = parsed.map_err(|why| Error::Invocation(format!("Argument 'hash_type' is wrong: {why}")))?;
    Ok(parsed.unwrap_or(runner.master.config().node.hash_type))
}
