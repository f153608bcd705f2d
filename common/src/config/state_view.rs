//! How the results of a state run are shown.

use std::str::FromStr;

use super::options::Options;
use super::parse;
use crate::Value;

#[derive(Clone, Copy, Debug)]
pub struct StateView {
    pub output: StateOutput,
    /// Whether the states that were already right are shown.
    pub verbose: bool,
    /// Whether times are shown.
    pub profile: bool,
    /// Under [`Detail::Filter`], the results that get one line, and those that get none.
    pub terse: Results,
    pub exclude: Results,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct StateOutput {
    pub detail: Detail,
    /// Whether a state goes by its id alone.
    pub by_id: bool,
}

/// Which states are shown in full, and not in one line.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Detail {
    #[default]
    Full,
    Terse,
    /// Those that failed.
    Mixed,
    Changes,
    Filter,
}

/// Some of True, False and None.
#[derive(Clone, Copy, Debug, Default)]
pub struct Results([bool; 3]);

impl Default for StateView {
    fn default() -> Self {
        let (output, terse, exclude) = Default::default();
        Self { output, verbose: true, profile: true, terse, exclude }
    }
}

impl StateView {
    pub(super) fn read(options: &mut Options) -> Self {
        Self {
            output: options.get("state_output", |value| parse::text(value)?.parse()).unwrap_or_default(),
            verbose: options.flag("state_verbose", true) & !options.flag("state_output_diff", false),
            profile: options.flag("state_output_profile", true),
            terse: options.get("state_output_terse", Results::read).unwrap_or_default(),
            exclude: options.get("state_output_exclude", Results::read).unwrap_or_default(),
        }
    }
}

impl FromStr for StateOutput {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        use Detail::{Changes, Filter, Full, Mixed, Terse};
        let name = name.to_lowercase();
        let names = [("full", Full), ("terse", Terse), ("mixed", Mixed), ("changes", Changes), ("filter", Filter)];
        let detail = parse::choice(&name.strip_suffix("_id").unwrap_or(&name).into(), &names)?;
        Ok(Self { detail, by_id: name.ends_with("_id") })
    }
}

impl Results {
    pub fn has(self, result: Option<bool>) -> bool {
        self.0[result.map_or(2, usize::from)]
    }

    fn read(value: &Value) -> Result<Self, String> {
        let mut results = Self::default();
        for text in value.as_list().unwrap_or(std::slice::from_ref(value)).iter().map(Value::py_str) {
            for name in text.split(',') {
                results.0[parse::choice(&name.trim().into(), &[("False", 0), ("True", 1), ("None", 2)])?] = true;
            }
        }
        Ok(results)
    }
}
