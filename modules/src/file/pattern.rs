//! Regular expressions as Python's `re` applies them.

use std::cell::OnceCell;

use fancy_regex::{Captures, Regex, RegexBuilder, RegexInput};
use sylvite_common::Value;
use sylvite_common::function::{Error, FromArg, Result};
use sylvite_common::target::regex_from_python;

/// For one search with look-around or back-references. Others take time in proportion to the text.
const MAX_BACKTRACKS: usize = 20_000_000;

pub struct Pattern {
    regex: Regex,
    builder: RegexBuilder,
    /// The same, but it never matches nothing.
    filled: OnceCell<Option<Regex>>,
}

/// With the values that they have in Python.
#[derive(Clone, Copy, Default)]
pub struct Flags(u32);

/// What a match is replaced with.
pub struct Replacement(Vec<Piece>);

enum Piece {
    Text(char),
    Group(usize),
}

impl Flags {
    pub const NONE: Self = Self(0);
    const IGNORECASE: Self = Self(2);
    pub const MULTILINE: Self = Self(8);
    pub const DOTALL: Self = Self(16);
    const VERBOSE: Self = Self(64);
    /// Salt searches a file as bytes, where `\w`, `\d` and `\s` know only ASCII.
    pub const ASCII: Self = Self(256);

    pub fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }
}

impl FromArg for Flags {
    fn from_arg(value: Value) -> Result<Self, String> {
        if value.as_int().is_some() {
            return u32::from_arg(value).map(Self);
        }
        Vec::<String>::from_arg(value)?.iter().try_fold(Self::NONE, |flags, name| {
            Ok(flags.and(match name.to_uppercase().as_str() {
                "I" | "IGNORECASE" => Self::IGNORECASE,
                "M" | "MULTILINE" => Self::MULTILINE,
                "S" | "DOTALL" => Self::DOTALL,
                "X" | "VERBOSE" => Self::VERBOSE,
                "A" | "ASCII" | "L" | "LOCALE" => Self::ASCII,
                "U" | "UNICODE" => Self::NONE,
                _ => return Err(format!("has '{name}', which is not a flag of regular expressions")),
            }))
        })
    }
}

impl Pattern {
    pub fn new(pattern: &str, flags: Flags) -> Result<Self> {
        let respelt = pattern
            .strip_prefix("(?a)")
            .map_or_else(|| respell(pattern, flags), |rest| respell(rest, flags.and(Flags::ASCII)));
        let mut builder = RegexBuilder::new(&respelt);
        builder.case_insensitive(flags.has(Flags::IGNORECASE)).multi_line(flags.has(Flags::MULTILINE));
        builder.dot_matches_new_line(flags.has(Flags::DOTALL)).ignore_whitespace(flags.has(Flags::VERBOSE));
        let regex = builder.backtrack_limit(MAX_BACKTRACKS).build();
        let regex = regex.map_err(|why| format!("'{pattern}' is not a valid regular expression: {why}"))?;
        builder.find_not_empty(true);
        Ok(Self { regex, builder, filled: OnceCell::new() })
    }

    /// `re.search`.
    pub fn is_in(&self, text: &str) -> Result<bool> {
        self.regex.is_match(text).map_err(gave_up)
    }

    /// `re.match`.
    pub fn starts(&self, text: &str) -> Result<bool> {
        Ok(self.regex.find(text).map_err(gave_up)?.is_some_and(|found| found.start() == 0))
    }

    /// `re.subn`, where a `limit` of 0 is none.
    pub fn replace(&self, text: &str, with: &Replacement, limit: usize) -> Result<(String, usize)> {
        let (mut out, mut copied, mut count, mut was_empty) = (String::new(), 0, 0, false);
        while limit == 0 || count < limit {
            let Some(groups) = self.next(text, copied, was_empty)? else { break };
            let Some(whole) = groups.get(0) else { break };
            out += text.get(copied..whole.start()).unwrap_or_default();
            for piece in &with.0 {
                match piece {
                    Piece::Text(character) => out.push(*character),
                    Piece::Group(number) => out += groups.get(*number).map_or("", |group| group.as_str()),
                }
            }
            if out.len() as u64 > super::text::MAX_BYTES * 2 {
                return Err("The replacements make the text too large".into());
            }
            (copied, count, was_empty) = (whole.end(), count + 1, whole.range().is_empty());
        }
        Ok((out + &text[copied..], count))
    }

