//! Python's `%` and `str.format`.

use super::spec::{Spec, take_char, take_number};
use super::{Object, Seq};
use crate::builtin::Input;
use crate::error::{Result, fail};
use crate::limits::{fits, spend};

pub fn percent(pattern: &Object, values: &Object) -> Result<Object> {
    let all = if matches!(values, Object::Seq(Seq::Tuple, _)) { values.items()? } else { vec![values.clone()] };
    let (mut rest, mut unused, mut out) = (pattern.str()?, all.into_iter(), String::new());
    while let Some((plain, field)) = rest.split_once('%') {
        out.push_str(plain);
        rest = field;
        let mut next = || unused.next().ok_or_else(|| "the format has more fields than there are values".into());
        let text =
            if take_char(&mut rest, "%").is_some() { "%".into() } else { conversion(&mut rest, values, &mut next)? };
        out.push_str(&text);
        fits(out.len()).and_then(|()| spend(1 + text.len() / 32))?;
    }
    if unused.next().is_some() && !matches!(values, Object::Dict(_) | Object::Seq(Seq::List, _)) {
        fail!("the format has fewer fields than there are values");
    }
    Ok(pattern.alike(&(out + rest)))
}

/// Reads one field after its `%`, and lays out its value.
fn conversion(rest: &mut &str, values: &Object, next: &mut dyn FnMut() -> Result<Object>) -> Result<String> {
    let (mut spec, mut named) = (Spec::default(), None);
    if let Some((name, after)) = rest.strip_prefix('(').and_then(|it| it.split_once(')')) {
        named = Some(values.dict()?.named(name).ok_or_else(|| format!("the format's `{name}` has no value"))?);
        *rest = after;
    }
    let flags: String = std::iter::from_fn(|| take_char(rest, "#0- +")).collect();
    let mut size = |rest: &mut &str| match take_char(rest, "*") {
        Some(_) => next()?.int().map(|it| usize::try_from(it.unsigned_abs()).unwrap_or(usize::MAX)),
        None => Ok(take_number(rest).unwrap_or(0)),
    };
    spec.width = size(rest)?;
    spec.precision = take_char(rest, ".").map(|_| size(rest)).transpose()?;
    take_char(rest, "hlL");
    let kind = take_char(rest, "diouxXeEfFgGcrsa").ok_or("the format has a `%` that starts no field; write `%%`")?;
    spec.zero = flags.contains('0') && !flags.contains('-') && !"crsa".contains(kind);
    spec.align = Some(if flags.contains('-') { '<' } else { '>' }).filter(|_| !spec.zero);
    spec.plus = ['+', ' '].into_iter().find(|sign| flags.contains(*sign));
    spec.alternate = flags.contains('#');
    spec.kind = Some(if "iu".contains(kind) { 'd' } else { kind });
    match (kind, named.map_or_else(next, Ok)?) {
        ('s', value) => spec.text(&value.text()?),
        ('r' | 'a', value) => spec.text(&value.repr()?),
        ('d' | 'i' | 'u', Object::Float(number)) => spec.apply(&Object::Int(number as i128)),
        (_, value) => spec.apply(&value),
    }
}

pub fn format_method(it: &Input) -> Result<Object> {
    Ok(it.this.alike(&Fields { input: it, next: 0 }.fill(it.this.str()?, true)?))
}

struct Fields<'a> {
    input: &'a Input<'a>,
    /// The argument that a field without a name takes.
    next: usize,
}

impl Fields<'_> {
    fn fill(&mut self, mut rest: &str, may_nest: bool) -> Result<String> {
        let mut out = String::new();
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = (&rest[at..=at], &rest[at + 1..]);
            out.push_str(&rest[..at]);
            if let Some(after) = after.strip_prefix(brace) {
                out.push_str(brace);
                rest = after;
                continue;
            }
            let end = closing(after).filter(|_| brace == "{").ok_or("the format has a lone brace; write it twice")?;
            let text = self.field(&after[..end], may_nest)?;
            out.push_str(&text);
            fits(out.len()).and_then(|()| spend(1 + text.len() / 32))?;
            rest = &after[end + 1..];
        }
        Ok(out + rest)
    }

    fn field(&mut self, field: &str, may_nest: bool) -> Result<String> {
        let (head, spec) = field.split_once(':').unwrap_or((field, ""));
        let value = match head.split_once('!') {
            None => self.value(head)?,
            Some((path, "s")) => self.value(path)?.text()?.into(),
            Some((path, "r" | "a")) => self.value(path)?.repr()?.into(),
            Some((_, other)) => fail!("the format's `!{other}` is not `!s` or `!r`"),
        };
        let spec = if may_nest { self.fill(spec, false)? } else { spec.to_owned() };
        if spec.is_empty() { Ok(value.text()?.to_string()) } else { Spec::parse(&spec)?.apply(&value) }
    }

    /// Follows a path such as `0.name[key]`.
    fn value(&mut self, path: &str) -> Result<Object> {
        let (Input { run, args, .. }, mut steps) = (self.input, path.split(['.', '[']));
        let first = steps.next().unwrap_or_default();
        self.next += usize::from(first.is_empty());
        let found = match if first.is_empty() { Ok(self.next - 1) } else { first.parse() } {
            Ok(index) => args.positional.get(index),
            Err(_) => args.named(first),
        };
        let found = found.ok_or_else(|| format!("the format's `{{{first}}}` has no value"))?;
        steps.try_fold(found.clone(), |owner, step| match step.strip_suffix(']') {
            Some(key) => run.item(&owner, &key.parse::<i128>().map_or_else(|_| key.into(), Object::from)),
            None => run.attribute(&owner, &step.into()),
        })
    }
}

fn closing(text: &str) -> Option<usize> {
    let mut open = 1;
    text.bytes().position(|byte| {
        open += i64::from(byte == b'{') - i64::from(byte == b'}');
        open == 0
    })
}
