//! The pages in `docs/reference` are what the product says of itself. `scripts/reference` has these tests write them.

use std::collections::BTreeMap;

use crate::support::*;

const NOTICE: &str = "`scripts/reference` writes this page.";

/// The docs of a host's functions, of its states, of the runners, of a device's functions and states, and of the wheel.
fn docs() -> [Value; 6] {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    let _nodes = (fleet.minion("host", &top, ""), fleet.proxy("device", &top, ""));
    wait_until("both to answer", || top.json("salt -L host,device test.true").answered().len() == 2);
    let of = |id: &str, fun: &str| top.data(&format!("salt {id} test.cross_test {fun}"))[id].take();
    let [runners, wheel] = ["runner", "wheel"].map(|kind| top.data(&format!("salt-run doc.{kind}")));
    [
        of("host", "sys.doc"),
        of("host", "sys.state_doc"),
        runners,
        of("device", "sys.doc"),
        of("device", "sys.state_doc"),
        wheel,
    ]
}

fn by_module(names: impl IntoIterator<Item = String>) -> BTreeMap<String, Vec<String>> {
    let mut modules = BTreeMap::<_, Vec<_>>::new();
    for name in names {
        let (module, function) = name.split_once('.').unwrap();
        modules.entry(module.to_owned()).or_default().push(function.to_owned());
    }
    modules
}

#[track_caller]
fn check(page: &str, text: &str) {
    let path = format!("{}/../docs/reference/{page}.md", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("WRITE_REFERENCE").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    assert!(std::fs::read_to_string(&path).unwrap() == text, "{page}.md is out of date: run scripts/reference");
}

fn page(title: &str, intro: &str, docs: &Value) -> String {
    let modules = by_module(keys_of(docs));
    let links: Vec<_> = modules.keys().map(|module| format!("[{module}](#{module})")).collect();
    let mut text = format!("# {title}\n\n{intro} {NOTICE}\n\n{}\n", links.join(" · "));
    for (module, functions) in modules {
        text += &format!("\n## {module}\n");
        for name in functions.iter().map(|function| format!("{module}.{function}")) {
            let doc = docs[&name].as_str().unwrap();
            let (summary, usage) = doc.split_once("\nUsage:\n").unwrap();
            assert!(!summary.trim().is_empty(), "{name} has no summary");
            text += &match usage.split_whitespace().next().unwrap() {
                own if own == name => format!("\n### {name}\n{doc}"),
                own => format!("\n### {name}\n\nAnother name for `{own}`.\n"),
            };
        }
    }
    text
}

/// Takes out what a host has too, and returns the modules of that.
fn take_shared(devices: &mut Value, hosts: &Value) -> String {
    let shared: Vec<_> = keys_of(devices).into_iter().filter(|name| devices[name] == hosts[name]).collect();
    devices.as_object_mut().unwrap().retain(|name, _| !shared.contains(name));
    by_module(shared).into_keys().collect::<Vec<_>>().join("`, `")
}

#[test]
fn the_reference_is_current() {
    let [functions, states, runners, mut devices, mut device_states, wheel] = docs();
    let (shared, shared_states) = (take_shared(&mut devices, &functions), take_shared(&mut device_states, &states));
    check("functions", &page("Functions", "What a minion on a host can run, as `sys.doc` prints it.", &functions));
    check("states", &page("States", "Every state of a host, as `sys.state_doc` prints it.", &states));
    check("runners", &page("Runners", "What `salt-run` can call, beside `state.event`.", &runners));
    check("wheel", &page("Wheel functions", "What `salt.wheel`, `saltutil.wheel` and the reactor can call.", &wheel));
    let intro = format!("What a proxied device can run, beside most [functions](functions.md) of `{shared}`.");
    check("devices", &page("Functions of devices", &intro, &devices));
    let intro = format!("What a proxied device can apply, beside the [states](states.md) of `{shared_states}`.");
    check("device-states", &page("States of devices", &intro, &device_states));
}

mod needs_salt {
    use super::*;

    fn table(title: &str, salts: &Value, ours: &[&Value]) -> String {
        let salts = by_module(salts.as_array().unwrap().iter().map(|name| name.as_str().unwrap().to_owned()));
        let (mut rows, mut absent) = (String::new(), Vec::new());
        for (module, functions) in &salts {
            let is_ours =
                |function: &&String| ours.iter().any(|docs| docs.get(format!("{module}.{function}")).is_some());
            let (had, lacked): (Vec<_>, Vec<_>) = functions.iter().partition(is_ours);
            let lacked = lacked.iter().map(|it| it.as_str()).collect::<Vec<_>>().join(" ");
            match had.len() {
                0 => absent.push(module.as_str()),
                had => rows += &format!("| `{module}` | {had} of {} | {lacked} |\n", functions.len()),
            }
        }
        let (count, absent) = (absent.len(), absent.join(" "));
        format!(
            "\n## {title}\n\n| Module | Native | Missing |\n|---|---|---|\n{rows}\nNothing of these {count} modules is native: {absent}\n"
        )
    }

    #[test]
    #[ignore = "needs Salt"]
    fn the_table_of_coverage_is_current() {
        let Commands::Folder(bin) = Commands::salt() else { unreachable!() };
        let mut python = std::process::Command::new(bin.join("python"));
        let salts: Value =
            serde_json::from_slice(&python.args(["-c", include_str!("salt_names.py")]).output().unwrap().stdout)
                .unwrap();
        let [functions, states, runners, devices, device_states, _] = docs();
        let intro = format!(
            "# Coverage of Salt\n\nWhich of the names in Salt 3006's source for Linux are native, over all of a module's back ends. \
             [`salt_fallback`](../modules.md#salts-own-modules) runs the others from Salt's package. The [reference](states.md) \
             names the arguments that are not supported. {NOTICE}\n"
        );
        let tables = [
            table("States", &salts["states"], &[&states, &device_states]),
            table("Functions", &salts["modules"], &[&functions, &devices]),
            table("Runners", &salts["runners"], &[&runners, &json!({"state.event": ""})]),
        ];
        check("coverage", &(intro + &tables.concat()));
    }
}
