//! `net.cli`.

use std::path::PathBuf;

use sylvite_common::function::Rest;
use sylvite_common::{Map, Value};
use sylvite_macros::function;

use super::envelope;
use super::local::resolve;
use crate::textfsm::{Index, Template};
use crate::{Device, DeviceError, Result};

/// Runs commands on the device, and returns the output of each, as text or as rows parsed by TextFSM.
#[function("net.cli", example = "salt '*' net.cli 'show version'")]
#[expect(clippy::too_many_arguments, reason = "they are Salt's")]
pub async fn cli(
    device: &Device,
    commands: Rest<String>,
    /// Where parsing fails or finds nothing, the text is returned and the comment says why.
    #[default(false)]
    textfsm_parse: bool,
    /// A template on the proxy's host, for every command.
    textfsm_template: Option<String>,
    /// Templates by command.
    textfsm_template_dict: Option<Map>,
    /// A folder of templates with an index. It wins over the other two.
    textfsm_path: Option<String>,
    #[default("index")] index_file: String,
    /// What to look for in the index. The default is the device's `os` grain.
    platform: Option<String>,
    #[default("Platform")] platform_column_name: String,
) -> Map {
    let outputs = match run(device, commands.0).await {
        Ok(outputs) => outputs,
        Err(error) => return envelope(Err(error)),
    };
    let parser = textfsm_parse.then(|| Parser {
        private: device.around.private.clone(),
        template: textfsm_template,
        by_command: textfsm_template_dict.unwrap_or_default(),
        index: textfsm_path.map(|folder| format!("{folder}/{index_file}")),
        platform: (platform_column_name, platform.unwrap_or_else(|| device.own_grains()["os"].py_str())),
    });
    let parsed = match parser {
        Some(parser) => tokio::task::spawn_blocking(move || parser.parse_all(outputs)).await,
        None => Ok((outputs.into_iter().map(|(command, text)| (command.into(), text.into())).collect(), String::new())),
    };
    match parsed {
        Ok((out, comment)) => {
            let mut returned = envelope(Ok(marked(device, out.into())));
            returned.insert("comment".into(), device.scrub(&comment).into());
            returned
        }
        Err(error) => envelope(Err(DeviceError::invalid(error))),
    }
}

async fn run(device: &Device, commands: Vec<String>) -> Result<Vec<(String, String)>> {
    if let Some(command) = commands.iter().find(|it| it.contains(char::is_control)) {
        let why = format!("a command is one line with no control character, unlike {:?}", device.scrub(command));
        return Err(DeviceError::invalid(why));
    }
    let ran = device.call(move |connection| {
        Box::pin(async move {
            let mut outputs = Vec::new();
            let mut all = Ok(());
            for command in commands {
                all = connection.cli(&command).await.map(|output| outputs.push((command, output)));
                if all.is_err() {
                    break;
                }
            }
            if !matches!(all, Err(DeviceError::Broken(_))) {
                connection.end_cli().await?;
            }
            all.map(|()| outputs)
        })
    });
    ran.await
}

/// A command, which is a key, can hold a credential as well as its output can.
fn marked(device: &Device, value: Value) -> Value {
    match value {
        Value::Str(text) => device.marked(text),
        Value::List(items) => items.into_iter().map(|item| marked(device, item)).collect(),
        Value::Map(map) => {
            let entry = |(key, item): (Value, Value)| (device.scrub(&key.py_str()).into(), marked(device, item));
            map.into_iter().map(entry).collect::<Map>().into()
        }
        other => other,
    }
}

struct Parser {
    private: Vec<PathBuf>,
    template: Option<String>,
    by_command: Map,
    index: Option<String>,
    /// The index's column, and what it has to match.
    platform: (String, String),
}

impl Parser {
    /// Also returns the comment.
    fn parse_all(&self, outputs: Vec<(String, String)>) -> (Map, String) {
        let (mut out, mut comments) = (Map::new(), Vec::new());
        for (command, text) in outputs {
            let rows = self.parse(&command, &text);
            let rows =
                rows.and_then(|it| if it.is_empty() { Err("the template found no rows".into()) } else { Ok(it) });
            let value = rows.map(Value::from).unwrap_or_else(|why| {
                comments.push(format!("Unable to process the output from {command}: {why}"));
                text.into()
            });
            out.insert(command.into(), value);
        }
        (out, comments.join("\n"))
    }

    fn parse(&self, command: &str, text: &str) -> Result<Vec<Map>, String> {
        if let Some(index) = &self.index {
            let (column, platform) = &self.platform;
            resolve(index, &self.private)?;
            let index = Index::open(index.trim_start_matches("file://").as_ref())?;
            let attributes = [(column.as_str(), platform.as_str()), ("Command", command)];
            index.templates(&attributes)?.try_for_each(|it| resolve(&it.to_string_lossy(), &self.private).map(drop))?;
            return index.run(&attributes, text.trim());
        }
        let template = self.by_command.get(command).map(Value::py_str).or_else(|| self.template.clone());
        let template = template.ok_or("give `textfsm_template`, `textfsm_template_dict` or `textfsm_path`")?;
        Ok(Template::run_file(&resolve(&template, &self.private)?, text)?.1)
    }
}
