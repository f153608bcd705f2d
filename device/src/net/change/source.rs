//! Where a config comes from, and what may be shown of it.

use sylvite_common::capability::Capabilities;
use sylvite_common::files::read_text;
use sylvite_common::function::{Kwargs, Unsupported};
use sylvite_common::{Map, Value};
use sylvite_macros::FromArgs;
use sylvite_render::{Place, Renderer, Secrets, Source};

use crate::net::local;
use crate::{Device, DeviceError, Result, history};

const MAX_TEMPLATES: usize = 256;
const MAX_CONFIG: usize = 16 << 20;

#[derive(FromArgs)]
pub struct Templates {
    /// A `salt://` file or one on the proxy's host, or a list of them, whose results are joined.
    pub(super) template_name: Option<Vec<String>>,
    /// The template itself. It wins over `template_name`.
    pub(super) template_source: Option<String>,
    /// Variables for the template. Any other named argument is one too.
    pub(super) context: Option<Map>,
    /// Variables that `context` may override.
    pub(super) defaults: Option<Map>,
    #[default("jinja")]
    pub(super) template_engine: String,
    _template_hash: Unsupported,
    _template_hash_name: Unsupported,
    /// As in Salt, `salt://` and local files need no hash.
    #[default(false)]
    _skip_verify: bool,
}

/// Reads configs for one call, and learns the secrets that go into them.
pub(super) struct Reader<'a> {
    pub place: &'a dyn Capabilities,
    pub saltenv: &'a str,
    pub hider: Hider<'a>,
    /// One of several templates that has given nothing.
    hollow: Option<String>,
}

pub(crate) struct Hider<'a> {
    device: &'a Device,
    secrets: Secrets,
}

impl Templates {
    pub(super) fn is_given(&self) -> bool {
        self.template_name.is_some() || self.template_source.is_some()
    }
}

impl<'a> Reader<'a> {
    pub fn new(place: &'a dyn Capabilities, device: &'a Device, saltenv: &'a str) -> Self {
        Self { place, saltenv, hider: Hider::new(place, device), hollow: None }
    }

    pub async fn file_or_text(&self, filename: Option<String>, text: Option<String>) -> Result<String> {
        match (filename, text) {
            (Some(name), _) => self.file(&name).await,
            (None, Some(text)) => Ok(text.replace("\r\n", "\n")),
            (None, None) => Err(DeviceError::invalid("there is no config to load: give `filename` or `text`")),
        }
    }

    async fn file(&self, name: &str) -> Result<String> {
        let fetched = match name.strip_prefix("salt://") {
            Some(path) => Some(self.fetch(path).await.map_err(DeviceError::invalid)?),
            None if name.contains("://") && !name.starts_with("file://") => {
                return Err(DeviceError::invalid("a config comes from salt:// or the proxy's host, and no other URL"));
            }
            None => None,
        };
        let (name, around) = (name.to_owned(), self.hider.device.around.clone());
        let read = tokio::task::spawn_blocking(move || {
            let path = fetched.map_or_else(|| local::resolve(&name, &around.private), Ok)?;
            read_text(&path).map_err(|why| format!("cannot read {name}: {why}"))
        });
        read.await.map_err(DeviceError::invalid)?.map_err(DeviceError::invalid)
    }

    async fn fetch(&self, path: &str) -> Result<std::path::PathBuf, String> {
        let (path, saltenv) = path.split_once("?saltenv=").unwrap_or((path, self.saltenv));
        let files = self.place.files().ok_or("there is no file server to ask for salt:// files")?;
        let fetched = files.fetch(saltenv, path).await?;
        fetched.map(|it| it.path).ok_or_else(|| format!("there is no salt://{path} in the saltenv {saltenv}"))
    }

    pub async fn render(&mut self, templates: Templates, Kwargs(variables): Kwargs) -> Result<String> {
        if templates.template_engine != "jinja" {
            return Err(DeviceError::invalid("`template_engine` can only be jinja"));
        }
        if let Some(errors) = self.place.pillar().and_then(|it| it.current().get("_errors").map(Value::masked)) {
            return Err(DeviceError::invalid(format!(
                "the pillar has errors, so nothing is rendered: {}",
                errors.py_str()
            )));
        }
        let sources = self.sources(templates.template_source, templates.template_name.unwrap_or_default()).await?;
        let mut context = templates.defaults.unwrap_or_default();
        context.extend(templates.context.into_iter().flatten().chain(variables));
        let saltenv = self.saltenv.to_owned();
        let rendered = Place::of(self.place).map_err(DeviceError::invalid)?.run(move |place| {
            let renderer = Renderer::new(place);
            (render_all(&renderer, &sources, &saltenv, &context), renderer.secrets())
        });
        let (text, secrets) = rendered.await.map_err(DeviceError::invalid)?;
        self.hider.secrets.add(&secrets);
        text.map(|(text, hollow)| (self.hollow = hollow, text).1)
    }

    /// Refuses a config with nothing in it, which is what a template gives when its data is missing.
    pub fn check_not_empty(&self, text: String, replace: bool, allow_empty: bool) -> Result<String> {
        let wipes = |what: &str, whose: &str| {
            format!("{what} is empty, and would wipe {whose}: if that is what you want, give allow_empty=True")
        };
        Err(DeviceError::invalid(match &self.hollow {
            _ if allow_empty => return Ok(text),
            _ if replace && is_hollow(&text) => wipes("the config", "the device"),
            Some(path) if replace => wipes(&format!("what {path} gives"), "its part of the config"),
            _ if replaces_by_nothing(&text) => wipes("an element that replaces", "its part of the config"),
            _ if text.trim().is_empty() => {
                "there is no config to load: it is empty, and allow_empty=True was not given".into()
            }
            _ => return Ok(text),
        }))
    }

