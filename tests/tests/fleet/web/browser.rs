//! Chromium, driven over WebDriver as a person would: by what the page says, with clicks and keys.

use std::io::BufReader;
use std::net::TcpStream;

use nix::unistd::Uid;

use crate::support::*;

pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
pub const TAB: &str = "\u{e004}";

/// It reaches 127.0.0.1 and nothing else.
const FLAGS: [&str; 11] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-dev-shm-usage",
    "--window-size=1280,900",
];

pub struct Browser {
    ports: Ports,
    session: String,
    pub console: String,
    _driver: Process,
}

impl Browser {
    pub fn start(fleet: &Fleet, api: &Api) -> Self {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let folder = std::env::split_paths(&path).find(|it| it.join("chromedriver").exists());
        let node = fleet.node_of("browser", Commands::Folder(folder.expect("chromedriver is not on the PATH")));
        let ports = Ports::claim();
        let driver =
            node.spawn_with(&format!("chromedriver --port={}", ports.ret), |it| _ = it.env("HOME", &node.root));
        driver.wait_for("started successfully");

        let mut args = FLAGS.map(String::from).to_vec();
        args.push(format!("--user-data-dir={}/profile", node.root.display()));
        args.extend(Uid::effective().is_root().then(|| "--no-sandbox".into()));
        let wanted = json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "ALL"}});
        let console = format!("http://{}/console", loopback(api.port()));
        let mut browser = Self { ports, session: String::new(), console, _driver: driver };
        let started = browser.ask("", json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        browser.session = format!("/{}", started["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    pub fn visit(&self, url: &str) {
        self.ask("/url", json!({"url": url})).unwrap();
    }

    /// `place` is what follows `#/`.
    #[track_caller]
    pub fn open(&self, place: &str) {
        self.visit(&format!("{}#/{place}", self.console));
    }

    #[track_caller]
    pub fn log_in(&self, user: &str) {
        self.fill("User", user);
        self.fill("Password", &format!("{}{ENTER}", Api::PASSWORD));
        self.shows("aside footer", user);
    }

    /// The link or button with this text, in the dialog if one is open.
    #[track_caller]
    pub fn click(&self, text: &str) {
        let free = "(ancestor::dialog or not(//dialog))";
        let path = format!(
            "//*[(self::a or self::button) and (normalize-space()='{text}' or @aria-label='{text}') and {free}]"
        );
        retry(PATIENCE, || self.ask(&format!("{}/click", self.find(&path)?), json!({})));
    }

    /// Replaces what the field with this label holds.
    #[track_caller]
    pub fn fill(&self, label: &str, text: &str) {
        let field = retry(PATIENCE, || self.find(&format!("//label[span='{label}']/input")));
        self.ask(&format!("{field}/clear"), json!({})).unwrap();
        self.ask(&format!("{field}/value"), json!({"text": text})).unwrap();
    }

    /// Wherever the focus is.
    #[track_caller]
    pub fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let actions = json!([{"type": "key", "id": "keyboard", "actions": strokes.collect::<Value>()}]);
        self.ask("/actions", json!({"actions": actions})).unwrap();
    }

    /// Waits until an element that the CSS selector finds shows the text. Any run of blanks counts as one.
    #[track_caller]
    pub fn shows(&self, selector: &str, text: &str) {
        let read =
            format!("[...document.querySelectorAll({selector:?})].map(it => it.innerText.replace(/\\s+/g, ' '))");
        retry(PATIENCE, || {
            let found = self.evaluate(&read);
            let is_shown = found.as_array().unwrap().iter().any(|it| it.as_str().unwrap().contains(text));
            let page = || self.evaluate("document.body.innerText");
            is_shown.then_some(()).ok_or_else(|| format!("{text:?} in {selector}, which is {found} in {}", page()))
        });
    }

    /// A promise is waited for.
    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.ask("/execute/sync", json!({"script": format!("return {expression}"), "args": []})).unwrap()
    }

    #[track_caller]
    pub fn count(&self, selector: &str) -> u64 {
        self.evaluate(&format!("document.querySelectorAll({selector:?}).length")).as_u64().unwrap()
    }

    /// What has gone wrong since the last call, but for requests that the API refused.
    pub fn complaints(&self) -> Vec<String> {
        let log = self.ask("/se/log", json!({"type": "browser"})).unwrap();
        let severe = log.as_array().unwrap().iter().filter(|it| it["level"] == "SEVERE");
        let messages = severe.map(|it| it["message"].as_str().unwrap().to_owned());
        messages.filter(|it| !it.contains("status of 400") && !it.contains("status of 401")).collect()
    }

    fn find(&self, xpath: &str) -> Result<String, String> {
        let found = self.ask("/element", json!({"using": "xpath", "value": xpath}))?;
        Ok(format!("/element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap()))
    }

    pub fn ask(&self, command: &str, body: Value) -> Result<Value, String> {
        let stream = TcpStream::connect(loopback(self.ports.ret)).expect("cannot reach chromedriver");
        stream.set_read_timeout(Some(2 * PATIENCE)).unwrap();
        let request = format!("POST /session{}{command}", self.session);
        let answer = Connection(BufReader::new(stream)).send(&request, &["Host: 127.0.0.1"], &body.to_string());
        let value = answer.json()["value"].take();
        if answer.status == 200 { Ok(value) } else { Err(format!("{command} {body}: {}", value["message"])) }
    }
}
