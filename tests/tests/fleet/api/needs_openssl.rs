//! TLS with OpenSSL as the client, and bearer tokens that it signs.

use std::fs::File;

use peers::Sushy;

use super::*;

#[test]
#[ignore = "needs openssl"]
fn a_bad_certificate_is_named_and_a_silent_handshake_is_ended() {
    let fleet = Fleet::sylvite();
    let top = fleet.node("top");
    let mut options = certified(&top);
    for (certificate, key, reason) in [
        ("absent.pem", "server.key", "`ssl_crt`, absent.pem: No such file"),
        ("server.key", "server.key", "it holds no certificate"),
        ("server.pem", "server.pem", "it holds no private key"),
        ("server.pem", "ca.key", "it is not the key of `ssl_crt`"),
    ] {
        let section = json!({"host": "127.0.0.1", "port": top.ports().publish, "ssl_crt": certificate, "ssl_key": key});
        fleet.configure_master(&top, None, &format!("rest_cherrypy: {section}"));
        top.run("salt-api").fails(1, reason);
    }
    fleet.configure_master(&top, None, "");
    top.write("server.pem", format!("\u{feff}{}", top.read("server.pem").replace('\n', " \r\n")));
    options["idle_timeout"] = 0.2.into();
    assert!(Api::start(&top, options).connect().head().is_none());
}

#[test]
#[ignore = "needs openssl"]
fn it_speaks_tls_below_a_prefix_and_keeps_tokens_out_of_its_logs() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", &(Api::master_options(USERS) + "api_logfile: /logs/api\napi_pidfile: /api.pid\n"));
    let host = fleet.node_of("host", Commands::Folder("/usr/bin".into()));
    let more =
        json!({"root_prefix": "/salt/", "log_access_file": top.root.join("access"), "static": "/srv", "prot": 1});
    let api = Api::start(&top, serde_json::from_str(&joined(certified(&host), more)).unwrap());
    let send = |version: &str, request: &str, body: &str| {
        let head =
            format!("{request} HTTP/1.1\r\nHost: api\r\nConnection: close\r\n{YAML}\r\nContent-Length: {}", body.len());
        let input = File::open(host.write("request", format!("{head}\r\n\r\n{body}"))).unwrap();
        let line =
            format!("openssl s_client -quiet -{version} -verify_return_error -CAfile ca.pem {}", loopback(api.port()));
        host.run_with(&line, |command| _ = command.stdin(input)).ok().out
    };
    for (path, expected) in [("/salt", "Welcome"), ("/salt/", "Welcome"), ("/", "404"), ("/salt/logout", "405")] {
        assert!(send("tls1_2", &format!("GET {path}"), "").contains(expected), "{path}");
    }
    let login = send("tls1_3", "POST /salt/login", &Api::credentials("admin").to_string());
    assert!(login.contains("Path=/salt; HttpOnly; SameSite=Strict; Secure"), "{login}");
    send("tls1_3", "GET /salt/ws/tell-nobody", "");
    send("tls1_3", "GET /salt/events?token=tell-nobody", "");

    let (access, log) = (top.read("access"), top.read("logs/api"));
    assert!(access.contains("\"POST /salt/login HTTP/1.1\" 200") && access.contains("/salt/events "), "{access}");
    assert!(!(access + &log + &top.run("sylvite audit show -c $CONF").ok().out).contains("tell-nobody"));
    assert!(log.contains("`rest_cherrypy.static`: it is not supported") && log.contains("mean `port`"), "{log}");
    assert_eq!(top.read("api.pid").trim(), top.daemon("salt-api").pid().to_string());
}

#[test]
#[ignore = "needs openssl"]
fn a_bearer_token_needs_no_login_and_has_its_users_rights() {
    let fleet = Fleet::sylvite();
    let provider = fleet.node_of("provider", Commands::Folder("/bin".into()));
    provider.write("provider.sh", include_str!("../logins/needs_openssl/provider.sh"));
    certified(&provider);
    let _server = Sushy::openssl_server(&provider, provider.ports().ret, "-WWW -cert server.pem -key server.key");
    let issuer = format!("https://{}", loopback(provider.ports().ret));
    let discovery = json!({"issuer": issuer, "jwks_uri": format!("{issuer}/keys")});
    provider.write(".well-known/openid-configuration", discovery.to_string());
    provider.write("keys", json!({"keys": [provider.run("sh provider.sh key k OKP").ok().data()]}).to_string());
    let options = json!({
        "auth.oidc.issuer": issuer, "auth.oidc.audience": "fleet", "auth.oidc.ca_bundle": provider.root.join("ca.pem"),
        "external_auth": {"oidc": {"alice": ["@wheel"]}}, "netapi_enable_clients": ["wheel", "runner"],
    });
    let api = Api::start(&fleet.master("top", &options.to_string()), json!({}));
    let bearer = |audience: &str| {
        let (header, claims) = (
            json!({"alg": "EdDSA", "kid": "k"}),
            json!({"iss": issuer, "aud": audience, "sub": "alice", "exp": u32::MAX}),
        );
        format!(
            "Authorization: Bearer {}",
            provider.run(&format!("sh provider.sh sign k EdDSA '{header}' '{claims}'")).ok().out.trim()
        )
    };
    let (good, listing) = (bearer("fleet"), r#"{"client": "wheel", "fun": "key.list_all"}"#);
    for route in ["POST /", "POST /run"] {
        let data = &api.send(route, &[&good], listing).returned()[0]["data"];
        assert_eq!(pick(data, &["user", "success"]), json!({"user": "alice", "success": true}));
    }
    assert_eq!(api.send("GET /jobs", &[&good], "").status, 401);
    assert_eq!(api.send("POST /", &[&bearer("wiki")], listing).status, 401);
}
