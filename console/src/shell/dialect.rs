//! How one kind of console talks: a profile's `options`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use sylvite_device::{DeviceError, Pattern, Profile, Result};

use crate::config::Rules;
use crate::text::{Encoding, Seconds, section};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Dialect {
    pub prompts: Prompts,
    pub username_prompt: Option<Pattern>,
    pub password_prompt: Option<Pattern>,
    /// Greetings that wait for a key.
    pub banners: Vec<Banner>,
    pub enable: Option<String>,
    pub leave_config: String,
    pub setup: Vec<String>,
    /// Starts a line that does nothing.
    pub comment: Option<String>,
    pub pager: Option<Pattern>,
    /// A pager that has shown all, and waits to be quit.
    pub pager_end: Option<Pattern>,
    pub pager_next: String,
    pub pager_quit: String,
    pub questions: Option<Pattern>,
    pub errors: Option<Pattern>,
    pub unsolicited: Option<Pattern>,
    /// Commands whose output looks like unsolicited lines.
    pub shows_log: Option<Pattern>,
    pub echo: bool,
    pub newline: String,
    pub interrupt: String,
    pub erase: String,
    /// How to type the characters that the line editor would act on.
    pub typed_as: BTreeMap<String, String>,
    pub encoding: Encoding,
    pub settle: Seconds,
    pub config: Option<Rules>,
}

/// The first group of each is the device's name.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prompts {
    pub user: Option<Pattern>,
    pub enabled: Option<Pattern>,
    pub config: Option<Pattern>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Banner {
    pub when: Pattern,
    pub send: String,
}

impl Default for Dialect {
    fn default() -> Self {
        Self {
            prompts: Prompts::default(),
            username_prompt: Pattern::new(r"(?i)^(\S+ )?(?<!last )(login|user ?name):$").ok(),
            password_prompt: Pattern::new(r"(?i)password:$").ok(),
            banners: Vec::new(),
            enable: None,
            leave_config: "end".into(),
            setup: Vec::new(),
            comment: None,
            pager: Pattern::new(r"(?i)^\s*-+ ?\(?more\b.{0,12}-(\(.*\))?$").ok(),
            pager_end: Pattern::new(r"^\(END\)$").ok(),
            pager_next: " ".into(),
            pager_quit: "q".into(),
            questions: Pattern::new(r"(?i)(\[confirm\]|[\[(]y(es)?/no?[\])]\W*|\]\?)$").ok(),
            errors: None,
            unsolicited: None,
            shows_log: None,
            echo: true,
            newline: "\r".into(),
            interrupt: "\x03".into(),
            erase: "\x05\x15".into(),
            typed_as: BTreeMap::new(),
            encoding: Encoding::Utf8,
            settle: Seconds(Duration::from_millis(100)),
            config: None,
        }
    }
}

impl Dialect {
    pub fn of(profile: &Profile) -> Result<Self> {
        let dialect: Self = section("options", &profile.options)?;
        let Prompts { user, enabled, config } = &dialect.prompts;
        let why = if user.is_none() && enabled.is_none() {
            "options.prompts needs `user` or `enabled`"
        } else if dialect.enable.is_some() && enabled.is_none() {
            "options.enable needs options.prompts.enabled"
        } else if dialect.config.as_ref().is_some_and(Rules::can_change) && config.is_none() {
            "changing the config needs options.prompts.config"
        } else if dialect.typed_as.keys().any(|key| key.chars().count() != 1) {
            "each key of options.typed_as is one character"
        } else if profile.points.is_truthy() {
            "`points` are for the drivers line and modbus"
        } else {
            return dialect.config.iter().try_for_each(Rules::check).map(|()| dialect);
        };
        Err(DeviceError::invalid(why))
    }

    /// The keys that enter a command.
    pub fn keys(&self, command: &str) -> String {
        let key = |it: &str| self.typed_as.get(it).map_or(it, String::as_str).to_owned();
        command.split_inclusive(|_| true).map(key).collect::<String>() + &self.newline
    }

    /// An error comes first, after at most a line or two that point at it. Further down, the same words are data.
    pub fn is_error(&self, output: &str) -> bool {
        output.lines().filter(|line| !line.is_empty()).take(3).any(|line| tells_of_error(&self.errors, line))
    }
}

/// A pattern that gives up must not let a refused command pass for done.
pub fn tells_of_error(errors: &Option<Pattern>, line: &str) -> bool {
    errors.as_ref().is_some_and(|it| it.regex().is_match(line).unwrap_or(true))
}

pub fn matches(pattern: &Option<Pattern>, text: &str) -> bool {
    pattern.as_ref().is_some_and(|it| it.is_in(text))
}

#[test]
fn a_pattern_for_errors_that_gives_up_finds_one() {
    let errors = Some(Pattern::new(r"(a|aa)+\1(?=b)").unwrap());
    assert_eq!(["aaa", &"a".repeat(60)].map(|line| tells_of_error(&errors, line)), [false, true]);
}
