//! One tree under real Salt and under Sylvite: a dry run, a real one, and a second real one.
//!
//! Words in a state's id excuse it from part of the comparison; the docs of its module give the reasons.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// It changes something on every run.
const ALWAYS: &str = "always";
/// It needs an earlier state's work, or Salt's dry run of it is wrong.
const UNFORESEEN: &str = "unforeseen";
/// Its comment is our own.
const WORDED: &str = "worded";

/// Its changes hold what differs from run to run, or what Salt gets wrong. It must still have some where Salt has.
const LOOSE: &str = "loose";

/// Each state's `result`, `changes` and `comment`, by id. Those that share an id have a `+` after it for each earlier one.
pub type Results = BTreeMap<String, Value>;

pub struct Seen {
    runs: [Results; 3],
    /// At the start, and after each run.
    disks: [BTreeMap<String, String>; 4],
}

/// `apply` gets the further words of `state.apply`, and `look` says how the system is.
pub fn observe(apply: impl Fn(&str) -> Results, look: impl Fn() -> BTreeMap<String, String>) -> Seen {
    let start = look();
    let [dry, first, second] = ["test=True", "", ""].map(|words| (apply(words), look()));
    Seen { runs: [dry.0, first.0, second.0], disks: [start, dry.1, first.1, second.1] }
}

#[track_caller]
pub fn results(returned: &Value) -> Results {
    let Value::Object(all) = returned else { panic!("no results in {returned}") };
    let mut found = Results::new();
    for (tag, it) in all.iter().collect::<BTreeMap<_, _>>() {
        let mut id = tag.split("_|-").nth(1).unwrap().to_owned();
        while found.contains_key(&id) {
            id.push('+');
        }
        found.insert(id, json!({"result": it["result"], "changes": steady(&it["changes"]), "comment": it["comment"]}));
    }
    found
}

#[track_caller]
pub fn judge(salt: &Seen, ours: &Seen) {
    let mut wrong = Vec::new();
    for (run, title) in ["dry run", "first run", "second run"].into_iter().enumerate() {
        assert!(salt.runs[run].keys().eq(ours.runs[run].keys()), "other states ran in the {title}");
        for (id, theirs) in salt.runs[run].iter().filter(|(id, _)| run > 0 || !id.contains(UNFORESEEN)) {
            // Salt words a dry run that finds nothing to do apart from a real one.
            let is_worded = id.contains(WORDED) || (run == 0 && !theirs["result"].is_null());
            let keys = ["result", "changes", "comment"].into_iter().take(if is_worded { 2 } else { 3 });
            let pairs = keys.map(|key| (key, &theirs[key], &ours.runs[run][id][key])).filter(|(key, a, b)| {
                if *key == "changes" && id.contains(LOOSE) { (**a == json!({})) != (**b == json!({})) } else { a != b }
            });
            wrong.extend(pairs.map(|(key, a, b)| format!("{title}, {id}, {key}\n     Salt: {a}\n  Sylvite: {b}")));
        }
    }
    for (title, a, b) in
        [("Salt's", &salt.disks[3], &ours.disks[3]), ("before the dry run", &ours.disks[0], &ours.disks[1])]
    {
        let paths: std::collections::BTreeSet<_> =
            a.keys().chain(b.keys()).filter(|it| a.get(*it) != b.get(*it)).collect();
        wrong.extend(paths.iter().map(|it| format!("{it} is not as {title}\n  {:?}\n  {:?}", a.get(*it), b.get(*it))));
    }
    wrong.extend(broken_promises(ours));
    assert!(wrong.is_empty(), "these differ:\n{}", wrong.join("\n"));
}

fn broken_promises(ours: &Seen) -> Vec<String> {
    let ([dry, first, second], mut broken) = (&ours.runs, Vec::new());
    let has_changed = |it: &Value| it["changes"] != json!({});
    for (id, real) in first {
        let is_foreseen = dry[id]["result"].is_null() == has_changed(real) || real["result"] == false;
        broken.extend((!is_foreseen && !id.contains(UNFORESEEN)).then(|| format!("{id} was foreseen as {}", dry[id])));
        broken.extend((has_changed(&second[id]) && !id.contains(ALWAYS)).then(|| format!("{id} changes again")));
    }
    broken
}

/// Without process ids, and with what Salt keeps in a set put in order.
fn steady(changes: &Value) -> Value {
    let Value::Object(changes) = changes else { return changes.clone() };
    let item = |(key, value): (&String, &Value)| match (key.as_str(), value.clone()) {
        ("pid", _) => (key.clone(), json!(0)),
        ("removed", Value::Array(mut paths)) => (paths.sort_by_key(Value::to_string), (key.clone(), paths.into())).1,
        _ => (key.clone(), steady(value)),
    };
    changes.iter().map(item).collect()
}
