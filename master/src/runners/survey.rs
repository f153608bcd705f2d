//! `survey.*`: groups minions by what they return.

use std::collections::BTreeMap;
use std::time::Duration;

use sylvite_common::function::{Error, Function, Kwargs, Rest, Result};
use sylvite_common::job::Call;
use sylvite_common::{Map, MinionId, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_modules::orchestration::target;

use super::Runner;

pub(super) const FUNCTIONS: &[Function] = functions![hash, diff];

/// After this, a diff is still right and no longer the shortest.
const EFFORT: Duration = Duration::from_millis(100);

#[derive(FromArgs)]
struct Survey {
    tgt: Value,
    fun: String,
    #[default("compound")]
    tgt_type: String,
    /// `down` puts the largest pool first, and `up` the smallest.
    #[default("down")]
    survey_sort: String,
}

struct Pool {
    ids: Vec<MinionId>,
    result: String,
    is_secret: bool,
}

/// Runs a function, and lists each `result` with the `pool` of minions that gave it.
#[function("survey.hash", example = "salt-run survey.hash '*' file.get_hash /etc/hosts")]
async fn hash(
    runner: &Runner,
    #[flatten(tgt, fun)] survey: Survey,
    args: Rest<Value>,
    kwargs: Kwargs,
) -> Result<Value> {
    Ok(survey.pools(runner, args, kwargs).await?.iter().map(Pool::told).collect())
}

/// As `survey.hash`, and each pool but the first has its `diff` from that one.
#[function("survey.diff", example = "salt-run survey.diff '*' cmd.run 'cat /etc/hosts'")]
async fn diff(
    runner: &Runner,
    #[flatten(tgt, fun)] survey: Survey,
    args: Rest<Value>,
    kwargs: Kwargs,
) -> Result<Value> {
    let pools = survey.pools(runner, args, kwargs).await?;
    let compare = move || {
        let with_diff = |(index, pool): (usize, &Pool)| {
            let mut told = pool.told();
            told.extend((index > 0).then(|| ("diff".into(), pool.diff_from(&pools[0]))));
            told
        };
        pools.iter().enumerate().map(with_diff).collect()
    };
    tokio::task::spawn_blocking(compare).await.map_err(|error| Error::Exception(error.to_string()))
}

impl Survey {
    async fn pools(self, runner: &Runner, args: Rest<Value>, kwargs: Kwargs) -> Result<Vec<Pool>> {
        if !["up", "down"].contains(&self.survey_sort.as_str()) {
            return Err(Error::Invocation("Argument 'survey_sort' must be up or down".into()));
        }
        let call = Call { fun: self.fun, args: args.0, kwargs: kwargs.0 };
        let mut by_result = BTreeMap::<String, Pool>::new();
        for (id, answer) in runner.ask(target(&self.tgt, &self.tgt_type)?, call, None).await? {
            let value = answer.outcome.map_or_else(|why| why.message().into(), |it| it.shown());
            let (result, is_secret) = (value.exposed().py_str(), value.masked() != value);
            let pool = by_result.entry(result.clone()).or_insert(Pool { ids: Vec::new(), result, is_secret });
            pool.is_secret |= is_secret;
            pool.ids.push(id);
        }
        let (mut pools, sign) =
            (Vec::from_iter(by_result.into_values()), if self.survey_sort == "up" { 1 } else { -1 });
        pools.sort_by_cached_key(|pool| (sign * pool.ids.len() as i64, pool.ids[0].clone()));
        Ok(pools)
    }
}

impl Pool {
    fn told(&self) -> Map {
        map! { "pool" => self.ids.iter().collect::<Value>(), "result" => marked(self.result.clone(), self.is_secret) }
    }

    fn diff_from(&self, first: &Self) -> Value {
        let [old, new] = [first, self].map(|pool| format!("{}\n", pool.result));
        let diff = similar::TextDiff::configure().timeout(EFFORT).diff_lines(&old, &new);
        let text =
            diff.unified_diff().context_radius(0).header(first.ids[0].as_str(), self.ids[0].as_str()).to_string();
        marked(text, first.is_secret || self.is_secret)
    }
}

fn marked(text: String, is_secret: bool) -> Value {
    if is_secret { Value::secret(text) } else { text.into() }
}