    /// An empty match may follow any other, but not one that was empty too.
    fn next<'t>(&self, text: &'t str, mut from: usize, was_empty: bool) -> Result<Option<Captures<'t, str>>> {
        if was_empty {
            let Some(character) = text[from..].chars().next() else { return Ok(None) };
            if let Some(filled) = self.filled.get_or_init(|| self.builder.build().ok()) {
                let found =
                    filled.captures_input(RegexInput::new(text).from_pos(from).anchored(true)).map_err(gave_up)?;
                if found.as_ref().and_then(|it| it.get(0)).is_some_and(|it| it.start() == from) {
                    return Ok(found);
                }
            }
            from += character.len_utf8();
        }
        self.regex.captures_from_pos(text, from).map_err(gave_up)
    }

    /// Reads `\1`, `\g<name>`, `\n` and their kin.
    pub fn replacement(&self, template: &str) -> Result<Replacement> {
        let (mut pieces, mut rest) = (Vec::new(), template);
        while let Some((plain, escaped)) = rest.split_once('\\') {
            pieces.extend(plain.chars().map(Piece::Text));
            let (piece, length) = self.escape(escaped).map_err(|why| format!("The replacement is wrong: {why}"))?;
            pieces.push(piece);
            rest = &escaped[length..];
        }
        pieces.extend(rest.chars().map(Piece::Text));
        Ok(Replacement(pieces))
    }

    /// What follows a backslash, with its length.
    fn escape(&self, text: &str) -> Result<(Piece, usize), String> {
        let decimal = digits(text, 2, 10);
        if let Some((name, _)) = text.strip_prefix("g<").and_then(|rest| rest.split_once('>')) {
            return Ok((self.group(name)?, name.len() + 3));
        } else if let Some((code, length)) = octal(text) {
            return Ok((Piece::Text(code.into()), length));
        } else if !decimal.is_empty() {
            return Ok((self.group(decimal)?, decimal.len()));
        }
        let first = text.chars().next().ok_or("it ends in a backslash")?;
        match "abfnrtv\\".chars().zip("\x07\x08\x0c\n\r\t\x0b\\".chars()).find(|(letter, _)| *letter == first) {
            Some((_, meant)) => Ok((Piece::Text(meant), 1)),
            None if first.is_ascii_alphabetic() => Err(format!("bad escape \\{first}")),
            None => Ok((Piece::Text('\\'), 0)),
        }
    }

    fn group(&self, name: &str) -> Result<Piece, String> {
        let number = name.parse().ok().filter(|number| *number < self.regex.captures_len());
        let number = number.or_else(|| self.regex.capture_names().position(|it| it == Some(name)));
        number.map(Piece::Group).ok_or_else(|| format!("the pattern has no group {name}"))
    }
}

impl Replacement {
    pub fn literal(text: &str) -> Self {
        Self(text.chars().map(Piece::Text).collect())
    }
}

/// A pattern for just this text, under any flags.
pub fn escape(text: &str) -> String {
    let is_special = |it: char| it.is_ascii_punctuation() || it.is_ascii_whitespace();
    text.chars().map(|it| if is_special(it) { format!("\\x{:02x}", u32::from(it)) } else { it.into() }).collect()
}

fn digits(text: &str, most: usize, radix: u32) -> &str {
    &text[..text.chars().take(most).take_while(|it| it.is_digit(radix)).count()]
}

