//! An `rpc-reply`, and the errors and warnings in it.

use sylvite_common::{Map, Value, map};
use sylvite_device::{DeviceError, Result};

use crate::xml::Element;

/// The most errors and warnings that are kept of one reply. Errors come first.
const MAX_PROBLEMS: usize = 100;

const JUNOS_XNM: &str = "http://xml.juniper.net/xnm/1.1/xnm";

#[derive(Debug, Default)]
pub(crate) struct Reply {
    /// As the device sent it.
    pub text: String,
    /// Without its errors and warnings.
    pub root: Element,
    problems: Vec<Problem>,
}

#[derive(Debug)]
struct Problem {
    is_warning: bool,
    element: Element,
}

impl Reply {
    pub fn new(text: String, root: Element) -> Self {
        let (mut root, mut problems) =
            (if root.name == "rpc-error" { Element::default().with([root]) } else { root }, Vec::new());
        take_problems(&mut root, &mut problems);
        problems.sort_by_key(|it| it.is_warning);
        problems.truncate(MAX_PROBLEMS);
        Self { text, root, problems }
    }

    pub fn has_errors(&self) -> bool {
        self.problems.iter().any(|it| !it.is_warning)
    }

    /// The details of a refusal are a list of its errors and then its warnings.
    pub fn accepted(self) -> Result<Self> {
        if !self.has_errors() {
            return Ok(self);
        }
        let errors: Vec<String> = self.problems.iter().filter(|it| !it.is_warning).map(Problem::summary).collect();
        Err(DeviceError::Refused { why: errors.join("; "), details: self.problems().into() })
    }

    /// In a reply that was accepted, these are warnings.
    pub fn problems(&self) -> Vec<Map> {
        self.problems.iter().map(Problem::as_data).collect()
    }

    /// The element that holds what was asked for: `data` if there is one.
    pub fn into_body(mut self) -> Element {
        match self.root.children.iter().position(|it| it.name == "data" && it.text.trim().is_empty()) {
            Some(index) => self.root.children.swap_remove(index),
            None => self.root,
        }
    }
}

/// Junos nests them in result elements. What is under `data` is the device's data, whatever its name.
fn take_problems(parent: &mut Element, problems: &mut Vec<Problem>) {
    parent.children.retain_mut(|child| {
        let is_junos = &*child.namespace == JUNOS_XNM && matches!(&*child.name, "error" | "warning");
        let is_problem = is_junos || child.name == "rpc-error";
        if is_problem {
            let is_warning = child.name == "warning" || child.child_text("error-severity") == Some("warning");
            problems.push(Problem { is_warning, element: std::mem::take(child) });
        } else if child.name != "data" {
            take_problems(child, problems);
        }
        !is_problem
    });
}

impl Problem {
    fn field(&self, name: &str) -> &str {
        self.element.child_text(&format!("error-{name}")).or_else(|| self.element.child_text(name)).unwrap_or_default()
    }

    fn as_data(&self) -> Map {
        let mut data = map! { "severity" => if self.is_warning { "warning" } else { "error" } };
        for name in ["type", "tag", "app-tag", "path", "message"] {
            data.insert(name.replace('-', "_").into(), self.field(name).into());
        }
        let info = self.element.child("error-info").map(Element::children_as_data).unwrap_or_default();
        data.insert("info".into(), info.into());
        data
    }

    fn summary(&self) -> String {
        let info = |name| self.element.child("error-info").and_then(|it| it.child_text(name)).unwrap_or_default();
        let parts = [
            ("", self.field("tag")),
            ("at ", self.field("path")),
            ("element ", info("bad-element")),
            ("session ", info("session-id")),
        ];
        let parts: Vec<String> =
            parts.iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("{label}{text}")).collect();
        let summary = match (self.field("message"), parts.join(", ")) {
            ("", parts) if parts.is_empty() => "the device gave an error with no text".into(),
            ("", parts) => parts,
            (message, parts) if parts.is_empty() => message.into(),
            (message, parts) => format!("{message} ({parts})"),
        };
        summary.chars().take(1000).collect()
    }
}

/// Whether the device refused with that `error-tag`.
pub(crate) fn has_tag(error: &DeviceError, tag: &str) -> bool {
    let DeviceError::Refused { details: Value::List(problems), .. } = error else { return false };
    problems.iter().any(|problem| problem.get("tag").and_then(Value::as_str) == Some(tag))
}
