//! The same trees under real Salt 3006 and Sylvite: a dry run, a real one, and a second real one.
//!
//! Words in a state's id excuse it from part of the comparison; `docs/state-modules.md` gives the reasons.

use super::*;

/// It changes something on every run.
const ALWAYS: &str = "always";
/// It needs an earlier state's work, or Salt's dry run of it is wrong.
const UNFORESEEN: &str = "unforeseen";
/// Its comment is our own.
const WORDED: &str = "worded";

struct Seen {
    runs: [Results; 3],
    /// At the start, and after each run.
    disks: [BTreeMap<String, String>; 4],
}

fn observe(commands: Commands, setup: &str, tree: &str) -> Seen {
    let fleet = Fleet::of(commands);
    let site = Site::new(&fleet, setup, tree);
    let start = site.disk();
    let [dry, first, second] = ["test=True", "", ""].map(|words| (site.apply(words), site.disk()));
    Seen { runs: [dry.0, first.0, second.0], disks: [start, dry.1, first.1, second.1] }
}

#[track_caller]
fn compare(setup: &str, tree: &str) {
    let (salt, ours) = std::thread::scope(|scope| {
        let salt = scope.spawn(|| observe(Commands::salt(), setup, tree));
        let ours = observe(Commands::sylvite(), setup, tree);
        (salt.join().unwrap(), ours)
    });
    let mut wrong = Vec::new();
    for (run, title) in ["dry run", "first run", "second run"].into_iter().enumerate() {
        assert!(salt.runs[run].keys().eq(ours.runs[run].keys()), "other states ran in the {title}");
        for (id, theirs) in salt.runs[run].iter().filter(|(id, _)| run > 0 || !id.contains(UNFORESEEN)) {
            // Salt words a dry run that finds nothing to do apart from a real one.
            let is_worded = id.contains(WORDED) || (run == 0 && !theirs["result"].is_null());
            let keys = ["result", "changes", "comment"].into_iter().take(if is_worded { 2 } else { 3 });
            let pairs = keys.map(|key| (key, &theirs[key], &ours.runs[run][id][key])).filter(|it| it.1 != it.2);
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
    wrong.extend(broken_promises(&ours));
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

#[test]
#[ignore = "needs Salt"]
fn files_and_folders_come_out_as_under_salt() {
    compare(include_str!("trees/files.sh"), include_str!("trees/files.sls"));
}

#[test]
#[ignore = "needs Salt"]
fn edits_come_out_as_under_salt() {
    compare(include_str!("trees/edits.sh"), include_str!("trees/edits.sls"));
}

#[test]
#[ignore = "needs Salt"]
fn commands_and_functions_answer_as_under_salt() {
    compare(include_str!("trees/calls.sh"), include_str!("trees/calls.sls"));
}

mod needs_root {
    use super::*;

    #[test]
    #[ignore = "needs Salt and root"]
    fn owners_come_out_as_under_salt() {
        let setup = "mkdir -p tree/sub; echo a > tree/sub/a; echo a > given; echo a > kept; chown daemon:daemon kept
            ln -s given link; ln -s ../given tree/link; mkdir -p ../roots/site/sub; echo a > ../roots/site/sub/a
            printf 'id -un' > ../roots/who.sh";
        compare(setup, include_str!("trees/owners.sls"));
    }
}
