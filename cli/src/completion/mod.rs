//! Completion in a shell. Its script only passes the line to `sylvite complete`, and takes each line printed as text.

mod line;
mod words;

use crate::PROGRAM;
use crate::failure::{Exit, code};
use crate::flags::Invocation;
use crate::output;

/// More than this would be no help, and slow.
const MAX_CANDIDATES: usize = 2000;

/// Prints a script that completes commands, flags, minion ids, functions and their arguments.
///
/// For bash or zsh: source <(sylvite completion bash). For fish: sylvite completion fish | source
#[derive(clap::Parser)]
struct Flags {
    #[arg(value_parser = ["bash", "zsh", "fish"])]
    shell: String,
}

pub fn script(invocation: Invocation) -> Exit {
    let script = match invocation.parse::<Flags>(&[]).shell.as_str() {
        "bash" => include_str!("bash.sh"),
        "zsh" => include_str!("zsh.zsh"),
        _ => include_str!("fish.fish"),
    };
    let names: Vec<_> = [PROGRAM.name].into_iter().chain(PROGRAM.salt_names()).collect();
    output::print(&script.replace("COMMANDS", &names.join(" "))).map(|()| code::OK)
}

/// Its one word is the line up to the cursor.
pub fn complete(invocation: Invocation) -> Exit {
    let typed = invocation.words.first().map(|it| it.to_string_lossy()).unwrap_or_default();
    let Some((mut before, current)) = line::split(&typed) else { return Ok(code::OK) };
    if before.first().is_some_and(|first| base_name(first) == PROGRAM.name) {
        before.remove(0);
    }
    if before.is_empty() {
        return offer(&current, PROGRAM.listed().map(|command| command.0.to_owned()).collect());
    }
    let name = base_name(&before.remove(0)).to_owned();
    let reader = move |flags| offer(&current, words::candidates(&line::Line::read(flags, &before), &current));
    PROGRAM.read_flags(&name, Box::new(reader)).unwrap_or(Ok(code::OK))
}

fn base_name(command: &str) -> &str {
    command.rsplit('/').next().unwrap_or_default()
}

fn offer(current: &str, all: Vec<String>) -> Exit {
    fitting(current, all).iter().try_for_each(|it| output::print(it)).map(|()| code::OK)
}

fn fitting(current: &str, mut all: Vec<String>) -> Vec<String> {
    all.retain(|it| it.starts_with(current));
    all.sort();
    all.dedup();
    all.truncate(MAX_CANDIDATES);
    all
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;

    #[test]
    fn words() {
        up_to(2000, |n| fitting("m", (0..n).map(|it| format!("m{it}")).collect()).len() == n);
    }
}
