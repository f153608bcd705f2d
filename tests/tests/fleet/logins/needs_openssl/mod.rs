//! Bearer tokens from a mock OpenID Connect provider, for which OpenSSL signs and serves.

use std::time::{SystemTime, UNIX_EPOCH};

use sylvite_tests::peers::Sushy;

use super::*;

const DISCOVERY: &str = ".well-known/openid-configuration";

struct Provider {
    node: Rc<Node>,
    server: Process,
    issuer: String,
}

impl Provider {
    fn start(fleet: &Fleet) -> Self {
        let node = system(fleet, "provider", "/bin");
        node.write("provider.sh", include_str!("provider.sh"));
        Sushy::certify(&node, "ca", None);
        Sushy::certify(&node, "server", Some("ca"));
        let server = Sushy::openssl_server(&node, node.ports().ret, "-WWW -cert server.pem -key server.key");
        let issuer = format!("https://{}", loopback(node.ports().ret));
        node.write(DISCOVERY, json!({"issuer": issuer, "jwks_uri": format!("{issuer}/keys")}).to_string());
        Self { node, server, issuer }
    }

    fn key(&self, name: &str, kind: &str) -> Value {
        self.node.run(&format!("sh provider.sh key {name} {kind}")).ok().data()
    }

    fn publish(&self, keys: &[&Value]) {
        self.node.write("keys", json!({"keys": keys}).to_string());
    }

    fn fetches(&self) -> usize {
        (self.server.out() + &self.server.err()).matches("FILE:keys").count()
    }

    /// A good token for alice, but for `changes`, in which a null takes a claim away.
    fn token(&self, key: &str, algorithm: &str, changes: Value) -> String {
        self.sign(key, json!({"alg": algorithm, "kid": key}), changes)
    }

    fn sign(&self, key: &str, header: Value, changes: Value) -> String {
        let mut claims = json!({"iss": self.issuer, "aud": "fleet", "sub": "alice", "exp": now() + 600});
        let all = claims.as_object_mut().unwrap();
        all.extend(changes.as_object().unwrap().clone());
        all.retain(|_, value| !value.is_null());
        self.node.run(&format!("sh provider.sh sign {key} {} '{header}' '{claims}'", header["alg"])).ok().out
    }

    fn door(&self, fleet: &Fleet, name: &str, options: &str) -> Door {
        let issuer = format!("auth.oidc.issuer: {}\nauth.oidc.audience: [console, fleet]\n", self.issuer);
        Door::open(fleet, name, "oidc", &(issuer + options))
    }

