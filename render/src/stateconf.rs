//! The `stateconf` renderer: ids that start with a dot belong to their file, which may take parameters.

use sylvite_common::{Map, Value, map};

use crate::{RenderError, Rendered, Renderer, Source};

const FUNCTION: &str = "stateconf.set";
const REQUISITES: [&str; 6] = ["require", "watch", "use", "listen", "onchanges", "onfail"];

/// The parameters that files have declared and that others have extended, by id.
#[derive(Default)]
pub(crate) struct Parameters {
    declared: Map,
    extended: Map,
}

impl Renderer {
    /// The argument is as in `-G yaml . jinja`: options, the format, a dot and the template language.
    pub(crate) fn stateconf(&self, argument: &str, source: &Source, context: &Map) -> Result<Rendered, RenderError> {
        let refusal = |why: String| RenderError::new(source.path, source.text, 1, why);
        let (options, names): (Vec<&str>, Vec<&str>) = argument.split_whitespace().partition(|it| it.starts_with('-'));
        let pipeline = match (options.iter().find(|option| **option != "-G"), &names[..]) {
            (Some(option), _) => return Err(refusal(format!("the option {option} of `stateconf` is not supported"))),
            (_, []) => "jinja|yaml".into(),
            (_, [format, ".", template]) if !names.contains(&"stateconf") => format!("{template}|{format}"),
            _ => return Err(refusal("expected `stateconf yaml . jinja`".into())),
        };
        let sls = source.sls.unwrap_or_default();
        let render = |text: &str, has_goal: bool| {
            let mut names = map! { "sls_dir" => sls.rsplit_once('.').map_or(sls, |(dir, _)| dir).replace('.', "/") };
            let own = |id: &Value| id.py_str().trim_start_matches(&format!("{sls}::")).into();
            names.extend(self.parameters.borrow().declared.iter().map(|(id, it)| (own(id), it.clone())));
            names.extend(context.clone());
            let mut rendered = self.stages(&pipeline, &Source { text, ..*source }, &names)?;
            let states = std::mem::take(&mut rendered.value)
                .into_map()
                .ok_or_else(|| refusal("expected a map of states".into()))?;
            let states = rewritten(states, sls, has_goal).map_err(refusal)?;
            self.parameters.borrow_mut().take_from(&states);
            rendered.value = states.into();
            Ok(rendered)
        };
        if let Some(end) = end_of_parameters(source.text) {
            render(&source.text[..end], false)?;
        }
        render(source.text, options.is_empty())
    }
}

fn end_of_parameters(text: &str) -> Option<usize> {
    let start = text[..text.find("end of state config")?].trim_end().strip_suffix('-')?;
    start.trim_end_matches('-').trim_end().strip_suffix('#').map(str::len)
}

impl Parameters {
    fn take_from(&mut self, states: &Map) {
        let declared = |states: &Map| -> Vec<(Value, Value)> {
            let arguments =
                |state: &Value| state.get(FUNCTION).or(state.get("stateconf"))?.as_list().map(<[_]>::to_vec);
            let named =
                |arguments: Vec<Value>| arguments.into_iter().filter_map(Value::into_map).flatten().collect::<Map>();
            states.iter().filter_map(|(id, state)| Some((id.clone(), named(arguments(state)?).into()))).collect()
        };
        self.extended.extend(states.get("extend").and_then(Value::as_map).map(declared).unwrap_or_default());
        for (id, mut own) in declared(states) {
            if let (Value::Map(own), Some(Value::Map(more))) = (&mut own, self.extended.get(&id)) {
                own.extend(Map::clone(more));
            }
            self.declared.insert(id, own);
        }
    }
}

fn rewritten(mut states: Map, sls: &str, has_goal: bool) -> Result<Map, String> {
    for state in states.values_mut() {
        if let Value::Str(function) = state {
            *state = map! { &*function => Value::List(Vec::new()) }.into();
        }
    }
    if has_goal {
        let own = states.iter().filter(|(id, _)| id.as_str() != Some("extend"));
        let all = own.filter_map(|(id, state)| {
            Some(state.as_map()?.keys().map(move |name| map! { module(name) => id.clone() }))
        });
        let goal = map! { FUNCTION => vec![map! { "require" => all.flatten().collect::<Value>() }] };
        if states.insert(".goal".into(), goal.into()).is_some() {
            return Err("the id `.goal` is taken by the state that `stateconf` adds".into());
        }
    }
    if let Some(Value::Map(extended)) = states.get_mut("extend") {
        **extended = renamed(std::mem::take(extended), sls)?;
    }
    renamed(states, sls)
}

fn module(function: &Value) -> String {
    function.py_str().split('.').next().unwrap_or_default().to_owned()
}

/// As in Salt, the states that get a new id move to the end.
fn renamed(mut states: Map, sls: &str) -> Result<Map, String> {
    for (_, arguments) in states.values_mut().flat_map(functions) {
        let named = arguments.iter_mut().flat_map(entries);
        let requisites = named.filter(|(name, _)| REQUISITES.contains(&name.py_str().trim_end_matches("_in")));
        for (_, id) in requisites.flat_map(|(_, list)| items(list)).flat_map(entries) {
            *id = absolute(id, sls).unwrap_or_else(|| id.clone());
        }
    }
    let (local, kept): (Map, Map) = states.into_iter().partition(|(id, _)| absolute(id, sls).is_some());
    local.into_iter().try_fold(kept, |mut states, (id, mut state)| {
        for (_, arguments) in functions(&mut state).filter(|(name, _)| module(name) != "stateconf") {
            if arguments.iter().all(|it| it.get("name").is_none()) {
                arguments.insert(0, map! { "name" => &id.py_str()[1..] }.into());
            }
        }
        match states.insert(absolute(&id, sls).unwrap_or_default(), state) {
            Some(_) => Err(format!("`{}` is declared by its full id too", id.py_str())),
            None => Ok(states),
        }
    })
}

/// `.a` is `sls::a`, and `.other::a` is in the file `other` beside this one.
fn absolute(id: &Value, sls: &str) -> Option<Value> {
    let id = id.as_str().filter(|id| id.starts_with('.'))?;
    let (name, parts) = (id.trim_start_matches('.'), sls.split('.').collect::<Vec<_>>());
    let is_elsewhere = name.contains("::");
    let kept = (parts.len() + usize::from(!is_elsewhere)).checked_sub(id.len() - name.len())?;
    let whole = parts[..kept].iter().chain([&name]).copied().collect::<Vec<_>>().join(".");
    Some(
        whole
            .rsplit_once('.')
            .filter(|_| !is_elsewhere)
            .map_or(whole.clone(), |(file, id)| format!("{file}::{id}"))
            .into(),
    )
}

fn functions(state: &mut Value) -> impl Iterator<Item = (&Value, &mut Vec<Value>)> {
    entries(state).filter_map(|(name, it)| if let Value::List(arguments) = it { Some((name, arguments)) } else { None })
}

fn entries(value: &mut Value) -> impl Iterator<Item = (&Value, &mut Value)> {
    (if let Value::Map(map) = value { Some(map.iter_mut()) } else { None }).into_iter().flatten()
}

fn items(value: &mut Value) -> &mut [Value] {
    if let Value::List(items) = value { items } else { &mut [] }
}
