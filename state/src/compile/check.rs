//! Finds what is malformed in high data.

use sylvite_common::Value;

use super::high::{High, field, modules};
use super::{Errors, is_private, is_requisite};

/// Salt refuses these unless they are lists, and takes a map or nothing for the others.
const LISTS: [&str; 5] = ["names", "require", "watch", "prereq", "onchanges"];

impl High {
    pub(super) fn check(&self) -> Errors {
        let mut errors = Errors::new();
        for (id, body) in self.states.iter().filter(|(id, _)| !is_private(id)) {
            let (name, sls, at) = (id.py_str(), field(body, "__sls__"), self.place_of(id));
            let mut problems = Vec::new();
            if id.as_str().is_none() {
                problems.push("is not formed as a string. It may need to be quoted.".to_owned());
            }
            problems.extend(modules(body).filter_map(|(module, arguments)| check(&module.py_str(), arguments).err()));
            errors.extend(problems.iter().map(|why| format!("ID '{name}' in SLS '{sls}' {why} {at}")));
        }
        errors
    }
}

fn check(module: &str, arguments: &Value) -> Result<(), String> {
    let arguments = match arguments {
        Value::List(arguments) => arguments,
        Value::Null => return Err(format!("has a colon after {module}, and no arguments. Leave the colon out.")),
        _ => return Err(format!("gives {module} something that is not formed as a list")),
    };
    let functions: Vec<&str> = arguments.iter().filter_map(Value::as_str).collect();
    if let Some(spaced) = functions.iter().find(|fun| fun.trim().contains(' ')) {
        return Err(format!("has the function \"{spaced}\", which may be an argument that lacks its colon"));
    }
    arguments.iter().filter_map(Value::as_map).try_for_each(|argument| {
        argument.iter().try_for_each(|(name, value)| check_argument(&name.py_str(), value, argument.len()))
    })?;
    match functions[..] {
        [_] => Ok(()),
        [] if module == "require" || module == "watch" => Ok(()),
        [] => Err(format!("declares no function of {module}")),
        _ => Err(format!("declares too many functions of {module}: {}", functions.join(", "))),
    }
}

fn check_argument(name: &str, value: &Value, beside: usize) -> Result<(), String> {
    if LISTS.contains(&name) && value.as_list().is_none() {
        return Err(format!("has a {name} statement that needs to be formed as a list"));
    } else if !is_requisite(name) {
        return Ok(());
    } else if LISTS.contains(&name) && beside > 1 {
        return Err(format!("has another argument in the same list item as {name}; each needs a dash of its own"));
    }
    for item in value.as_list().unwrap_or_default().iter().filter(|_| LISTS.contains(&name)) {
        match item.as_map().and_then(|map| map.first()).map(|(kind, target)| (kind.py_str(), target)) {
            None if item.as_str().is_some() => {}
            None => return Err(format!("has the requisite {}, which is not a name or a map", item.py_repr())),
            Some((_, target @ (Value::List(_) | Value::Map(_)))) => {
                return Err(format!("has the requisite {}, which is not a name", target.py_repr()));
            }
            Some((kind, _)) => {
                if let Some((module, _)) = kind.split_once('.') {
                    return Err(format!("has the invalid requisite type '{kind}'; did you mean '{module}'?"));
                }
            }
        }
    }
    Ok(())
}
