//! The states that are about a whole chain, of iptables and of nftables.

use std::marker::PhantomData;

use sylvite_common::Map;
use sylvite_common::function::{Args, FromArgs, Param, Result};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage};

use super::chain::{Chain, Filter};
use super::rules::{Save, changed};
use crate::states::whole::{Plan, Whole, change, later};

/// A state of either tool, with these arguments.
pub struct For<F, A>(A, PhantomData<F>);

#[derive(FromArgs)]
pub struct Policy {
    name: String,
    #[default("filter")]
    table: String,
    #[default("ipv4")]
    family: String,
    chain: String,
    policy: String,
    #[default(false)]
    save: Save,
    /// The file for `save`.
    save_filename: Option<String>,
}

#[derive(FromArgs)]
pub struct Flush {
    name: String,
    #[default("filter")]
    table: String,
    #[default("ipv4")]
    family: String,
    /// By default all of the table's.
    #[default("")]
    chain: String,
    #[default(false)]
    ignore_absence: bool,
    #[default(false)]
    save: Save,
}

#[derive(FromArgs)]
pub struct Named {
    name: String,
    #[default("filter")]
    table: String,
    #[default("ipv4")]
    family: String,
}

impl<F, A: FromArgs> FromArgs for For<F, A> {
    const PARAMS: &[Param] = A::PARAMS;

    fn from_args(args: &mut Args) -> Result<Self> {
        A::from_args(args).map(|own| Self(own, PhantomData))
    }
}

impl<F: Filter> Whole for For<F, Policy> {
    const NAMES: &[&str] = &[F::STATES[3]];
    const SUMMARY: &str = "Keeps what a chain does with a packet that no rule decides.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Policy { name, table, family, chain, policy, save, save_filename } = self.0;
        let save = if let Save::To(None) = save { Save::To(save_filename) } else { save };
        let about = format!("{} default policy for chain {chain} on table {table} for {family}", F::TOOL);
        let (would, chain) =
            (format!("{about} needs to be set to {policy}"), Chain::new(stage.place, &family, &table, &chain));
        match F::policy(&chain) {
            Err(why) => later(would, why),
            Ok(Some(now)) if now.eq_ignore_ascii_case(&policy) => {
                save.keep_up::<F>(chain, format!("{about} already set to {policy}"))
            }
            Ok(_) => change(would, Map::new(), move |_| {
                F::set_policy(&chain, &policy)?;
                let verb = |file: Option<&str>| if file.is_some() { "Set and saved" } else { "Set" };
                Ok(save.after::<F>(&chain, &name, |file| {
                    format!("{} default policy for {} to {policy} family {family}", verb(file), chain.name)
                }))
            }),
        }
    }
}

impl<F: Filter> Whole for For<F, Flush> {
    const NAMES: &[&str] = &[F::STATES[4]];
    const SUMMARY: &str = "Removes all rules of a chain or a table, on every run.";
    const OTHERS: Others = Others::Warned;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Flush { name, table, family, chain, ignore_absence, save } = self.0;
        let would = format!("{} rules in {name} table {table} chain {family} family needs to be flushed", F::TOOL);
        let done = format!("Flush {} rules in {table} table {chain} chain {family} family", F::TOOL);
        let chain = Chain::new(stage.place, &family, &table, &chain);
        change(would, Map::new(), move |_| {
            if !ignore_absence || F::exists(&chain)? {
                F::flush(&chain)?;
            }
            Ok(save.after::<F>(&chain, &name, |_| done.clone()))
        })
    }
}

impl<F: Filter> Whole for For<F, Named> {
    const NAMES: &[&str] = &[F::STATES[5]];
    const SUMMARY: &str = "Removes a chain with its rules, unless another chain jumps to it.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let (Named { name, table, family }, tool) = (&self.0, F::TOOL);
        let (would, chain) =
            (format!("{tool} {name} chain in {table} table needs to be removed {family}"), self.0.chain(stage)?);
        let done =
            Report::done(format!("{tool} {name} chain in {table} table delete success for {family}"), changed(name));
        match F::exists(&chain) {
            Err(why) => later(would, why),
            Ok(false) => {
                Ok(Planned::right(format!("{tool} {name} chain is already absent in {table} table for {family}")))
            }
            Ok(true) => change(would, Map::new(), move |_| F::remove(&chain).map(|()| done)),
        }
    }
}

impl Named {
    fn chain(&self, stage: &Stage) -> Result<Chain> {
        Chain::named(stage.place, &self.family, &self.table, Some(self.name.clone()))
    }

    /// The plan of `chain_present`.
    pub fn present<F: Filter>(&self, stage: &Stage, make: impl FnOnce(&Chain) -> Result<()> + 'static) -> Result<Plan> {
        let (Self { name, table, family }, tool, chain) = (self, F::TOOL, self.chain(stage)?);
        let would = format!("{tool} {name} chain in {table} table needs to be set for {family}");
        let done =
            Report::done(format!("{tool} {name} chain in {table} table create success for {family}"), changed(name));
        match F::exists(&chain) {
            Err(why) => later(would, why),
            Ok(true) => {
                Ok(Planned::right(format!("{tool} {name} chain is already exist in {table} table for {family}")))
            }
            Ok(false) => change(would, Map::new(), move |_| make(&chain).map(|()| done)),
        }
    }
}
