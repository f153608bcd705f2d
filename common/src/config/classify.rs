//! Decides what to say about each option that is not read.

use super::Role;
use super::names::{self, Names};
use super::options::Options;
use crate::Value;
use crate::value::nearest;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Honoured,
    Needless,
    Unsupported,
    Dormant,
    Restricting,
}

const CLASSES: [(Class, &Names); 6] = [
    (Class::Honoured, &names::HONOURED),
    (Class::Needless, &names::NEEDLESS),
    (Class::Restricting, &names::RESTRICTING),
    // A syndic reads the minion file too, and these do not concern it.
    (Class::Needless, &names::FUNCTION_LIMITS),
    (Class::Dormant, &names::DORMANT),
    (Class::Unsupported, &names::UNSUPPORTED),
];

const REFUSAL: &str = "it restricts access and is not supported; running without it would allow what it forbids";

pub(super) fn is_honoured(name: &str, role: Role) -> bool {
    names::HONOURED.contains(name, role)
}

/// Notes every option that will not do what its author expects.
pub(super) fn report(options: &mut Options) {
    let role = options.role;
    let written: Vec<_> = options.written.keys().map(Value::py_str).collect();
    for name in &written {
        match class_of(name, role) {
            Some(Class::Honoured | Class::Needless) => {}
            Some(Class::Restricting) => refuse_if_set(options, name),
            Some(Class::Unsupported) => options.warn(&[name], "it is not supported, and has no effect"),
            Some(Class::Dormant) => options.warn(&[name], "it has no effect, as what it limits is not supported"),
            // A profile of `sdb` has a name of its owner's choosing.
            None if options.written.get(name.as_str()).is_some_and(|it| it.get("driver").is_some()) => {}
            None => options.warn(&[name], unknown(name, role)),
        }
    }
}

pub(super) fn refuse_function_limits(options: &mut Options) {
    names::FUNCTION_LIMITS.of(options.role).for_each(|name| refuse_if_set(options, name));
}

fn refuse_if_set(options: &mut Options, name: &str) {
    let restricts = match (name, options.written.get(name)) {
        (_, None) => false,
        ("module_executors", Some(Value::List(names))) => names.iter().any(|name| name.as_str() != Some("direct_call")),
        (_, Some(value)) => value.is_truthy(),
    };
    if restricts {
        options.error(&[name], REFUSAL);
    }
}

fn class_of(name: &str, role: Role) -> Option<Class> {
    CLASSES.iter().find(|(_, names)| names.contains(name, role)).map(|(class, _)| *class)
}

fn unknown(name: &str, role: Role) -> String {
    if class_of(name, role.other()).is_some() {
        return format!("it is a {} option, and has no effect in the {} file", role.other().name(), role.name());
    }
    let known = CLASSES.iter().flat_map(|(_, names)| names.of(role)).filter(|name| !name.ends_with('*'));
    match nearest(name, known) {
        Some(near) => format!("unknown option; did you mean `{near}`?"),
        None => "unknown option".into(),
    }
}
