//! Functions that show how their arguments arrived.

use sylvite_common::function::{Kwargs, Rest};
use sylvite_common::{Map, Value, map};
use sylvite_macros::function;

/// Returns its argument.
#[function("test.echo", example = "salt '*' test.echo 'hello there'", read_only)]
pub fn echo(text: Value) -> Value {
    text
}

/// Returns its argument, for trying an outputter on it.
#[function("test.outputter", example = "salt '*' test.outputter '{a: [1, 2]}' --out=yaml", read_only)]
pub fn outputter(data: Value) -> Value {
    data
}

/// Returns its positional arguments under `args` and its named ones under `kwargs`.
#[function("test.arg", example = "salt '*' test.arg 1 two '[3]' four=4", read_only)]
pub fn arg(args: Rest<Value>, kwargs: Kwargs) -> Map {
    map! { "args" => args.0, "kwargs" => kwargs.0 }
}

/// Like test.arg, without the names that start with two underscores.
#[function("test.arg_clean", example = "salt '*' test.arg_clean 1 two=2", read_only)]
pub fn arg_clean(args: Rest<Value>, mut kwargs: Kwargs) -> Map {
    kwargs.0.retain(|name, _| !name.as_str().is_some_and(|name| name.starts_with("__")));
    arg(args, kwargs)
}

/// Like test.arg, with both parts as Python would print them.
#[function("test.arg_repr", example = "salt '*' test.arg_repr 1 two=2", read_only)]
pub fn arg_repr(args: Rest<Value>, kwargs: Kwargs) -> Map {
    let items: Vec<String> = args.0.iter().map(Value::py_repr).collect();
    let tuple = format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" });
    map! { "args" => tuple, "kwargs" => Value::from(kwargs.0).py_repr() }
}

/// Like test.arg, with each value's Python type in its place.
#[function("test.arg_type", example = "salt '*' test.arg_type 1 \"'1'\" on=yes", read_only)]
pub fn arg_type(args: Rest<Value>, kwargs: Kwargs) -> Map {
    let class = |value: &Value| Value::from(format!("<class '{}'>", type_name(value)));
    let named = kwargs.0.iter().map(|(name, value)| (name.clone(), class(value))).collect();
    arg(Rest(args.0.iter().map(class).collect()), Kwargs(named))
}

/// Returns its named arguments.
#[function("test.kwarg", example = "salt '*' test.kwarg port=80 hosts='[a, b]'", read_only)]
pub fn kwarg(kwargs: Kwargs) -> Map {
    kwargs.0
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "NoneType",
        Value::Bool(_) => "bool",
        Value::Int(_) => "int",
        Value::Float(_) => "float",
        Value::Str(_) => "str",
        Value::Bytes(_) => "bytes",
        Value::List(_) => "list",
        Value::Map(_) => "dict",
        Value::Secret(secret) => type_name(secret.expose()),
    }
}
