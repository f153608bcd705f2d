//! The web console: what the API gives it, and the page itself in a real browser.

mod browser;
mod multitude;
mod needs_chromium;
mod needs_postgres;
mod views;

use crate::support::*;

const USERS: &str = "{admin: ['.*', '@runner', '@wheel'], webmaster: [{'web*': ['test.*']}], \
    onlooker: [{'web*': ['test.*']}, '@jobs']}";

/// Someone who has logged in.
struct User<'a> {
    api: &'a Api,
    token: String,
}

fn top(fleet: &Fleet, options: &str) -> (Rc<Node>, Api) {
    let top = fleet.master("top", &format!("{ABOVE_SYNDICS}{}{options}", Api::master_options(USERS)));
    let api = Api::start(&top, json!({}));
    (top, api)
}

impl<'a> User<'a> {
    fn of(api: &'a Api, name: &str) -> Self {
        Self { api, token: api.log_in(name) }
    }

    /// `view` is a name with its query.
    fn ask(&self, view: &str) -> Answer {
        self.api.send(&format!("GET /console/views/{view}"), &[&self.token], "")
    }

    #[track_caller]
    fn sees(&self, view: &str) -> Value {
        let answer = self.ask(view);
        assert_eq!(answer.status, 200, "{answer:?}");
        answer.json()
    }

    fn post(&self, route: &str, body: Value) -> Answer {
        self.api.send(&format!("POST /console/{route}"), &[&self.token], &body.to_string())
    }

    /// Gives the jid, once the job has ended.
    #[track_caller]
    fn runs(&self, tgt: &str, fun: &str, arguments: &str) -> String {
        let answer = self.post("run", json!({"tgt": tgt, "tgt_type": "glob", "fun": fun, "arguments": arguments}));
        let jid = answer.json()["jid"].as_str().unwrap_or_else(|| panic!("{answer:?}")).to_owned();
        wait_eq(|| self.sees(&format!("job?jid={jid}"))["running"].take(), false);
        jid
    }
}

/// One field of each item.
fn column(items: &Value, name: &str) -> Value {
    items.as_array().unwrap().iter().map(|it| it[name].clone()).collect()
}
