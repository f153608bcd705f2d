//! Functions that show what the minion is and how it is set up.

use sylvite_common::capability::{Capabilities, Functions, Grains, Host};
use sylvite_common::function::{Reply, Result};
use sylvite_common::job::Call;
use sylvite_common::value::traverse;
use sylvite_common::{Map, VERSION, Value, map};
use sylvite_macros::function;

use crate::SALT_VERSION;

/// Returns the release of Salt that the minion answers as. The `sylviteversion` grain holds Sylvite's own.
#[function("test.version", example = "salt '*' test.version", read_only)]
pub fn version() -> &'static str {
    SALT_VERSION
}

/// Returns the versions of the minion and of its system.
#[function("test.versions_information", example = "salt '*' test.versions_information", read_only)]
pub fn versions_information(grains: &dyn Grains) -> Map {
    let grains = grains.current();
    let words = |keys: &[&str]| {
        keys.iter().filter_map(|key| traverse(&grains, key, ":")).map(Value::py_str).collect::<Vec<_>>().join(" ")
    };
    map! {
        "Salt Version" => map! { "Salt" => SALT_VERSION },
        "Sylvite Version" => map! { "Sylvite" => VERSION },
        "System Versions" => map! {
            "dist" => words(&["os", "osrelease", "oscodename"]).to_lowercase(),
            "locale" => words(&["locale_info:detectedencoding"]),
            "machine" => words(&["cpuarch"]),
            "release" => words(&["kernelrelease"]),
            "system" => words(&["kernel"]),
            "version" => words(&["osfullname", "osrelease", "oscodename"]),
        },
    }
}

/// Returns test.versions_information as text.
#[function("test.versions_report", alias = "test.versions", example = "salt '*' test.versions_report", read_only)]
pub fn versions_report(grains: &dyn Grains) -> String {
    let section = |(title, versions): (&Value, &Value)| {
        let line = |(name, version): (&Value, &Value)| format!("{:>14}: {}\n", name.py_str(), version.py_str());
        format!("{}:\n{}", title.py_str(), versions.as_map().into_iter().flatten().map(line).collect::<String>())
    };
    versions_information(grains).iter().map(section).collect::<Vec<_>>().join("\n")
}

/// Returns the option or grain `test.foo`, which shows that config reaches functions.
#[function("test.conf_test", example = "salt '*' test.conf_test", read_only)]
pub fn conf_test(host: &dyn Host, grains: &dyn Grains) -> Value {
    let found = host.opts().get("test.foo").cloned().or_else(|| grains.current().get("test.foo").cloned());
    found.unwrap_or_else(|| "unconfigured".into())
}

/// Returns the minion's options, with its grains under `grains`.
#[function("test.get_opts", alias = "test.opts_pkg", example = "salt '*' test.get_opts", read_only)]
pub fn get_opts(host: &dyn Host, grains: &dyn Grains) -> Map {
    let mut opts = host.opts().clone();
    opts.extend(map! { "id" => grains.id(), "grains" => (*grains.current()).clone() });
    opts
}

/// Calls another function with a list of arguments.
#[function("test.cross_test", example = "salt '*' test.cross_test grains.get '[os]'")]
pub async fn cross_test(
    place: &dyn Capabilities,
    functions: &dyn Functions,
    func: String,
    args: Option<Vec<Value>>,
) -> Result<Reply> {
    functions.try_call(place, &Call { args: args.unwrap_or_default(), ..Call::new(&func) }).await
}
