//! Against mocks, since sushy-tools has no update service.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::*;
use crate::support::web::{Asked, Web, json_reply, reply};

const SIZE: usize = 300_001;

const PROFILE: &str = "extends: json
points: {release: {read: {get: about}, value: version}}
firmware: {version_point: release, method: put, path: 'images/{name}?sum={hash}', after: [{post: reboot}]}";

/// It takes any upload. Told to reboot, it hangs up on that and on the next two requests, and then runs `next`.
fn camera(next: &'static str) -> Web {
    let since_reboot = AtomicUsize::new(0);
    Web::start(move |asked| match since_reboot.load(Ordering::SeqCst) {
        0 if asked.line != "POST /reboot" => json_reply(200, json!({"version": "1.0.0"})),
        0..3 => (since_reboot.fetch_add(1, Ordering::SeqCst), Vec::new()).1,
        _ => json_reply(200, json!({"version": next})),
    })
}

fn reaching(fleet: &Fleet, cameras: &[Web]) -> Value {
    let profile = fleet.node("profiles").write("camera.yaml", PROFILE);
    let options = |web: &Web| json!({"proxytype": "rest", "profile": profile, "url": web.url});
    cameras.iter().enumerate().map(|(at, web)| (format!("cam{at}"), options(web))).collect()
}

/// The parts of a form, each with its headers.
fn form(asked: &Asked) -> Vec<(String, Vec<u8>)> {
    let boundary = format!("\r\n--{}", asked.header("content-type").split_once("boundary=").unwrap().1);
    // Each byte as one character.
    let body: String = b"\r\n".iter().chain(&asked.body).map(|byte| char::from(*byte)).collect();
    let parts = body.strip_suffix(&format!("{boundary}--\r\n")).unwrap().split(&boundary).skip(1);
    let parts = parts.map(|part| part.split_once("\r\n\r\n").unwrap());
    parts.map(|(head, data)| (head.trim().to_owned(), data.chars().map(|it| it as u8).collect())).collect()
}

#[test]
fn an_image_is_uploaded_as_the_profile_or_the_arguments_say() {
    let (fleet, cameras) = (Fleet::sylvite(), ["2.0.0"; 3].map(camera));
    let (top, image) = (pool(&fleet, reaching(&fleet, &cameras)), image("2.0.0", SIZE));
    publish(&top, &image);
    refused(&top, &format!("salt cam0 firmware.update salt://fw.bin {} 2.0.0", "f".repeat(64)), "its hash is");
    refused(&top, &format!("salt cam0 {UPDATE} field=x"), "are for the method multipart");
    assert!(cameras[0].asked("P").is_empty());

    let state = "state.single firmware.installed os source=salt://fw.bin source_hash=salt://SHA256SUMS version=2.0.0";
    for changes in [json!({"old": "1.0.0", "new": "2.0.0"}), json!({})] {
        let states = top.data(&format!("salt cam0 {state}"));
        assert_eq!(states["cam0"].as_object().unwrap().values().next().unwrap()["changes"], changes);
    }
    let [put] = &cameras[0].asked("PUT")[..] else { panic!("not one upload") };
    assert_eq!(put.line, format!("PUT /images/fw.bin?sum={}", &top.read("srv/salt/SHA256SUMS")[..64]));
    assert!(put.body == image);

    let outcome = top.data(&format!("salt cam1 {UPDATE} method=post path=up headers='{{X-Size: \"{{size}}\"}}'"));
    let post = &cameras[1].asked("POST /up")[0];
    assert_eq!((summary(&outcome["cam1"]), post.header("x-size")), (updated(), "300001"));
    assert!(post.body == image);

    top.data(&format!("salt cam2 {UPDATE} method=multipart path=up field=fw fields='{{v: \"{{version}}\"}}'"));
    let parts = form(&cameras[2].asked("POST /up")[0]);
    assert_eq!(parts[0], ("Content-Disposition: form-data; name=\"v\"".into(), b"2.0.0".into()));
    assert!(parts[1].0.contains("name=\"fw\"; filename=\"fw.bin\"") && parts[1].1 == image);
}