    /// Each with its path.
    async fn sources(&self, inline: Option<String>, names: Vec<String>) -> Result<Vec<(String, String)>> {
        if let Some(text) = inline.filter(|it| !it.is_empty() || names.is_empty()) {
            return Ok(vec![("template_source".into(), text.replace("\r\n", "\n"))]);
        }
        check_count(&names)?;
        let mut sources = Vec::new();
        for name in names {
            sources.push((name.trim_start_matches("salt://").to_owned(), self.file(&name).await?));
        }
        Ok(sources)
    }
}

/// Also gives the first that has come to nothing.
fn render_all(
    renderer: &Renderer,
    sources: &[(String, String)],
    saltenv: &str,
    context: &Map,
) -> Result<(String, Option<String>)> {
    let (mut all, mut hollow) = (String::new(), None);
    for (path, text) in sources {
        let (path, saltenv) = path.split_once("?saltenv=").unwrap_or((path, saltenv));
        if !all.is_empty() && !all.ends_with('\n') {
            all.push('\n');
        }
        let part =
            renderer.template(&Source { text, saltenv, path, sls: None }, context).map_err(DeviceError::invalid)?;
        // One that is written that way, such as a heading, has lost nothing.
        hollow = hollow.or((is_hollow(&part) && part.trim() != text.trim()).then(|| path.to_owned()));
        all += &part;
        if all.len() > MAX_CONFIG {
            return Err(DeviceError::invalid(format!("the templates give more than {} MiB", MAX_CONFIG >> 20)));
        }
    }
    Ok((all, hollow))
}

/// Whether an XML element with the operation `replace` has nothing between its two tags.
fn replaces_by_nothing(text: &str) -> bool {
    let text = without(text, "<!--", "-->").replace('\'', "\"");
    let mut after = text.split("operation=\"replace\"").skip(1).filter_map(|rest| rest.split_once('>'));
    after.any(|(tag, content)| !tag.ends_with('/') && content.trim_start().starts_with("</"))
}

/// Whether it has nothing but comments, brackets, and tags with no value between them.
fn is_hollow(text: &str) -> bool {
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.starts_with('<') {
        return without(&without(text, "<!--", "-->").replace("<![CDATA[", ""), "<", ">").trim().is_empty();
    }
    let is_filler = |line: &str| {
        let is_bracket = line.trim_end_matches(['}', ' ']).ends_with('{');
        is_bracket
            || line.starts_with(['!', '#'])
            || ["end", "exit", "replace:"].contains(&line)
            || !line.contains(char::is_alphanumeric)
    };
    without(text, "/*", "*/").lines().map(str::trim).all(is_filler)
}

fn without(text: &str, open: &str, close: &str) -> String {
    let (mut kept, mut rest) = (String::new(), text);
    while let Some((before, (_, after))) = rest.split_once(open).and_then(|it| Some((it.0, it.1.split_once(close)?))) {
        kept += before;
        rest = after;
    }
    kept + rest
}

impl<'a> Hider<'a> {
    pub fn new(place: &dyn Capabilities, device: &'a Device) -> Self {
        let mut secrets = Secrets::default();
        secrets.add_marked(&place.pillar().map(|it| it.current()).unwrap_or_default());
        Self { device, secrets }
    }

    pub fn diff(&self, diff: &str) -> Value {
        self.masked(history::masked(self.device, diff))
    }

    /// A device that refuses a line quotes it.
    pub fn masked(&self, said: impl Into<Value>) -> Value {
        self.secrets.mask(said.into())
    }

    /// The caller sees it whole, and no job cache does if it holds a secret.
    pub fn marked(&self, config: &str) -> Value {
        self.secrets.mark(self.device.marked(config))
    }
}

fn check_count(names: &[String]) -> Result<()> {
    if !(1..=MAX_TEMPLATES).contains(&names.len()) {
        let why = format!("give `template_source`, or from 1 to {MAX_TEMPLATES} names as `template_name`");
        return Err(DeviceError::invalid(why));
    }
    Ok(())
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::{Nowhere, at_limit, at_limit_async};

    use super::*;

    #[tokio::test]
    async fn templates() {
        at_limit(256, "1 to 256 names", |n| check_count(&vec![String::new(); n]));
        at_limit_async(16 << 20, "more than 16 MiB", async |n| {
            let sources = [("a".into(), format!("{{{{ 'x' * {n} }}}}"))];
            let work = move |place| render_all(&Renderer::new(place), &sources, "base", &Map::new());
            Place::new(std::sync::Arc::new(Nowhere)).run(work).await.unwrap()
        })
        .await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_an_empty_loop_leaves_is_empty() {
        assert!(is_hollow("interfaces {\n}\nreplace:\nvlans { }") && !is_hollow("system { host-name a; }"));
        assert!(replaces_by_nothing("<a>x</a><b nc:operation='replace' c='d'>\n<!-- none --></b>"));
        assert!(!replaces_by_nothing("<b nc:operation='replace'><c>1</c></b><on nc:operation='replace'/><d></d>"));
    }
}
