//! The options that bear on rendering.

use std::path::{Path, PathBuf};

use sylvite_common::capability::{self, Capabilities};
use sylvite_common::{Map, Value, map};
use sylvite_jinja::Syntax;

use crate::Source;

pub struct Settings {
    for_files: Syntax,
    for_sls: Syntax,
    /// The pipeline of a file without a shebang.
    pub renderer: String,
    blacklist: Vec<String>,
    whitelist: Vec<String>,
    pub gpg_keydir: PathBuf,
    pub gpg_must_succeed: bool,
    /// Salt's pillar keeps its order through the `yaml` filter only in the process that compiled it.
    pub is_pillar_ordered: bool,
}

impl Settings {
    /// The host's own options go over those that the file server has.
    pub fn new(served: &Map, place: &dyn Capabilities) -> Self {
        let (own, with_defaults) = (place.host().map(|host| host.opts()), capability::opts(place));
        let get = |name: &str| own.into_iter().chain([served, &with_defaults]).find_map(|opts| opts.get(name));
        let is_on = |name: &str| get(name).is_some_and(Value::is_truthy);
        let text = |name| get(name).and_then(Value::as_str).unwrap_or_default();
        let names = |name| get(name).and_then(Value::as_list).unwrap_or_default().iter().map(Value::py_str).collect();
        let syntax = |option: &str| {
            let mut syntax = Syntax::default();
            syntax.allow_undefined = is_on("allow_undefined");
            for unknown in get(option).and_then(Value::as_map).map(|it| syntax.set(it)).unwrap_or_default() {
                tracing::warn!("`{unknown}` in {option} is not an option of Jinja, or cannot have that value");
            }
            for flag in ["trim_blocks", "lstrip_blocks"].into_iter().filter(|flag| is_on(&format!("jinja_{flag}"))) {
                syntax.set(&map! { flag => true });
            }
            syntax
        };
        Self {
            for_files: syntax("jinja_env"),
            for_sls: syntax("jinja_sls_env"),
            renderer: text("renderer").to_owned(),
            blacklist: names("renderer_blacklist"),
            whitelist: names("renderer_whitelist"),
            gpg_keydir: Path::new(text("config_dir")).join(if is_on("gpg_keydir") {
                text("gpg_keydir")
            } else {
                "gpgkeys"
            }),
            gpg_must_succeed: is_on("gpg_decrypt_must_succeed"),
            is_pillar_ordered: text("file_client") == "local" || text("__role") == "master",
        }
    }

    pub fn syntax(&self, source: &Source) -> &Syntax {
        if source.sls.is_none_or(str::is_empty) { &self.for_files } else { &self.for_sls }
    }

    pub fn allows(&self, renderer: &str) -> bool {
        let is_in = |list: &[String]| list.iter().any(|name| name == renderer);
        !is_in(&self.blacklist) && (self.whitelist.is_empty() || is_in(&self.whitelist))
    }
}
