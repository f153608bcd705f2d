//! The same schedule, the jobs that it starts, and the functions and states that change it.

use super::*;
use crate::schedules::first_run;

const OPTIONS: &str = "
schedule:
  interval: {function: test.echo, args: [hi], seconds: 1, metadata: {team: a}}
  splayed: {function: test.echo, kwargs: {text: ho}, seconds: 1, splay: 1}
  cron: {function: test.ping, cron: '* * * * * */2'}
  start: {function: cmd.run, args: [echo up], days: 1, run_on_start: True}
  quiet: {function: test.ping, seconds: 1, return_job: False}
  disabled: {function: test.ping, seconds: 1, enabled: False}
  over: {function: test.ping, seconds: 1, until: 2020-01-01}
  early: {function: test.ping, seconds: 1, after: 2099-01-01}
  outside: {function: test.ping, seconds: 1, range: {start: 2020-01-01, end: 2099-01-01, invert: True}}
  skipped: {function: test.ping, seconds: 1, skip_during_range: {start: 2020-01-01, end: 2099-01-01}}
  once: {function: test.ping, once: '03.02.2099 04:05', once_fmt: '%d.%m.%Y %H:%M'}
  when: {function: test.ping, when: ['March 4, 2099 5:00pm', named]}
  yearly: {function: test.ping, cron: '5 4 29 2 *'}
";

const PILLAR: &str = "{whens: {named: 2099-01-02 3am}, schedule: {of_pillar: {function: test.true, seconds: 1}}}";

const LINES: [&str; 19] = [
    "schedule.show_next_fire_time once",
    "schedule.show_next_fire_time when",
    "schedule.show_next_fire_time yearly",
    "schedule.purge test=True offline=False",
    "schedule.add a function=test.echo job_args='[x]' days=2 splay='{start: 1, end: 9}'",
    "schedule.add a function=test.ping days=2",
    "schedule.build_schedule_item b function=test.ping cron='0 * * * *' job_kwargs='{k: v}' return_job=False",
    "schedule.disable_job a",
    "schedule.run_job a",
    "schedule.run_job a force=True",
    "schedule.enable_job a",
    "schedule.is_enabled a",
    "schedule.postpone_job a 2099-02-03T04:05:00 2099-02-04T04:05:00",
    "schedule.delete nothing",
    "schedule.disable",
    "state.single schedule.present c function=test.ping days=3 splay=5",
    "state.single schedule.present c function=test.ping days=3 splay=5",
    "state.single schedule.present c function=test.ping days=4 splay=5",
    "state.single schedule.absent c",
];

/// With the jid of `start`.
fn runs(events: &Events) -> (Vec<(String, Value)>, String) {
    const RUN: [&str; 5] = ["interval", "splayed", "cron", "start", "of_pillar"];
    let heard = retry(PATIENCE, || {
        let heard = events.until_now();
        let missing = RUN.iter().find(|name| heard.iter().all(|(_, data)| data["schedule"] != **name));
        missing.map_or(Ok(heard), |name| Err(format!("a run of {name}")))
    });
    let of = |name: &'static str| heard.iter().map(|it| &it.1).filter(move |data| data["schedule"] == name);
    let seen = |name| {
        let run = of(name).next().unwrap();
        let facts = pick(run, &["id", "fun", "fun_args", "arg", "tgt", "return", "retcode", "success"]);
        (name.to_owned(), json!([facts, run["metadata"].as_object().map(|_| keys_of(&run["metadata"]))]))
    };
    let mut all = RUN.map(seen).to_vec();
    let counted = ["start", "quiet", "disabled", "over", "early", "outside", "skipped", "once", "when"];
    all.extend(counted.map(|name| (format!("the runs of {name}"), of(name).count().into())));
    (all, of("start").next().unwrap()["jid"].as_str().unwrap().to_owned())
}

fn answers(top: &Node, events: &Events) -> Vec<(String, Value)> {
    let answer = |line: &str| {
        let mut answer = top.json(&format!("salt m1 {line}")).data()["m1"].take();
        if line.starts_with("state.") {
            answer = pick(answer.as_object().unwrap().values().next().unwrap(), &["result", "comment", "changes"]);
        } else if let Some(lines) = answer.get_mut("comment").and_then(Value::as_array_mut) {
            // Salt offers to delete the pillar's job too, which it cannot.
            lines.retain(|it| !it.as_str().unwrap().contains("of_pillar"));
            lines.sort_by_key(Value::to_string);
        }
        (line.to_owned(), answer)
    };
    let mut all = LINES.map(answer).to_vec();
    all.push(("the run that was forced".into(), first_run(events, "a")["return"].take()));
    all
}

fn history(masters: &Fleet, minions: &Fleet, is_changed: bool) -> Vec<(String, Value)> {
    let pillar = masters.node("pillar");
    pillar.write("top.sls", "base: {'*': [jobs]}");
    pillar.write("jobs.sls", PILLAR);
    let top = masters.master("top", &format!("{SMALL_MASTER}pillar_roots: {{base: [{:?}]}}", pillar.root));
    let (events, _minion) = (Events::of(&top), minions.minion("m1", &top, OPTIONS));
    let (mut seen, jid) = runs(&events);
    assert_eq!((top.returns_of(&jid), top.jobs_of("cmd.run")), (json!({"m1": "up"}), vec![jid]));
    seen.extend(if is_changed { answers(&top, &events) } else { Vec::new() });
    seen
}

#[test]
#[ignore = "needs Salt"]
fn the_same_schedule_gives_the_same_jobs_under_either_master() {
    let of = |fleet: Fleet| history(&fleet, &fleet, true);
    let ([salt, ours], mut differences) = (both().map(of), Differences::default());
    let mixed = Fleet::of(Commands::salt());
    let below_salt = history(&mixed, &mixed.with(&Commands::sylvite()), false);
    for (side, seen) in [("", ours), ("below Salt: ", below_salt)] {
        for ((what, salt), (_, ours)) in salt.iter().zip(&seen) {
            differences.compare(&format!("{side}{what}"), salt, ours);
        }
    }
    differences.expect_none();
}
