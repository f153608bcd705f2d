//! Real Docker and real Podman, each on the socket of a machine of its own.

use super::apply;
use crate::support::*;

const TREE: &str = "
{% set p = pillar.get %}
front: {docker_network.present: [subnet: {{ p('subnet', '10.99.0.0/24') }} ]}
data: {docker_volume.present: []}
/etc/site: {file.managed: [contents: {{ p('site', 'a') }} ]}
web:
  docker_container.running:
    - image: localhost:5000/box:{{ p('version', 1) }}
    - environment: [A: 1, PASSWORD={{ p('password', 'hush') }}]
    - binds: ['data:/data', '/etc/site:/site:ro']
    - port_bindings: {{ p('ports', ['8080:80']) }}
    - user: {{ p('user', 'null') }}
    - labels: [role=web]
    - stop_signal: SIGKILL
    - cap_add: NET_ADMIN
    - restart_policy: unless-stopped
    - networks: [front: [aliases: {{ p('aliases', ['site']) }} ]]
    - watch: [file: /etc/site]
";

const ENDING: &str = "
stop: {docker_container.stopped: [name: web]}
web: {docker_container.absent: []}
front: {docker_network.absent: []}
data: {docker_volume.absent: []}
images: {docker_image.absent: [images: ['localhost:5000/box:1', 'localhost:5000/box:2']]}
";

#[test]
#[ignore = "needs a Debian root and Salt"]
fn containers_run_under_docker() {
    run_containers("docker", "docker.io docker-compose");
}

#[test]
#[ignore = "needs a Debian root and Salt"]
fn containers_run_under_podman() {
    run_containers("podman", "podman crun netavark");
}

fn run_containers(engine: &str, packages: &str) {
    let machine = Machine::start(Commands::sylvite(), Init::None);
    machine.write("/srv/salt/tree.sls", TREE);
    machine.write("/srv/salt/ending.sls", ENDING);
    assert!(apply(&machine, "tree test=True").values().all(|it| it["result"].is_null()));
    machine.call("docker.ps").fails(1, "Cannot talk to Docker or Podman at /var/run/docker.sock");
    machine.write("/engine.sh", include_str!("containers/engine.sh"));
    machine.shell(&format!("add {packages} busybox-static docker-registry 2>/dev/null; bash /engine.sh {engine}")).ok();
    if engine == "podman" {
        machine.shell("podman logout --all").ok();
        machine.call("docker.pull localhost:5000/box:1").fails(1, "Failed to pull");
        machine.write(
            "/etc/salt/minion.d/login.conf",
            "docker-registries: {'localhost:5000': {username: me, password: hush}}",
        );
    }
    a_container_is_replaced_only_when_it_differs(&machine);
    one_that_was_made_by_hand_is_adopted(&machine, engine);
    the_functions_work(&machine);
    if engine == "docker" {
        compose_runs_a_project(&machine);
    }
    assert_eq!(changed(&machine, "ending"), "data front images stop web");
    assert_eq!(changed(&machine, "ending exclude='[{id: stop}]'"), "");
    assert_eq!([machine.value("docker.ps all=True"), machine.value("docker.images")], [json!({}), json!({})]);
}

/// The ids of the states that change something, which a dry run must have foreseen.
#[track_caller]
fn changed(machine: &Machine, words: &str) -> String {
    let (dry, real) = (apply(machine, &format!("{words} test=True")), apply(machine, words));
    for (id, result) in &real {
        let is_foreseen = dry[id]["result"].is_null() == (result["changes"] != json!({}));
        assert!(result["result"] == true && is_foreseen, "{id}: {} and then {result}", dry[id]);
        assert!(!format!("{result}{}", dry[id]).contains("hush"), "{result}");
    }
    real.iter().filter(|it| it.1["changes"] != json!({})).map(|it| &**it.0).collect::<Vec<_>>().join(" ")
}

fn a_container_is_replaced_only_when_it_differs(machine: &Machine) {
    let id = || machine.value("docker.inspect web")["Id"].take();
    let page = || machine.shell("curl -sS --retry 20 --retry-all-errors --retry-delay 1 -m 5 127.0.0.1:8080").ok().out;
    assert_eq!(changed(machine, "tree"), "/etc/site data front web");
    assert_eq!((page(), changed(machine, "tree")), ("version 1\n".into(), "".into()));
    machine.value("docker.run web 'echo kept >/data/file'");

    let mut pillar = json!({});
    for (key, value, expected, is_replaced) in [
        ("password", json!("hush2"), "web", true),
        ("aliases", json!(["other"]), "web", false),
        ("subnet", json!("10.98.0.0/24"), "front", false),
        ("site", json!("b"), "/etc/site web", true),
        ("ports", json!([]), "web", true),
        ("ports", json!(["8080:80"]), "web", true),
        ("version", json!(2), "web", true),
    ] {
        let before = id();
        pillar[key] = value;
        assert_eq!(
            (changed(machine, &format!("tree pillar='{pillar}'")), id() != before),
            (expected.into(), is_replaced),
            "{key}"
        );
    }
    assert_eq!(
        (page(), machine.value("docker.run web 'cat /data/file /site'")),
        ("version 2\n".into(), json!("kept\nb"))
    );

    let (before, good) = (id(), format!("tree pillar='{pillar}'"));
    pillar["user"] = "missing".into();
    let failed = &apply(machine, &format!("tree pillar='{pillar}'"))["web"];
    assert!(failed["comment"].as_str().unwrap().ends_with("The old container was put back"), "{failed}");
    assert_eq!(
        (id(), page(), machine.value("docker.list_containers all=True")),
        (before.clone(), "version 2\n".into(), json!(["web"]))
    );
    assert_eq!(machine.value("docker.stop web")["state"], json!({"old": "running", "new": "stopped"}));
    assert_eq!((changed(machine, &good), id()), ("web".into(), before));
}

