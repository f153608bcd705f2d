//! Tokens, the cookie, and pages from elsewhere.

use super::*;

#[test]
fn a_session_outlives_the_api_and_ends_with_a_logout() {
    let fleet = Fleet::sylvite();
    let (top, [], api) = served(&fleet, json!({}));
    let login = api.send("POST /login", &[], &Api::credentials("admin").to_string());
    assert_eq!(login.returned()[0]["token"], login.headers["x-auth-token"]);
    let cookie = format!("Cookie: theme=dark; {}", login.headers["set-cookie"].split(';').next().unwrap());
    top.stop("salt-api");

    let api = Api::start(&top, json!({}));
    assert_eq!(api.send("GET /keys", &[&cookie], "").returned()["minions"], json!([]));
    assert!(api.send("POST /logout", &[&cookie], "").headers["set-cookie"].starts_with("session_id=; Max-Age=0"));
    assert_eq!(api.send("GET /keys", &[&cookie], "").status, 401);
}

#[test]
fn only_the_pages_that_are_named_may_use_the_cookie_or_read_answers() {
    let fleet = Fleet::sylvite();
    let (top, [], api) = served(&fleet, json!({"cors_origin": ["https://Ops.example.com/"]}));
    let (token, ours, theirs) = (api.log_in("admin"), "Origin: https://ops.example.com", "Origin: https://example.net");
    let cookie = token.replace("X-Auth-Token: ", "Cookie: session_id=");
    for (headers, status) in [
        (["Origin: http://api", "X-None: 0"], 200),
        (["Origin: https://behind-a-proxy.example.com", "Sec-Fetch-Site: same-origin"], 200),
        ([ours, "Sec-Fetch-Site: same-site"], 200),
        ([theirs, "X-None: 0"], 401),
        (["Origin: http://api:81", "X-None: 0"], 401),
        (["Origin: null", "X-None: 0"], 401),
        (["Sec-Fetch-Site: same-site", "X-None: 0"], 401),
    ] {
        let answer = api.send("POST /", &[&cookie, FORM, headers[0], headers[1]], "client=wheel&fun=key.list_all");
        assert_eq!(answer.status, status, "{headers:?}");
    }
    let login = api.send("POST /login", &[theirs], &Api::credentials("admin").to_string());
    assert!(login.status == 200 && !login.headers.contains_key("set-cookie"));

    let granted = |api: &Api, origin| {
        let mut headers = api.send("OPTIONS /run", &[origin, "Access-Control-Request-Method: POST"], "").headers;
        ["origin", "credentials", "methods"]
            .map(|it| headers.remove(&format!("access-control-allow-{it}")).unwrap_or_default())
    };
    assert_eq!(granted(&api, ours), ["https://ops.example.com", "true", "GET, POST"]);
    assert_eq!(granted(&api, theirs), [""; 3]);
    top.stop("salt-api");
    let api = Api::start(&top, json!({"cors_origin": "*"}));
    assert_eq!(granted(&api, theirs), ["*", "", "GET, POST"]);
    api.send("GET /keys", &[&cookie, "Origin: *"], "").fails(401, "cors_origin");
    assert_eq!(api.send("GET /keys", &[&token, theirs], "").headers["access-control-allow-origin"], "*");
}
