//! Salt's filters for text and single values.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime, fmt::strtime};

use crate::builtin::{Builtin, Input, ok};
use crate::error::Result;
use crate::filters::{parse_float, parse_int};
use crate::methods::text::capitalize;
use crate::object::{Entries, Object, is_space};

pub const FILTERS: &[Builtin] = &[
    Builtin("skip", "", |_| ok("")),
    Builtin("to_bool", "", to_bool),
    Builtin("to_num str_to_num", "", |it| to_number(&it.this)),
    Builtin("to_bytes", "", |it| ok(it.this.bytes()?)),
    Builtin("is_hex", "", |it| ok(it.this.as_str().is_some_and(|text| !matches!(parse_int(text, 16), Ok(None))))),
    Builtin("contains_whitespace", "", |it| ok(it.this.str()?.contains(is_space))),
    Builtin("quote", "", |it| ok(if it.this.is_true()? { shell_quoted(it.this.str()?) } else { "''".into() })),
    Builtin("path_join", "*", path_join),
    Builtin("to_snake_case", "", |it| ok(snake_case(it.this.str()?))),
    Builtin("to_camelcase", "uppercamel", |it| {
        let (words, is_upper) = (it.this.str()?.split('_').enumerate(), it.flag("uppercamel")?);
        ok(words.map(|(at, word)| if at > 0 || is_upper { capitalize(word) } else { word.into() }).collect::<String>())
    }),
    Builtin("human_to_bytes", "default_unit handle_metric", human_to_bytes),
    Builtin("strftime date_format", "format", date),
    Builtin("mysql_to_dict", "key", mysql_table),
    Builtin("method_call", "f_name * **", |it| {
        match it.run.python_attribute(it.this.defined()?, it.str("f_name")?)? {
            Some(method) => it.run.call(&method, it.others()),
            None => ok(()),
        }
    }),
];

fn to_bool(it: &Input) -> Result<Object> {
    ok(match &it.this {
        Object::Str(text) | Object::Markup(text) => ["yes", "1", "true"].contains(&text.to_lowercase().as_str()),
        Object::Dict(_) => it.this.is_true()?,
        other if other.as_list().is_some() => other.is_true()?,
        other => other.as_int().is_some_and(|number| number > 0),
    })
}

fn to_number(value: &Object) -> Result<Object> {
    let Some(text) = value.as_str() else { return ok(value.as_int().unwrap_or(value.float()? as i128)) };
    Ok(parse_int(text, 10)?
        .map(Object::from)
        .or_else(|| parse_float(text).map(Object::from))
        .unwrap_or_else(|| value.clone()))
}

fn shell_quoted(text: &str) -> String {
    let is_safe = text.chars().all(|c| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c));
    if is_safe { text.to_owned() } else { format!("'{}'", text.replace('\'', r#"'"'"'"#)) }
}

/// Python's `os.path.normpath`.
pub fn normalize_path(path: &str) -> String {
    let (is_absolute, mut parts) = (path.starts_with('/'), Vec::new());
    for part in path.split('/').filter(|part| !["", "."].contains(part)) {
        if part != ".." || (parts.pop_if(|last| *last != "..").is_none() && !is_absolute) {
            parts.push(part);
        }
    }
    [
        if is_absolute {
            "/"
        } else if parts.is_empty() {
            "."
        } else {
            ""
        },
        &parts.join("/"),
    ]
    .concat()
}

fn path_join(it: &Input) -> Result<Object> {
    let parts = [&it.this].into_iter().chain(it.rest()).map(|part| part.str().map(normalize_path));
    ok(normalize_path(&parts.collect::<Result<Vec<_>>>()?.join("/")))
}

fn snake_case(text: &str) -> String {
    let chars: Vec<char> = text.chars().collect();
    let is_lower = |at: usize| chars.get(at).is_some_and(|c| c.is_lowercase());
    let starts_word = |at: usize| at > 0 && chars[at].is_uppercase() && (is_lower(at - 1) || is_lower(at + 1));
    chars
        .iter()
        .enumerate()
        .flat_map(|(at, c)| starts_word(at).then_some('_').into_iter().chain(c.to_lowercase()))
        .collect()
}

/// What cannot be read is 0, as in Salt.
fn human_to_bytes(it: &Input) -> Result<Object> {
    let text = it.text()?.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let unit = if unit.is_empty() { it.str_or("default_unit", "b")?.to_lowercase() } else { unit.trim().to_owned() };
    let (letter, ending) = unit.split_at_checked(1).unwrap_or_default();
    let base: f64 = if ending == "b" && it.flag("handle_metric")? { 1000.0 } else { 1024.0 };
    let power = "bkmgtpezy"
        .find(letter)
        .filter(|power| !letter.is_empty() && (ending.is_empty() || (*power > 0 && ["b", "ib"].contains(&ending))));
    ok(power.zip(parse_float(number)).map_or(0, |(power, number)| (number * base.powi(power as i32)) as i128))
}

/// It takes seconds since 1970, or `None` for now, and a date in ISO form, which Salt reads only with `timelib`.
fn date(it: &Input) -> Result<Object> {
    let zone = TimeZone::system();
    let time = match (&it.this, it.this.as_str().map_or(it.this.as_float(), parse_float)) {
        (Object::None, _) => Ok(Timestamp::now().to_zoned_datetime(zone)),
        (_, Some(seconds)) => Timestamp::from_microsecond((seconds * 1e6) as i64).map(|it| it.to_zoned_datetime(zone)),
        (other, None) if other.str()? == "now" => Ok(Timestamp::now().to_zoned_datetime(zone)),
        (other, None) => other.str()?.parse::<jiff::civil::DateTime>().and_then(|it| it.to_zoned_datetime(zone)),
    };
    ok(format_time(&time.map_err(|why| format!("this is not a time: {why}"))?, it.str_or("format", "%Y-%m-%d")?)?)
}

/// Python's `strftime`.
pub fn format_time(time: &ZonedDateTime, format: &str) -> Result<String, String> {
    let format = format.split("%%").map(|part| part.replace("%f", "%6f")).collect::<Vec<_>>().join("%%");
    let config = strtime::Config::new().custom(strtime::PosixCustom::new()).lenient(true);
    let text = strtime::BrokenDownTime::from(time).to_string_with_config(&config, format);
    text.map_err(|why| format!("cannot format this time: {why}"))
}

fn mysql_table(it: &Input) -> Result<Object> {
    let (mut header, mut rows) = (None, Entries::new());
    for line in it.this.retained(|line| Ok(line.is_true()? && !line.str()?.starts_with('+')))? {
        let cells: Vec<Object> =
            line.str()?.trim().trim_matches('|').split('|').map(|cell| cell.trim().into()).collect();
        let Some(names): &Option<Vec<Object>> = &header else {
            header = Some(cells);
            continue;
        };
        let row = names
            .iter()
            .zip(&cells)
            .map(|(name, cell)| Ok((name.clone(), to_number(cell)?)))
            .collect::<Result<Entries>>()?;
        rows.insert(row.get(it.str("key")?).ok_or("the table has no such column")?.clone(), row.into());
    }
    ok(rows)
}