#[test]
fn a_rollout_halts_at_its_budget_and_the_image_crosses_a_link_once() {
    let (fleet, cameras) = (Fleet::sylvite(), ["2.0.0", "1.0.0", "2.0.0", "1.0.0", "2.0.0", "2.0.0"].map(camera));
    let devices = reaching(&fleet, &cameras);
    let inventory = fleet.node("pool").write("devices.yaml", format!("{:#}", json!({"devices": devices})));
    let top = fleet.master("top", &format!("{ABOVE_SYNDICS}{NO_HEARTBEAT}"));
    publish(&top, &image("2.0.0", SIZE));
    let (relay, pools) = (Relay::to(&top), format!("{{lab: {{proxies: [px], inventory: {inventory:?}}}}}"));
    let east = fleet.syndic("east", &relay, &format!("fileserver_backend: [above]\nproxy_pools: {pools}"));
    fleet.proxy("px", &east, "");
    top.wait_for_minions(&["cam0", "cam1", "cam2", "cam3", "cam4", "cam5"]);

    let job = "fun: firmware.update, arg: ['salt://fw.bin', 'salt://SHA256SUMS', 2.0.0], kwarg: {wait: 4}";
    top.write("fw.yaml", format!("{{tgt: 'cam*', {job}, waves: [1, 3], max_failures: 1}}"));
    let status = top.json("sylvite rollout start -c $CONF fw.yaml").exits(1).data();
    assert_eq!(pick(&status, &["status", "passed", "failed"]), json!({"status": "halted", "passed": 2, "failed": 2}));
    assert_eq!(cameras.each_ref().map(|it| it.asked("PUT").len()), [1, 1, 1, 1, 0, 0]);
    assert!((SIZE..2 * SIZE).contains(&relay.traffic().down), "{:?}", relay.traffic());
}

#[test]
fn an_upload_stops_when_the_lease_ends() {
    // Far more than the sockets can hold.
    const LARGE: usize = 12 << 20;
    let (fleet, stage) = (Fleet::sylvite(), Arc::new(AtomicUsize::new(0)));
    let shared = stage.clone();
    let stall = move |asked: &Asked| {
        if asked.line.starts_with("PUT") {
            shared.store(1, Ordering::SeqCst);
            wait_until("the lease to end", || shared.load(Ordering::SeqCst) == 2);
        }
    };
    let cameras = [Web::slow_to_read(stall, |_| json_reply(200, json!({"version": "1.0.0"})))];
    let inventory = json!({"devices": reaching(&fleet, &cameras)});
    let inventory = fleet.node("pool").write("devices.yaml", format!("{inventory:#}"));
    let top = fleet
        .master("top", &format!("proxy_pools: {{a: {{proxies: [px, heir], inventory: {inventory:?}, lease: 3}}}}"));
    let relay = Relay::to(&top);
    fleet.proxy("px", &relay, "");
    top.wait_for_minions(&["cam0"]);
    publish(&top, &vec![1; LARGE]);
    top.run(&format!("salt --async cam0 {UPDATE}")).ok();
    wait_eq(|| stage.load(Ordering::SeqCst), 1);
    relay.freeze();
    fleet.proxy("heir", &top, "");
    wait_eq(|| top.json("salt -t 1 cam0 grains.get proxy_id").data()["cam0"].take(), "heir");
    stage.store(2, Ordering::SeqCst);
    wait_eq(|| cameras[0].asked("PUT").len(), 1);
    assert!(cameras[0].asked("PUT")[0].body.len() < LARGE && cameras[0].asked("POST").is_empty());
}

