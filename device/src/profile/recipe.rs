//! How one function is answered: requests to make, and flat rows to draw from their replies.

use indexmap::IndexMap;
use minijinja::value::Value as Data;
use serde::Deserialize;
use sylvite_common::value::from_value;
use sylvite_common::{Map, Value};

use super::expression::{Expression, from_data, many, to_data};
use crate::net::shape::Shape;
use crate::{DeviceError, Kind, Profile, Result};

/// The most rows that one call gives, and the most items that it walks through to find them.
const MAX_ROWS: usize = 2_000_000;

#[derive(Debug)]
pub(crate) struct Recipe {
    pub fetch: Vec<Fetch>,
    pub shape: &'static Shape,
    rows: Vec<Rows>,
}

#[derive(Debug)]
pub(crate) struct Fetch {
    pub name: String,
    pub request: Value,
    /// If the device refuses it, the name is undefined and the call goes on.
    pub optional: bool,
}

#[derive(Debug)]
struct Rows {
    /// Nested loops, outermost first.
    each: Vec<(String, Expression)>,
    only_where: Option<Expression>,
    fields: Vec<(String, Expression)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(default)]
    fetch: IndexMap<String, Map>,
    #[serde(default)]
    each: IndexMap<String, Value>,
    r#where: Option<Value>,
    fields: Option<IndexMap<String, Value>>,
    #[serde(default)]
    rows: Vec<WrittenRows>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRows {
    #[serde(default)]
    each: IndexMap<String, Value>,
    r#where: Option<Value>,
    fields: IndexMap<String, Value>,
}

/// The keys that lead to a mistake, and what it is.
type Mistake = (Vec<String>, String);

impl Recipe {
    pub fn parse(fun: &str, written: &Value) -> Result<Self, Mistake> {
        let unknown = || (Vec::new(), format!("a profile can define only {}", Shape::names().join(", ")));
        let shape = Shape::of(fun).ok_or_else(unknown)?;
        let Written { fetch, each, r#where, fields, rows } = from_value(written).map_err(|it| (it.path, it.message))?;
        let own = fields.map(|fields| (Vec::new(), WrittenRows { each, r#where, fields }));
        let listed = rows.into_iter().enumerate().map(|(index, it)| (vec!["rows".to_owned(), index.to_string()], it));
        let parse = |(at, written): (Vec<String>, _)| {
            Rows::parse(shape, written).map_err(|(path, why)| ([at, path].concat(), why))
        };
        let rows: Vec<Rows> = own.into_iter().chain(listed).map(parse).collect::<Result<_, _>>()?;
        if rows.is_empty() {
            return Err((Vec::new(), "it needs `fields` or `rows`".into()));
        }
        let fetch = fetch.into_iter().map(|(name, mut request)| {
            let optional = request.shift_remove("optional").is_some_and(|it| it.is_truthy());
            Fetch { name, request: request.into(), optional }
        });
        Ok(Self { fetch: fetch.collect(), shape, rows })
    }

    /// The rows in the replies, which are in the order of `fetch`. It blocks for as long as parsing takes.
    pub fn rows(&self, profile: &Profile, kind: &Kind, replies: &[Option<String>], args: &Map) -> Result<Vec<Map>> {
        let mut scope = vec![("args", to_data(&args.clone().into()))];
        for (fetch, reply) in self.fetch.iter().zip(replies) {
            if let Some(reply) = reply {
                scope.push((&fetch.name, to_data(&(kind.parse)(profile, &fetch.request, reply)?)));
            }
        }
        let (mut found, mut walked) = (Vec::new(), 0);
        for rows in &self.rows {
            let failed =
                |why| DeviceError::invalid(format!("the profile {} cannot read the reply: {why}", profile.name));
            rows.walk(0, &mut scope, &mut walked, &mut found).map_err(failed)?;
        }
        Ok(found)
    }
}

impl Rows {
    fn parse(shape: &Shape, written: WrittenRows) -> Result<Self, Mistake> {
        let at = |path: &[&str], why: String| (path.iter().map(|key| (*key).to_owned()).collect(), why);
        let parse_all = |section: &str, all: IndexMap<String, Value>| -> Result<Vec<_>, Mistake> {
            let parse = |(name, it): (String, Value)| match Expression::parse(&it) {
                Ok(expression) => Ok((name, expression)),
                Err(why) => Err(at(&[section, &name], why)),
            };
            all.into_iter().map(parse).collect()
        };
        if let Some(name) = written.fields.keys().find(|name| !shape.has_field(name)) {
            return Err(at(&["fields", name], format!("the fields are {}", shape.field_names().join(", "))));
        }
        let only_where =
            written.r#where.map(|it| Expression::parse(&it)).transpose().map_err(|why| at(&["where"], why))?;
        Ok(Self { each: parse_all("each", written.each)?, only_where, fields: parse_all("fields", written.fields)? })
    }

    fn walk<'a>(
        &'a self,
        level: usize,
        scope: &mut Vec<(&'a str, Data)>,
        walked: &mut usize,
        found: &mut Vec<Map>,
    ) -> Result<(), String> {
        *walked += 1;
        if *walked > MAX_ROWS {
            return Err(format!("it has more than {MAX_ROWS} rows"));
        }
        let names = Data::from_pairs(scope.iter().cloned());
        let eval = |name: &str, it: &Expression| it.eval(&names).map_err(|why| format!("{name}: {why}"));
        if let Some((name, source)) = self.each.get(level) {
            for item in many(&eval(name, source)?) {
                scope.push((name, item));
                self.walk(level + 1, scope, walked, found)?;
                scope.pop();
            }
        } else if self.only_where.as_ref().map_or(Ok(true), |it| eval("where", it).map(|it| it.is_true()))? {
            let field = |(name, it): &(String, Expression)| Ok((name.into(), from_data(&eval(name, it)?, 0)));
            found.push(self.fields.iter().map(field).collect::<Result<_, String>>()?);
        }
        Ok(())
    }
}

#[cfg(test)]
mod limits {
    use super::*;

    #[test]
    fn the_rows_of_one_call() {
        let rows = Rows { each: Vec::new(), only_where: None, fields: Vec::new() };
        sylvite_common::testing::at_limit(2_000_000, "more than 2000000 rows", |n| {
            rows.walk(0, &mut Vec::new(), &mut (n - 1), &mut Vec::new())
        });
    }
}
