//! What a state tree needs, against what this release has.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use sylvite_common::config::NodeConfig;
use sylvite_common::files::read_text;
use sylvite_common::{Map, Value};

use super::report::Topic::States;
use super::report::Verdict::Blocks;
use super::report::{Finding, Report};
use super::tree;
use super::uses::{self, Kind, Use};
use crate::output::text::{count, sample};

/// A larger file that is no SLS is taken to be payload, and no template.
const MAX_TEMPLATE_BYTES: u64 = 1 << 20;

const KEEP_SALT: &str = "Keep Salt on the nodes that need it, and on their master.";
const FALL_BACK: &str = "Set `salt_fallback` on the nodes that need it, and keep Salt's package there.";

/// Where each thing is used.
#[derive(Default)]
struct Needs {
    uses: BTreeMap<(Kind, String), BTreeSet<(PathBuf, usize)>>,
    /// The Python files of each kind, such as `modules`.
    custom: BTreeMap<String, BTreeSet<PathBuf>>,
    falls_back: bool,
}

/// The `file_roots` of a master, or of a minion that has none.
pub fn check_roots(written: &Map, node: &NodeConfig, report: &mut Report) {
    let folders = |value: &Value| {
        let listed = value.as_list().unwrap_or(std::slice::from_ref(value));
        listed.iter().filter_map(Value::as_str).flat_map(tree::expand).collect()
    };
    let environments = match written.get("file_roots").and_then(Value::as_map) {
        Some(roots) => roots.values().map(folders).collect(),
        None => vec![["srv/salt", "srv/spm/salt"].map(|it| node.root_dir.join(it)).into()],
    };
    Needs::of(&environments, written, report).judge(report);
}

/// What a minion has fetched from its master, which is what it has run.
pub fn check_cache(written: &Map, node: &NodeConfig, report: &mut Report) {
    let entries = fs::read_dir(node.cachedir.join("files")).into_iter().flatten().flatten();
    let environments: Vec<_> = entries.map(|it| it.path()).filter(|it| it.is_dir()).map(|it| vec![it]).collect();
    Needs::of(&environments, written, report).judge(report);
}

impl Needs {
    fn of(environments: &[Vec<PathBuf>], written: &Map, report: &mut Report) -> Self {
        let pipeline = written.get("renderer").and_then(Value::as_str).unwrap_or("jinja|yaml");
        let mut needs =
            Self { falls_back: written.get("salt_fallback").is_some_and(Value::is_truthy), ..Self::default() };
        for roots in environments {
            for (within, path) in tree::files(roots, States, report) {
                if let Err(why) = needs.add(&within, &path, pipeline) {
                    report.add(States.unreadable(&path, why));
                }
            }
        }
        needs
    }

    fn add(&mut self, within: &str, path: &Path, pipeline: &str) -> std::io::Result<()> {
        let custom = within.strip_prefix('_').and_then(|rest| rest.split_once('/')).filter(|_| within.ends_with(".py"));
        let found = if let Some((kind, _)) = custom {
            self.custom.entry(kind.to_owned()).or_default().insert(path.to_owned());
            Vec::new()
        } else if within.ends_with(".sls") {
            uses::in_sls(&read_text(path)?, pipeline, within == "top.sls")
        } else if fs::metadata(path)?.len() <= MAX_TEMPLATE_BYTES {
            uses::in_template(&String::from_utf8_lossy(&fs::read(path)?))
        } else {
            Vec::new()
        };
        for Use { kind, name, line } in found {
            self.uses.entry((kind, name)).or_default().insert((path.to_owned(), line));
        }
        Ok(())
    }

    /// Whether one of the user's files has the name of the function's module.
    fn is_custom(&self, kind: &str, name: &str) -> bool {
        let module = name.split('.').next().map(std::ffi::OsStr::new);
        self.custom.get(kind).into_iter().flatten().any(|file| file.file_stem() == module)
    }

    fn judge(self, report: &mut Report) {
        let mut present: BTreeMap<Kind, Vec<&str>> = BTreeMap::new();
        for ((kind, name), places) in &self.uses {
            let Some((file, line)) = places.first() else { continue };
            let used = format!("the {} `{name}`, used in {}", kind.noun(), count(places.len(), "place"));
            let finding = match kind {
                Kind::Function if uses::is_function(name) => None,
                Kind::Renderer if uses::is_renderer(name) => None,
                Kind::State if uses::is_state(name) => None,
                Kind::Function if self.is_custom("modules", name) => None,
                Kind::State if self.is_custom("states", name) => None,
                Kind::Templating => None,
                Kind::Function | Kind::State if self.falls_back => None,
                Kind::Function | Kind::State => Some(States.finding(Blocks, used, FALL_BACK)),
                _ => Some(States.finding(Blocks, used, KEEP_SALT)),
            };
            match finding {
                Some(finding) => report.add(finding.at(file, Some(*line))),
                None => present.entry(*kind).or_default().push(name),
            }
        }
        for (kind, names) in present {
            report.add(States.works(format!("{} in use: {}", count(names.len(), kind.noun()), names.join(", "))));
        }
        self.custom.iter().filter_map(|(kind, files)| custom(kind, files)).for_each(|finding| report.add(finding));
    }
}

fn custom(kind: &str, files: &BTreeSet<PathBuf>) -> Option<Finding> {
    let names: Vec<_> = files.iter().filter_map(|file| file.file_name()).map(|name| name.display()).collect();
    let what = format!("{} in `_{kind}`", count(files.len(), "Python file"));
    let finding = match ["grains", "modules", "pillar", "proxy", "runners", "states", "utils"].contains(&kind) {
        true => States.works(format!("{what} can be synced")),
        false => States.finding(Blocks, format!("{what} would not be loaded: {}", sample(&names, 10)), KEEP_SALT),
    };
    Some(finding.at(files.first()?, None))
}
