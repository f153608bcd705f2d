//! How a host is updated: the arguments beyond an update's own.

use std::path::PathBuf;

use serde::Deserialize;
use sylvite_common::function::Result;
use sylvite_common::value::from_value;
use sylvite_common::{Map, Value};

pub type Words = Vec<String>;

pub struct How {
    /// With `{image}` for the file.
    pub updater: Option<Words>,
    pub version: VersionFrom,
    pub reboot: Reboot,
}

pub enum VersionFrom {
    Command(Words),
    File(PathBuf),
}

#[derive(PartialEq)]
pub enum Reboot {
    NotNeeded,
    Later,
    By(Words),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    updater: Option<Value>,
    version_command: Option<Words>,
    version_file: Option<PathBuf>,
    reboot: Option<Value>,
}

impl How {
    pub fn read(arguments: Map) -> Result<Self> {
        let written: Written = from_value(&arguments.into()).map_err(|why| why.to_string())?;
        let known = written.updater.as_ref().and_then(Value::as_str);
        let updater = match (known, &written.updater) {
            (Some("rauc"), _) => Some(split("rauc install {image}")),
            (Some("swupdate"), _) => Some(split("swupdate-client -v {image}")),
            (Some("mender"), _) => Some(split("mender-update install {image}")),
            (_, Some(value)) => {
                let words = words(value).filter(|words| words.iter().any(|word| word.contains("{image}")));
                Some(words.ok_or("`updater` must be rauc, swupdate, mender, or a list of words with '{image}'")?)
            }
            (_, None) => None,
        };
        let version = match (written.version_command, written.version_file) {
            (Some(_), Some(_)) => return Err("Give `version_command` or `version_file`, not both".into()),
            (Some(words), _) if words.is_empty() => return Err("`version_command` is empty".into()),
            (Some(words), _) => VersionFrom::Command(words),
            (_, Some(file)) if file.is_relative() => return Err("`version_file` must be an absolute path".into()),
            (_, file) => VersionFrom::File(file.unwrap_or_else(|| "/etc/os-release".into())),
        };
        let reboot = match written.reboot {
            None if known.is_some() => Reboot::Later,
            None => Reboot::NotNeeded,
            Some(Value::Bool(false)) => Reboot::Later,
            Some(Value::Bool(true)) => Reboot::By(split("reboot")),
            Some(value) => Reboot::By(words(&value).ok_or("`reboot` must be True, False or a list of words")?),
        };
        Ok(Self { updater, version, reboot })
    }
}

fn split(line: &str) -> Words {
    line.split(' ').map(str::to_owned).collect()
}

fn words(value: &Value) -> Option<Words> {
    value.as_list().filter(|it| !it.is_empty()).and_then(|_| from_value(value).ok())
}
