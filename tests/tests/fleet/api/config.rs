//! The options of `rest_cherrypy`.

use std::process::Command;

use super::*;

#[test]
fn it_says_why_it_cannot_start() {
    let fleet = Fleet::sylvite();
    let top = fleet.node("top");
    let tls = certified(&top);
    let with = |more| joined(json!({"host": "127.0.0.1", "port": top.ports().publish, "disable_ssl": true}), more);
    let with_tls = |crt: &str, key: &str| with(json!({"disable_ssl": false, "ssl_crt": crt, "ssl_key": key}));
    for (section, reason) in [
        ("null".into(), "has no `rest_cherrypy`"),
        (tls.to_string(), "cannot start without `port`"),
        ("{port: 8000}".into(), "cannot start without `ssl_crt`, unless `disable_ssl` is set"),
        (with_tls("absent.pem", "server.key"), "`ssl_crt`, absent.pem: No such file"),
        (with_tls("server.key", "server.key"), "it holds no certificate"),
        (with_tls("server.pem", "ca.key"), "it is not the key of `ssl_crt`"),
        (with(json!({"authorized_ips": ["office"]})), "`rest_cherrypy.authorized_ips`: expected an address"),
        (with(json!({"api_acl": {"admin": ["*"]}})), "expected `users`"),
        (with(json!({"webhook_secrets": {"a": ""}})), "must be text, and not empty"),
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
fn it_speaks_tls_below_a_prefix_and_keeps_tokens_out_of_its_logs() {
    let fleet = Fleet::sylvite();
    let options = Api::master_options(USERS) + "api_logfile: /logs/api\napi_pidfile: /api.pid\n";
    let top = fleet.master("top", &options);
    let more =
        json!({"root_prefix": "/salt/", "log_access_file": top.root.join("access"), "static": "/srv", "prot": 1});
    let api = Api::start(&top, serde_json::from_str(&joined(certified(&top), more)).unwrap());
    let curl = |path: &str, flags: &[&str]| {
        let mut curl = Command::new("curl");
        curl.args(["-sSi", "--noproxy", "*", "--cacert", "ca.pem"]).args(flags).current_dir(&top.root);
        let output = curl.arg(format!("https://127.0.0.1:{}{path}", api.port())).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    for (path, expected) in [("/salt", "Welcome"), ("/salt/", "Welcome"), ("/", "404"), ("/salt/logout", "405")] {
        assert!(curl(path, &["--tls-max", "1.2"]).contains(expected), "{path}");
    }
    let login = curl("/salt/login", &["-d", &format!("eauth=sharedsecret&username=admin&password={}", Api::PASSWORD)]);
    assert!(login.contains("Path=/salt; HttpOnly; SameSite=Strict; Secure"), "{login}");
    curl("/salt/ws/c0ffee", &[]);
    curl("/salt/events?token=c0ffee", &[]);

    let (access, log) = (top.read("access"), top.read("logs/api"));
    assert!(access.contains("\"POST /salt/login HTTP/1.1\" 200") && access.contains("/salt/events "), "{access}");
    assert!(!access.contains("c0ffee") && !top.run("sylvite audit show -c $CONF").ok().out.contains("c0ffee"));
    assert!(
        log.contains("`rest_cherrypy.static`: it is not supported") && log.contains("did you mean `port`"),
        "{log}"
    );
    assert_eq!(top.read("api.pid").trim(), top.daemon("salt-api").pid().to_string());
    top.stop("salt-api");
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
