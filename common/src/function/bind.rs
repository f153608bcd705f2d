//! Matches a call's arguments to a function's parameters, by Python's rules and with its messages.

use super::{Error, FromArg, Kwargs, Param, Rest, Result, Signature};
use crate::job::Call;
use crate::{Map, Value};

/// An argument or its default for every parameter.
pub struct Args {
    bound: Vec<(&'static str, Value)>,
    rest: Vec<Value>,
    kwargs: Map,
}

impl Args {
    pub(super) fn bind(signature: &Signature, call: &Call) -> Result<Self> {
        let wrong = |why: String| Error::Arguments(format!("{}() {why}", call.fun.rsplit('.').next().unwrap_or("")));
        let (mut positional, mut kwargs) = call.split();
        if !call.is_for_the_fleet() {
            positional.iter_mut().chain(kwargs.values_mut()).for_each(Value::expose_keys);
        }
        refuse_unknown(signature, &kwargs)?;
        if signature.rest.is_none() && positional.len() > signature.positional.len() {
            return Err(wrong(too_many(signature, positional.len())));
        }
        let rest = positional.split_off(positional.len().min(signature.positional.len()));
        let mut positional = positional.into_iter();
        let (mut bound, mut absent) = (Vec::new(), Vec::new());
        for param in signature.params() {
            match (positional.next(), kwargs.shift_remove(param.name), param.default) {
                (Some(_), Some(_), _) => {
                    return Err(wrong(format!("got multiple values for argument '{}'", param.name)));
                }
                (Some(value), None, _) | (None, Some(value), _) => bound.push((param.name, value)),
                (None, None, Some(default)) => bound.push((param.name, default())),
                (None, None, None) => absent.push(param.name),
            }
        }
        if absent.is_empty() { Ok(Self { bound, rest, kwargs }) } else { Err(wrong(missing(signature, &absent))) }
    }

    /// For a state, whose arguments all have names. Others than `params` are passed over.
    pub fn by_name(params: &[Param], named: &Map) -> Result<Self> {
        let bind = |param: &Param| {
            let value = named.get(param.name).cloned().or_else(|| Some(param.default?()));
            Ok((param.name, value.ok_or_else(|| Error::Invocation(format!("Missing parameter {}", param.name)))?))
        };
        Ok(Self { bound: params.iter().map(bind).collect::<Result<_>>()?, rest: Vec::new(), kwargs: Map::new() })
    }

    pub fn take<T: FromArg>(&mut self, name: &str) -> Result<T> {
        let slot = self.bound.iter_mut().find(|(bound, _)| *bound == name);
        convert(name, slot.map(|(_, value)| std::mem::take(value)).unwrap_or_default())
    }

    pub fn take_rest<T: FromArg>(&mut self, name: &str) -> Result<Rest<T>> {
        self.rest.drain(..).map(|value| convert(name, value)).collect::<Result<_>>().map(Rest)
    }

    pub fn take_kwargs(&mut self) -> Kwargs {
        Kwargs(std::mem::take(&mut self.kwargs))
    }
}

fn convert<T: FromArg>(name: &str, value: Value) -> Result<T> {
    T::from_arg(value).map_err(|why| Error::Invocation(format!("Argument '{name}' {why}")))
}

impl Call {
    /// The arguments by position and by name. Salt's clients also send named ones as a map marked `__kwarg__`.
    pub fn split(&self) -> (Vec<Value>, Map) {
        let (mut positional, mut named) = (Vec::new(), Map::new());
        for arg in &self.args {
            match arg {
                Value::Map(map) if map.get("__kwarg__") == Some(&Value::Bool(true)) => named.extend((**map).clone()),
                _ => positional.push(arg.clone()),
            }
        }
        named.extend(self.kwargs.clone());
        named.shift_remove("__kwarg__");
        (positional, named)
    }
}

fn refuse_unknown(signature: &Signature, named: &Map) -> Result<()> {
    let is_known = |name: &Value| signature.kwargs || signature.params().any(|it| Some(it.name) == name.as_str());
    let unknown = named.iter().filter(|(name, _)| !is_known(name));
    let unknown: Vec<_> =
        unknown.map(|(name, value)| format!("{}={}", name.py_str(), value.masked().py_str())).collect();
    if unknown.is_empty() {
        return Ok(());
    }
    Err(Error::Invocation(format!("The following keyword arguments are not valid: {}", unknown.join(", "))))
}

fn too_many(signature: &Signature, given: usize) -> String {
    let most = signature.positional.len();
    let least = signature.positional.iter().filter(|param| param.default.is_none()).count();
    let takes = match (least, most) {
        (1, 1) => "1 positional argument".to_owned(),
        _ if least == most => format!("{most} positional arguments"),
        _ => format!("from {least} to {most} positional arguments"),
    };
    format!("takes {takes} but {given} {} given", if given == 1 { "was" } else { "were" })
}

fn missing(signature: &Signature, names: &[&str]) -> String {
    let by_position = signature.positional.iter().any(|param| names.contains(&param.name));
    let kind = if by_position { "positional" } else { "keyword-only" };
    let list = match names {
        [] => String::new(),
        [only] => format!("argument: '{only}'"),
        [first, second] => format!("arguments: '{first}' and '{second}'"),
        [others @ .., last] => format!("arguments: '{}', and '{last}'", others.join("', '")),
    };
    format!("missing {} required {kind} {list}", names.len())
}
