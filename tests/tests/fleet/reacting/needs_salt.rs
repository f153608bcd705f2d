//! The same events, reactor files, mine and peer rules with Salt at either end.

use super::*;

const OPTIONS: &str = "worker_threads: 2\ntimeout: 30\npeer: {'m.*': [test.echo]}\npeer_run: {m1: [test.arg]}\n";
const MINE: &str = "mine_functions: {test.ping: [], said: {mine_function: test.echo, text: hi}, \
                    hidden: [{mine_function: test.true}, {allow_tgt: m2}]}";
const REACTIONS: &str = "\
old:\n  local.test.arg:\n    - tgt: {{ data['id'] }}\n    - arg: [{{ data['data']['n'] }}, a=b]\n    - kwarg: {c: [1, 2]}\n\
new:\n  local.test.echo:\n    - tgt: 'G@id:m1 and m*'\n    - tgt_type: compound\n    - args:\n      - text: {{ tag }}\n\
json:\n  cmd.test.kwarg:\n    - tgt: m1\n    - kwarg:\n        all: {{ data['data']['list'] | json }}\n\
{% if data['data']['n'] > 1 %}\nrunner:\n  runner.event.send:\n    - args:\n      - tag: app/done\n      - data: {n: {{ data['data']['n'] }} }\n{% endif %}\n";

/// Everything that an operator sees of one master with one minion.
fn seen(fleet: &Fleet, master: &Commands, minion: &Commands) -> Value {
    let top = fleet
        .with(master)
        .master("top", &format!("{OPTIONS}{}", rules(&fleet.node("rules"), &[("app/go", REACTIONS)])));
    let node = fleet.with(minion).minion("m1", &top, MINE);
    top.wait_for_minions(&["m1"]);
    let listener = top.spawn_with("salt-run state.event", |command| _ = command.env("PYTHONUNBUFFERED", "1"));
    wait_until("events to be heard", || (top.run("salt m1 test.ping"), listener.out().contains("/ret/m1")).1);

    let lines = [
        "event.send app/go n=2 list='[a, {b: 1}]' with_grains='[id]'",
        "mine.update",
        "mine.get '*' said",
        "mine.get '*' test.ping,said,hidden,absent",
        "mine.get '*' said exclude_minion=True",
        "mine.valid",
        "publish.publish m1 test.echo hi timeout=30",
        "publish.full_data m1 test.echo hi timeout=30",
        "publish.publish m1 test.ping",
        "publish.runner test.arg '[1, a=b]'",
        "publish.runner manage.up",
    ];
    let mut seen: Value =
        lines.iter().map(|line| (*line, top.json(&format!("salt m1 {line}")).data()["m1"].take())).collect();
    // Salt's minion does not wait for the master, and so has nothing to return.
    seen["mine.update"] = Value::Null;
    node.run("salt-call event.send app/called a=1").ok();
    listener.wait_for("app/called\t");
    listener.wait_for("app/done\t");

    let heard = |wanted: &dyn Fn(&str, &Value) -> bool| {
        let out = listener.out();
        let events = out
            .lines()
            .filter_map(|line| Some((line.split_once('\t')?.0, serde_json::from_str(line.split_once('\t')?.1).ok()?)));
        events.filter(|(tag, data)| wanted(tag, data)).map(|it| it.1).next_back().ok_or("an event".to_owned())
    };
    for tag in ["app/go", "app/called"] {
        let mut data = heard(&|it, _| it == tag).unwrap();
        data["data"].as_object_mut().unwrap().retain(|key, _| !key.starts_with("__pub"));
        seen[tag] = pick(&data, &["id", "tag", "cmd", "data"]);
    }
    seen["app/done"] = heard(&|it, _| it == "app/done").unwrap()["n"].take();
    for (fun, mark) in [("test.arg", "\"c\""), ("test.echo", "app/go"), ("test.kwarg", "all")] {
        let is_it = |end: &str, tag: &str, data: &Value| {
            tag.contains(end) && data["fun"] == fun && data.to_string().contains(mark)
        };
        let new = retry(PATIENCE, || heard(&|tag, data| is_it("/new", tag, data)));
        let mut returned = retry(PATIENCE, || heard(&|tag, data| is_it("/ret/", tag, data)))["return"].take();
        let named = if fun == "test.arg" { &mut returned["kwargs"] } else { &mut returned };
        named.as_object_mut().into_iter().for_each(|it| it.retain(|key, _| !key.starts_with("__pub")));
        seen[fun] = json!([pick(&new, &["tgt", "tgt_type", "user", "minions"]), returned]);
    }
    seen
}

#[test]
#[ignore = "needs Salt"]
fn every_pair_of_master_and_minion_does_what_salts_do() {
    let of = |master: Commands, minion: Commands| std::thread::spawn(move || seen(&Fleet::sylvite(), &master, &minion));
    let (salt, ours) = (Commands::salt, Commands::sylvite);
    let pairs = [of(salt(), salt()), of(ours(), ours()), of(ours(), salt()), of(salt(), ours())];
    let [expected, others @ ..] = pairs.map(|it| it.join().unwrap());
    for (pair, seen) in ["ours", "our master", "our minion"].into_iter().zip(others) {
        let differing = keys_of(&expected).into_iter().filter(|key| seen[key] != expected[key]);
        let differing: Vec<_> =
            differing.map(|key| format!("{key}\n  Salt: {}\n  {pair}: {}", expected[&key], seen[&key])).collect();
        assert!(differing.is_empty(), "{}", differing.join("\n"));
    }
}
