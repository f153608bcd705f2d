//! What a rendered reactor file asks for, in either of Salt's styles of arguments.

use std::time::Duration;

use sylvite_common::job::Call;
use sylvite_common::target::Target;
use sylvite_common::{Map, Value, map};
use sylvite_jinja::Shield;

use crate::guard;

const MAX_REACTIONS: usize = 1000;
/// Salt's compiler passes these over in a reaction.
const WITHOUT_EFFECT: [&str; 7] = ["require", "require_in", "watch", "watch_in", "onchanges", "onfail", "prereq"];

#[derive(Clone, Debug, PartialEq)]
pub struct Reaction {
    pub id: String,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Local {
        target: Target,
        call: Call,
        timeout: Option<Duration>,
        metadata: Option<Value>,
    },
    Runner(Call),
    Wheel(Call),
    /// On the node that reacts.
    Caller(Call),
}

/// One declaration, while what the template was given can still be told from its own text.
struct Draft<'a> {
    fields: Map,
    shield: &'a Shield,
}

/// In their `order`. An error comes with the id that it is under.
pub(crate) fn read_all(rendered: &Value, shield: &Shield) -> Result<Vec<Reaction>, (String, String)> {
    let mut all = Vec::new();
    let high = rendered.as_map().ok_or((String::new(), "it must hold a map of ids to reactions".to_owned()))?;
    for (key, body) in high {
        let id = Shield::uncovered(shield.with_nodes(key.clone(), true)).py_str();
        let fault = |why: String| (key.py_str(), format!("ID '{}': {why}", id.escape_debug()));
        let declarations = match body {
            Value::Str(_) => [(body.clone(), Value::Null)].into(),
            Value::Map(declarations) => Map::clone(declarations),
            _ => return Err(fault("expected a reaction such as `local.state.apply:` below it".into())),
        };
        for (name, items) in declarations {
            let (order, action) =
                read(&Shield::uncovered(name).py_str(), shield.with_nodes(items, false), shield).map_err(fault)?;
            all.push((order, Reaction { id: id.clone(), action }));
        }
        if all.len() > MAX_REACTIONS {
            return Err(fault(format!("a file may set off at most {MAX_REACTIONS} reactions")));
        }
    }
    all.sort_by_key(|it| it.0);
    Ok(all.into_iter().map(|it| it.1).collect())
}

fn read(name: &str, items: Value, shield: &Shield) -> Result<(i128, Action), String> {
    let (mut name, mut fields) = (name.to_owned(), Map::new());
    for item in guard::listed(items, "its arguments")? {
        match item {
            Value::Map(pairs) => fields.extend(*pairs),
            Value::Str(fun) if !name.contains('.') => {
                name = format!("{name}.{}", Shield::uncovered(fun.into()).py_str())
            }
            _ => return Err("expected its arguments as `- name: value`".into()),
        }
    }
    let (kind, fun) = name.split_once('.').filter(|it| it.1.contains('.')).ok_or("it names no function")?;
    fields.retain(|key, _| !key.as_str().is_some_and(|key| WITHOUT_EFFECT.contains(&key)));
    let mut draft = Draft { fields, shield };
    let order = match draft.take("order") {
        Some(Value::Int(order)) => order,
        Some(first) if first.as_str() == Some("first") => i128::MIN,
        Some(last) if last.as_str() == Some("last") => i128::MAX,
        _ => i128::MAX - 1,
    };
    let action = match kind {
        "local" | "cmd" => draft.local(fun)?,
        "runner" => Action::Runner(draft.call(fun, true)?),
        "wheel" => Action::Wheel(draft.call(fun, true)?),
        "caller" => Action::Caller(draft.call(fun, false)?),
        _ => return Err(format!("'{}' is not one of local, runner, wheel and caller", kind.escape_debug())),
    };
    for key in draft.fields.keys().filter(|key| key.as_str() != Some("name")) {
        tracing::warn!("{} is not an argument of the reaction {name}, and has no effect", key.py_repr());
    }
    Ok((order, action))
}