/// After a backslash, a zero or three digits are a character's code and not a group. With their length.
fn octal(text: &str) -> Option<(u8, usize)> {
    let digits = Some(digits(text, 3, 8)).filter(|it| it.starts_with('0') || it.len() == 3)?;
    Some((u8::from_str_radix(digits, 8).ok()?, digits.len()))
}

fn gave_up(why: fancy_regex::Error) -> Error {
    format!("The regular expression is too costly for this text: {why}").into()
}

/// In Python, `$` also matches before a final newline, and a verbose pattern keeps the spaces in a class.
fn respell(pattern: &str, flags: Flags) -> String {
    let mut inline = pattern.split("(?").skip(1).flat_map(|rest| rest.chars().take_while(char::is_ascii_lowercase));
    let is_multiline = flags.has(Flags::MULTILINE) || inline.any(|flag| flag == 'm');
    let (respelt, mut out, mut in_class) = (regex_from_python(pattern), String::new(), false);
    let mut characters = respelt.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' if octal(characters.as_str()).is_some() => {
                let (code, length) = octal(characters.as_str()).unwrap_or_default();
                out += &format!("\\x{code:02x}");
                characters.nth(length - 1);
            }
            '\\' => match characters.next() {
                Some(class @ ('w' | 'W' | 'd' | 'D' | 's' | 'S')) if flags.has(Flags::ASCII) => out += &ascii(class),
                escaped => out.extend(['\\'].into_iter().chain(escaped)),
            },
            '$' if !in_class && !is_multiline => out += r"(?=\n?\z)",
            ' ' | '#' if in_class => out += &escape(&character.to_string()),
            _ => {
                in_class = character == '[' || (in_class && character != ']');
                out.push(character);
            }
        }
    }
    out
}

fn ascii(class: char) -> String {
    let members = match class.to_ascii_lowercase() {
        'w' => "0-9A-Za-z_",
        'd' => "0-9",
        _ => r"\x09-\x0d\x20",
    };
    format!("[{}{members}]", if class.is_ascii_uppercase() { "^" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replaces_as_python_does() {
        for (pattern, with, text, expected) in [
            ("x*", "-", "abxd", "-a-b--d-"),
            ("|a", r"<\g<0>>", "a", "<><a><>"),
            ("b$", "-", "b\nb\n", "b\n-\n"),
            (r"\040", r"\101\0", "a b", "aA\0b"),
            (r"(?a)[\w.]+", "-", "café.x", "-é-"),
            (r"(a)|(?P<n>b)", r"\1\g<n>\&", "ab", r"a\&b\&"),
        ] {
            let compiled = Pattern::new(pattern, Flags::NONE).unwrap();
            assert_eq!(
                compiled.replace(text, &compiled.replacement(with).unwrap(), 0).unwrap().0,
                expected,
                "{pattern}"
            );
        }
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::at_limit;

    use super::*;

    #[test]
    fn backtracks() {
        let pattern = Pattern::new("^x*?(?=y)y", Flags::NONE).unwrap();
        at_limit(20_000_000, "too costly", |n| pattern.is_in(&("x".repeat(n) + "y")));
    }
}

#[cfg(test)]
mod fuzz {
    use sylvite_fuzz::Fuzz;

    use super::*;

    /// The first line is the pattern, and the rest its replacement.
    #[test]
    fn patterns_and_replacements() {
        let seeds = ["(?a)(?P<n>\\d*)[# ]?\\101|$\n\\g<n>\\1\\012\\é\\n", "(?<=a)(b)?|é\n\\0-"];
        Fuzz::new(seeds).words("\\K \\G \\b \\Z (?m) (?=").mebibytes(64).cases(200).text(|text| {
            let (pattern, template) = text.split_once('\n').unwrap_or((text, ""));
            let replace = |it: Pattern| it.replace("ab 12#A é\n", &it.replacement(template)?, 0);
            Pattern::new(pattern, Flags::NONE).and_then(replace).is_ok()
        });
    }
}
