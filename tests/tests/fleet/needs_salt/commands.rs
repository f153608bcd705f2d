//! `salt` and `salt-run`, and the events that they cause.

use super::*;

const NESTED: &str = r#"'{a: [1, 2.5, null, true, {b: "x\ny"}, []], "": é, c: {}, 10: "010"}'"#;

/// Each has one minion's answer, so that the order is fixed.
const AS_TEXT: &[&str] = &[
    "salt web1 test.outputter NESTED",
    "salt web1 test.outputter NESTED --force-color",
    "salt web1 test.outputter NESTED --out=json",
    "salt web1 test.outputter NESTED --out=yaml",
    "salt web1 test.outputter NESTED --out=raw",
    "salt web1 cmd.run 'echo a; echo b; exit 3' --out=txt",
    "salt web1 test.ping --out=quiet",
    "salt web1 test.ping -v --summary",
    "salt web1 test.ping --async",
    "salt web1 test.ping -b 1",
    "salt web1 no.such",
    "salt -G role:db --preview-target",
    "salt-run manage.status",
];

const AS_DATA: &[&str] = &[
    "salt -E 'w.b' test.arg_clean 1 1.5 yes None '[a, b]' '\"7\"' 'a: b' 010 named=off",
    "salt -L web1,db1 test.ping,test.echo,grains.get , hello , at:rack",
    "salt -P 'role:(d|x)' cmd.run 'pwd; echo $A; cat' cwd=/ env='{A: b}' stdin=typed",
    "salt -S 127.0.0.0/8 cmd.run_stderr 'echo a >&2; exit 1'",
    "salt -N fronts cmd.retcode 'exit 4'",
    "salt -C '( G@role:web or db* ) and not G@at:rack:7' test.false",
    "salt '*' --static grains.item id role os",
    "salt db1 saltutil.find_job 20260101000000000000",
    "salt-run manage.versions",
];

fn start(fleet: &Fleet) -> Rc<Node> {
    let top = fleet.master("top", &format!("{SMALL_MASTER}nodegroups: {{fronts: 'G@role:web'}}"));
    fleet.minion("web1", &top, "grains: {role: web, at: {rack: 7}}");
    fleet.minion("db1", &top, "grains: {role: db}");
    top.wait_for_minions(&["web1", "db1"]);
    top
}

#[test]
#[ignore = "needs Salt"]
fn commands_print_and_exit_as_salts() {
    let (fleets, mut differences) = (both(), Differences::default());
    let tops = fleets.each_ref().map(start);
    AS_TEXT.iter().for_each(|line| differences.compare_text(&tops, &line.replace("NESTED", NESTED)));
    AS_DATA.iter().for_each(|line| differences.compare_data(&tops, line));
    differences.expect_none();
}

/// What differs from run to run keeps only its type.
fn steady(mut data: Value) -> Value {
    for key in ["_stamp", "ts", "pub", "data", "StartTime"] {
        if let Some(value) = data.get_mut(key) {
            *value = value.is_string().into();
        }
    }
    serde_json::from_str(&without_jids(&data.to_string())).unwrap()
}

/// The events and the cache entry of a minion's start, one job, one runner and a deleted key.
fn history(fleet: &Fleet) -> Vec<(String, Value)> {
    let top = fleet.master("top", SMALL_MASTER);
    let events = Events::of(&top);
    fleet.minion("web1", &top, "");
    let mut seen = Vec::from(["salt/auth", "minion_start", "salt/minion/web1/start"].map(String::from));
    events.wait_for("salt/minion/web1/start");
    // Salt's minion says that it has started a moment before it can hear a job.
    top.wait_for_minions(&["web1"]);

    let jid = top.run("salt --show-jid 'web*' cmd.run 'echo a; exit 3' cwd=/").exits(1).jid();
    seen.extend([jid.clone(), format!("salt/job/{jid}/new"), format!("salt/job/{jid}/ret/web1")]);
    let cached =
        [("list_job", top.data(&format!("salt-run jobs.list_job {jid}"))), ("lookup_jid", top.returns_of(&jid))];
    let listed = top.data("salt-run jobs.list_jobs search_function=cmd.run")[&jid].take();
    top.run("salt-key -y -d web1").ok();
    // Sylvite fires one for the key that it accepted by itself, too.
    let is_deletion = |(tag, data): &(String, Value)| tag == "salt/key" && data["act"] == "delete";
    let deletion = retry(PATIENCE, || events.heard().into_iter().find(is_deletion).ok_or("a deletion".into()));
    seen.extend(events.until_now().into_iter().filter(|it| it.1["fun"] == "runner.jobs.lookup_jid").map(|it| it.0));

    let heard = seen.iter().map(|tag| (without_jids(tag), events.wait_for(tag)));
    let cached = cached.into_iter().chain([("list_jobs", listed)]).map(|(name, data)| (name.to_owned(), data));
    cached.chain(heard).chain([deletion]).map(|(name, data)| (name, steady(data))).collect()
}

#[test]
#[ignore = "needs Salt"]
fn events_and_the_job_cache_have_salts_tags_and_payloads() {
    let (fleets, mut differences) = (both(), Differences::default());
    let [salt, sylvite] = fleets.each_ref().map(history);
    assert_eq!(salt.len(), sylvite.len());
    salt.iter().zip(&sylvite).for_each(|(salt, sylvite)| differences.compare(&salt.0, salt, sylvite));
    differences.expect_none();
}
