//! The HTTP API: a webhook's way to its effect, and the rate of calls.

use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use serde_json::json;
use sylvite_tests::{Api, Commands, Fleet};

use crate::Size;
use crate::cases::{START_UP, median, warm_up};

/// More than Salt's master has workers.
pub const CLIENTS: usize = 8;
const RULES: &str = "{bench: ['.*']}";

/// Each request comes on a new connection, as a webhook's does.
pub fn webhook_ms(commands: Commands, size: &Size) -> f64 {
    let fleet = Fleet::of(commands);
    let files = fleet.node("files");
    let effect = files.root.join("effect");
    let sls =
        files.write("react.sls", format!("go:\n  local.file.touch:\n    - tgt: actor\n    - arg: [{effect:?}]\n"));
    let reactor = format!("order_masters: True\nreactor: [{{salt/netapi/hook/go: [{sls:?}]}}]\n");
    let top = fleet.master("top", &(reactor + &Api::master_options(RULES)));
    fleet.minion("actor", &fleet.syndic("region", &top, ""), "");
    let api = Api::start(&top, json!({}));
    warm_up(&top, &["actor".into()], size);
    let token = api.log_in("bench");
    let time = |_| {
        sleep(Duration::from_millis(500));
        let (start, mut connection) = (Instant::now(), api.connect());
        connection.write("POST /hook/go", &[&token], r#"{"ref": "main"}"#);
        while std::fs::remove_file(&effect).is_err() {
            assert!(start.elapsed() < START_UP, "nothing came of a webhook");
            sleep(Duration::from_micros(100));
        }
        start.elapsed().as_secs_f64() * 1e3
    };
    median((0..size.runs.get()).map(time).collect())
}

/// Each client has a session and a connection of its own, and pings one minion again as soon as it has its answer.
pub fn pings_per_second(commands: Commands, size: &Size) -> f64 {
    let fleet = Fleet::of(commands);
    let top = fleet.master("top", &Api::master_options(RULES));
    fleet.minion("m0", &top, "");
    let api = Api::start(&top, json!({}));
    warm_up(&top, &["m0".into()], size);
    let tokens: Vec<_> = (0..CLIENTS).map(|_| api.log_in("bench")).collect();
    let (start, length) = (Instant::now(), Duration::from_secs(size.runs.get() as u64));
    let answered = |token: &str| {
        let (mut connection, mut count) = (api.connect(), 0);
        while start.elapsed() < length {
            let answer = connection.send("POST /", &[token], r#"{"client": "local", "tgt": "m0", "fun": "test.ping"}"#);
            if answer.status == 200 && answer.returned() == json!([{"m0": true}]) {
                count += 1;
            } else {
                eprintln!("A call is left out, because it got {} and {:.200?}", answer.status, answer.body);
                connection = api.connect();
            }
        }
        count
    };
    let total: usize = scope(|scope| {
        let clients: Vec<_> = tokens.iter().map(|token| scope.spawn(|| answered(token))).collect();
        clients.into_iter().map(|client| client.join().unwrap()).sum()
    });
    total as f64 / start.elapsed().as_secs_f64()
}
