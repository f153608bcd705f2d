//! `mine.*`: values that minions leave with their master for each other.

use sylvite_common::capability::{Capabilities, Errand, Fleet, Functions, Grains};
use sylvite_common::function::{Error, Function, Kwargs, Rest, Result};
use sylvite_common::job::Call;
use sylvite_common::{Map, Packed, Value, functions, map, mine};
use sylvite_macros::function;

pub const FUNCTIONS: &[Function] = functions![get, update, send, delete, flush, valid];

/// One entry of `mine_functions`.
struct Definition {
    name: String,
    call: Call,
    allow_tgt: Option<Value>,
    allow_tgt_type: Option<String>,
}

/// Returns, by minion, what those that match have put in the mine under a name. For several names it is by name first.
#[function("mine.get", example = "salt '*' mine.get 'G@role:web' network.ip_addrs tgt_type=compound", read_only)]
async fn get(
    fleet: &dyn Fleet,
    grains: Option<&dyn Grains>,
    tgt: Value,
    fun: Value,
    #[default("glob")] tgt_type: String,
    /// Leave out this minion's own.
    #[default(false)]
    exclude_minion: bool,
) -> Result<Map> {
    let errand = Errand::MineGet { target: super::target(&tgt, &tgt_type)?, names: mine::names(&fun) };
    let mut found = fleet.ask(errand).await?.into_map().unwrap_or_default();
    for values in found.values_mut() {
        if let (Value::Map(values), Some(own)) = (values, grains.filter(|_| exclude_minion)) {
            values.shift_remove(own.id().as_str());
        }
    }
    Ok(mine::shaped(&fun, found))
}

/// Runs the `mine_functions` of the config and the pillar, and puts what they return in the mine.
#[function("mine.update", example = "salt '*' mine.update")]
async fn update(
    place: &dyn Capabilities,
    functions: &dyn Functions,
    fleet: &dyn Fleet,
    /// Drop all other names.
    #[default(false)]
    clear: bool,
    /// In place of those that are configured: a map as the option takes, or a list of functions.
    mine_functions: Option<Value>,
) -> Result<Value> {
    let definitions = definitions(place, mine_functions).await?;
    if definitions.is_empty() {
        return Ok(Value::Null);
    }
    let mut entries = Map::new();
    for definition in definitions {
        match definition.run(place, functions).await {
            Ok(value) => _ = entries.insert(definition.name.into(), value),
            Err(why) => tracing::error!("the mine gets no new value for {}: {why}", definition.name),
        }
    }
    store(fleet, entries, clear).await
}

/// Runs one function and puts what it returns in the mine. It takes `mine_function`, `allow_tgt` and `allow_tgt_type`.
#[function("mine.send", example = "salt '*' mine.send addresses mine_function=network.ip_addrs eth0 allow_tgt='lb*'")]
async fn send(
    place: &dyn Capabilities,
    functions: &dyn Functions,
    fleet: &dyn Fleet,
    name: String,
    args: Rest<Value>,
    kwargs: Kwargs,
) -> Result<Value> {
    let definition = Definition::new(name, args.0, kwargs.0);
    store(fleet, map! { &definition.name => definition.run(place, functions).await? }, false).await
}

/// Takes one name of this minion's out of the mine.
#[function("mine.delete", example = "salt '*' mine.delete network.ip_addrs")]
async fn delete(fleet: &dyn Fleet, fun: String) -> Result<bool> {
    Ok(fleet.ask(Errand::MineDelete(fun)).await.map(|_| true)?)
}

/// Takes all of this minion's names out of the mine.
#[function("mine.flush", example = "salt '*' mine.flush")]
async fn flush(fleet: &dyn Fleet) -> Result<Value> {
    store(fleet, Map::new(), true).await
}

/// Returns those of the `mine_functions` whose function exists.
#[function("mine.valid", example = "salt '*' mine.valid", read_only)]
async fn valid(place: &dyn Capabilities) -> Result<Value> {
    let mut found = Map::new();
    let written = configured(place).await?;
    for (Definition { name, call, .. }, written) in definitions(place, None).await?.into_iter().zip(written.values()) {
        if sylvite_common::capability::Described::function(place, &call.fun).await?.is_some() {
            let named = call.kwargs.into_iter().map(|pair| Map::from([pair]).into());
            let aliased = map! { &call.fun => call.args.into_iter().chain(named).collect::<Value>() };
            found.insert((&name).into(), if call.fun == name { written.clone() } else { aliased.into() });
        }
    }
    Ok((!written.is_empty()).then_some(found).into())
}

async fn store(fleet: &dyn Fleet, entries: Map, clear: bool) -> Result<Value> {
    fleet.ask(Errand::MineSet { entries: Packed::new(&entries.into()), clear }).await?;
    Ok(true.into())
}

async fn configured(place: &dyn Capabilities) -> Result<Map> {
    let call = Call { args: vec!["mine_functions".into(), Map::new().into()], ..Call::new("config.merge") };
    by_name(sylvite_common::function::require::<dyn Functions>(place)?.try_call(place, &call).await?.value)
}

fn by_name(written: Value) -> Result<Map> {
    match written {
        Value::Map(map) => Ok(*map),
        Value::List(names) => Ok(names.into_iter().map(|name| (name, Value::Null)).collect()),
        nothing if !nothing.is_truthy() => Ok(Map::new()),
        _ => Err(Error::Invocation("`mine_functions` must be a map of names to their arguments".into())),
    }
}

async fn definitions(place: &dyn Capabilities, given: Option<Value>) -> Result<Vec<Definition>> {
    let written = match given.filter(Value::is_truthy) {
        Some(given) => by_name(given)?,
        None => configured(place).await?,
    };
    let read = |(name, written): (Value, Value)| {
        let items =
            written.as_list().map_or_else(|| Vec::from_iter(written.as_map().cloned().map(Value::from)), <[_]>::to_vec);
        let (named, args): (Vec<_>, _) = items.into_iter().partition(|item| item.as_map().is_some());
        Definition::new(name.py_str(), args, named.into_iter().filter_map(Value::into_map).flatten().collect())
    };
    Ok(written.into_iter().map(read).collect())
}

impl Definition {
    fn new(name: String, args: Vec<Value>, mut kwargs: Map) -> Self {
        let mut take = |key| kwargs.shift_remove::<str>(key).filter(Value::is_truthy);
        let fun = take("mine_function").map_or_else(|| name.clone(), |it| it.py_str());
        let (allow_tgt, allow_tgt_type) = (take("allow_tgt"), take("allow_tgt_type").map(|it| it.py_str()));
        Self { name, call: Call { fun, args, kwargs }, allow_tgt, allow_tgt_type }
    }

    async fn run(&self, place: &dyn Capabilities, functions: &dyn Functions) -> Result<Value> {
        if self.call.fun.starts_with("mine.") && self.call.fun != "mine.get" {
            return Err(Error::Invocation(format!("{} cannot fill the mine", self.call.fun)));
        }
        let value = functions.try_call(place, &self.call).await?.value;
        let Some(allow_tgt) = self.allow_tgt.clone() else { return Ok(value) };
        super::target(&allow_tgt, self.allow_tgt_type.as_deref().unwrap_or("glob"))?;
        Ok(mine::limited(value, allow_tgt, self.allow_tgt_type.clone()))
    }
}
