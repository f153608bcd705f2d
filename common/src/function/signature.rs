//! The parameters of a function, as its callers see them.

use crate::Value;

#[derive(Clone, Default)]
pub struct Signature {
    /// Given by position or by name.
    pub positional: Vec<Param>,
    /// Given by name only.
    pub named: Vec<Param>,
    /// The name of the parameter that takes further positional arguments.
    pub rest: Option<&'static str>,
    /// Whether it takes any further named arguments.
    pub kwargs: bool,
}

#[derive(Clone, Copy)]
pub struct Param {
    pub name: &'static str,
    pub doc: &'static str,
    /// `None` if the argument is required.
    pub default: Option<fn() -> Value>,
}

impl Signature {
    /// Adds the fields of a struct: those in `order` by position, the others by name only.
    pub fn flatten(&mut self, params: &[Param], order: &[&str]) {
        let find = |name: &&str| params.iter().find(|param| param.name == *name);
        self.positional.extend(order.iter().filter_map(find));
        self.named.extend(params.iter().filter(|param| !order.contains(&param.name)));
    }

    pub fn params(&self) -> impl Iterator<Item = &Param> {
        self.positional.iter().chain(&self.named)
    }

    /// The summary, how it is called, and what its arguments mean.
    pub fn doc(&self, name: &str, summary: &str) -> String {
        let (doc, notes) = (format!("\n{summary}\n\nUsage:\n\n    {}\n", self.usage(name)), self.notes());
        if notes.is_empty() { doc } else { format!("{doc}\nArguments:\n\n{notes}") }
    }

    fn usage(&self, name: &str) -> String {
        let mut words = vec![name.to_owned()];
        words.extend(self.positional.iter().map(Param::usage));
        words.extend(self.rest.map(|rest| format!("[{}...]", rest.to_uppercase())));
        words.extend(self.named.iter().map(Param::usage));
        words.extend(self.kwargs.then(|| "[NAME=VALUE...]".to_owned()));
        let mut lines: Vec<String> = Vec::new();
        for word in words {
            match lines.last_mut() {
                Some(line) if line.len() + word.len() < 88 => *line += &format!(" {word}"),
                _ => lines.push(word),
            }
        }
        lines.join("\n        ")
    }

    fn notes(&self) -> String {
        let note = |param: &Param| format!("    {}: {}\n", param.name, param.doc.replace('\n', "\n        "));
        self.params().filter(|param| !param.doc.is_empty()).map(note).collect()
    }
}

impl Param {
    fn usage(&self) -> String {
        match self.default {
            Some(default) => format!("[{}={}]", self.name, default().py_repr()),
            None => self.name.to_uppercase(),
        }
    }
}
