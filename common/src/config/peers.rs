//! What minions may ask of a master: `peer`, `peer_run` and `mine_get`.

use super::options::Options;
use super::parse;
use crate::target::{Matcher, Target};
use crate::{MinionId, Value};

#[derive(Clone, Debug, Default)]
pub struct PeerRules {
    pub publish: Grants,
    pub run: Grants,
    /// Without it, every minion may read every name.
    pub mine: Option<Grants>,
}

/// As in Salt, each pattern is a regular expression that has to match at the start.
#[derive(Clone, Debug, Default)]
pub struct Grants(Vec<Grant>);

#[derive(Clone, Debug)]
struct Grant {
    who: Matcher,
    function: Matcher,
    /// The minions that it may be run on; `None` for all.
    on: Option<Target>,
}

impl PeerRules {
    pub(super) fn read(options: &mut Options) -> Self {
        // Whatever else it says, a `mine_get` that is there allows nothing that it does not list.
        let limits_mine = options.written.contains_key("mine_get");
        Self {
            publish: Grants::read(options, "peer"),
            run: Grants::read(options, "peer_run"),
            mine: limits_mine.then(|| Grants::read(options, "mine_get")),
        }
    }
}

impl Grants {
    /// The target of each grant of this function to this minion; `None` for a grant on all minions.
    pub fn of<'a>(&'a self, id: &'a MinionId, fun: &'a str) -> impl Iterator<Item = Option<&'a Target>> {
        let grants = self.0.iter().filter(move |it| it.who.matches_id(id.as_str()) && it.function.matches_id(fun));
        grants.map(|it| it.on.as_ref())
    }

    pub fn allow(&self, id: &MinionId, fun: &str) -> bool {
        self.of(id, fun).next().is_some()
    }

    fn read(options: &mut Options, name: &str) -> Self {
        let what = "a map from patterns of minion ids to lists of functions";
        let written = options.get_if_on(name, |it| it.as_map().cloned().ok_or_else(|| parse::expected(what, it)));
        let mut all = Vec::new();
        for (who, items) in written.unwrap_or_default() {
            match grants(&who, &items, name == "peer") {
                Ok(grants) => all.extend(grants),
                Err(why) => options.error(&[name, &who.py_str()], why),
            }
        }
        Self(all)
    }
}

fn grants(who: &Value, items: &Value, takes_targets: bool) -> Result<Vec<Grant>, String> {
    let (who, mut all) = (pattern(who)?, Vec::new());
    for item in items.as_list().ok_or_else(|| parse::expected("a list of functions", items))? {
        let Some(by_target) = item.as_map().filter(|_| takes_targets) else {
            all.push(Grant { who: who.clone(), function: pattern(item)?, on: None });
            continue;
        };
        for (target, functions) in by_target {
            let on = Target::Compound(parse::text(target)?);
            // Nodegroups are looked up when a minion asks.
            if !target.py_str().contains("N@") {
                on.compile().map_err(|error| error.to_string())?;
            }
            for function in functions.as_list().unwrap_or(std::slice::from_ref(functions)) {
                all.push(Grant { who: who.clone(), function: pattern(function)?, on: Some(on.clone()) });
            }
        }
    }
    Ok(all)
}

fn pattern(written: &Value) -> Result<Matcher, String> {
    let text = parse::text(written).map_err(|_| parse::expected("a regular expression", written))?;
    Target::Pcre(text).compile().map_err(|error| error.to_string())
}
