//! The renderers that a shebang names, each working on what the one before it gave.

use sylvite_common::capability::{Extensions, Task, is_proxied};
use sylvite_common::yaml::Document;
use sylvite_common::{Map, Value};

use crate::renderer::names_of;
use crate::{RenderError, Renderer, Source};

pub const RENDERERS: [&str; 6] = ["jinja", "yaml", "json", "gpg", "stateconf", "py"];

/// Data if the last renderer reads a format, and text if not.
#[derive(Default)]
pub struct Rendered {
    pub value: Value,
    document: Option<Document>,
    /// For each line of the text, its line in the source. Empty until a template has moved them.
    lines: Vec<usize>,
    /// Jinja or Python has had a say in it, so the same text may give something else next time.
    pub(crate) is_computed: bool,
}

impl Rendered {
    /// The line in the source of the item at a path of keys and list indexes, or of its nearest ancestor.
    pub fn line_of(&self, path: &[impl AsRef<str>]) -> usize {
        self.in_source(self.document.as_ref().map_or(1, |document| document.line_of(path)))
    }

    fn in_source(&self, line: usize) -> usize {
        self.lines.get(line.saturating_sub(1)).or(self.lines.last()).copied().unwrap_or(line)
    }

    /// A mistake in a line of the text as it is now.
    fn error(&self, source: &Source, line: usize, message: &str) -> RenderError {
        let mut error = RenderError::new(source.path, source.text, self.in_source(line), message);
        let printed = RenderError::new("", self.value.as_str().unwrap_or_default(), line, "").excerpt;
        if !printed.is_empty() && printed != error.excerpt {
            error.message += &format!("\n  the line was rendered as: {printed}");
        }
        error
    }
}

impl Renderer {
    /// The renderers that the first line names, or else the default ones.
    pub fn sls(&self, source: &Source, context: &Map) -> Result<Rendered, RenderError> {
        self.piped(source, &self.settings(source)?.renderer, context)
    }

    /// As [`Self::sls`], with other default renderers.
    pub fn piped(&self, source: &Source, default: &str, context: &Map) -> Result<Rendered, RenderError> {
        let source = &Source { sls: source.sls.or(Some("")), ..*source };
        let shebang =
            source.text.lines().next().and_then(|line| line.strip_prefix("#!")).filter(|it| !it.starts_with('/'));
        let pipeline = match shebang.unwrap_or(default).trim() {
            "yaml_jinja" => "jinja|yaml",
            "json_jinja" => "jinja|json",
            pipeline => pipeline,
        };
        self.stages(pipeline, source, context).map_err(|error| self.masked(error))
    }

    /// What the function `run` of a Python file returns.
    pub fn python(&self, source: &Source, context: &Map) -> Result<Value, RenderError> {
        let (place, mut names) = (self.place(), names_of(source));
        if is_proxied(&*place.capabilities) {
            return Err(RenderError::new(source.path, "", 0, "a proxy runs no `py` template in a device's name"));
        }
        names.extend(context.clone());
        let task = Task::Render { path: source.path.into(), text: source.text.into(), context: names };
        let reply = place.get::<dyn Extensions>().and_then(|it| place.wait(it.run(&*place.capabilities, task)));
        let mut value = reply.map_err(|why| RenderError::new(source.path, "", 0, why.to_string()))?.value;
        self.note_secrets(&value, false);
        value.expose_keys();
        Ok(value)
    }

    pub(crate) fn stages(&self, pipeline: &str, source: &Source, context: &Map) -> Result<Rendered, RenderError> {
        let first = Rendered { value: source.text.into(), ..Rendered::default() };
        pipeline.split('|').try_fold(first, |input, stage| self.stage(stage.trim(), input, source, context))
    }

    fn stage(&self, stage: &str, input: Rendered, source: &Source, context: &Map) -> Result<Rendered, RenderError> {
        let (settings, (name, argument)) = (self.settings(source)?, stage.split_once(' ').unwrap_or((stage, "")));
        let refusal =
            |why: String| RenderError::new(source.path, source.text, usize::from(source.text.starts_with("#!")), why);
        match (name, input.value.as_str()) {
            _ if !settings.allows(name) => Err(refusal(format!("the config does not allow the renderer `{name}`"))),
            _ if !RENDERERS.contains(&name) => Err(refusal(format!(
                "the renderer `{name}` is not supported; there are jinja, yaml, json, gpg, stateconf and py"
            ))),
            ("stateconf", Some(text)) if text == source.text => self.stateconf(argument, source, context),
            ("stateconf", _) => Err(refusal("the renderer `stateconf` must come first".into())),
            _ if !argument.is_empty() => Err(refusal(format!("the renderer `{name}` takes no argument"))),
            ("gpg", _) => {
                let value = self.decrypted(input.value, source)?;
                Ok(Rendered { value, ..input })
            }
            ("jinja", Some(text)) => {
                let output = self.jinja(source, text, context)?;
                let lines = output.source_lines().into_iter().map(|line| input.in_source(line)).collect();
                let is_computed = input.is_computed || settings.syntax(source).may_act_on(text);
                Ok(Rendered { value: output.text.into(), document: None, lines, is_computed })
            }
            ("py", Some(text)) => {
                let value = self.python(&Source { text, ..*source }, context)?;
                Ok(Rendered { value, is_computed: true, ..Rendered::default() })
            }
            ("yaml", Some(text)) => {
                let document = Document::parse(text).map_err(|it| input.error(source, it.line, &it.message))?;
                Ok(Rendered { value: or_empty(document.value.clone()), document: Some(document), ..input })
            }
            (_, Some(text)) => {
                let value = json(&if self.is_shielded() { sylvite_jinja::Shield::for_json(text) } else { text.into() })
                    .map_err(|it| input.error(source, it.line(), &format!("this is not valid JSON: {it}")))?;
                Ok(Rendered { value, document: Document::parse(text).ok(), ..input })
            }
            // Text that `gpg` has put secrets into. They are found again in what comes of it.
            (_, None) => match &input.value {
                Value::Secret(text) if text.expose().as_str().is_some() => {
                    let output =
                        self.stage(stage, Rendered { value: text.expose().clone(), ..input }, source, context)?;
                    let mut value = self.known_secrets().mark(output.value);
                    value.expose_keys();
                    Ok(Rendered { value, ..output })
                }
                _ => Err(refusal(format!("the renderer `{name}` needs text, and the one before it gives data"))),
            },
        }
    }
}

fn or_empty(value: Value) -> Value {
    if value.is_truthy() { value } else { Map::new().into() }
}

fn json(text: &str) -> serde_json::Result<Value> {
    let text = if text.starts_with("#!") { &text[text.find('\n').unwrap_or(text.len())..] } else { text };
    if text.trim().is_empty() { Ok(Map::new().into()) } else { serde_json::from_str(text) }
}
