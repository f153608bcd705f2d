//! Who may do and read what, and the record of it.

mod audit;
mod cases;
mod handlers;
mod narrowing;
mod needs_root;
mod needs_salt;
mod reading;
mod rules;
mod tokens;

use sylvite_transport::local::{Client, LocalError, Pass, Proof, Reply, Request};

use crate::support::*;

const PASSWORD: &str = "open-sesame-41";

/// The options that give these users, all with one password, these rules.
fn logins(users: &str) -> String {
    format!("sharedsecret: {PASSWORD}\nexternal_auth: {{sharedsecret: {{{users}}}}}\n")
}

/// The flags that log a user in.
fn login(user: &str) -> String {
    format!("--auth sharedsecret --username {user} --password {PASSWORD}")
}

fn password_of(user: &str) -> Proof {
    Proof::Password { eauth: "sharedsecret".into(), username: user.into(), password: PASSWORD.into() }
}

/// The first reply to a request, as the API would get it for a client at this address.
fn ask_from(master: &Node, from: &str, proof: Proof, request: &Request) -> Result<Reply, LocalError> {
    ask_at(&master.root, from, proof, request)
}

fn ask_at(root: &std::path::Path, from: &str, proof: Proof, request: &Request) -> Result<Reply, LocalError> {
    let (sock_dir, pass) = (root.join("var/run/salt/master"), Pass { proof, from: from.parse().ok() });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { Client::request_as(&sock_dir, &pass, request).await?.next().await })
}

fn ask(master: &Node, proof: Proof, request: &Request) -> Result<Reply, LocalError> {
    ask_from(master, "192.0.2.7", proof, request)
}

/// The records that `sylvite audit show` prints with these flags.
#[track_caller]
fn trail(master: &Node, flags: &str) -> Vec<Value> {
    master.run(&format!("sylvite audit show -c $CONF {flags}")).ok().documents()
}
