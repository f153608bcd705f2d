//! Keeps packages at their versions: `pkg.hold`, `pkg.held` and their opposites.

use sylvite_common::function::{Error, Function, Result};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;
use sylvite_state::{Others, Planned, Report, Stage, State, StateFunction, states};

use super::backends::Family;
use super::database::change;
use super::manager::Manager;
use super::wanted::Wanted;

pub const FUNCTIONS: &[Function] = functions![hold, unhold];
pub const STATES: &[StateFunction] = states![Held, Unheld];

/// One package, and whether it is to be held.
pub struct Hold {
    pub name: String,
    pub is_wanted: bool,
    pub is_due: bool,
}

impl Hold {
    pub fn plan(manager: &Manager, wanted: &[Wanted], is_wanted: bool) -> Result<Vec<Self>> {
        let held = manager.backend.holds()?;
        let hold =
            |it: &Wanted| Self { name: it.name.clone(), is_wanted, is_due: held.contains(&it.name) != is_wanted };
        Ok(wanted.iter().map(hold).collect())
    }

    pub fn apply(manager: &Manager, all: &[Self]) -> Result<()> {
        [true, false].into_iter().try_for_each(|is_wanted| {
            let due = all.iter().filter(|it| it.is_due && it.is_wanted == is_wanted);
            manager.set_held(&due.map(|it| it.name.clone()).collect::<Vec<_>>(), is_wanted)
        })
    }

    /// The old state and the new.
    pub fn states(&self, manager: &Manager) -> [&'static str; 2] {
        let free = if manager.family == Family::Apt { "install" } else { "" };
        if self.is_wanted { [free, "hold"] } else { ["hold", free] }
    }

    pub fn comment(&self) -> String {
        let what = match (self.is_due, self.is_wanted) {
            (true, true) => "now being held",
            (true, false) => "no longer being held",
            (false, true) => "already set to be held",
            (false, false) => "already set not to be held",
        };
        format!("Package {} is {what}.", self.name)
    }

    pub fn forecast(&self) -> String {
        format!("Package {} is set {}to be held.", self.name, if self.is_wanted { "" } else { "not " })
    }

    fn entry(&self, manager: &Manager) -> (Value, Value) {
        let [old, new] = self.states(manager);
        let changes = if self.is_due { change(old, new) } else { Map::new() };
        let result = map! { "name" => &self.name, "changes" => changes, "result" => true, "comment" => self.comment() };
        (self.name.as_str().into(), result.into())
    }
}

#[derive(FromArgs)]
struct Names {
    name: Option<String>,
    pkgs: Option<Vec<Wanted>>,
    /// As for `pkg.install`. Only the names count.
    sources: Option<Vec<Wanted>>,
}

/// Keeps packages from being upgraded or removed.
#[function("pkg.hold", example = "salt '*' pkg.hold nginx")]
fn hold(place: &Place, #[flatten(name, pkgs, sources)] names: Names) -> Result<Map> {
    set(place, names, true)
}

/// Lets held packages change again.
#[function("pkg.unhold", example = "salt '*' pkg.unhold nginx")]
fn unhold(place: &Place, #[flatten(name, pkgs, sources)] names: Names) -> Result<Map> {
    set(place, names, false)
}

fn set(place: &Place, names: Names, is_wanted: bool) -> Result<Map> {
    let manager = Manager::plain(place)?;
    let wanted = manager.named(Wanted::all(names.name.as_deref(), None, names.pkgs.or(names.sources))?)?;
    if wanted.is_empty() {
        return Err(Error::Invocation("One of name, pkgs, or sources must be specified.".into()));
    }
    let holds = Hold::plan(&manager, &wanted, is_wanted)?;
    Hold::apply(&manager, &holds).map(|()| holds.iter().map(|it| it.entry(&manager)).collect())
}

#[derive(FromArgs)]
struct HeldArgs {
    name: String,
    pkgs: Option<Vec<Wanted>>,
    /// Let go of all others.
    #[default(false)]
    replace: bool,
}

#[derive(FromArgs)]
struct UnheldArgs {
    name: String,
    pkgs: Option<Vec<Wanted>>,
    /// Let go of every package.
    #[default(false)]
    all: bool,
}

macro_rules! holding {
    ($($state:ident, $name:literal, $summary:literal, $args:ident, $rest:ident, $is_wanted:literal;)*) => {$(
        struct $state;

        impl State for $state {
            const NAMES: &[&str] = &[$name];
            const SUMMARY: &str = $summary;
            const LACKING: &[&str] = &["version"];
            const OTHERS: Others = Others::Warned;
            type Args = $args;
            type Plan = Vec<Hold>;

            fn plan(stage: &Stage, args: $args) -> Result<Planned<Vec<Hold>>> {
                let wanted = args.pkgs.unwrap_or_else(|| vec![Wanted::new(&args.name, None)]);
                plan(&Manager::plain(stage.place)?, wanted, $is_wanted, args.$rest)
            }

            fn describe(holds: Vec<Hold>) -> Report {
                let verb = |it: &Hold| if it.is_wanted { "held" } else { "unheld" };
                let lines = holds.iter().map(|it| format!("The following package would be {}: {}", verb(it), it.name));
                Report::would(lines.collect::<Vec<_>>().join("\n"), Map::new())
            }

            fn apply(stage: &Stage, holds: Vec<Hold>) -> Result<Report> {
                apply(&Manager::plain(stage.place)?, &holds)
            }
        }
    )*};
}

holding! {
    Held, "pkg.held", "Packages are held at their versions.", HeldArgs, replace, true;
    Unheld, "pkg.unheld", "Packages are not held.", UnheldArgs, all, false;
}

fn plan(manager: &Manager, wanted: Vec<Wanted>, is_wanted: bool, frees_others: bool) -> Result<Planned<Vec<Hold>>> {
    let mut holds = Hold::plan(manager, &manager.named(wanted)?, is_wanted)?;
    let mut others = if frees_others { manager.backend.holds()? } else { Vec::new() };
    others.retain(|name| holds.iter().all(|it| it.name != *name));
    holds.extend(others.into_iter().map(|name| Hold { name, is_wanted: false, is_due: true }));
    holds.retain(|it| it.is_due);
    Ok(if holds.is_empty() { Planned::right("No changes made") } else { Planned::Change(holds) })
}

fn apply(manager: &Manager, holds: &[Hold]) -> Result<Report> {
    Hold::apply(manager, holds)?;
    let line = |it: &Hold| if it.is_wanted { format!("Package {} is now being held", it.name) } else { it.comment() };
    let comment = holds.iter().map(line).collect::<Vec<_>>().join("\n");
    Ok(Report::done(comment, holds.iter().map(|it| it.entry(manager)).collect()))
}
