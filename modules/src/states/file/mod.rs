//! `file.*`.

mod accumulated;
mod adding;
mod clean;
mod content;
mod directory;
mod editing;
#[cfg(test)]
mod limits;
mod managed;
mod moving;
mod presence;
mod recurse;
mod serialize;
mod symlink;
mod wish;

use sylvite_common::Value;
use sylvite_common::capability::Host;
use sylvite_common::function::Result;
use sylvite_macros::FromArgs;
use sylvite_state::{Stage, StateFunction, states};

use super::whole::{Change, Of, Plan, Whole, amended, arguments, carry_out, change};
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