/// A controller whose task runs for some looks, one of which it misses, and then ends as `end` says.
fn controller(service: Value, end: Value) -> Web {
    let looks = Arc::new(Mutex::new(0));
    Web::start(move |asked| {
        let (link, mut looks) = (|path: &str| json!({"@odata.id": path}), looks.lock().unwrap());
        let version = if *looks > 3 && end["TaskState"] == "Completed" { "2.0.0" } else { "1.0.0" };
        let document = match asked.line.trim_end_matches('/').replace("/redfish/v1", "").as_str() {
            _ if asked.header("authorization").is_empty() => return json_reply(401, json!({})),
            "GET " => json!({"UpdateService": link("/updates")}),
            "GET /Systems" => json!({"Members": [link("/system")]}),
            "GET /system" => json!({"BiosVersion": version}),
            "GET /updates" => {
                let mut service = service.clone();
                service["FirmwareInventory"] = link("/all");
                service
            }
            "GET /all" => json!({"Members": [link("/all/nic"), link("/all/bios")]}),
            "GET /all/nic" => json!({"Name": "NIC", "Version": "9"}),
            "GET /all/bios" => json!({"Name": "BIOS", "Version": version}),
            "POST /form" | "POST /push" | "POST /simple" => return reply(202, "Location: /task\r\n", b""),
            "GET /task" => {
                *looks += 1;
                match *looks {
                    1 => return json_reply(202, json!({"TaskState": "Running"})),
                    2 | 3 => return Vec::new(),
                    _ => end.clone(),
                }
            }
            _ => return json_reply(404, json!({})),
        };
        json_reply(200, document)
    })
}

#[test]
fn redfish_updates_are_followed_to_the_end_of_their_task() {
    let (fleet, image) = (Fleet::sylvite(), image("2.0.0", SIZE));
    let simple = json!({"#UpdateService.SimpleUpdate": {"target": "/simple"}});
    let all = json!({"MultipartHttpPushUri": "/form", "HttpPushUri": "/push", "Actions": simple});
    let (good, bad) = (json!({"TaskState": "Completed"}), json!([{"Message": "Wrong board"}]));
    let controllers = [
        ("form", controller(all.clone(), good.clone())),
        ("push", controller(json!({"HttpPushUri": "/push"}), good.clone())),
        ("pull", controller(all.clone(), good.clone())),
        ("fails", controller(all, json!({"TaskState": "Exception", "Messages": bad}))),
        ("small", controller(json!({"HttpPushUri": "/push", "MaxImageSizeBytes": 1000}), good)),
    ];
    // A task lasts longer than this timeout.
    let usual = json!({"proxytype": "rest", "profile": "redfish", "username": "u", "password": "pw-1", "timeout": 2.8});
    let options = |(id, web): &(&str, Web)| {
        let mut options = usual.clone();
        options["url"] = json!(web.url);
        (id.to_string(), options)
    };
    let top = pool(&fleet, controllers.iter().map(options).collect());
    publish(&top, &image);
    let served = image.clone();
    let shelf = Web::start(move |asked| reply(200, "", &served[usize::from(asked.line != "GET /fw.bin")..]));
    refused(&top, &format!("salt pull {UPDATE} image_url={}/other.bin", shelf.url), "does not give the same bytes");

    let pull = format!("image_url={}/fw.bin", shelf.url);
    let jobs = [("form", "component=BIOS parameters='{Targets: [/all/bios]}'"), ("push", ""), ("pull", &pull)];
    let jobs = jobs.map(|(id, more)| (id, top.spawn(&format!("salt {id} {UPDATE} {more} --out=json"))));
    refused(&top, &format!("salt fails {UPDATE}"), "its task ended as Exception: Wrong board");
    refused(&top, &format!("salt small {UPDATE}"), "the device takes 1000");
    for (id, mut job) in jobs {
        assert_eq!(summary(&job.wait().ok().data()[id]), updated(), "{id}");
    }
    let parts = form(&controllers[0].1.asked("POST /form")[0]);
    assert!(parts[0].0.contains("\"UpdateParameters\"\r\nContent-Type: application/json"));
    assert_eq!(serde_json::from_slice::<Value>(&parts[0].1).unwrap(), json!({"Targets": ["/all/bios"]}));
    assert!(parts[1].0.contains("\"UpdateFile\"") && parts[1].1 == image);
    assert!(controllers[1].1.asked("POST /push")[0].body == image);
    let [asked] = &controllers[2].1.asked("POST /simple")[..] else { panic!("not one SimpleUpdate") };
    assert_eq!(serde_json::from_slice::<Value>(&asked.body).unwrap()["ImageURI"], format!("{}/fw.bin", shelf.url));
    assert!(shelf.asked("").iter().all(|it| it.header("authorization").is_empty()));
}
