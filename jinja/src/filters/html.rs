//! Jinja2's filters for HTML and URLs.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::builtin::{Builtin, Input, ok};
use crate::error::{Result, fail};
use crate::methods::text::join;
use crate::object::{Object, escape_html, is_space};

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

pub const FILTERS: &[Builtin] = &[
    Builtin("escape e", "", |it| it.this.escaped().map(Object::Markup)),
    Builtin("forceescape", "", |it| Object::from(it.text()?).escaped().map(Object::Markup)),
    Builtin("safe", "", |it| it.text().map(Object::Markup)),
    Builtin("striptags", "", |it| ok(strip_tags(&it.text()?))),
    Builtin("urlencode", "", url_encode),
    Builtin("urlize", "trim_url_limit nofollow target rel", link_urls),
    Builtin("xmlattr", "autospace", attributes),
];

fn strip_tags(text: &str) -> String {
    let without = |mut rest: &str, open: &str, close: &str| {
        let mut kept = String::new();
        while let Some((before, (_, after))) = rest.split_once(open).and_then(|(a, b)| Some((a, b.split_once(close)?)))
        {
            kept.push_str(before);
            rest = after;
        }
        kept + rest
    };
    let plain = without(&without(text, "<!--", "-->"), "<", ">").split_whitespace().collect::<Vec<_>>().join(" ");
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&#34;", "\""),
        ("&#39;", "'"),
        ("&nbsp;", "\u{a0}"),
        ("&amp;", "&"),
    ];
    entities.iter().fold(plain, |text, (entity, meant)| text.replace(entity, meant))
}

fn quoted(value: &Object, set: &'static AsciiSet) -> Result<String> {
    let text = if matches!(value, Object::Bytes(_)) { value.clone() } else { value.text()?.into() };
    Ok(percent_encode(text.bytes()?, set).to_string())
}

fn url_encode(it: &Input) -> Result<Object> {
    let pairs = match &it.this {
        Object::Dict(dict) => dict.snapshot()?.into_iter().map(|(key, value)| Object::pair(key, value)).collect(),
        Object::Seq(..) => it.this.items()?,
        _ => return ok(quoted(&it.this, IN_PATH)?),
    };
    let field = |pair: &Object| {
        let sides = pair.unpack(2)?.iter().map(|side| quoted(side, IN_QUERY)).collect::<Result<Vec<_>>>()?;
        ok(sides.join("=").replace("%20", "+"))
    };
    ok(join("&", &pairs.iter().map(field).collect::<Result<Vec<_>>>()?)?)
}

fn attributes(it: &Input) -> Result<Object> {
    let mut parts = Vec::new();
    for (name, value) in it.this.dict()?.snapshot()?.iter().filter(|(_, it)| !it.is_none() && !it.is_undefined()) {
        if name.str()?.contains(|c| is_space(c) || "/>=".contains(c)) {
            fail!("{} cannot be the name of an attribute", name.repr()?);
        }
        parts.push(format!("{}=\"{}\"", &*name.escaped()?, &*value.escaped()?).into());
    }
    let space = if it.flag_or("autospace", true)? && !parts.is_empty() { " " } else { "" };
    ok([space, &join(" ", &parts)?].concat())
}

fn link_urls(it: &Input) -> Result<Object> {
    let mut rel: Vec<_> = it.str_or("rel", "")?.split_whitespace().chain(["noopener"]).collect();
    rel.extend(it.flag("nofollow")?.then_some("nofollow"));
    rel.sort_unstable();
    rel.dedup();
    let target = it.some("target").map(Object::escaped).transpose()?.map(|it| format!(" target=\"{}\"", &*it));
    let attributes = format!(" rel=\"{}\"{}", escape_html(&rel.join(" "))?, target.unwrap_or_default());
    let limit = it.size_or("trim_url_limit", usize::MAX)?;
    let linked = |word| Object::from(link(word, &attributes, limit));
    ok(join("", &it.this.escaped()?.split_inclusive(is_space).map(linked).collect::<Vec<_>>())?)
}

fn link(word: &str, attributes: &str, limit: usize) -> String {
    let (head, rest) = word.split_at(word.len() - word.trim_start_matches('(').len());
    let (url, tail) = rest.split_at(rest.trim_end_matches(|c| is_space(c) || ".,)".contains(c)).len());
    let shown = url.char_indices().nth(limit).map_or_else(|| url.to_owned(), |(at, _)| format!("{}...", &url[..at]));
    let is_mail = url.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.'));
    let is_host = url.starts_with("www.") || [".com", ".net", ".org"].iter().any(|end| url.ends_with(end));
    match () {
        () if url.starts_with("http://") || url.starts_with("https://") => {
            format!("{head}<a href=\"{url}\"{attributes}>{shown}</a>{tail}")
        }
        () if url.contains(':') => word.to_owned(),
        () if is_mail => format!("{head}<a href=\"mailto:{url}\">{url}</a>{tail}"),
        () if is_host => format!("{head}<a href=\"https://{url}\"{attributes}>{shown}</a>{tail}"),
        () => word.to_owned(),
    }
}
