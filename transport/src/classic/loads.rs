//! Jobs and returns as Salt's loads, and back.

use std::collections::HashMap;

use sylvite_common::config::RsaHash;
use sylvite_common::job::{Call, Job, Outcome};
use sylvite_common::target::Target;
use sylvite_common::{Jid, Map, Packed, Value, map};

use super::{AesKey, ClassicError, text_of};
use crate::keys::KeyPair;
use crate::link::MAX_CALLS;

/// One return can stand for several functions. A larger one than this is kept only for the last of them.
const MAX_COPIED: usize = 4096;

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
    Ok(Job { metadata, ..Job::new(jid, target, calls, user) })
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
    // One too many is enough to have the job refused.
    names
        .iter()
        .take(MAX_CALLS + 1)
        .enumerate()
        .map(|(at, name)| Some(Call::from_salt(name.as_str()?, args_at(at))))
        .collect()
}

/// From the `return`, `retcode` and `success` of `result`. For several functions, each is a map by name or a list.
pub fn outcomes(fun: Option<&Value>, result: &Value) -> Vec<Outcome> {
    let Some(names) = fun.and_then(Value::as_list) else { return vec![outcome(|fact| result.get(fact), Packed::new)] };
    let of = |at: usize, name: &Value, fact: &str| match result.get(fact)? {
        Value::Map(by_name) => by_name.get(name),
        Value::List(in_order) => in_order.get(at),
        // The job failed as a whole.
        other => Some(other),
    };
    let mut packed: HashMap<*const Value, Packed> = HashMap::new();
    let mut pack = |value: &Value| match packed.get(&std::ptr::from_ref(value)) {
        Some(known) if known.size() > MAX_COPIED => Packed::new(&"The same as for a later function.".into()),
        _ => packed.entry(value).or_insert_with(|| Packed::new(value)).clone(),
    };
    let names = names.iter().take(MAX_CALLS).enumerate().rev();
    let mut all: Vec<_> =
        names.map(|(at, name)| outcome(|fact| of(at, name, fact).filter(|_| fact != "out"), &mut pack)).collect();
    all.reverse();
    all
}

fn outcome<'a>(fact: impl Fn(&str) -> Option<&'a Value>, pack: impl FnOnce(&Value) -> Packed) -> Outcome {
    let success = fact("success").and_then(Value::as_bool);
    let retcode = fact("retcode").and_then(Value::as_int).map(|code| i32::try_from(code).unwrap_or(1));
    let retcode = retcode.unwrap_or((success == Some(false)).into());
    Outcome {
        value: pack(fact("return").unwrap_or(&Value::Null)),
        retcode,
        failed: !success.unwrap_or(retcode == 0),
        out: fact("out").and_then(Value::as_str).map(str::to_owned),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JID: &str = "20260102030405060708";

    fn read(fun: impl Into<Value>, result: Map) -> Vec<(Value, i32, bool)> {
        let all = outcomes(Some(&fun.into()), &result.into());
        all.iter().map(|it| (it.value.unpack(), it.retcode, it.failed)).collect()
    }

    #[test]
    fn a_job_reads_back_from_its_publication() {
        let mut load =
            map! { "jid" => JID, "tgt" => "os|A", "tgt_type" => "grain", "delimiter" => "|", "user" => "ann" };
        load.extend(map! { "fun" => vec!["a.b", "c.d"], "arg" => vec![vec!["x"]], "metadata" => "m" });
        let first = job(&load.into()).unwrap();
        assert_eq!(first.target, Target::Grain { expr: "os|A".into(), delimiter: "|".into() });
        let again = job(&publication(&first, &first.target).unwrap().into()).unwrap();
        assert_eq!((again.fun(), again.arg()), (vec!["a.b", "c.d"].into(), vec![vec!["x"], vec![]].into()));
        assert_eq!((again.target, again.user), (Target::Compound("G|@os|A".into()), "ann".into()));
        assert_eq!((again.jid, again.metadata), (first.jid, Some("m".into())));
    }

    #[test]
    fn a_publication_that_is_no_job_says_why() {
        let sound = map! { "jid" => JID, "tgt" => "*", "fun" => "a.b" };
        assert!(job(&sound.clone().into()).is_ok());
        for (field, value, why) in
            [("jid", "../x".into(), "jid"), ("tgt_type", "range".into(), "target"), ("fun", Value::Null, "function")]
        {
            let mut load = sound.clone();
            load.insert(field.into(), value);
            assert!(job(&load.into()).unwrap_err().contains(why), "{field}");
        }
    }

    #[test]
    fn a_result_is_read_in_each_of_salts_shapes() {
        assert_eq!(read("a", map! {}), [(Value::Null, 0, false)]);
        assert_eq!(read("a", map! { "return" => "x", "success" => false }), [("x".into(), 1, true)]);
        assert_eq!(read("a", map! { "retcode" => u64::MAX }), [(Value::Null, 1, true)]);
        let (both, expected) = (|| vec!["a", "b"], [("x".into(), 0, false), ("y".into(), 2, true)]);
        let by_name = map! { "return" => map! { "b" => "y", "a" => "x" }, "retcode" => map! { "b" => 2 } };
        assert_eq!(read(both(), by_name), expected);
        assert_eq!(read(both(), map! { "return" => vec!["x", "y"], "retcode" => vec![0, 2] }), expected);
        assert_eq!(read(both(), map! { "return" => "no", "retcode" => 3 }), vec![("no".into(), 3, true); 2]);
    }

    #[test]
    fn many_functions_do_not_multiply_a_return() {
        let (names, large) = (Value::from(vec!["a"; 2 * MAX_CALLS]), Value::from("x".repeat(1 << 20)));
        for returned in [large.clone(), map! { "a" => large.clone() }.into()] {
            let all = outcomes(Some(&names), &map! { "return" => returned }.into());
            assert!(all.len() == MAX_CALLS && all[MAX_CALLS - 1].value.unpack() == large);
            assert!(all.iter().map(|it| it.value.size()).sum::<usize>() < 2 << 20);
        }
    }
}
