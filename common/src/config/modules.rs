//! Checks the options for the user's own modules, which are read where the modules are loaded.

use super::options::Options;
use super::parse::{self, SECONDS};
use super::{Role, node};
use crate::Value;

/// Leaves in `extension_modules` the folder that it stands for.
pub(super) fn check(options: &mut Options, root_dir: &std::path::Path, cachedir: &std::path::Path) {
    let folder = options.text("extension_modules").map_or(cachedir.join("extmods"), |it| node::under(root_dir, it));
    options.written.insert("extension_modules".into(), folder.display().to_string().into());
    let own =
        if options.role == Role::Master { &["runner_dirs"][..] } else { &["grains_dirs", "proxy_dirs", "states_dirs"] };
    for name in ["module_dirs", "pillar_dirs", "utils_dirs"].iter().chain(own) {
        options.get_if_on(name, |value| match parse::texts(value)?.iter().find(|it| !it.starts_with('/')) {
            Some(relative) => Err(format!("`{relative}` is not an absolute path")),
            None => Ok(()),
        });
    }
    for name in ["extmod_whitelist", "extmod_blacklist"] {
        options.get_if_on(name, |value| {
            let kinds = value.as_map().ok_or_else(|| parse::expected("a map from each kind to a list of names", value));
            kinds?.values().try_for_each(|names| parse::texts(names).map(drop))
        });
    }
    options.flag("clean_dynamic_modules", true);
    options.text("module_python");
    options.get("module_timeout", |value| SECONDS.within(value, 0.001..=31_536_000.0));
    options.get("salt_fallback", |value| match value {
        Value::Bool(_) => Ok(()),
        Value::Str(path) if path.starts_with('/') => Ok(()),
        _ => Err(parse::expected("True, False or the path of a Python that has Salt", value)),
    });
}
