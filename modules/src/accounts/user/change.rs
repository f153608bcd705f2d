//! The functions that change one thing about a user.

use sylvite_common::function::{Function, Result, Unsupported};
use sylvite_common::functions;
use sylvite_macros::function;
use sylvite_render::Place;

use super::{GECOS, gecos, gecos_of};
use crate::accounts::change_account;
use crate::host::{Tool, find_user};
use crate::system::words::{Commas, Field, Name, join};

pub const FUNCTIONS: &[Function] = functions![
    chuid,
    chgid,
    chshell,
    chhome,
    chgroups,
    rename,
    chfullname,
    chroomnumber,
    chworkphone,
    chhomephone,
    chother,
];

/// Changes a user's id, and with it the owner of what is in the home.
#[function("user.chuid", example = "salt '*' user.chuid ann 4000")]
fn chuid(place: &Place, name: Name, uid: u32, _root: Unsupported) -> Result<bool> {
    usermod(place, &name, &["-u", &uid.to_string()])
}

/// Changes a user's primary group.
#[function("user.chgid", example = "salt '*' user.chgid ann 100")]
fn chgid(place: &Place, name: Name, gid: Name, _root: Unsupported) -> Result<bool> {
    usermod(place, &name, &["-g", &gid])
}

/// Changes a user's shell.
#[function("user.chshell", example = "salt '*' user.chshell ann /bin/zsh")]
fn chshell(place: &Place, name: Name, shell: Field, _root: Unsupported) -> Result<bool> {
    usermod(place, &name, &["-s", &shell])
}

/// Changes a user's home.
#[function("user.chhome", example = "salt '*' user.chhome ann /srv/ann persist=True")]
fn chhome(
    place: &Place,
    name: Name,
    home: Field,
    /// Moves the old home there.
    #[default(false)]
    persist: bool,
    _root: Unsupported,
) -> Result<bool> {
    change_account(place, Tool::new("usermod").args(["-d", &home]).flag("-m", persist), &name)
}

/// Sets the groups that a user is in, beside the primary one.
#[function("user.chgroups", example = "salt '*' user.chgroups ann adm,sudo append=True")]
fn chgroups(
    place: &Place,
    name: Name,
    groups: Commas<Name>,
    /// Keeps the others.
    #[default(false)]
    append: bool,
    _root: Unsupported,
) -> Result<bool> {
    change_account(place, Tool::new("usermod").args(["-G", &join(groups.0, ",")]).flag("-a", append), &name)
}

/// Changes a user's name.
#[function("user.rename", example = "salt '*' user.rename ann anna")]
fn rename(place: &Place, name: Name, new_name: Name, _root: Unsupported) -> Result<bool> {
    usermod(place, &name, &["-l", &new_name])
}

/// Declares functions that each change one part of the comment.
macro_rules! parts {
    ($($function:ident($part:ident), $name:tt, $doc:tt, $example:tt;)*) => {$(
        #[doc = $doc]
        #[function($name, example = $example)]
        fn $function(place: &Place, name: Name, $part: Option<Field>, _root: Unsupported) -> Result<bool> {
            let given = GECOS.map(|key| (key == stringify!($part)).then(|| $part.as_deref().unwrap_or_default()));
            usermod(place, &name, &["-c", &gecos(given, &gecos_of(&find_user(&name)?))?])
        }
    )*};
}

parts! {
    chfullname(fullname), "user.chfullname", "Changes a user's full name.", "salt '*' user.chfullname ann 'Ann Lee'";
    chroomnumber(roomnumber), "user.chroomnumber", "Changes a user's room.", "salt '*' user.chroomnumber ann 12";
    chworkphone(workphone), "user.chworkphone", "Changes a user's phone at work.", "salt '*' user.chworkphone ann 555";
    chhomephone(homephone), "user.chhomephone", "Changes a user's phone at home.", "salt '*' user.chhomephone ann 556";
    chother(other), "user.chother", "Changes the rest of a user's comment.", "salt '*' user.chother ann ops";
}

fn usermod(place: &Place, name: &str, words: &[&str]) -> Result<bool> {
    change_account(place, Tool::new("usermod").args(words), name)
}
