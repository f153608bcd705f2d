//! A top file: which SLS files are for which minions.

use sylvite_common::Value;
use sylvite_common::target::{Matcher, Nodegroups, Target};
use sylvite_common::yaml::Document;

pub struct Rule {
    pub environment: String,
    pub target: String,
    pub matcher: Matcher,
    pub names: Vec<String>,
    pub ignore_missing: bool,
    pub order: i128,
}

pub fn parse(document: &Document, nodegroups: &Nodegroups) -> Result<Vec<Rule>, (usize, String)> {
    let mut rules = Vec::new();
    for (environment, targets) in crate::sls::as_map(document)? {
        let environment = environment.py_str();
        let targets = match targets {
            Value::Map(targets) => *targets,
            Value::Null => continue,
            _ => return Err((document.line_of(&[&environment]), format!("expected targets under `{environment}`"))),
        };
        for (target, items) in targets {
            let target = target.py_str();
            let rule = Rule::parse(&environment, &target, &items, nodegroups);
            rules.push(rule.map_err(|why| (document.line_of(&[&environment, &target]), why))?);
        }
    }
    rules.sort_by_key(|rule| rule.order);
    Ok(rules)
}

impl Rule {
    fn parse(environment: &str, target: &str, items: &Value, nodegroups: &Nodegroups) -> Result<Self, String> {
        let (mut kind, mut names, mut ignore_missing, mut order) = ("compound".to_owned(), Vec::new(), false, 0);
        for item in items.as_list().unwrap_or(std::slice::from_ref(items)).iter().filter(|it| **it != Value::Null) {
            let Some(options) = item.as_map() else {
                names.push(item.py_str());
                continue;
            };
            for (name, value) in options {
                match name.py_str().as_str() {
                    "match" => kind = value.py_str(),
                    "ignore_missing" => ignore_missing = value.is_truthy(),
                    "order" => order = value.as_int().ok_or("`order` must be a whole number")?,
                    other => return Err(format!("`{other}` is not one of match, order and ignore_missing")),
                }
            }
        }
        let parsed = Target::of_type(&kind, &target.into()).ok_or_else(|| format!("there is no matcher `{kind}`"))?;
        let matcher = parsed.expand(nodegroups).and_then(|it| it.compile()).map_err(|error| error.to_string())?;
        Ok(Self {
            environment: environment.to_owned(),
            target: target.to_owned(),
            matcher,
            names,
            ignore_missing,
            order,
        })
    }
}
