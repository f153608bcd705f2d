//! A pool's `netbox`: where its devices are listed, and what becomes of each.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use crate::config::parse::{self, SECONDS};
use crate::value::{from_value, mark_credentials};
use crate::{Map, Value};

#[derive(Clone, Debug)]
pub struct NetBoxConfig {
    /// It holds no credentials.
    pub url: String,
    /// Text, marked as a secret.
    pub token: Option<Value>,
    pub token_file: Option<PathBuf>,
    pub ca_bundle: Option<PathBuf>,
    /// A name comes once for each of its values.
    pub filters: Vec<(String, String)>,
    /// The options for each platform's slug, over `defaults`.
    pub platforms: Vec<(String, Map)>,
    /// Each option with its place in a device, as in `custom_fields:port`.
    pub options: Vec<(String, String)>,
    /// The place in a device's config context of a map of options.
    pub config_context: Option<String>,
    pub interval: Duration,
    pub timeout: Duration,
    /// In percent of the devices.
    pub max_loss: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    url: String,
    token: Option<Value>,
    token_file: Option<String>,
    ca_bundle: Option<String>,
    #[serde(default)]
    filters: Map,
    #[serde(default)]
    defaults: Map,
    platforms: Map,
    #[serde(default)]
    options: Map,
    config_context: Option<String>,
    interval: Option<Value>,
    timeout: Option<Value>,
    max_loss: Option<Value>,
}

impl NetBoxConfig {
    pub(super) fn read(value: &Value, conf_dir: &Path) -> Result<Self, String> {
        let written: Written = from_value(value).map_err(|error| error.to_string())?;
        written.check()?;
        let seconds = |name: &str, value: &Option<Value>, usual| match value {
            Some(value) => SECONDS.within(value, 0.1..=86_400.0).map_err(|why| format!("{name}: {why}")),
            None => Ok(Duration::from_secs(usual)),
        };
        let place = |(name, place): (&Value, &Value)| {
            Ok((name.py_str(), parse::text(place).map_err(|why| format!("options.{}: {why}", name.py_str()))?))
        };
        let percent = |it: &Value| it.py_str().trim_end_matches('%').parse().ok().filter(|it| *it <= 100);
        let max_loss = written.max_loss.as_ref().map_or(Some(30), percent);
        Ok(Self {
            filters: written.filters()?,
            platforms: written.platforms()?,
            options: written.options.iter().map(place).collect::<Result<_, String>>()?,
            interval: seconds("interval", &written.interval, 300)?,
            timeout: seconds("timeout", &written.timeout, 60)?,
            max_loss: max_loss.ok_or("max_loss: expected 0% to 100%")?,
            url: written.url,
            token: written.token.map(|token| Value::secret(token.exposed().py_str())),
            token_file: written.token_file.map(|it| conf_dir.join(it)),
            ca_bundle: written.ca_bundle.map(|it| conf_dir.join(it)),
            config_context: written.config_context,
        })
    }
}

impl Written {
    /// No error shows the URL or the token.
    fn check(&self) -> Result<(), &'static str> {
        let is_https = self.url.starts_with("https://");
        Err(match &self.token {
            _ if !is_https && !self.url.starts_with("http://") => "`url` must begin with https:// or http://",
            _ if self.url.contains(['@', '?', '#']) => "`url` can hold neither credentials nor a query",
            _ if self.ca_bundle.is_some() && !is_https => "`ca_bundle` needs a `url` with https://",
            Some(_) if self.token_file.is_some() => "give `token` or `token_file`, not both",
            Some(token) if token.exposed().as_str().is_none() => "`token` must be text, so put it in quotes",
            _ if self.platforms.is_empty() => "`platforms` is empty, so no device would be taken",
            _ => return Ok(()),
        })
    }

    fn filters(&self) -> Result<Vec<(String, String)>, String> {
        let mut pairs = Vec::new();
        for (name, values) in self.filters.iter().map(|(name, values)| (name.py_str(), values)) {
            if ["limit", "offset", "start", "ordering", "brief", "fields", "omit", "exclude"].contains(&&*name) {
                return Err(format!("filters: `{name}` is not a filter"));
            }
            // A filter that had no value would let every device through.
            let values = values.as_list().filter(|it| !it.is_empty()).unwrap_or(std::slice::from_ref(values));
            for value in values {
                let text = value.as_bool().map_or_else(|| parse::text(value), |flag| Ok(flag.to_string()));
                let text = text.ok().filter(|it| !it.is_empty());
                pairs.push((name.clone(), text.ok_or(format!("filters.{name}: expected a value, or a list of them"))?));
            }
        }
        Ok(pairs)
    }

    fn platforms(&self) -> Result<Vec<(String, Map)>, String> {
        let platform = |(slug, own): (&Value, &Value)| {
            let (slug, mut options) = (slug.py_str(), self.defaults.clone());
            let own = from_value(own).map_err(|_| format!("platforms.{slug}: expected a map of proxy options"))?;
            crate::value::merge(&mut options, own);
            Ok((slug, mark_credentials(options)))
        };
        self.platforms.iter().map(platform).collect()
    }
}
