//! The states of `nftables` that make chains and tables.

use sylvite_common::Map;
use sylvite_common::function::Result;
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage, StateFunction, states};

use super::{Nftables, make};
use crate::firewall::chain::{Chain, Filter};
use crate::firewall::chains::{Flush, For, Named, Policy};
use crate::firewall::rules::{Rules, changed};
use crate::states::whole::{Of, Plan, Whole, arguments, change, later};

pub const STATES: &[StateFunction] = states![
    Of<Rules<Nftables, 0>>,
    Of<Rules<Nftables, 1>>,
    Of<Rules<Nftables, 2>>,
    Of<For<Nftables, Policy>>,
    Of<For<Nftables, Flush>>,
    Of<For<Nftables, Named>>,
    Of<ChainPresent>,
    Of<TablePresent>,
    Of<TableAbsent>,
];

#[derive(FromArgs)]
struct Hook {
    /// With `hook` and `priority` it makes a base chain, which packets enter.
    table_type: Option<String>,
    hook: Option<String>,
    priority: Option<String>,
}

#[derive(FromArgs)]
struct Table {
    name: String,
    #[default("ipv4")]
    family: String,
}

arguments!(ChainPresent(Named, Hook));
arguments!(TablePresent(Table));
arguments!(TableAbsent(Table));

impl Whole for ChainPresent {
    const NAMES: &[&str] = &["nftables.chain_present"];
    const SUMMARY: &str = "Makes a chain unless the table has one of that name.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Hook { table_type, hook, priority } = self.1;
        self.0.present::<Nftables>(stage, |chain| make(chain, [table_type, hook, priority]))
    }
}

impl Whole for TablePresent {
    const NAMES: &[&str] = &["nftables.table_present"];
    const SUMMARY: &str = "Keeps a table.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        self.0.plan(stage, true, ["already exists in", "created in"])
    }
}

impl Whole for TableAbsent {
    const NAMES: &[&str] = &["nftables.table_absent"];
    const SUMMARY: &str = "Removes a table with all that it holds.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        self.0.plan(stage, false, ["is already absent from", "deleted from"])
    }
}

impl Table {
    fn plan(self, stage: &Stage, is_wanted: bool, [right, verb]: [&str; 2]) -> Result<Plan> {
        let about = |what: &str| format!("nftables table {} {what} family {}", self.name, self.family);
        let (table, would) =
            (Chain::new(stage.place, &self.family, &self.name, ""), about(&format!("would be {verb}")));
        let done = Report::done(about(&format!("successfully {verb}")), changed(&self.name));
        match Nftables::exists(&table) {
            Err(why) => later(would, why),
            Ok(exists) if exists == is_wanted => Ok(Planned::right(about(right))),
            Ok(true) => change(would, Map::new(), move |_| Nftables::remove(&table).map(|()| done)),
            Ok(false) => change(would, Map::new(), move |_| make(&table, Default::default()).map(|()| done)),
        }
    }
}