    fn trust(&self) -> String {
        format!("auth.oidc.ca_bundle: {:?}\n", self.node.root.join("ca.pem"))
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

#[test]
#[ignore = "needs openssl"]
fn a_token_must_be_the_providers_for_us_and_in_date() {
    let fleet = Fleet::sylvite();
    let provider = Provider::start(&fleet);
    let [rsa, ec, ed] = [("rsa", "RSA"), ("ec", "EC"), ("ed", "OKP")].map(|(name, kind)| provider.key(name, kind));
    let (mut for_secrecy, own) = (provider.key("enc", "EC"), provider.key("own", "EC"));
    for_secrecy["use"] = "enc".into();
    let shared = json!({"kid": "abc", "kty": "oct", "k": "YWJj"});
    provider.publish(&[&json!({"kty": "new"}), &shared, &for_secrecy, &rsa, &ec, &ed]);
    let door = provider.door(&fleet, "top", &provider.trust());

    for (key, algorithm) in [("rsa", "RS256"), ("rsa", "PS256"), ("ec", "ES256"), ("ed", "EdDSA")] {
        let end = now() + 600;
        let claims = json!({"groups": ["ops", "dba"], "aud": ["wiki", "fleet"], "nbf": now() + 30, "exp": end});
        let session = door.ask(Proof::Bearer(provider.token(key, algorithm, claims))).expect(algorithm);
        assert_eq!([vec![session.name], session.groups].concat(), ["alice", "dba", "ops"]);
        assert!(session.expire <= end as f64 + 1.0);
    }
    let refuses = |token, why| door.refuses_proof(Proof::Bearer(token), why);
    for (changes, why) in [
        (json!({"exp": now() - 1}), "has expired"),
        (json!({"exp": null}), "has no `exp`"),
        (json!({"nbf": now() + 3600}), "not valid yet"),
        (json!({"iss": "https://id.example.com"}), "another issuer"),
        (json!({"iss": null}), "has no `iss`"),
        (json!({"aud": "wiki"}), "another audience"),
        (json!({"aud": null}), "has no `aud`"),
        (json!({"sub": null}), "no text for `sub`"),
        (json!({"sub": "ops%"}), "ends in %"),
        (json!({"events": {}}), "reports an event"),
    ] {
        refuses(provider.token("ed", "EdDSA", changes), why);
    }
    refuses(provider.sign("own", json!({"alg": "ES256", "kid": "ec", "jwk": own}), json!({})), "signature is wrong");
    refuses(provider.sign("ed", json!({"alg": "EdDSA", "crit": ["b64"]}), json!({})), "needs extensions");
    let typed = |kind: &str| provider.sign("ed", json!({"alg": "EdDSA", "typ": kind}), json!({}));
    ["logout+jwt", "application/DPoP+JWT", "that+jwt"].into_iter().for_each(|kind| refuses(typed(kind), "`typ`"));
    ["JWT", "at+jwt", "application/at+jwt"]
        .into_iter()
        .for_each(|kind| drop(door.ask(Proof::Bearer(typed(kind))).expect(kind)));
    refuses(provider.token("enc", "ES256", json!({})), "no key for the token");
    refuses(provider.token("abc", "HS256", json!({})), "HS256, which is not accepted");
    refuses(provider.token("rsa", "none", json!({})), "not a signed JWT");
    refuses("a.b.c".into(), "not a signed JWT");
}

#[test]
#[ignore = "needs openssl"]
fn a_new_key_is_fetched_at_once_and_unknown_ones_seldom() {
    let fleet = Fleet::sylvite();
    let provider = Provider::start(&fleet);
    let [old, new, _] = ["old", "new", "unknown"].map(|name| provider.key(name, "OKP"));
    let tokens = ["old", "new", "unknown"].map(|key| Proof::Bearer(provider.token(key, "EdDSA", json!({}))));
    let door = provider.door(&fleet, "top", &provider.trust());
    let passes = |number: usize| door.ask(tokens[number].clone()).is_ok();
    provider.publish(&[&old]);
    assert!(passes(0) && passes(0));
    assert_eq!(provider.fetches(), 1);

    provider.publish(&[&new]);
    assert!(passes(1));
    assert!(!passes(0) && (0..20).all(|_| !passes(2)));
    assert!((2..6).contains(&provider.fetches()), "{} fetches", provider.fetches());
    drop(provider.server);
    assert!(passes(1));
}

#[test]
#[ignore = "needs openssl"]
fn keys_and_claims_come_from_where_the_config_says() {
    let fleet = Fleet::sylvite();
    let provider = Provider::start(&fleet);
    provider.publish(&[&provider.key("ed", "OKP")]);
    let token = |claims| Proof::Bearer(provider.token("ed", "EdDSA", claims));
    let refuses = |name, options: &str, why| provider.door(&fleet, name, options).refuses_proof(token(json!({})), why);
    refuses("untrusted", "", "UnknownIssuer");
    provider
        .node
        .write(DISCOVERY, json!({"issuer": provider.issuer, "jwks_uri": "http://127.0.0.1:0/keys"}).to_string());
    refuses("plain", &provider.trust(), "no `jwks_uri` that starts with https://");
    provider.node.write(DISCOVERY, json!({"issuer": "https://id.example.com"}).to_string());
    refuses("other", &provider.trust(), "is for the issuer");

    let by_url = format!("{}auth.oidc.jwks_url: {}/keys\n", provider.trust(), provider.issuer);
    assert!(provider.door(&fleet, "url", &by_url).ask(token(json!({}))).is_ok());
    provider.server.freeze();
    refuses("hung", &(by_url + "auth.oidc.timeout: 0.2"), "the provider gave no answer in 0.2 s");

    let claims = "auth.oidc.name_claim: email\nauth.oidc.groups_claim: realm_access.roles\n";
    let door =
        provider.door(&fleet, "file", &format!("{claims}auth.oidc.jwks_file: {:?}", provider.node.root.join("keys")));
    let with = |verified| {
        token(json!({"email": "a@example.com", "email_verified": verified, "realm_access": {"roles": "ops"}}))
    };
    let session = door.ask(with(true)).unwrap();
    assert_eq!([vec![session.name], session.groups].concat(), ["a@example.com", "ops"]);
    door.refuses_proof(with(false), "has not verified");
}
