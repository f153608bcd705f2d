//! `locale.*`.

use std::path::Path;

use sylvite_common::function::{FromArg, Function, Result};
use sylvite_common::{Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;
use sylvite_state::{Stage, StateFunction, states};

use super::config::{self, ConfigFile};
use super::has_systemd;
use super::plan::{Of, Plan, Whole, change, done, right};
use super::words::Operand;
use crate::host::{Tool, which};

pub const FUNCTIONS: &[Function] = functions![list_avail, avail, get_locale, set_locale, gen_locale];
pub const STATES: &[StateFunction] = states![Of<System>, Of<Present>];

/// As `en_US.UTF-8`, perhaps with a space and a character map after it.
#[derive(Clone)]
struct Locale(String);

#[derive(FromArgs)]
struct System {
    name: Locale,
}

#[derive(FromArgs)]
struct Present {
    /// As `en_US.UTF-8`, or as a line of /etc/locale.gen.
    name: Locale,
}

impl Whole for System {
    const NAMES: &[&str] = &["locale.system"];
    const SUMMARY: &str = "Sees that the system has a default locale.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let name = self.name.0.clone();
        if get_locale(stage.place)? == self.name.parts().0 {
            return right(format!("System locale {name} already set"));
        }
        change(format!("System locale {name} needs to be set"), move |place| {
            set_locale(place, self.name)?;
            done(format!("Set system locale {name}"), map! { "locale" => name })
        })
    }
}

impl Whole for Present {
    const NAMES: &[&str] = &["locale.present"];
    const SUMMARY: &str = "Sees that a locale is generated.";

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let name = self.name.0.clone();
        if which("locale").is_some() && avail(stage.place, self.name.clone())? {
            return right(format!("Locale {name} is already present"));
        }
        change(format!("Locale {name} needs to be generated"), move |place| {
            self.name.generate(place).map_err(|why| format!("Failed to generate locale {name}: {why}"))?;
            done(format!("Generated locale {name}"), map! { "locale" => name })
        })
    }
}

/// Lists the locales that are generated.
#[function("locale.list_avail", example = "salt '*' locale.list_avail", read_only)]
fn list_avail(place: &Place) -> Result<Vec<String>> {
    Ok(Tool::new("locale").arg("-a").run(place)?.lines().map(String::from).collect())
}

/// Returns whether a locale is generated.
#[function("locale.avail", example = "salt '*' locale.avail en_US.UTF-8", read_only)]
fn avail(place: &Place, locale: Locale) -> Result<bool> {
    Ok(list_avail(place)?.iter().any(|it| locale.is(it)))
}

/// Returns the system's default locale.
#[function("locale.get_locale", example = "salt '*' locale.get_locale", read_only)]
fn get_locale(_place: &Place) -> Result<String> {
    Ok(config::variable(defaults(), "LANG")?.unwrap_or_default())
}

/// Sets the system's default locale.
#[function("locale.set_locale", example = "salt '*' locale.set_locale en_US.UTF-8")]
fn set_locale(place: &Place, locale: Locale) -> Result<bool> {
    let name = locale.parts().0;
    if has_systemd() {
        // It tells systemd, but some distributions forbid it.
        let told = Tool::new("localectl").args(["set-locale", &format!("LANG={name}")]).run(place);
        _ = told.inspect_err(|why| tracing::info!("{why}"));
    }
    if get_locale(place)? != name {
        config::assign(defaults(), "LANG", &format!("\"{name}\""))?;
    }
    Ok(true)
}

/// Generates a locale.
#[function("locale.gen_locale", example = "salt '*' locale.gen_locale de_DE.UTF-8")]
fn gen_locale(place: &Place, locale: Locale) -> Result<bool> {
    locale.generate(place).map(|()| true)
}

impl Locale {
    /// The name and the character map.
    fn parts(&self) -> (&str, Option<&str>) {
        self.0.split_once(' ').map_or((&self.0, None), |(name, map)| (name, Some(map)))
    }

    /// The C library spells `UTF-8` as `utf8`.
    fn is(&self, name: &str) -> bool {
        self.parts().0.replace('-', "").eq_ignore_ascii_case(&name.replace('-', ""))
    }

    fn generate(&self, place: &Place) -> Result<()> {
        let (name, given_map) = self.parts();
        let is_own = |line: &&String| {
            line.split_once(' ').is_some_and(|(name, map)| self.is(name) && given_map.is_none_or(|it| it == map.trim()))
        };
        let (supported, mut list) = (config::read("/usr/share/i18n/SUPPORTED")?, ConfigFile::open("/etc/locale.gen")?);
        if let Some(entry) = supported.iter().find(is_own).filter(|_| list.exists()) {
            match list.lines.iter_mut().find(|line| line.trim_start_matches(['#', ' ']).trim_end() == entry.trim()) {
                Some(line) => line.clone_from(entry),
                None => list.lines.push(entry.clone()),
            }
            list.save()?;
            return Tool::new("locale-gen").run(place).map(drop);
        }
        let (base, modifier) = name.split_at(name.find('@').unwrap_or(name.len()));
        let (language, codeset) = base.split_once('.').map_or((base, None), |(language, it)| (language, Some(it)));
        let map = given_map.or(codeset).map(|it| if it.eq_ignore_ascii_case("utf8") { "UTF-8" } else { it });
        let tool = Tool::new("localedef").option("-i", Some(format!("{language}{modifier}"))).option("-f", map);
        tool.arg(name).run(place).map(drop)
    }
}

impl FromArg for Locale {
    fn from_arg(value: Value) -> Result<Self, String> {
        let name = Operand::from_arg(value)?.trim().to_owned();
        let is_name = name.starts_with(char::is_alphabetic)
            && name.chars().all(|it| it.is_ascii_alphanumeric() || "_.@- ".contains(it));
        if is_name { Ok(Self(name)) } else { Err(format!("is not the name of a locale: '{name}'")) }
    }
}

fn defaults() -> &'static str {
    if Path::new("/etc/debian_version").exists() { "/etc/default/locale" } else { "/etc/locale.conf" }
}
