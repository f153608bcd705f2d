//! The process that asks PAM about one login.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;

use nix::sys::prctl;
use nix::unistd::{self, Group, Uid, User};

use super::{Answer, MAX_MESSAGE, Question, library};
use crate::Refusal;
use crate::support::{unavailable, wrong};

/// Ends a check that hangs after its master has died. It is past the longest timeout.
const LAST_RESORT_SECONDS: u32 = 330;

/// Reads a question from stdin and writes the answer to stdout. It has no rights but those of whoever runs it.
pub fn answer_pam_check() -> io::Result<()> {
    // A module that crashes must not leave the password in a core file.
    prctl::set_dumpable(false)?;
    unistd::alarm::set(LAST_RESORT_SECONDS);
    let question: Question = serde_json::from_reader(io::stdin().take(MAX_MESSAGE))?;
    // Whatever a module prints must not be taken for the answer.
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    unistd::dup2_stdout(File::options().write(true).open("/dev/null")?)?;
    let answer = check(&question).unwrap_or_else(|refusal| match refusal {
        Refusal::Wrong(why) => Answer::Wrong(why + shadow_hint()),
        Refusal::Unavailable(why) => Answer::Unavailable(why + shadow_hint()),
    });
    output.write_all((serde_json::to_string(&answer)? + "\n").as_bytes())
}

fn check(question: &Question) -> Result<Answer, Refusal> {
    // Before PAM, so that nobody can try out root's password here, or lock root out by trying.
    unless_root(&question.name)?;
    // A module may change the name, and the system may know an account by several spellings.
    let name = library::authenticate(question)?;
    Ok(match unless_root(&name)? {
        Some(user) => Answer::Passed { groups: groups(&user)?, name: user.name },
        None => Answer::Passed { name, groups: Vec::new() },
    })
}

/// The account, if the system has one: some modules keep users of their own.
fn unless_root(name: &str) -> Result<Option<User>, Refusal> {
    let user = User::from_name(name).map_err(|why| unavailable(format_args!("cannot look up the account: {why}")))?;
    if name == "root" || user.as_ref().is_some_and(|user| user.uid.is_root()) {
        return Err(wrong("root cannot log in by PAM, under any name"));
    }
    Ok(user)
}

fn groups(user: &User) -> Result<Vec<String>, Refusal> {
    let failed = |why| unavailable(format_args!("cannot look up the account's groups: {why}"));
    let ids =
        unistd::getgrouplist(&CString::new(user.name.as_str()).map_err(unavailable)?, user.gid).map_err(failed)?;
    let groups: Result<Vec<_>, _> = ids.into_iter().map(Group::from_gid).collect();
    Ok(groups.map_err(failed)?.into_iter().flatten().map(|group| group.name).collect())
}

fn shadow_hint() -> &'static str {
    let is_barred = File::open("/etc/shadow").is_err_and(|why| why.kind() == io::ErrorKind::PermissionDenied);
    if is_barred && !Uid::effective().is_root() {
        "; the master's user cannot read /etc/shadow, which local accounts need"
    } else {
        ""
    }
}
