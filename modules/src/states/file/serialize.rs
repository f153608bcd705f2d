//! `file.serialize`: data as a YAML or JSON file.

use sylvite_common::capability::Pillar;
use sylvite_common::function::{FromArg, Result};
use sylvite_common::json::{Escape, Json};
use sylvite_common::value::{merge, traverse};
use sylvite_common::yaml::{self, Dumper, Layout};
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Others, Planned, Stage};

use super::content::Content;
use super::wish::{Manner, Wish};
use super::{Change, Named, Owner, Plan, Whole, amended, arguments};
use crate::file::path::FilePath;
use crate::file::perms::Mode;
use crate::file::text::Text;

arguments!(Serialize(Named, Own, Owner, Manner));

#[derive(FromArgs)]
struct Own {
    dataset: Option<Value>,
    dataset_pillar: Option<String>,
    mode: Option<Mode>,
    #[default(false)]
    makedirs: bool,
    #[default(false)]
    merge_if_exists: bool,
    serializer: Option<Format>,
    /// The older name of `serializer`.
    formatter: Option<Format>,
    serializer_opts: Option<Vec<Map>>,
}

#[derive(Clone, Copy)]
enum Format {
    Yaml,
    Json,
}

impl Whole for Serialize {
    const NAMES: &[&str] = &["file.serialize"];
    const SUMMARY: &str = "Keeps data in a file, as YAML or JSON.";
    const LACKING: &[&str] = &["deserializer_opts"];
    const OTHERS: Others = Others::Warned;

    fn plan(self, stage: &Stage) -> Result<Plan> {
        let Self(Named { name }, own, owner, manner) = self;
        let name = name.absolute()?;
        if let Some(plan) = manner.left_out(&name) {
            return Ok(plan);
        } else if own.serializer.is_some() && own.formatter.is_some() {
            return Err("Only one of serializer and formatter are allowed".into());
        }
        let (format, mut data) = (own.serializer.or(own.formatter).unwrap_or(Format::Yaml), own.data(stage)?);
        let old = if own.merge_if_exists { format.load(&name)? } else { None };
        let mut merged_in = None;
        if let (Some(Value::Map(old)), Value::Map(over)) = (&old, &mut data) {
            let mut merged = (**old).clone();
            merge(&mut merged, std::mem::take(over));
            merged_in = Some(differences(old, &merged)).filter(|it| !it.is_empty() && manner.mask(stage).is_none());
            **over = merged;
        }
        let options = own.serializer_opts.into_iter().flatten().flatten().collect();
        let text = format.dump(&data, options, manner.encoding.is_some())?;
        let content = (old != Some(data)).then(|| Content::Given(text.into()));
        let (wanted, folders) = (owner.with(own.mode), own.makedirs.then_some(None));
        let mut plan = Wish { name: name.clone(), content, wanted, folders, manner }.plan(stage)?;
        match &mut plan {
            Planned::Change(Change { dry, .. }) => {
                dry.comment = format!("Dataset will be serialized and stored into {name}")
            }
            Planned::Settled(report) if own.merge_if_exists => {
                report.comment = format!("The file {name} is in the correct state")
            }
            Planned::Settled(_) => {}
        }
        Ok(amended(plan, move |mut report| {
            report.changes.extend(merged_in.clone().map(|diff| ("diff".into(), diff.into())));
            report
        }))
    }
}

impl Own {
    fn data(&self, stage: &Stage) -> Result<Value> {
        match (&self.dataset, &self.dataset_pillar) {
            (Some(data), Some(_)) if data.is_truthy() => {
                Err("Only one of 'dataset' and 'dataset_pillar' is permitted".into())
            }
            (_, Some(key)) => {
                let found = traverse(&stage.place.get::<dyn Pillar>()?.current(), key, ":").map(Value::exposed);
                Ok(found.ok_or_else(|| format!("Pillar {key} does not exist"))?)
            }
            (Some(data), None) => Ok(data.exposed()),
            (None, None) => Err("Neither 'dataset' nor 'dataset_pillar' was defined".into()),
        }
    }
}

