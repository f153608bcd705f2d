//! The `options` that trees write for `tar` and `unzip`, neither of which runs.

use sylvite_common::function::Result;
use sylvite_common::glob::Glob;

use super::member::Member;
use super::reading::Format;
use crate::shell_words;

/// These ask for what happens anyway.
const NEEDLESS: &str =
    "--extract --verbose --gzip --gunzip --bzip2 --xz --zstd --auto-compress --overwrite --same-owner
    --preserve-permissions --same-permissions --wildcards";

/// Which members are extracted, and as what.
#[derive(Default)]
pub struct Choice {
    pub strip: usize,
    /// Patterns as tar takes them, for any run of steps in a name.
    pub excluded: Vec<Glob>,
    /// Whole names.
    pub left_out: Vec<String>,
    pub drops_owner: bool,
    pub drops_mode: bool,
    pub applies_umask: bool,
}

impl Choice {
    pub fn parse(format: Format, options: &str) -> Result<Self> {
        let words = shell_words::split(options).map_err(|why| format!("Argument 'options' is wrong: {why}"))?;
        let (mut choice, mut words) = (Self::default(), words.iter().enumerate());
        while let Some((at, word)) = words.next() {
            let (option, attached) = word.split_once('=').map_or((&**word, None), |(it, value)| (it, Some(value)));
            let mut value = || attached.or_else(|| Some(words.next()?.1)).ok_or(format!("{option} needs a value"));
            let letters = word.strip_prefix('-').or((at == 0).then_some(word)).filter(|it| !it.is_empty());
            let are_among = |known: &str| letters.is_some_and(|it| it.chars().all(|letter| known.contains(letter)));
            match (format, option) {
                (Format::Zip, _) if are_among("oq") => {}
                (Format::Tar, "--strip-components" | "--strip") => {
                    choice.strip = value()?.parse().map_err(|_| format!("{option} needs a whole number"))?;
                }
                (Format::Tar, "--exclude") => choice.excluded.push(Glob::new(value()?.trim_end_matches('/'))),
                (Format::Tar, "--no-same-owner") => choice.drops_owner = true,
                (Format::Tar, "--no-same-permissions") => choice.applies_umask = true,
                (Format::Tar, _) if are_among("xfvzjJapo") => choice.drops_owner |= word.contains('o'),
                (Format::Tar, _) if NEEDLESS.split_ascii_whitespace().any(|it| it == word) => {}
                _ => {
                    return Err(format!(
                        "'{word}' in the options of a {} archive is not supported by Sylvite",
                        format.name()
                    )
                    .into());
                }
            }
        }
        Ok(choice)
    }

    /// `None` if it is not extracted.
    pub fn of(&self, member: Member) -> Option<Member> {
        let name = member.name.to_string_lossy();
        let steps: Vec<_> = name.split('/').collect();
        let runs = || (0..steps.len()).flat_map(|start| (start..steps.len()).map(move |end| start..=end));
        let is_excluded = |glob: &Glob| runs().any(|run| glob.matches(&steps[run].join("/")));
        if self.left_out.iter().any(|it| *it == name) || self.excluded.iter().any(is_excluded) {
            return None;
        }
        member.stripped(self.strip)
    }
}
