//! A rollout as its user describes it, in a file or by arguments.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sylvite_common::job::Call;
use sylvite_common::target::Target;
use sylvite_common::value::{FromValueError, from_value};
use sylvite_common::{Map, Value, map};
use sylvite_modules::check::Expect;

const MAX_SECONDS: f64 = 30.0 * 86_400.0;
const MAX_ATTEMPTS: u32 = 1000;
const MAX_NAME: usize = 200;

pub struct Spec {
    pub steps: Vec<Step>,
    pub max_failures: Share,
    pub terms: Terms,
}

/// What is the same for every wave.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Terms {
    pub name: Option<String>,
    pub target: Target,
    pub call: Call,
    pub expect: Expect,
    pub soak: Duration,
    pub check: Option<Check>,
    pub skip_offline: bool,
    pub grace: Duration,
    pub job_timeout: Option<Duration>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub call: Call,
    /// Where it runs, if not on the wave's own minions.
    pub target: Option<Target>,
    pub expect: Expect,
    pub attempts: u32,
    pub interval: Duration,
}

/// One item of `waves`.
#[derive(Clone, Debug, Default)]
pub struct Step {
    pub size: Option<Share>,
    pub target: Option<Target>,
    pub by_region: bool,
    pub hold: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub enum Share {
    Count(usize),
    Percent(f64),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Seconds(pub Duration);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: Option<String>,
    tgt: Value,
    tgt_type: Option<String>,
    fun: String,
    #[serde(default)]
    arg: Vec<Value>,
    kwarg: Option<Value>,
    expect: Option<Expect>,
    waves: Option<Vec<WrittenStep>>,
    soak: Option<Seconds>,
    check: Option<WrittenCheck>,
    max_failures: Option<Share>,
    #[serde(default)]
    skip_offline: bool,
    grace: Option<Seconds>,
    job_timeout: Option<Seconds>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenStep {
    size: Option<Share>,
    tgt: Option<Value>,
    tgt_type: Option<String>,
    by: Option<By>,
    #[serde(default)]
    hold: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum By {
    Region,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenCheck {
    fun: String,
    #[serde(default)]
    arg: Vec<Value>,
    kwarg: Option<Value>,
    tgt: Option<Value>,
    tgt_type: Option<String>,
    expect: Option<Expect>,
    attempts: Option<u32>,
    interval: Option<Seconds>,
}

type Result<T> = std::result::Result<T, FromValueError>;

impl Spec {
    pub fn read(mut written: Map) -> Result<Self> {
        if let Some((key, _)) = written.iter().find(|(_, value)| value.masked() != **value) {
            let why = "it holds a secret, and a rollout is stored; let the minions take it from their pillar";
            return Err(wrong(&key.py_str(), why));
        }
        spell_out(&mut written);
        let it: Written = from_value(&written.into())?;
        if it.name.as_ref().is_some_and(|name| name.len() > MAX_NAME) {
            return Err(wrong("name", &format!("it is longer than {MAX_NAME} bytes")));
        }
        let canary_then_regions = || {
            vec![Step { size: Some(Share::Count(1)), ..Step::default() }, Step { by_region: true, ..Step::default() }]
        };
        let steps = it.waves.map(|all| all.into_iter().enumerate().map(WrittenStep::read).collect()).transpose()?;
        let terms = Terms {
            name: it.name,
            target: target("", Some(it.tgt), it.tgt_type)?.ok_or_else(|| wrong("tgt", "it is empty"))?,
            call: call("", &it.fun, &it.arg, it.kwarg)?,
            expect: expect("", it.expect)?,
            soak: it.soak.map_or(Duration::ZERO, |it| it.0),
            check: it.check.map(WrittenCheck::read).transpose()?,
            skip_offline: it.skip_offline,
            grace: it.grace.map_or(Duration::from_secs(60), |it| it.0),
            job_timeout: it.job_timeout.map(|it| it.0).filter(|it| !it.is_zero()),
        };
        let max_failures = it.max_failures.unwrap_or(Share::Count(0));
        Ok(Self { steps: steps.unwrap_or_else(canary_then_regions), max_failures, terms })
    }
}

/// Gives each short form its long one.
fn spell_out(written: &mut Map) {
    let under = |key: &str, value: &mut Value| {
        if !matches!(value, Value::Map(_) | Value::Null) {
            *value = map! { key => std::mem::take(value) }.into();
        }
    };
    let of_call = |call: &mut Map| {
        call.get_mut("expect").into_iter().for_each(|it| under("equals", it));
        let arg = call.get_mut("arg").filter(|it| !matches!(it, Value::List(_) | Value::Null));
        arg.into_iter().for_each(|it| *it = vec![std::mem::take(it)].into());
    };
    of_call(written);
    if let Some(check) = written.get_mut("check") {
        under("fun", check);
        if let Value::Map(check) = check {
            of_call(check);
        }
    }
    if let Some(waves) = written.get_mut("waves").filter(|it| **it != Value::Null) {
        let mut steps = match std::mem::take(waves) {
            Value::List(steps) => steps,
            Value::Str(words) => words.split(',').map(|word| word.trim().into()).collect(),
            one => vec![one],
        };
        steps.iter_mut().for_each(|it| under(if it.as_str() == Some("region") { "by" } else { "size" }, it));
        *waves = steps.into();
    }
}

impl WrittenStep {
    fn read((index, it): (usize, Self)) -> Result<Step> {
        let at = format!("waves.{index}.");
        if it.size.is_some_and(|size| size == Share::Count(0) || size == Share::Percent(0.0)) {
            return Err(wrong(&format!("{at}size"), "a wave cannot be empty"));
        }
        Ok(Step { size: it.size, target: target(&at, it.tgt, it.tgt_type)?, by_region: it.by.is_some(), hold: it.hold })
    }
}

impl WrittenCheck {
    fn read(self) -> Result<Check> {
        let attempts = Some(self.attempts.unwrap_or(1)).filter(|it| (1..=MAX_ATTEMPTS).contains(it));
        Ok(Check {
            call: call("check.", &self.fun, &self.arg, self.kwarg)?,
            target: target("check.", self.tgt, self.tgt_type)?,
            expect: expect("check.", self.expect)?,
            attempts: attempts
                .ok_or_else(|| wrong("check.attempts", &format!("it must be from 1 to {MAX_ATTEMPTS}")))?,
            interval: self.interval.map_or(Duration::from_secs(10), |it| it.0),
        })
    }
}

pub fn target(at: &str, tgt: Option<Value>, kind: Option<String>) -> Result<Option<Target>> {
    let Some(tgt) = tgt.filter(|it| *it != Value::Null) else {
        return kind.map_or(Ok(None), |_| Err(wrong(&format!("{at}tgt_type"), "there is no `tgt` beside it")));
    };
    let kind = kind.unwrap_or_else(|| if tgt.as_list().is_some() { "list" } else { "glob" }.into());
    let unknown = || wrong(&format!("{at}tgt_type"), &format!("there is no type `{}`", kind.escape_debug()));
    Target::of_type(&kind, &tgt).ok_or_else(unknown).map(Some)
}

fn call(at: &str, fun: &str, arg: &[Value], kwarg: Option<Value>) -> Result<Call> {
    if !fun.contains('.') || fun.contains([' ', ',']) {
        return Err(wrong(&format!("{at}fun"), "expected the name of one function, such as state.apply"));
    }
    let kwarg = kwarg.map(|it| it.into_map().ok_or_else(|| wrong(&format!("{at}kwarg"), "expected a map")));
    Ok(sylvite_modules::orchestration::call_of(fun, arg, kwarg.transpose()?))
}

fn expect(at: &str, written: Option<Expect>) -> Result<Expect> {
    match written {
        Some(it) if it == Expect::default() => Err(wrong(&format!("{at}expect"), "it expects nothing")),
        Some(it) => it.compile().map(|_| it).map_err(|why| wrong(&format!("{at}expect.matches"), &why)),
        None => Ok(Expect::default()),
    }
}

pub fn wrong(path: &str, message: &str) -> FromValueError {
    FromValueError { path: path.split('.').map(String::from).collect(), message: message.into() }
}

impl Share {
    /// Rounded down.
    pub fn of(self, whole: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => (percent * whole as f64 / 100.0) as usize,
        }
    }
}

impl TryFrom<Value> for Share {
    type Error = String;

    fn try_from(value: Value) -> std::result::Result<Self, String> {
        let text = value.py_str();
        let share = match text.trim().strip_suffix('%') {
            Some(number) => number.trim().parse().ok().filter(|it| (0.0..=100.0).contains(it)).map(Self::Percent),
            None => text.trim().parse().ok().map(Self::Count),
        };
        share.ok_or_else(|| format!("expected a count such as 3 or a share such as 10%, found {:.80}", value.py_repr()))
    }
}

impl TryFrom<Value> for Seconds {
    type Error = String;

    fn try_from(value: Value) -> std::result::Result<Self, String> {
        let seconds = value.py_str().parse().ok().filter(|it| (0.0..=MAX_SECONDS).contains(it));
        let wrong = || format!("expected seconds from 0 to {MAX_SECONDS}, found {:.80}", value.py_repr());
        seconds.map(|it| Self(Duration::from_secs_f64(it))).ok_or_else(wrong)
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn spec(more: &str) -> Result<Spec> {
        let mut written = map! { "tgt" => "*", "fun" => "a.b" };
        written.extend(sylvite_common::yaml::load(more).unwrap().into_map().unwrap_or_default());
        Spec::read(written)
    }

    #[test]
    fn what_is_wrong_is_named() {
        for (written, error) in [
            ("wavs: 1", "unknown key `wavs`; did you mean `waves`?"),
            ("waves: [1, 0]", "waves.1.size: a wave cannot be empty"),
            ("waves: 1,101%", "waves.1.size: expected a count"),
            ("waves: [{by: rack}]", "waves.0.by: unknown value `rack`"),
            ("waves: [{tgt_type: list}]", "waves.0.tgt_type: there is no `tgt`"),
            ("tgt:", "tgt: it is empty"),
            ("fun: state.apply nginx", "fun: expected the name of one function"),
            ("soak: -1", "soak: expected seconds"),
            ("max_failures: some", "max_failures: expected a count"),
            ("check: {fun: a.b, attempts: 0}", "check.attempts: it must be from 1"),
            ("check: {fun: a.b, kwarg: [a]}", "check.kwarg: expected a map"),
            ("check: {fun: a.b, expect: {matches: 'a)(b'}}", "check.expect.matches: "),
            ("expect: {equals: }", "expect: it expects nothing"),
        ] {
            let found = spec(written).err().map(|it| it.to_string()).unwrap_or_default();
            assert!(found.contains(error), "{written}: {found}");
        }
        let secret = Spec::read(map! { "kwarg" => map! { "a" => Value::secret("x") } });
        assert!(secret.is_err_and(|it| it.to_string().starts_with("kwarg: it holds a secret")));
    }
}
