//! The routes in OpenAPI 3.1.

use serde_json::{Value, json};
use sylvite_common::config::ApiConfig;

use crate::exchange::COOKIE;
use crate::formats::{FORM, JSON, YAML};
use crate::routes::{self, Gives, Guard, Route};

pub fn describe(config: &ApiConfig) -> Value {
    let mut paths = json!({});
    for route in routes::table(config) {
        paths[route.path.replace('*', "")][route.method.as_str().to_ascii_lowercase()] = operation(config, &route);
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Sylvite's salt-api", "version": sylvite_common::VERSION},
        "servers": [{"url": if config.root_prefix.is_empty() { "/" } else { &config.root_prefix }}],
        "paths": paths,
        "components": {"schemas": schemas(config), "securitySchemes": {
            "token": {"type": "apiKey", "in": "header", "name": "X-Auth-Token"},
            "cookie": {"type": "apiKey", "in": "cookie", "name": COOKIE},
            "bearer": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"},
            "signature": {"type": "apiKey", "in": "header", "name": "X-Hub-Signature-256"},
        }},
    })
}

fn operation(config: &ApiConfig, route: &Route) -> Value {
    let (status, content) = match route.gives {
        Gives::Data(status) => (status.as_u16(), content(&[JSON, YAML], "Anything")),
        Gives::Media(kind) => (200, json!({kind: {}})),
        Gives::WebSocket => (101, json!({})),
    };
    let mut operation = json!({
        "summary": route.summary,
        "security": security(config, route.guard),
        "responses": {
            status.to_string(): {"description": "It was done", "content": content},
            "default": {"description": "Why it was not done", "content": self::content(&[JSON, YAML], "Problem")},
        },
    });
    if let Some((_, name)) = route.path.split_once('{') {
        let name = name.trim_matches(['*', '}']);
        operation["parameters"] = json!([{"name": name, "in": "path", "required": true, "schema": {"type": "string"}}]);
    }
    if let Some(schema) = route.takes {
        operation["requestBody"] = json!({"content": self::content(&[JSON, YAML, FORM], schema)});
    }
    if matches!(route.guard, Guard::Within(_)) {
        operation["description"] = "The credentials are in the body or the path.".into();
    }
    operation
}

fn security(config: &ApiConfig, guard: Guard) -> Value {
    let mut schemes = match guard {
        Guard::Open(_) | Guard::Within(_) => return json!([]),
        Guard::Token(_) | Guard::Webhook(_) => vec![json!({"token": []}), json!({"bearer": []})],
    };
    schemes.extend(config.enable_sessions.then(|| json!({"cookie": []})));
    if matches!(guard, Guard::Webhook(_)) {
        schemes.push(json!({"signature": []}));
        schemes.extend(config.webhook_disable_auth.then(|| json!({})));
    }
    schemes.into()
}

fn content(kinds: &[&str], schema: &str) -> Value {
    kinds.iter().map(|kind| (*kind, json!({"schema": reference(schema)}))).collect()
}

fn reference(schema: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{schema}")})
}

fn schemas(config: &ApiConfig) -> Value {
    let [text, number, whole, flag] = ["string", "number", "integer", "boolean"].map(|kind| json!({"type": kind}));
    let texts = json!({"type": ["string", "array"], "items": text});
    let with_credentials = |required: &[&str], properties: Value| json!({"allOf": [reference("Credentials"), {"type": "object", "required": required, "properties": properties}]});
    json!({
        "Anything": {},
        "Problem": {"type": "object", "properties": {"status": whole, "return": text}},
        "Credentials": {"type": "object", "properties": {"eauth": text, "username": text, "password": text, "token": text}},
        "Login": with_credentials(&["eauth", "username", "password"], json!({"token_expire": number})),
        "NewKey": with_credentials(&["mid"], json!({"mid": text, "keysize": whole, "force": flag})),
        "Commands": {"oneOf": [reference("Command"), {"type": "array", "items": reference("Command")}]},
        "Command": with_credentials(&["fun"], json!({
            "client": {"type": "string", "examples": config.clients},
            "fun": texts, "arg": {"type": "array", "items": {}}, "kwarg": {"type": "object"},
            "tgt": texts, "tgt_type": text, "delimiter": text, "timeout": number, "full_return": flag, "metadata": {},
            "deliver_within": number, "replace": text,
            "subset": whole, "batch": {"type": ["string", "integer"]}, "batch_wait": number, "failhard": flag,
        })),
    })
}
