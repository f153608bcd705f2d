//! The states `append`, `insert` and `delete`, of iptables and of nftables.

use std::marker::PhantomData;

use sylvite_common::function::{Args, FromArg, FromArgs, Param, Result};
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage};

use super::chain::{Chain, Edit, Filter, is_written, needed, text_of, write};
use crate::states::whole::{Change, Plan, Whole, carry_out, change, later};

/// `EDIT` is the place of its name in [`Filter::STATES`].
pub struct Rules<F, const EDIT: usize>(Own, PhantomData<F>);

/// Any other argument is a part of the rule, as `dport` and `jump` are.
#[derive(FromArgs)]
struct Own {
    name: String,
    #[default("filter")]
    table: String,
    chain: Option<String>,
    #[default("ipv4")]
    family: String,
    /// For iptables a rule's number, which counts from the end if it is negative. For nftables it is a rule's handle.
    position: Option<Value>,
    #[default(false)]
    save: Save,
    /// Several rules, each a map of these same arguments.
    rules: Option<Vec<Map>>,
}

/// A `save` argument: True writes all rules to the usual file, and a path to that one.
#[derive(Clone)]
pub enum Save {
    No,
    To(Option<String>),
}

impl<F, const EDIT: usize> FromArgs for Rules<F, EDIT> {
    const PARAMS: &[Param] = Own::PARAMS;

    fn from_args(args: &mut Args) -> Result<Self> {
        Own::from_args(args).map(|own| Self(own, PhantomData))
    }
}

impl<F: Filter, const EDIT: usize> Whole for Rules<F, EDIT> {
    const NAMES: &[&str] = &[F::STATES[EDIT]];
    const SUMMARY: &str = [
        "Adds a rule at the end of a chain that lacks it.",
        "Adds a rule at a position in a chain that lacks it.",
        "Removes a rule from a chain.",
    ][EDIT];
    const OTHERS: Others = Others::Taken;

    fn plan(mut self, stage: &Stage) -> Result<Plan> {
        let edit = [Edit::Append, Edit::Insert, Edit::Delete][EDIT];
        match self.0.rules.take() {
            Some(rules) => self.0.plan_all::<F>(stage, edit, rules),
            None => self.0.plan::<F>(stage, edit, crate::states::others(stage, Own::PARAMS)),
        }
    }
}

impl Own {
    fn plan<F: Filter>(self, stage: &Stage, edit: Edit, fields: Map) -> Result<Plan> {
        let Self { name, family, save, position, .. } = &self;
        let chain = Chain::new(stage.place, family, &self.table, &needed("Chain", self.chain.clone())?);
        let rule = F::rule(&chain, fields)?;
        let shown = F::shown(&chain, edit, &position.as_ref().map(text_of).unwrap_or_default(), &rule);
        let position = position.clone().filter(|_| edit != Edit::Append).map(i64::from_arg).transpose();
        let position = position.map_err(|why| format!("Argument 'position' {why}"))?;
        let about = |what: &str| match edit {
            Edit::Append => format!("{} rule for {name} {what} ({shown}) for {family}", F::TOOL),
            _ => format!("{} rule for {name} {what} for {family} ({shown})", F::TOOL),
        };
        let would = about(if edit == Edit::Delete { "needs to be deleted" } else { "needs to be set" });
        let by_position = position.filter(|_| edit == Edit::Delete && rule.is_empty());
        let is_held =
            if by_position.is_some() { Ok(true) } else { F::holds(&chain, &needed("Rule", Some(rule.clone()))?) };
        match (edit, is_held) {
            (_, Err(why)) => return later(would, why),
            (Edit::Delete, Ok(false)) => return save.keep_up::<F>(chain, about("already absent")),
            (Edit::Append | Edit::Insert, Ok(true)) => return save.keep_up::<F>(chain, about("already set")),
            _ => {}
        }
        change(would, Map::new(), move |_| {
            match (edit, by_position) {
                (Edit::Append, _) => F::append(&chain, &rule),
                (Edit::Insert, _) => F::insert(&chain, position, &rule),
                (Edit::Delete, None) => F::delete(&chain, &rule),
                (Edit::Delete, Some(position)) => F::delete_at(&chain, position),
            }?;
            Ok(self.save.after::<F>(&chain, &self.name, |file| self.done::<F>(edit, &shown, file)))
        })
    }

