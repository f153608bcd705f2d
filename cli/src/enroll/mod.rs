//! `sylvite enroll`: tokens with which new hosts join.

use sylvite_common::{Map, Value, map};
use sylvite_front::join;

use crate::failure::Exit;
use crate::flags::Invocation;
use crate::wheel::{Wheel, field};

/// A token pins the master, and has the key of a host that shows it accepted.
#[derive(clap::Parser)]
enum Flags {
    /// Make a token, on the master
    Create {
        /// A glob of the ids that may join with it
        pattern: String,
        /// How many hosts may
        #[arg(long, value_name = "N", default_value_t = 1)]
        uses: u32,
        /// How long it lasts, such as 15m, 2h or 7d
        #[arg(long, value_name = "TIME", default_value = "1h")]
        expires: String,
        /// What those hosts are to dial [default: the first relay, or else this master]
        #[arg(long, value_name = "HOST[:LINK_PORT]")]
        master: Option<String>,
        #[command(flatten)]
        wheel: Wheel,
    },
    /// List the tokens that can still be used
    List(Wheel),
    /// Revoke a token, by its id
    Revoke {
        id: String,
        #[command(flatten)]
        wheel: Wheel,
    },
    /// Have this host join with a token
    Join(join::Flags),
}

pub fn main(invocation: Invocation) -> Exit {
    match invocation.parse(&[]) {
        Flags::Create { pattern, uses, expires, master, wheel } => {
            let kwargs = map! { "pattern" => pattern, "uses" => uses, "expires" => expires, "master" => master };
            wheel.call("enroll.create", kwargs, |made| Some(created(made)))
        }
        Flags::List(wheel) => wheel.call("enroll.list", Map::new(), |all| all.as_map().map(table)),
        Flags::Revoke { id, wheel } => {
            wheel.call("enroll.revoke", map! { "id" => id }, |_| Some("The token is revoked.".into()))
        }
        Flags::Join(flags) => crate::block_on(flags.join()),
    }
}

fn created(made: &Value) -> String {
    let [id, uses, pattern, master, expires, token] =
        ["id", "uses", "pattern", "master", "expires", "token"].map(|name| field(made, name));
    let hosts = if uses == "1" { "host" } else { "hosts" };
    format!(
        "Token {id} lets {uses} {hosts} named {pattern} join at {master} until {expires}.\n\
         It is not shown again. On the new host, run:\n\n  sylvite enroll join {token}"
    )
}

fn table(all: &Map) -> String {
    if all.is_empty() {
        return "No token can be used.".into();
    }
    let line =
        |[id, used, expires, by, pattern]: [&str; 5]| format!("{id:<18}{used:<11} {expires:<22}{by:<15} {pattern}\n");
    let row = |(id, it): (&Value, &Value)| {
        let [used, uses, expires, by, pattern] =
            ["used", "uses", "expires", "by", "pattern"].map(|name| field(it, name));
        line([&id.py_str(), &format!("{used} of {uses}"), &expires, &by, &pattern])
    };
    line(["ID", "USED", "EXPIRES", "BY", "PATTERN"]) + &all.iter().map(row).collect::<String>()
}
