//! `file.managed`.

use sylvite_common::capability::{Grains, Pillar};
use sylvite_common::function::{FromArg, Result};
use sylvite_common::value::traverse;
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_render::Source;
use sylvite_state::{Others, Stage};

use super::content::Content;
use super::wish::{Manner, Wish};
use super::{Named, Owner, Plan, Whole, accumulated, amended, arguments};
use crate::fetching::http::is_web;
use crate::file::path::FilePath;
use crate::file::perms::{Mode, Wanted};
use crate::file::proof::{Proof, Purpose};
use crate::file::source::{Found, Sources, Template, variables};

arguments!(Managed(Named, Own, Inline, Owner, Sourcing, Proof, Manner));

#[derive(FromArgs)]
struct Own {
    #[default(())]
    source: Sources,
    #[default(())]
    mode: FileMode,
    #[default(false)]
    makedirs: bool,
    dir_mode: Option<Mode>,
}

/// Content that the state, the pillar or the grains hold.
#[derive(FromArgs)]
struct Inline {
    contents: Option<Value>,
    contents_pillar: Option<Vec<String>>,
    contents_grains: Option<Vec<String>>,
    #[default(true)]
    contents_newline: bool,
    #[default(":")]
    contents_delimiter: String,
    #[default(true)]
    allow_empty: bool,
}

/// How a source becomes a file's content.
#[derive(FromArgs)]
pub struct Sourcing {
    #[default(())]
    template: Template,
    context: Option<Map>,
    defaults: Option<Map>,
    /// False leaves the content of a file that exists.
    #[default(true)]
    pub replace: bool,
}

#[derive(Clone, Copy)]
pub enum FileMode {
    Given(Option<Mode>),
    /// As the source has it.
    Keep,
}

impl Whole for Managed {
    const NAMES: &[&str] = &["file.managed"];
    const SUMMARY: &str = "Keeps a file's content, owner and mode.";
    const LACKING: &[&str] = &["attrs", "selinux"];
    const OTHERS: Others = Others::Taken;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self(Named { name }, own, inline, owner, sourcing, proof, manner) = self;
        let (name, has_source) = (name.absolute()?, !own.source.urls.is_empty());
        let given = inline.value(stage)?;
        let others = "cannot be used in combination with 'contents', 'contents_pillar', or 'contents_grains'";
        if given.is_some() && has_source {
            return Err(format!("'source' {others}").into());
        } else if given.is_some() && matches!(own.mode, FileMode::Keep) {
            return Err(format!("Mode preservation {others}").into());
        } else if let Some(plan) = manner.left_out(&name) {
            return Ok(plan);
        }
        let (mut wanted, extra) = (owner.with(own.mode.of(None)), sourcing.extra::<Self>(stage));
        let content = match given {
            _ if !sourcing.replace && name.exists() => None,
            Some(value) => Some(inline.content(stage, &name, value, &sourcing)?),
            None if has_source => {
                let unable = |why| format!("Unable to manage file: {why}");
                let purpose = if sourcing.template.0 { Purpose::Text(&name) } else { Purpose::Copy(&name) };
                let found = proof.find(stage.place, &own.source, stage.saltenv, purpose).map_err(unable)?;
                wanted.mode = own.mode.of(Some(&found));
                let is_there = is_web(&found.url) && found.path == *name && !name.is_symlink();
                (!is_there)
                    .then(|| sourcing.content(stage, &name, found, &wanted, &extra))
                    .transpose()
                    .map_err(unable)?
            }
            None => None,
        };
        let plan = Wish { name, content, wanted, folders: own.makedirs.then_some(own.dir_mode), manner }.plan(stage)?;
        Ok(sourcing.warn_of(&extra, Self::NAMES[0], plan))
    }
}

impl Inline {
    fn value(&self, stage: &Stage) -> Result<Option<Value>> {
        let (value, origin) = match (&self.contents, &self.contents_pillar, &self.contents_grains) {
            (None, None, None) => return Ok(None),
            (Some(value), None, None) => (value.exposed(), "'contents'".to_owned()),
            (None, Some(keys), None) => {
                let value = self.look_up("Pillar", &stage.place.get::<dyn Pillar>()?.current(), keys)?;
                (value, format!("contents_pillar {}", keys.join(", ")))
            }
            (None, None, Some(keys)) => {
                let value = self.look_up("Grain", &stage.place.get::<dyn Grains>()?.current(), keys)?;
                (value, format!("contents_grains {}", keys.join(", ")))
            }
            _ => return Err("Only one of 'contents', 'contents_pillar', and 'contents_grains' is permitted".into()),
        };
        if !self.allow_empty && !value.is_truthy() {
            let hint = "Set allow_empty to True to allow the managed file to be empty.";
            return Err(format!("{origin} value would result in empty contents. {hint}").into());
        }
        Ok(Some(value).filter(|value| *value != Value::Null))
    }

