//! `sylvite profile`: tries a device profile with no device at hand.

use std::path::PathBuf;

use sylvite_common::files::read_text;
use sylvite_common::yaml;
use sylvite_device::{Kind, Library, Profile, Recording};
use sylvite_proxy::KINDS;

use crate::failure::{Context, Exit, Failure, code};
use crate::flags::Invocation;
use crate::output::print;
use crate::output::text::{clean, count};

/// Checks device profiles, and shows those that ship.
#[derive(clap::Parser)]
enum Flags {
    /// Check a profile, and play recorded exchanges through it
    Test {
        /// A file, or the name of a profile that ships
        profile: String,
        /// Files of recordings, as `device.record` returns them
        recordings: Vec<PathBuf>,
    },
    /// Print a file that ships, or list them all
    Show { name: Option<String> },
}

pub fn main(invocation: Invocation) -> Exit {
    match invocation.parse(&[]) {
        Flags::Test { profile, recordings } => test(&profile, &recordings),
        Flags::Show { name } => show(name.as_deref()),
    }
}

fn test(name: &str, files: &[PathBuf]) -> Exit {
    let (profile, kind) = Library::new(KINDS, Vec::new()).load(name)?;
    let (mut played, mut failed) = (0, 0);
    for file in files {
        let text = read_text(file).context(format_args!("cannot read {}", file.display()))?;
        for recording in Recording::parse_all(&file.display().to_string(), &text)? {
            let (is_right, lines) = play(&recording, &profile, kind);
            let verdict = if is_right { "ok" } else { "FAILED" };
            let details: String = lines.iter().map(|line| format!("\n    {}", clean(line))).collect();
            print(&format!("{}: {verdict}{details}", clean(&recording.function)))?;
            (played, failed) = (played + 1, failed + usize::from(!is_right));
        }
    }
    print(&format!(
        "The profile {} is sound. {} played, {failed} failed.",
        clean(&profile.name),
        count(played, "recording")
    ))?;
    Ok(if failed == 0 { code::OK } else { code::FAILED })
}

/// A recording that expects nothing has its result shown.
fn play(recording: &Recording, profile: &Profile, kind: &Kind) -> (bool, Vec<String>) {
    match recording.play(profile, kind) {
        Ok(out) if recording.expect.is_none() => (true, yaml::dump(&out).lines().map(str::to_owned).collect()),
        Ok(out) => {
            let differences = recording.differences(&out);
            (differences.is_empty(), differences)
        }
        Err(error) => (false, vec![error.to_string()]),
    }
}

fn show(name: Option<&str>) -> Exit {
    let mut files = KINDS.iter().flat_map(|kind| kind.files.iter().map(|(file, text)| (kind.name, *file, *text)));
    let text = match name {
        None => files.map(|(driver, file, _)| format!("{file:<40}{driver}\n")).collect(),
        Some(name) => {
            let found = files.find(|(_, file, _)| *file == name || file.strip_suffix(".yaml") == Some(name));
            found
                .ok_or_else(|| Failure::new(format!("no file {name} ships; `sylvite profile show` lists them")))?
                .2
                .to_owned()
        }
    };
    print(text.trim_end()).map(|()| code::OK)
}