    fn done<F: Filter>(&self, edit: Edit, shown: &str, file: Option<&str>) -> String {
        let (Self { name, family, .. }, tool) = (self, F::TOOL);
        let verb = if edit == Edit::Delete { "Deleted" } else { "Set" };
        match file {
            Some(file) => {
                format!("{verb} and saved {tool} rule {name} for {family}\n{shown}\nWrote 1 lines to \"{file}\"")
            }
            None if edit == Edit::Delete => format!("Delete {tool} rule for {name} {shown}"),
            None => format!("Set {tool} rule for {name} to: {shown} for {family}"),
        }
    }

    /// What a rule leaves open of its name, table, chain, family and `save` is as the state has it.
    fn plan_all<F: Filter>(self, stage: &Stage, edit: Edit, rules: Vec<Map>) -> Result<Plan> {
        let shared =
            map! { "name" => self.name, "table" => self.table, "chain" => self.chain, "family" => self.family };
        let plan = move |stage: &Stage, rule: &Map| {
            let mut fields = shared.clone();
            fields.extend(
                stage.low.get("save").map(|save| ("save".into(), save.clone())).into_iter().chain(rule.clone()),
            );
            let own = Self::from_args(&mut Args::by_name(Self::PARAMS, &fields)?)?;
            fields.retain(|key, _| !Self::PARAMS.iter().any(|param| key.as_str() == Some(param.name)));
            own.plan::<F>(stage, edit, fields)
        };
        let foreseen = rules.iter().map(|rule| match plan(stage, rule)? {
            Planned::Settled(report) | Planned::Change(Change { dry: report, .. }) => Ok(report),
        });
        let dry = together(foreseen.collect::<Result<_>>()?);
        // Each is planned again, since the one before may have changed what it finds.
        let work = move |stage: &Stage| {
            let mut reports: Vec<Report> = Vec::new();
            for rule in &rules {
                let report = plan(stage, rule).and_then(|plan| carry_out(plan, stage));
                reports.push(report.unwrap_or_else(|why| Report::failed(why.to_string(), Map::new())));
                // The next may be the one that drops what this should have let in.
                if reports.last().is_some_and(Report::has_failed) {
                    break;
                }
            }
            Ok(together(reports))
        };
        Ok(Planned::Change(Change { dry, work: Box::new(work) }))
    }
}

fn together(reports: Vec<Report>) -> Report {
    let names: Vec<_> = reports.iter().filter_map(|it| it.changes.get("locale").cloned()).collect();
    let comment = reports.iter().map(|it| &*it.comment).collect::<Vec<_>>().join("\n");
    let changes = (!names.is_empty()).then(|| ("locale".into(), names.into())).into_iter().collect();
    let result = reports.iter().map(|it| it.result).find(|it| *it != Some(true)).unwrap_or(Some(true));
    Report { result, ..Report::done(comment, changes) }
}

/// Salt's firewall states all have their name under this key.
pub fn changed(name: &str) -> Map {
    map! { "locale" => name }
}

impl Save {
    /// The report of a change that has been made. `comment` is told the file, if one was written.
    pub fn after<F: Filter>(&self, chain: &Chain, name: &str, comment: impl Fn(Option<&str>) -> String) -> Report {
        let Self::To(file) = self else { return Report::done(comment(None), changed(name)) };
        match F::dump(chain, file.as_deref()).and_then(|(file, rules)| write(&file, &rules).map(|()| file)) {
            Ok(file) => Report::done(comment(Some(&file)), changed(name)),
            Err(why) => Report::failed(format!("{}\nFailed to save: {why}", comment(None)), changed(name)),
        }
    }

    /// For a chain that is right, while the file may be behind. As in Salt, saving alone is no change.
    pub fn keep_up<F: Filter>(&self, chain: Chain, comment: String) -> Result<Plan> {
        let Self::To(file) = self else { return Ok(Planned::right(comment)) };
        let (file, rules) = F::dump(&chain, file.as_deref())?;
        if is_written(&file, &rules) {
            return Ok(Planned::right(comment));
        }
        let dry = Report::done(format!("{comment}\nThe rules would be saved to {file}"), Map::new());
        let saved = Report::done(format!("{comment}\nSaved the rules to {file}"), Map::new());
        Ok(Planned::Change(Change { dry, work: Box::new(move |_| write(&file, &rules).map(|()| saved)) }))
    }
}

impl FromArg for Save {
    fn from_arg(value: Value) -> Result<Self, String> {
        match value.as_str().filter(|path| path.starts_with('/')) {
            Some(path) => Ok(Self::To(Some(path.into()))),
            None if bool::from_arg(value.clone()).map_err(|_| "must be True, False or an absolute path")? => {
                Ok(Self::To(None))
            }
            None => Ok(Self::No),
        }
    }
}