    fn look_up(&self, title: &str, data: &Map, keys: &[String]) -> Result<Value> {
        let find = |key: &String| {
            let found = traverse(data, key, &self.contents_delimiter).map(Value::exposed);
            found.ok_or_else(|| format!("{title} {key} does not exist"))
        };
        Ok(match keys {
            [key] => find(key)?,
            _ => {
                keys.iter().map(|key| find(key).map(|it| it.py_str())).collect::<Result<Vec<_>, _>>()?.join("\n").into()
            }
        })
    }

    fn content(&self, stage: &Stage, name: &FilePath, value: Value, sourcing: &Sourcing) -> Result<Content> {
        let parts = match value {
            Value::Bytes(bytes) if !sourcing.template.0 => return Ok(Content::Given(bytes)),
            Value::Bytes(_) => vec![String::from_arg(value).map_err(|_| "Binary contents cannot be a template")?],
            Value::List(items) => items.iter().map(Value::py_str).collect(),
            value => vec![value.py_str()],
        };
        let mut text: String = parts.iter().flat_map(|part| part.lines()).flat_map(|line| [line, "\n"]).collect();
        if !self.contents_newline {
            text.truncate(text.trim_end_matches('\n').len());
        }
        if sourcing.template.0 {
            let source =
                Source { text: &text, saltenv: stage.saltenv, path: &format!("the contents of {name}"), sls: None };
            let context = sourcing.variables(stage, name, Map::new());
            text = stage.renderer.template(&source, &context).map_err(|why| why.to_string())?;
        }
        Ok(Content::Given(text.into()))
    }
}

impl Sourcing {
    /// The arguments that the state does not declare, which its templates get as variables.
    pub fn extra<S: Whole>(&self, stage: &Stage) -> Map {
        let mut extra = crate::states::others(stage, S::PARAMS);
        extra.retain(|name, _| !name.as_str().is_some_and(|name| S::LACKING.contains(&name)));
        extra
    }

    pub fn warn_of(&self, extra: &Map, state: &str, plan: Plan) -> Plan {
        let unused = extra.keys().map(Value::py_str).filter(|name| !self.template.0 || name == "file_mode");
        let warnings: Vec<_> =
            unused.map(|name| format!("'{name}' is not an argument of {state}, and has no effect")).collect();
        amended(plan, move |report| sylvite_state::Report { warnings: warnings.clone(), ..report })
    }

    pub fn content(
        &self,
        stage: &Stage,
        name: &FilePath,
        found: Found,
        wanted: &Wanted,
        extra: &Map,
    ) -> Result<Content> {
        if !self.template.0 {
            return Ok(Content::Source(found));
        }
        let mut given = map! {
            "name" => name, "source" => &found.url, "attrs" => (),
            "user" => wanted.user.as_ref(), "group" => wanted.group.as_ref(), "mode" => wanted.mode,
        };
        given.extend(extra.clone());
        found.render(stage.renderer, &self.variables(stage, name, given)).map(Content::Rendered)
    }

    fn variables(&self, stage: &Stage, name: &FilePath, given: Map) -> Map {
        let mut all = variables(given, self.defaults.clone(), self.context.clone());
        all.extend(accumulated::texts(stage, name).map(|texts| ("accumulator".into(), texts.into())));
        all
    }
}

impl FileMode {
    pub fn of(self, source: Option<&Found>) -> Option<Mode> {
        match self {
            Self::Given(mode) => mode,
            Self::Keep => source.filter(|found| !is_web(&found.url)).map(|found| Mode(found.mode)),
        }
    }
}

impl FromArg for FileMode {
    fn from_arg(value: Value) -> Result<Self, String> {
        match value.as_str() {
            Some(word) if word.eq_ignore_ascii_case("keep") => Ok(Self::Keep),
            _ => Option::from_arg(value).map(Self::Given),
        }
    }
}
