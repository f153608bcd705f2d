//! `rest.*`: one resource of a JSON API.

use sylvite_common::function::Result;
use sylvite_common::{Map, Value, map};
use sylvite_macros::FromArgs;
use sylvite_state::{Planned, Report, Stage, State};

use super::compare::Likeness;
use super::path::Path;
use super::{call, succeeded};
use crate::Device;
use crate::history::masked;

/// The device will do it later.
const ACCEPTED: i128 = 202;

#[derive(FromArgs)]
pub(super) struct Present {
    /// The resource's path.
    name: String,
    /// The members that it must have. Others are left alone.
    data: Value,
    /// How it is changed: `patch`, `put` or `post`. The last two send the resource as it was, with `data` over it.
    #[default("patch")]
    method: String,
    /// A path to post `data` to where the resource is missing. By default it is put at its own.
    create: Option<String>,
    /// Values for the paths' `{name}`s.
    args: Option<Map>,
    /// Members that are sent but not compared, such as a password that the device never shows.
    ignore: Option<Vec<String>>,
    /// Lists whose order has no meaning.
    unordered: Option<Vec<String>>,
}

#[derive(FromArgs)]
pub(super) struct Absent {
    /// The resource's path.
    name: String,
    /// Values for the path's `{name}`s.
    args: Option<Map>,
}

pub(super) struct Resource {
    pub path: String,
    pub args: Option<Map>,
    /// For RESTCONF, the node that it is.
    pub node: Option<Path>,
    pub likeness: Likeness,
    /// `None` if it must not be there.
    pub wanted: Option<Value>,
}

/// The request that mends a resource.
pub(super) struct Request {
    resource: Resource,
    fun: String,
    kwargs: Map,
    diff: String,
}

impl State for Present {
    const NAMES: &[&str] = &["rest.present"];
    const SUMMARY: &str = "Sees that a resource of the device's API is there, with these members.";
    type Args = Self;
    type Plan = Request;

    fn plan(stage: &Stage, args: Self) -> Result<Planned<Request>> {
        let method = args.method.to_lowercase();
        if !["patch", "put", "post"].contains(&&*method) {
            return Err(format!("`method` is patch, put or post, not {method}").into());
        }
        let (ignored, unusual) = (args.ignore.unwrap_or_default(), args.unordered.unwrap_or_default());
        let (likeness, data) = (Likeness { ignored, unusual, ..Likeness::default() }, args.data.exposed());
        let resource = Resource { path: args.name, args: args.args, node: None, likeness, wanted: Some(data.clone()) };
        resource.plan(stage, |found| match (found, args.create, data) {
            (None, Some(path), data) => ("post".into(), map! { "path" => path, "body" => data }),
            (None, None, data) => ("put".into(), map! { "body" => data }),
            (Some(Value::Map(found)), _, Value::Map(data)) if method != "patch" => {
                let mut whole = Map::clone(found);
                sylvite_common::value::merge(&mut whole, *data);
                (method, map! { "body" => whole })
            }
            (Some(_), _, data) => (method, map! { "body" => data }),
        })
    }

    fn describe(request: Request) -> Report {
        request.describe()
    }

    fn apply(stage: &Stage, request: Request) -> Result<Report> {
        request.apply(stage)
    }
}

impl State for Absent {
    const NAMES: &[&str] = &["rest.absent"];
    const SUMMARY: &str = "Sees that a resource of the device's API is not there.";
    type Args = Self;
    type Plan = Request;

    fn plan(stage: &Stage, Self { name, args }: Self) -> Result<Planned<Request>> {
        let resource = Resource { path: name, args, node: None, likeness: Likeness::default(), wanted: None };
        resource.plan(stage, |_| ("delete".into(), Map::new()))
    }

    fn describe(request: Request) -> Report {
        request.describe()
    }

    fn apply(stage: &Stage, request: Request) -> Result<Report> {
        request.apply(stage)
    }
}

impl Resource {
    /// `mend` gives the method and its arguments for what was found.
    pub fn plan(self, stage: &Stage, mend: impl FnOnce(Option<&Value>) -> (String, Map)) -> Result<Planned<Request>> {
        let (found, etag) = self.read(stage)?;
        let Some(diff) = self.diff(stage, found.as_ref())? else {
            return Ok(Planned::right(if found.is_some() { "It is as declared" } else { "It is not there" }));
        };
        let ((method, own), mut kwargs) = (mend(found.as_ref()), self.address());
        // So that a change by someone else since the look is not overwritten.
        kwargs.extend(etag.filter(|_| method != "post").map(|etag| ("if_match".into(), etag)));
        kwargs.extend(own);
        Ok(Planned::Change(Request { resource: self, fun: format!("rest.{method}"), kwargs, diff }))
    }

    fn address(&self) -> Map {
        map! { "path" => &self.path, "args" => self.args.clone() }
    }

    /// With its `etag`.
    fn read(&self, stage: &Stage) -> Result<(Option<Value>, Option<Value>)> {
        let mut kwargs = self.address();
        kwargs.extend(self.node.as_ref().map(|_| ("query".into(), map! { "content" => "config" }.into())));
        let got = call(stage, "rest.get", kwargs)?;
        if matches!(got.get("status").and_then(Value::as_int), Some(404 | 410)) {
            return Ok((None, None));
        }
        let got = succeeded(got)?.exposed();
        let body = got.get("body").cloned().unwrap_or_default();
        Ok((self.node.as_ref().map_or_else(|| Some(body.clone()), |it| it.unwrapped(&body)), got.get("etag").cloned()))
    }

    /// `None` if it is as it should be.
    fn diff(&self, stage: &Stage, found: Option<&Value>) -> Result<Option<String>> {
        let device = stage.place.get::<Device>()?;
        Ok(match (self.wanted.as_ref(), found) {
            (None, None) => None,
            (Some(wanted), Some(found)) if self.likeness.holds(wanted, found) => None,
            (wanted, found) => Some(masked(device, &self.likeness.diff(wanted, found))),
        })
    }
}

impl Request {
    pub fn describe(self) -> Report {
        Report::would("It would be changed", map! { "diff" => self.diff })
    }

    /// It looks again, since a device may say yes to what it passes over.
    pub fn apply(self, stage: &Stage) -> Result<Report> {
        let (sent, changes) = (succeeded(call(stage, &self.fun, self.kwargs)?)?, map! { "diff" => &self.diff });
        if sent.get("status").and_then(Value::as_int) == Some(ACCEPTED) {
            return Ok(Report::done("The device has accepted the change, and makes it later", changes));
        }
        Ok(match self.resource.read(stage).and_then(|(found, _)| self.resource.diff(stage, found.as_ref())) {
            Ok(None) => Report::done("It was changed", changes),
            Ok(Some(left)) => {
                let changes = if left == self.diff { Map::new() } else { changes };
                Report::failed(format!("The device took the change, but still differs:\n{left}"), changes)
            }
            Err(why) => Report::failed(format!("The device took the change, and then: {why}"), changes),
        })
    }
}
