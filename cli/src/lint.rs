//! `sylvite lint`: renders and compiles a state tree, with no fleet and no config.

use std::path::{Path, PathBuf};

use sylvite_common::config::MinionConfig;
use sylvite_common::job::Call;
use sylvite_common::{Map, MinionId, Value, map, yaml};
use sylvite_minion::Caller;

use crate::failure::{Context, Exit, Failure, code};
use crate::flags::{Invocation, LogFlags, absolute};
use crate::output::text::count;
use crate::output::{Printer, json};

/// Renders and compiles a state tree for given grains and pillar, and applies nothing. The functions that its templates
/// call do run, on this host. It exits with 1 if it finds an error.
#[derive(clap::Parser)]
struct Flags {
    /// The SLS files to take together [default: what top.sls gives the id, or with no top.sls each file]
    #[arg(value_name = "SLS")]
    names: Vec<String>,
    /// Take each SLS file by itself; the names may then be globs
    #[arg(long)]
    each: bool,
    /// A folder of the state tree; give it once for each
    #[arg(long, value_name = "DIR", default_value = ".")]
    file_root: Vec<PathBuf>,
    /// A folder of the pillar tree; give it once for each
    #[arg(long, value_name = "DIR")]
    pillar_root: Vec<PathBuf>,
    /// The minion's id
    #[arg(long, default_value = "minion")]
    id: MinionId,
    /// Grains to go over this host's: a YAML or JSON file, or a map in braces
    #[arg(long, value_name = "FILE|MAP")]
    grains: Option<String>,
    /// Data to go over the pillar, in the same form
    #[arg(long, value_name = "FILE|MAP")]
    pillar: Option<String>,
    /// A minion's options, such as `jinja_sls_env`, in the same form
    #[arg(long, value_name = "FILE|MAP")]
    options: Option<String>,
    /// Do not look for the sources of `file.managed`, or render them
    #[arg(long)]
    no_sources: bool,
    /// Exit with 1 on a warning too
    #[arg(long)]
    strict: bool,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    log: LogFlags,
}

pub fn main(invocation: Invocation) -> Exit {
    let flags: Flags = invocation.parse(&[]);
    let home = tempfile::tempdir().context("cannot make a temporary folder")?;
    let config = flags.config(home.path())?;
    crate::log::start_for_command(&flags.log, &config.node)?;
    let has_top = flags.file_root.iter().any(|root| root.join("top.sls").exists());
    let kwargs = map! {
        "mods" => flags.names.clone(),
        "each" => flags.each || (flags.names.is_empty() && !has_top),
        "sync_mods" => "all",
        "sources" => !flags.no_sources,
        "pillar" => given("--pillar", flags.pillar.as_deref())?,
    };
    crate::block_on(async {
        let mut caller = Caller::new(config).await?;
        caller.connect().await?;
        let call = Call { fun: "state.lint".into(), args: Vec::new(), kwargs };
        let (_, outcome) = caller.run(call, None, std::future::pending).await;
        flags.show(outcome.value.unpack())
    })
}

impl Flags {
    fn config(&self, home: &Path) -> Result<MinionConfig, Failure> {
        if let Some(missing) = self.file_root.iter().chain(&self.pillar_root).find(|root| !root.is_dir()) {
            return Err(Failure::usage(format!("{} is not a folder", missing.display())));
        }
        let text = |path: &Path| absolute(path.into()).to_string_lossy().into_owned();
        let roots = |roots: &[PathBuf]| map! { "base" => roots.iter().map(|it| text(it)).collect::<Vec<_>>() };
        let mut options = map! { "file_roots" => roots(&self.file_root), "pillar_roots" => roots(&self.pillar_root) };
        options.extend(map! { "pillar_safe_render_error" => false, "log_level" => "critical" });
        options.extend(given("--options", self.options.as_deref())?);
        options.extend(map! { "root_dir" => text(home), "file_client" => "local", "id" => &self.id });
        std::fs::write(home.join("minion"), yaml::dump(&options.into())).context("cannot write a temporary file")?;
        let config = MinionConfig::load(home, String::new).map_err(Failure::usage).context("--options")?.config;
        Ok(MinionConfig { grains: given("--grains", self.grains.as_deref())?, ..config })
    }

    /// Anything but findings is why there are none.
    fn show(&self, answer: Value) -> Exit {
        let failure = |errors: Value| map! { "states" => 0, "errors" => errors, "warnings" => Value::List(Vec::new()) };
        let found = match answer {
            Value::Map(_) => answer,
            Value::List(_) => failure(answer).into(),
            error => failure(vec![error].into()).into(),
        };
        let [errors, warnings] =
            ["errors", "warnings"].map(|it| found.get(it).and_then(Value::as_list).unwrap_or_default());
        let mut printer = Printer::default();
        if self.json {
            printer.data_line(&json(Some(4), false).dump(&found));
        } else {
            errors.iter().for_each(|error| printer.say(&format!("error: {}", error.py_str())));
            warnings.iter().for_each(|warning| printer.say(&format!("warning: {}", warning.py_str())));
            let states = found.get("states").and_then(Value::as_int).and_then(|it| it.try_into().ok()).unwrap_or(0);
            let counts = [count(states, "state"), count(errors.len(), "error"), count(warnings.len(), "warning")];
            printer.say(&counts.join(", "));
        }
        printer.flush()?;
        Ok(if errors.is_empty() && (warnings.is_empty() || !self.strict) { code::OK } else { code::FAILED })
    }
}

fn given(flag: &str, text: Option<&str>) -> Result<Map, Failure> {
    let value = match text {
        None => return Ok(Map::new()),
        Some(text) if text.trim_start().starts_with('{') => yaml::load(text).map_err(Failure::usage),
        Some(file) => yaml::read_document(Path::new(file)).map(|it| it.value).map_err(Failure::usage),
    };
    match value.context(flag)? {
        Value::Null => Ok(Map::new()),
        value => value.into_map().ok_or_else(|| Failure::usage(format!("{flag}: expected a map of names to values"))),
    }
}
