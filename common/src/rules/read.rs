//! Rules as they are written. What grants nothing in Salt grants nothing here, and is pointed out.

use std::sync::Arc;

use super::{Grant, Limit, Prefix, Reach, Rule};
use crate::Value;
use crate::target::{Nodegroups, Target};

impl Rule {
    /// The error is for a mistake that would leave a rule wider than it was meant.
    pub fn read_all(list: &Value, groups: &Nodegroups, warnings: &mut Vec<String>) -> Result<Vec<Arc<Self>>, String> {
        let mut rules = Vec::new();
        for written in items(list) {
            let mut reader = Reader { groups, idle: Vec::new() };
            let rule = reader.rule(written).map_err(|why| format!("{}: {why}", brief(written)))?;
            rules.extend(rule.map(Arc::new));
            warnings.extend(reader.idle.iter().map(|why| format!("in {}, {why}, and grants nothing", brief(written))));
        }
        Ok(rules)
    }

    pub fn brief(&self) -> String {
        brief(&self.written)
    }
}

struct Reader<'a> {
    groups: &'a Nodegroups,
    /// Why each part that is left out has no effect.
    idle: Vec<String>,
}

impl Reader<'_> {
    fn rule(&mut self, written: &Value) -> Result<Option<Rule>, String> {
        let (reach, listed) = match written.as_str() {
            Some(text) if text.starts_with('@') => (self.reach(text), &".*".into()),
            Some(_) => (Some(Reach::AllMinions), written),
            None => match self.single(written) {
                Some((key, listed)) => (self.reach(&key), listed),
                None => return Ok(None),
            },
        };
        let grants: Vec<_> = items(listed).iter().map(|it| self.grant(it)).collect::<Result<_, _>>()?;
        let grants = grants.into_iter().flatten().collect();
        Ok(reach.map(|reach| Rule { written: written.clone(), reach, grants }))
    }

    fn reach(&mut self, key: &str) -> Option<Reach> {
        if let Some(name) = key.strip_prefix('@') {
            return Some(Reach::Master(name.into()));
        } else if let Some(base) = key.strip_prefix("ldap(").and_then(|it| it.strip_suffix(')')) {
            return Some(Reach::Directory(base.into()));
        } else if key == "*" {
            return Some(Reach::AllMinions);
        }
        let target = Target::Compound(key.into()).expand(self.groups).and_then(|it| it.check().map(|()| it));
        target.map(Reach::Minions).map_err(|why| self.idle.push(format!("the target is wrong ({why})"))).ok()
    }

    fn grant(&mut self, written: &Value) -> Result<Option<Grant>, String> {
        if let Some(text) = written.as_str() {
            return Ok(self.function(text).map(|function| Grant { function, limits: Vec::new() }));
        }
        let Some((name, listed)) = self.single(written) else { return Ok(None) };
        let limits: Vec<_> = items(listed).iter().filter(|it| it.as_map().is_some()).map(limit).collect();
        if limits.is_empty() {
            self.idle.push(format!("`{name}` has neither `args` nor `kwargs` below it"));
            return Ok(None);
        }
        let limits = limits.into_iter().collect::<Result<_, _>>()?;
        Ok(self.function(&name).map(|function| Grant { function, limits }))
    }

    fn function(&mut self, text: &str) -> Option<Prefix> {
        let hint = if text.starts_with('*') { " (write `.*` for `*`)" } else { "" };
        let read = Prefix::new(text).ok().filter(|_| hint.is_empty() && !text.is_empty());
        read.ok_or_else(|| self.idle.push(format!("`{text}` is no regular expression{hint}"))).ok()
    }

    fn single<'a>(&mut self, written: &'a Value) -> Option<(String, &'a Value)> {
        let pair = written.as_map().filter(|it| it.len() == 1).and_then(|it| it.first());
        let why = "an item is neither text nor a map with one key (each key needs its own `-`)";
        pair.map(|(key, value)| (key.py_str(), value)).ok_or_else(|| self.idle.push(why.into())).ok()
    }
}

fn limit(written: &Value) -> Result<Limit, String> {
    let mut limit = Limit::default();
    for (key, value) in written.as_map().into_iter().flatten() {
        match (key.as_str(), value) {
            (Some("args"), Value::List(args)) => limit.args = args.iter().map(argument).collect::<Result<_, _>>()?,
            (Some("kwargs"), Value::Map(named)) => {
                let read = |(name, pattern): (&Value, _)| Ok((name.py_str(), argument(pattern)?));
                limit.kwargs = named.iter().map(read).collect::<Result<_, String>>()?;
            }
            _ => return Err(format!("a limit has a list `args` or a map `kwargs`, and not this {}", key.py_repr())),
        }
    }
    Ok(limit)
}

fn argument(written: &Value) -> Result<Option<Prefix>, String> {
    match written {
        Value::Null => Ok(None),
        Value::Str(text) => Prefix::new(text).map(Some),
        other => Err(format!("the pattern {} of an argument must be text: put it in quotes", other.py_repr())),
    }
}

fn items(value: &Value) -> &[Value] {
    if *value == Value::Null { &[] } else { value.as_list().unwrap_or(std::slice::from_ref(value)) }
}

fn brief(written: &Value) -> String {
    let text = written.py_repr();
    if text.chars().count() > 120 { format!("{text:.117}...") } else { text }
}
