//! `salt-run state.event`: prints the master's events as they happen.

use sylvite_common::event::Event;
use sylvite_common::job::Call;
use sylvite_common::json::Json;
use sylvite_common::target::{Matcher, Target};
use sylvite_common::{Map, Value};
use sylvite_transport::local::{Reply, Request};

use crate::failure::{Exit, Failure, code, unexpected_reply};
use crate::login::Line;
use crate::output::text::clean;
use crate::output::{Printer, json, shown};

pub const NAME: &str = "state.event";

/// In Salt's order.
const PARAMETERS: [&str; 7] = ["tagmatch", "count", "quiet", "sock_dir", "pretty", "node", "cursor"];

pub const DOC: &str = "
Prints the master's events as they happen, each as its tag, a tab and its data in JSON.

Usage:

    state.event [tagmatch='*'] [count=-1] [quiet=False] [pretty=False] [cursor=None]

Arguments:

    tagmatch  A glob or a regular expression that the whole tag must match.
    count     End after this many matches.
    quiet     Print nothing, and only wait.
    pretty    Indent the data and sort its keys.
    cursor    Add `_cursor` to each event, and start `now`, at the `oldest` that is kept, or after an earlier `_cursor`.

CLI Example:

    salt-run state.event 'salt/job/*/ret/*' count=1 pretty=True
";

struct Watch {
    /// The pattern as a glob, and as a regular expression if it is one.
    tags: Vec<Matcher>,
    /// `None` goes on for ever.
    left: Option<u64>,
    layout: Option<Json<'static>>,
    shows_cursor: bool,
}

pub async fn watch(line: &Line, call: Call, mut printer: Printer) -> Exit {
    let arguments = by_name(call)?;
    let mut watch = Watch::new(&arguments)?;
    let mut line = line.clone();
    if let Some(dir) = arguments.get("sock_dir").and_then(Value::as_str) {
        line.sock_dir = dir.into();
    }
    let mut client = line.request(&Request::Events { after: start(&arguments)? }).await?;
    while watch.left != Some(0) && !printer.is_closed() {
        match client.next().await.map_err(|error| line.explained(error))? {
            Reply::Subscribed => tracing::info!("Listening for events"),
            Reply::Events(events) => events.iter().for_each(|(cursor, event)| watch.show(*cursor, event, &mut printer)),
            _ => return Err(unexpected_reply()),
        }
        printer.flush()?;
    }
    Ok(code::OK)
}

fn by_name(call: Call) -> Result<Map, Failure> {
    if call.args.len() > PARAMETERS.len() {
        return Err(invalid(&format!("it takes at most {} arguments", PARAMETERS.len())));
    }
    let mut named: Map = PARAMETERS.into_iter().map(Value::from).zip(call.args).collect();
    for (name, value) in call.kwargs {
        let text = name.py_str();
        if !PARAMETERS.contains(&text.as_str()) {
            return Err(invalid(&format!("it has no argument '{text}'")));
        } else if named.insert(name, value).is_some() {
            return Err(invalid(&format!("'{text}' is given twice")));
        }
    }
    named.retain(|_, value| *value != Value::Null);
    Ok(named)
}

fn start(arguments: &Map) -> Result<Option<u64>, Failure> {
    match arguments.get("cursor").map(Value::py_str).as_deref() {
        None | Some("now") => Ok(None),
        Some("oldest") => Ok(Some(0)),
        Some(text) => text.parse().map(Some).map_err(|_| invalid("'cursor' must be now, oldest or an event's _cursor")),
    }
}

fn invalid(why: &str) -> Failure {
    Failure::new(format!("Passed invalid arguments to {NAME}: {why}"))
}

impl Watch {
    fn new(arguments: &Map) -> Result<Self, Failure> {
        if arguments.get("node").is_some_and(|node| node.as_str() != Some("master")) {
            return Err(invalid("'node' can only be master in this release"));
        }
        let count = arguments.get("count").map_or(Some(-1), Value::as_int);
        let count = count.ok_or_else(|| invalid("'count' must be a whole number"))?;
        let pattern = arguments.get("tagmatch").map_or("*".into(), Value::py_str);
        let forms = [Target::Pcre(format!("(?:{pattern})$")), Target::Glob(pattern)];
        let is_on = |name| arguments.get::<str>(name).is_some_and(Value::is_truthy);
        Ok(Self {
            tags: forms.iter().filter_map(|form| form.compile().ok()).collect(),
            // Salt looks at the count only after a match, so 0 waits for one.
            left: u64::try_from(count).ok().map(|count| count.max(1)),
            layout: (!is_on("quiet")).then_some(json(is_on("pretty").then_some(4), is_on("pretty"))),
            shows_cursor: arguments.contains_key("cursor"),
        })
    }

    fn wants(&self, tag: &str) -> bool {
        self.left != Some(0) && self.tags.iter().any(|tags| tags.matches_id(tag))
    }

    fn show(&mut self, cursor: u64, event: &Event, printer: &mut Printer) {
        if !self.wants(&event.tag) {
            return;
        }
        self.left = self.left.map(|left| left - 1);
        if let Some(layout) = self.layout {
            let mut line = clean(&event.tag).replace('\t', "?") + "\t";
            let mut data = event.data.unpack().into_map().unwrap_or_default();
            // As text, since many readers of JSON would round so large a number.
            data.extend(self.shows_cursor.then(|| ("_cursor".into(), cursor.to_string().into())));
            layout.write(&shown(&data.into()), &mut line);
            printer.data_line(&line);
        }
    }
}

#[cfg(test)]
mod tests {
    use sylvite_common::function::parse_args;

    use super::*;

    fn watch(words: &[&str]) -> Result<Watch, Failure> {
        Watch::new(&by_name(parse_args("state.event", &words.iter().map(|&it| it.into()).collect::<Vec<_>>(), &[]))?)
    }

    #[test]
    fn a_pattern_is_a_glob_or_a_whole_regular_expression() {
        for (pattern, expected) in [("*", true), ("salt/*/new", true), (r"salt/job/\d+/new", true), ("salt/job", false)]
        {
            assert_eq!(watch(&[pattern]).unwrap().wants("salt/job/12/new"), expected, "{pattern}");
        }
    }

    #[test]
    fn wrong_arguments_are_named() {
        for (wrong, name) in
            [("count=x", "'count'"), ("tag=x", "'tag'"), ("tagmatch=y", "'tagmatch'"), ("node=minion", "'node'")]
        {
            assert!(watch(&["*", wrong]).is_err_and(|failure| failure.message.contains(name)), "{wrong}");
        }
    }

    #[test]
    fn none_stands_for_an_arguments_default() {
        let named = by_name(parse_args(NAME, &["None", "cursor=None"].map(String::from), &[])).unwrap();
        let watch = Watch::new(&named).unwrap();
        assert!(watch.wants("any") && !watch.shows_cursor && start(&named).unwrap().is_none());
    }
}
