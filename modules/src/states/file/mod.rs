//! `file.*`.

mod accumulated;
mod adding;
mod clean;
mod content;
mod directory;
mod editing;
mod managed;
mod moving;
mod presence;
mod recurse;
mod serialize;
mod symlink;
mod wish;

use std::marker::PhantomData;

use sylvite_common::capability::Host;
use sylvite_common::function::{FromArgs, Param, Result};
use sylvite_common::{Map, Value};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Report, Stage, State, StateFunction, states};

use crate::file::accounts::{Account, Kind, Who};
use crate::file::path::FilePath;
use crate::file::perms::{self, Mode, Wanted};

pub const STATES: &[StateFunction] = states![
    Of<accumulated::Accumulated>,
    Of<adding::Append>,
    Of<adding::Prepend>,
    Of<directory::Directory>,
    Of<editing::BlockReplace>,
    Of<editing::CommentOut>,
    Of<editing::KeyValues>,
    Of<editing::OneLine>,
    Of<editing::Replacing>,
    Of<editing::Uncomment>,
    Of<managed::Managed>,
    Of<moving::Copy>,
    Of<moving::Rename>,
    Of<presence::Absent>,
    Of<presence::Exists>,
    Of<presence::Missing>,
    Of<presence::Touch>,
    Of<recurse::Recurse>,
    Of<serialize::Serialize>,
    Of<symlink::Symlink>,
];

/// A state that is its own arguments.
trait FileState: FromArgs {
    const NAMES: &[&str];
    const LACKING: &[&str] = &[];
    const OTHERS: Others = Others::Refused;

    fn plan(self, stage: &Stage) -> Result<Plan>;
}

struct Of<S>(PhantomData<S>);

type Plan = Planned<Change>;
type Work = Box<dyn FnOnce(&Stage) -> Result<Report>>;

/// What was found to differ, and the work that mends it.
struct Change {
    dry: Report,
    work: Work,
}

impl<S: FileState> State for Of<S> {
    const NAMES: &[&str] = S::NAMES;
    const LACKING: &[&str] = S::LACKING;
    const OTHERS: Others = S::OTHERS;
    type Args = S;
    type Plan = Change;

    fn plan(stage: &Stage, args: S) -> Result<Plan> {
        args.plan(stage)
    }

    fn describe(change: Change) -> Report {
        change.dry
    }

    fn apply(stage: &Stage, change: Change) -> Result<Report> {
        (change.work)(stage)
    }
}

fn change(would: String, changes: Map, work: impl FnOnce(&Stage) -> Result<Report> + 'static) -> Result<Plan> {
    Ok(Planned::Change(Change { dry: Report::would(would, changes), work: Box::new(work) }))
}

fn carry_out(plan: Plan, stage: &Stage) -> Result<Report> {
    match plan {
        Planned::Settled(report) => Ok(report),
        Planned::Change(change) => (change.work)(stage),
    }
}

/// Changes whichever report the plan comes to.
fn amended(plan: Plan, amend: impl Fn(Report) -> Report + 'static) -> Plan {
    match plan {
        Planned::Settled(report) => Planned::Settled(amend(report)),
        Planned::Change(Change { dry, work }) => {
            Planned::Change(Change { dry: amend(dry), work: Box::new(move |stage| work(stage).map(amend)) })
        }
    }
}

fn umask(stage: &Stage) -> u32 {
    stage.umask().unwrap_or_else(perms::umask)
}

fn option<'a>(stage: &'a Stage, name: &str) -> Option<&'a Value> {
    stage.place.get::<dyn Host>().ok()?.opts().get(name).filter(|value| value.is_truthy())
}

#[derive(FromArgs)]
struct Named {
    name: FilePath,
}

#[derive(FromArgs)]
struct Owner {
    #[default(())]
    user: Account,
    /// Another name for `user`.
    #[default(())]
    owner: Account,
    #[default(())]
    group: Account,
}

impl Owner {
    fn with(&self, mode: Option<Mode>) -> Wanted {
        Wanted { user: self.user.0.clone().or(self.owner.0.clone()), group: self.group.0.clone(), mode }
    }
}

/// The user is by default the minion's, and the group that user's own.
fn with_usual_owner(wanted: Wanted) -> Result<Wanted> {
    let user = wanted.user.unwrap_or_else(|| Who::of(Kind::User, nix::unistd::geteuid().as_raw()));
    let group = if wanted.group.is_some() { wanted.group } else { user.group()? };
    Ok(Wanted { user: Some(user), group, mode: wanted.mode })
}

/// Declares a state's arguments as those of several structs.
macro_rules! arguments {
    ($state:ident($($part:ty),*)) => {
        pub(super) struct $state($($part),*);

        impl sylvite_common::function::FromArgs for $state {
            const PARAMS: &[sylvite_common::function::Param] = {
                use sylvite_common::function::FromArgs;
                &super::joined::<{ 0 $(+ <$part as FromArgs>::PARAMS.len())* }>(&[$(<$part as FromArgs>::PARAMS),*])
            };

            fn from_args(args: &mut sylvite_common::function::Args) -> Result<Self> {
                Ok(Self($(<$part as sylvite_common::function::FromArgs>::from_args(args)?),*))
            }
        }
    };
}
use arguments;

const fn joined<const N: usize>(mut parts: &[&[Param]]) -> [Param; N] {
    let (mut all, mut at) = ([parts[0][0]; N], 0);
    while let [part, rest @ ..] = parts {
        all.split_at_mut(at).1.split_at_mut(part.len()).0.copy_from_slice(part);
        (parts, at) = (rest, at + part.len());
    }
    all
}