/// The `old` and `new` of each value that a merge has changed or added.
fn differences(old: &Map, new: &Map) -> Map {
    let compare = |(key, value): (&Value, &Value)| {
        let difference = match (old.get(key), value) {
            (Some(before), _) if before == value => return None,
            (Some(Value::Map(before)), Value::Map(after)) => differences(before, after),
            (before, _) => {
                map! { "old" => before.cloned().unwrap_or_else(|| "<_null_>".into()), "new" => value.clone() }
            }
        };
        Some((key.clone(), difference.into()))
    };
    new.iter().filter_map(compare).collect()
}

impl Format {
    /// `None` for a file that is missing or empty.
    fn load(self, name: &FilePath) -> Result<Option<Value>> {
        let Some(file) = Text::read(name)?.filter(|it| !it.content.trim().is_empty()) else { return Ok(None) };
        let data = match self {
            Self::Yaml => yaml::load(&file.content).map_err(|why| why.to_string()),
            Self::Json => serde_json::from_str(&file.content).map_err(|why| why.to_string()),
        };
        Ok(Some(data.map_err(|why| format!("Failed to deserialize existing data: {why}"))?))
    }

    fn dump(self, data: &Value, options: Map, is_unicode: bool) -> Result<String> {
        let mut options = Options(options);
        let text = match self {
            Self::Yaml => options.yaml(data, is_unicode)?,
            Self::Json => options.json(data)?,
        };
        match options.0.first() {
            Some((name, _)) => {
                Err(format!("'{}' in serializer_opts is not supported by Sylvite", name.py_str()).into())
            }
            None => Ok(text),
        }
    }
}

/// Each is taken out as it is read.
struct Options(Map);

impl Options {
    fn take<T: FromArg>(&mut self, name: &str, usual: impl Into<Value>) -> Result<T> {
        let value = self.0.shift_remove(name).unwrap_or_else(|| usual.into());
        Ok(T::from_arg(value).map_err(|why| format!("'{name}' in serializer_opts {why}"))?)
    }

    fn yaml(&mut self, data: &Value, is_unicode: bool) -> Result<String> {
        let step = self.take("indent", 2)?;
        let layout = match self.take("default_flow_style", false)? {
            Some(true) => Layout::Flow,
            Some(false) => Layout::Block { step },
            None => Layout::Mixed { step },
        };
        let (sort_keys, width) = (self.take("sort_keys", true)?, self.take("width", 80)?);
        let text =
            Dumper { layout, sort_keys, width, ascii: !self.take::<bool>("allow_unicode", is_unicode)? }.dump(data);
        let is_block =
            layout != Layout::Flow && data.is_truthy() && (data.as_map().is_some() || data.as_list().is_some());
        let start = if !self.take("explicit_start", false)? {
            ""
        } else if is_block {
            "---\n"
        } else {
            "--- "
        };
        Ok(format!("{start}{text}"))
    }

    fn json(&mut self, data: &Value) -> Result<String> {
        let separators: Vec<String> = self.take("separators", vec![",", ": "])?;
        let [item, key] = &separators[..] else { return Err("'separators' in serializer_opts must be a pair".into()) };
        let escape = if self.take("ensure_ascii", false)? { Escape::NonAscii } else { Escape::Required };
        let indent = self.take::<Option<u16>>("indent", 2)?.map(usize::from);
        Ok(Json { indent, sort_keys: self.take("sort_keys", true)?, escape, separators: Some([item, key]) }.dump(data)
            + "\n")
    }
}

impl FromArg for Format {
    fn from_arg(value: Value) -> Result<Self, String> {
        match String::from_arg(value)?.to_lowercase().as_str() {
            "yaml" => Ok(Self::Yaml),
            "json" => Ok(Self::Json),
            other => Err(format!("must be yaml or json: '{other}' is not supported by Sylvite")),
        }
    }
}
