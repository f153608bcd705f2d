//! `service.masked` and `service.unmasked`.

use sylvite_common::function::Result;
use sylvite_common::{Map, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Planned, Report, Stage, State, StateFunction, states};

use super::init::{self, Init, require_systemd};
use super::systemd::Systemd;

pub const STATES: &[StateFunction] = states![Masked<true>, Masked<false>];

pub struct Mask {
    name: String,
    runtime: bool,
    is_wanted: bool,
    pub is_due: bool,
}

impl Mask {
    pub fn plan(systemd: &Systemd, name: &str, runtime: bool, is_wanted: bool) -> Result<Self> {
        Ok(Self { name: name.into(), runtime, is_wanted, is_due: systemd.is_masked(name, runtime)? != is_wanted })
    }

    pub fn apply(&self, init: &dyn Init) -> Result<()> {
        require_systemd(init)?.set_masked(&self.name, self.runtime, self.is_wanted)
    }

    pub fn comment(&self) -> String {
        let tense = match (self.is_due, self.is_wanted) {
            (true, _) => "was",
            (false, true) => "is already",
            (false, false) => "was already",
        };
        format!("Service {} {tense} {}", self.name, self.word(self.is_wanted))
    }

    pub fn forecast(&self) -> String {
        if self.is_due {
            format!("Service {} would be {}", self.name, self.word(self.is_wanted))
        } else {
            self.comment()
        }
    }

    fn word(&self, is_masked: bool) -> String {
        format!("{}{}masked", if self.runtime { "runtime " } else { "" }, if is_masked { "" } else { "un" })
    }

    fn changes(&self) -> Map {
        map! { self.word(true) => map! { "old" => !self.is_wanted, "new" => self.is_wanted } }
    }
}

struct Masked<const IS_WANTED: bool>;

#[derive(FromArgs)]
struct Args {
    name: String,
    /// The mask in question lasts only until the next boot.
    #[default(false)]
    runtime: bool,
}

impl<const IS_WANTED: bool> State for Masked<IS_WANTED> {
    const NAMES: &'static [&'static str] = if IS_WANTED { &["service.masked"] } else { &["service.unmasked"] };
    const SUMMARY: &'static str =
        if IS_WANTED { "A unit of systemd cannot be started." } else { "A unit of systemd is not masked." };
    type Args = Args;
    type Plan = Mask;

    fn plan(stage: &Stage, Args { name, runtime }: Args) -> Result<Planned<Mask>> {
        let init = init::of(stage.place)?;
        let systemd = init.systemd().ok_or("Service masking not available on this minion")?;
        let mask = Mask::plan(systemd, &name, runtime, IS_WANTED)?;
        Ok(if mask.is_due { Planned::Change(mask) } else { Planned::right(mask.comment()) })
    }

    fn describe(mask: Mask) -> Report {
        Report::would(mask.forecast(), mask.changes())
    }

    fn apply(stage: &Stage, mask: Mask) -> Result<Report> {
        mask.apply(&*init::of(stage.place)?).map(|()| Report::done(mask.comment(), mask.changes()))
    }
}
