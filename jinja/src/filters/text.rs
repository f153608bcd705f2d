//! Jinja2's filters for text.

use crate::builtin::{Builtin, Input, ok};
use crate::error::{Result, fail};
use crate::limits::fits;
use crate::methods::text::{self, capitalize, changed, lines};
use crate::object::{Entries, Object, Seq, is_space};
use crate::syntax::Operator;

pub const FILTERS: &[Builtin] = &[
    Builtin("default d", "default_value boolean", default),
    Builtin("string", "", |it| if it.this.as_str().is_some() { ok(&it.this) } else { ok(it.text()?) }),
    Builtin("lower", "", |it| changed(it, str::to_lowercase)),
    Builtin("upper", "", |it| changed(it, str::to_uppercase)),
    Builtin("capitalize", "", |it| changed(it, capitalize)),
    Builtin("title", "", |it| {
        ok(it.text()?.split_inclusive(|c| is_space(c) || "-({[<".contains(c)).map(capitalize).collect::<String>())
    }),
    Builtin("trim", "chars", |it| text::strip(it, true, true)),
    Builtin("center", "width", |it| text::center(it, 80)),
    Builtin("replace", "old new count", |it| {
        text::replace(&it.text()?, &it.need("old")?.text()?, &it.need("new")?.text()?, it.times("count")?)
    }),
    Builtin("format", "* **", format),
    Builtin("indent", "width first blank", indent),
    Builtin("truncate", "length killwords end leeway", truncate),
    Builtin("wordcount", "", |it| ok(it.text()?.split(|c| !is_word(c)).filter(|word| !word.is_empty()).count())),
    Builtin("wordwrap", "width break_long_words wrapstring break_on_hyphens", word_wrap),
    Builtin("pprint", "", |it| ok(super::pretty(&it.this)?)),
    Builtin("attr", "name", |it| {
        let found = it.run.python_attribute(it.this.defined()?, it.str("name")?)?;
        Ok(found.unwrap_or_else(|| Object::undefined(format!("this {} has no such attribute", it.this.kind()))))
    }),
];

fn is_word(c: char) -> bool {
    c == '_' || c.is_alphanumeric()
}

fn default(it: &Input) -> Result<Object> {
    let is_absent = it.this.is_undefined() || (it.flag("boolean")? && !it.this.is_true()?);
    Ok(if is_absent { it.or("default_value", "") } else { it.this.clone() })
}

fn format(it: &Input) -> Result<Object> {
    let named: Entries = it.args.named.iter().map(|(name, value)| (Object::from(&**name), value.clone())).collect();
    let values = match (it.rest(), named.is_empty()) {
        (values, true) => Seq::Tuple.of(values),
        ([], false) => named.into(),
        _ => fail!("`format` takes arguments with names or without, but not both"),
    };
    it.this.alike(&it.text()?).operate(Operator::Modulo, &values)
}

fn indent(it: &Input) -> Result<Object> {
    let width = it.or("width", 4usize);
    let margin =
        if width.as_str().is_some() { width } else { Object::from(" ").operate(Operator::Multiply, &width)? };
    let (margin, first, blank) = (margin.str()?, it.flag("first")?, it.flag("blank")?);
    let mut out = String::new();
    for (index, line) in lines(&format!("{}\n", it.this.str()?), false).enumerate() {
        let is_indented = if index == 0 { first } else { blank || !line.is_empty() };
        out.extend([if index > 0 { "\n" } else { "" }, if is_indented { margin } else { "" }, line]);
        fits(out.len())?;
    }
    Ok(it.this.alike(&out))
}

fn truncate(it: &Input) -> Result<Object> {
    let (length, end) = (it.size_or("length", 255)?, it.str_or("end", "...")?);
    let room = length.checked_sub(end.chars().count()).ok_or("the length is less than that of the ending")?;
    if it.this.length()? <= length.saturating_add(it.size_or("leeway", 5)?) {
        return ok(&it.this);
    }
    let kept: String = it.this.str()?.chars().take(room).collect();
    let whole_words = kept.rsplit_once(' ').map_or(&*kept, |(words, _)| words);
    ok([if it.flag("killwords")? { &kept } else { whole_words }, end].concat())
}

fn word_wrap(it: &Input) -> Result<Object> {
    let (width, separator) = (it.size_or("width", 79)?, it.str_or("wrapstring", "\n")?);
    if width == 0 {
        fail!("the width must be at least 1");
    }
    let (break_words, at_hyphens) = (it.flag_or("break_long_words", true)?, it.flag_or("break_on_hyphens", true)?);
    let wrapped = |line| text::join(separator, &Object::from(wrap(line, width, break_words, at_hyphens)).items()?);
    let paragraphs = lines(it.this.str()?, false).map(|line| wrapped(line).map(Object::from));
    ok(text::join(separator, &paragraphs.collect::<Result<Vec<_>>>()?)?)
}

/// Python's `textwrap.wrap`.
pub fn wrap(text: &str, width: usize, break_words: bool, at_hyphens: bool) -> Vec<String> {
    let (chars, width): (Vec<char>, _) = (text.chars().collect(), width.max(1));
    let is_blank = |chunk: &[char]| chunk.iter().all(char::is_ascii_whitespace);
    let (mut chunks, mut lines) = (chunks(&chars, at_hyphens), Vec::new());
    chunks.reverse();
    while !chunks.is_empty() {
        chunks.pop_if(|chunk| !lines.is_empty() && is_blank(chunk));
        let (mut line, mut room) = (Vec::new(), width);
        while let Some(chunk) = chunks.pop_if(|chunk| chunk.len() <= room) {
            room -= chunk.len();
            line.push(chunk);
        }
        if let Some(long) = chunks.pop_if(|chunk| chunk.len() > width && (break_words || line.is_empty())) {
            let hyphen = long[..room].iter().rposition(|c| *c == '-').filter(|at| at_hyphens && *at > 0);
            let (head, tail) = long.split_at(if break_words { hyphen.map_or(room, |at| at + 1) } else { long.len() });
            line.push(head);
            chunks.extend((!tail.is_empty()).then_some(tail));
        }
        line.pop_if(|chunk| is_blank(chunk));
        lines.extend((!line.is_empty()).then(|| line.concat().into_iter().collect::<String>()));
    }
    lines
}

/// Words and the spaces between them. A hyphen between two words of letters ends a chunk.
fn chunks(chars: &[char], at_hyphens: bool) -> Vec<&[char]> {
    let are_letters = |from: usize| chars.get(from..from + 2).is_some_and(|it| it.iter().all(|c| c.is_alphabetic()));
    let follows_hyphen = |at: usize| at >= 3 && chars[at - 1] == '-' && are_letters(at - 3) && are_letters(at);
    let is_cut = |at: usize| {
        at == chars.len()
            || chars[at - 1].is_ascii_whitespace() != chars[at].is_ascii_whitespace()
            || (at_hyphens && follows_hyphen(at))
    };
    let mut start = 0;
    (1..=chars.len()).filter(|at| is_cut(*at)).map(|end| &chars[std::mem::replace(&mut start, end)..end]).collect()
}
