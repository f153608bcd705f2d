//! The options of `rest_cherrypy`.

use super::*;

#[test]
fn it_says_why_it_cannot_start() {
    let fleet = Fleet::sylvite();
    let top = fleet.node("top");
    let with = |more| joined(json!({"host": "127.0.0.1", "port": top.ports().publish, "disable_ssl": true}), more);
    for (section, reason) in [
        ("null".into(), "has no `rest_cherrypy`"),
        ("{disable_ssl: True}".into(), "cannot start without `port`"),
        ("{port: 8000}".into(), "cannot start without `ssl_crt`, unless `disable_ssl` is set"),
        (with(json!({"authorized_ips": ["office"]})), "`rest_cherrypy.authorized_ips`: expected an address"),
        (with(json!({"api_acl": {"admin": ["*"]}})), "expected `users`"),
        (with(json!({"webhook_secrets": {"a": ""}})), "the secret of a is empty"),
        (with(json!({"webhook_url": "/jobs/x"})), "taken by the route /jobs"),
        (with(json!({"root_prefix": "/{x}"})), "expected a path"),
        (with(json!({"cors_origin": "example.com"})), "expected an origin"),
    ] {
        fleet.configure_master(&top, None, &format!("rest_cherrypy: {section}"));
        let run = top.run("salt-api");
        assert!(run.code != 0 && run.err.contains(reason), "expected {reason:?} from {run}");
    }
}

#[test]
fn addresses_and_clients_can_be_shut_out() {
    let fleet = Fleet::sylvite();
    let acl = json!({"users": {"guest": ["127.0.0.0/8"], "Admin": ["192.0.2.1"], "*": ["*"]}});
    let (top, [], api) = served(&fleet, json!({"authorized_ips": ["127.0.0.1"]}));
    let token = api.log_in("admin");
    let restart = |options| (top.stop("salt-api"), Api::start(&top, options)).1;

    let api = restart(json!({"api_acl": acl}));
    api.log_in("guest");
    api.send("POST /login", &[], &Api::credentials("admin").to_string()).fails(401, "api_acl");
    api.send("POST /run", &[], &joined(Api::credentials("admin"), json!({}))).fails(401, "api_acl");
    api.send("GET /keys", &[&token], "").fails(401, "api_acl");

    let api = restart(json!({"authorized_ips": ["192.0.2.0/24"]}));
    api.send("GET /keys", &[&token, "X-Forwarded-For: 192.0.2.1", "Remote-Addr: 192.0.2.1"], "").fails(403, "address");

    top.set_options("master", "netapi_enable_clients: [runner]");
    let api = restart(json!({"enable_sessions": false, "stats_disable_auth": true}));
    api.send("POST /", &[&token], PING).fails(400, "local is not in `netapi_enable_clients`");
    api.send("GET /keys", &[&token], "").fails(400, "wheel is not in `netapi_enable_clients`");
    api.send("POST /login", &[], "").fails(404, "no such route");
    let cookie = token.replace("X-Auth-Token: ", "Cookie: session_id=");
    api.send("POST /", &[&cookie], PING).fails(401, "no credentials");
    assert_eq!(api.send("GET /stats", &[], "").json()["CherryPy Applications"]["Total Requests"], 5);
    assert!(top.run("sylvite audit show -c $CONF").ok().out.contains("netapi_enable_clients"));
}