fn one_that_was_made_by_hand_is_adopted(machine: &Machine, engine: &str) {
    machine.shell(&format!("{engine} run -d --name own -e A=1 -p 8081:80 localhost:5000/box:1")).ok();
    let foreseen = |words: &str| {
        let line = format!("state.single docker_container.running own image=localhost:5000/box:1 test=True {words}");
        trial::results(&machine.value(&line))["own"]["changes"].clone()
    };
    assert_eq!(foreseen("env=A=1 publish=8081:80 skip_translate=binds"), json!({}));
    let untranslated = "state.single docker_container.running own image=a env=A=1 skip_translate=env";
    super::accounts::refuses(machine, &[(untranslated, "'skip_translate' is not supported")]);
    assert_eq!(keys_of(&foreseen("env=A=2")["container"]), ["Config", "HostConfig"]);
    machine.call("docker.rm own").fails(1, "is running, use force=True");
    machine.value("docker.rm own stop=True timeout=0");
}

fn the_functions_work(machine: &Machine) {
    let ran = machine.call("docker.run_all web 'echo $A; echo bad >&2; exit 3'").data();
    assert_eq!(ran["local"], json!({"retcode": 3, "stdout": "1", "stderr": "bad"}));
    let ran =
        machine.value("docker.run_container localhost:5000/box:1 once command='sh -c \"echo a; echo b; exit 4\"'");
    assert_eq!(pick(&ran, &["Logs", "ExitCode"]), json!({"Logs": "a\nb\n", "ExitCode": 4}));
    assert_eq!([machine.value("docker.logs once tail=1"), machine.value("docker.state once")], ["b\n", "stopped"]);
    assert_eq!(machine.value("docker.rm once"), json!([ran["Id"]]));
    assert_eq!(machine.value("docker.exists once"), false);
    assert_eq!(machine.value("docker.restart web")["restarted"], true);
    assert_eq!(keys_of(&machine.value("docker.ps filters='{label: role=web}'")).len(), 1);
    assert_eq!(machine.value("docker.networks front")[0]["IPAM"]["Config"][0]["Subnet"], "10.98.0.0/24");
    assert_eq!(machine.value("docker.volumes")["Volumes"][0]["Name"], "data");
    assert_eq!(machine.value("docker.version")["ApiVersionInfo"][0], 1);
    machine.call("docker.rm ../volumes/data").fails(1, "cannot be the name");
    machine.call("docker.pull localhost:5000/box:3").fails(1, "manifest unknown");
}

fn compose_runs_a_project(machine: &Machine) {
    let compose =
        |fun: &str, words: &str| machine.value(&format!("dockercompose.{fun} /srv/shop {words}"))["return"].take();
    let service = "{image: \"localhost:5000/box:1\", network_mode: none, stop_signal: SIGKILL}";
    let state_after = |fun: &str| {
        compose(fun, "app");
        compose("ps", "")["shop_app_1"]["state"].take()
    };
    compose("create", &format!("'{{services: {{app: {service}}}}}'"));
    assert_eq!(compose("up", ""), json!({"app": "Creating container"}));
    assert_eq!([state_after("pause"), state_after("unpause"), state_after("kill")], ["Paused", "Up", "Exit 137"]);
    compose("service_set_tag", "app 2");
    assert_eq!(compose("up", ""), json!({"app": "Re-creating container"}));

    let file = compose("get", "");
    assert!(file["docker-compose.yml"].as_str().unwrap().contains("image: localhost:5000/box:2\n"), "{file}");
    machine.call("dockercompose.service_upsert /srv/shop app 'imago: x'").fails(1, "imago");
    machine.call("dockercompose.stop /srv/shop service_names=--help").fails(1, "starts with '-'");
    assert_eq!(machine.shell("cat /srv/shop/*").out, file["docker-compose.yml"]);
    compose("stop", "");
    assert_eq!(state_after("rm"), Value::Null);
}