impl Draft<'_> {
    fn take(&mut self, key: &str) -> Option<Value> {
        self.fields.shift_remove(key).filter(|it| *it != Value::Null)
    }

    fn plain(&mut self, key: &str) -> Option<Value> {
        self.take(key).map(|it| Shield::uncovered(self.shield.with_nodes(it, true)))
    }

    fn local(&mut self, fun: &str) -> Result<Action, String> {
        let tgt = self.take("tgt").ok_or("it has no `tgt`")?;
        let kind = self.plain("tgt_type").or(self.plain("expr_form")).map_or("glob".into(), |it| it.py_str());
        let tgt = guard::target("`tgt`", tgt, &kind, self.shield)?;
        let target = Target::of_type(&kind, &Shield::uncovered(tgt)).ok_or(format!("there is no tgt_type {kind:?}"))?;
        let target = target.with_delimiter(&self.plain("delimiter").map_or(":".into(), |it| it.py_str()));
        if self.take("ret").is_some_and(|it| it.is_truthy()) {
            return Err("`ret` is not supported, as there are no returners; see `event_sinks`".into());
        }
        let seconds = |it: Value| Duration::try_from_secs_f64(it.py_str().parse().ok()?).ok();
        let timeout = self.take("timeout").map(|it| seconds(it).ok_or("`timeout` must be a number of seconds"));
        let (timeout, metadata) = (timeout.transpose()?, self.plain("metadata"));
        Ok(Action::Local { target, call: self.call(fun, false)?, timeout, metadata })
    }

    /// With `takes_rest`, the old style may give arguments beside the reaction's own keys.
    fn call(&mut self, fun: &str, takes_rest: bool) -> Result<Call, String> {
        let (mut arg, mut kwarg) = (self.take("arg").unwrap_or_default(), self.take("kwarg").unwrap_or_default());
        match self.take("args") {
            Some(Value::List(items))
                if !Shield::is_token(&items.clone().into()) && !items.iter().all(|it| it.as_map().is_some()) =>
            {
                arg = items.into()
            }
            Some(named) => (arg, kwarg) = (Value::Null, named),
            None => {}
        }
        let mut call = Call::from_salt(fun, &guard::listed(arg, "`arg`")?);
        for named in guard::listed(kwarg, "`kwarg` or `args`")? {
            call.kwargs.extend(named.into_map().ok_or("expected named arguments as `- name: value`")?);
        }
        if takes_rest {
            call.kwargs.extend(std::mem::take(&mut self.fields));
        }
        let mut call = changed(call, &|value| self.shield.with_nodes(value, false));
        guard::targets_of(&mut call, takes_rest, self.shield).and_then(|()| guard::check_whole_command(&call))?;
        let call = changed(call, &|value| self.shield.with_nodes(value, true));
        guard::check_call(&call)?;
        Ok(changed(call, &Shield::uncovered))
    }
}

fn changed(call: Call, change: &dyn Fn(Value) -> Value) -> Call {
    Call {
        fun: change(call.fun.into()).py_str(),
        args: call.args.into_iter().map(change).collect(),
        kwargs: call.kwargs.into_iter().map(|(name, value)| (change(name), change(value))).collect(),
    }
}

impl Reaction {
    pub(crate) fn with_values(mut self, change: &dyn Fn(Value) -> Value) -> Self {
        let (Action::Local { call, .. } | Action::Runner(call) | Action::Wheel(call) | Action::Caller(call)) =
            &mut self.action;
        call.args.iter_mut().chain(call.kwargs.values_mut()).for_each(|it| *it = change(std::mem::take(it)));
        self
    }

    /// As `sylvite reactor test` shows it.
    pub fn describe(&self) -> Map {
        let (kind, call, mut described) = match &self.action {
            Action::Local { target, call, .. } => {
                ("local", call, map! { "tgt" => target.tgt(), "tgt_type" => target.tgt_type() })
            }
            Action::Runner(call) => ("runner", call, Map::new()),
            Action::Wheel(call) => ("wheel", call, Map::new()),
            Action::Caller(call) => ("caller", call, Map::new()),
        };
        described.shift_insert(0, "fun".into(), format!("{kind}.{}", call.fun).into());
        described.extend((!call.args.is_empty()).then(|| ("arg".into(), Value::from(call.args.clone()).masked())));
        described
            .extend((!call.kwargs.is_empty()).then(|| ("kwarg".into(), Value::from(call.kwargs.clone()).masked())));
        described
    }
}
