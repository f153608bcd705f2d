//! Jobs and returns as Salt's loads, and back.

use sylvite_common::config::RsaHash;
use sylvite_common::job::{Call, Job, Outcome};
use sylvite_common::target::Target;
use sylvite_common::{Jid, Map, Packed, Value, map};

use super::{AesKey, ClassicError, text_of};
use crate::keys::KeyPair;

/// The load that publishes a job to `target`, which need not be its own. `None` if Salt has no such target.
pub fn publication(job: &Job, target: &Target) -> Option<Map> {
    let (tgt_type, tgt) = target.for_salt()?;
    let mut load = map! { "fun" => job.fun(), "arg" => job.arg(), "tgt" => tgt, "tgt_type" => tgt_type };
    load.extend(map! { "jid" => &job.jid, "ret" => "", "user" => &job.user });
    load.extend(job.metadata.clone().map(|metadata| ("metadata".into(), metadata)));
    Some(load)
}

/// `serial` must be higher than any before under this key.
pub fn seal_publication(
    mut load: Map,
    serial: u64,
    key: &AesKey,
    signer: Option<(&KeyPair, RsaHash)>,
) -> Result<Value, ClassicError> {
    load.insert("serial".into(), serial.into());
    let (sealed, mut envelope) = (key.seal(&load.into(), "")?, map! { "enc" => "aes" });
    if let Some((pair, hash)) = signer {
        envelope.extend(map! { "sig_algo" => hash.signing_name(), "sig" => Value::Bytes(pair.sign(&sealed, hash)?) });
    }
    envelope.insert("load".into(), Value::Bytes(sealed));
    Ok(envelope.into())
}

/// The job that a publication holds, or why it cannot be run here.
pub fn job(load: &Value) -> Result<Job, String> {
    let jid = jid(load).ok_or("its jid is not 20 digits with an optional _suffix")?;
    let target = target(load).ok_or("its kind of target is not supported")?;
    let calls = calls(load.get("fun"), load.get("arg")).ok_or("it names no function")?;
    let (user, metadata) = (text_of(load, "user").unwrap_or_default().to_owned(), load.get("metadata").cloned());
    Ok(Job { jid, target, calls, user, follow: false, metadata })
}

pub fn jid(load: &Value) -> Option<Jid> {
    load.get("jid")?.py_str().parse().ok()
}

pub fn target(load: &Value) -> Option<Target> {
    let target = Target::of_type(text_of(load, "tgt_type").unwrap_or("glob"), load.get("tgt")?)?;
    Some(target.with_delimiter(text_of(load, "delimiter").unwrap_or(":")))
}

/// From Salt's `fun` and `arg`: one name with its list, or a list of each.
pub fn calls(fun: Option<&Value>, arg: Option<&Value>) -> Option<Vec<Call>> {
    let args = arg.and_then(Value::as_list).unwrap_or_default();
    let Some(names) = fun?.as_list() else { return Some(vec![Call::from_salt(fun?.as_str()?, args)]) };
    let args_at = |at| args.get(at).and_then(Value::as_list).unwrap_or_default();
    names.iter().enumerate().map(|(at, name)| Some(Call::from_salt(name.as_str()?, args_at(at)))).collect()
}

/// From the `return`, `retcode` and `success` of `result`. For several functions, each is a map by name or a list.
pub fn outcomes(fun: Option<&Value>, result: &Value) -> Vec<Outcome> {
    let Some(names) = fun.and_then(Value::as_list) else { return vec![outcome(|fact| result.get(fact))] };
    let of = |at: usize, name: &Value, fact: &str| match result.get(fact)? {
        Value::Map(by_name) => by_name.get(name),
        Value::List(in_order) => in_order.get(at),
        // The job failed as a whole.
        other => Some(other),
    };
    let names = names.iter().take(crate::link::MAX_CALLS).enumerate();
    names.map(|(at, name)| outcome(|fact| of(at, name, fact).filter(|_| fact != "out"))).collect()
}

fn outcome<'a>(fact: impl Fn(&str) -> Option<&'a Value>) -> Outcome {
    let success = fact("success").and_then(Value::as_bool);
    let retcode = fact("retcode").and_then(Value::as_int).map(|code| i32::try_from(code).unwrap_or(1));
    let retcode = retcode.unwrap_or((success == Some(false)).into());
    Outcome {
        value: Packed::new(fact("return").unwrap_or(&Value::Null)),
        retcode,
        failed: !success.unwrap_or(retcode == 0),
        out: fact("out").and_then(Value::as_str).map(str::to_owned),
    }
}
