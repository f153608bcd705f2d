//! URLs. Every one that is requested is made here, and lies at the device's own origin.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::Url;
use sylvite_common::Map;
use sylvite_device::{DeviceError, Result, fill};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// An error never shows the text, which may hold a password.
pub fn root(text: &str) -> Result<Url> {
    let wrong = |why: &dyn std::fmt::Display| DeviceError::invalid(format!("the proxy option `url` is wrong: {why}"));
    let url = Url::parse(text).map_err(|why| wrong(&why))?;
    match url.scheme() {
        _ if has_login(&url) => Err(wrong(&"credentials go in `username` and `password`")),
        _ if url.query().or(url.fragment()).is_some() => Err(wrong(&"it cannot have a query or a fragment")),
        "http" | "https" => Ok(url),
        _ => Err(wrong(&"it must begin with https:// or http://")),
    }
}

/// A path of a profile or a caller. It lies below the root, and may repeat the root's own path.
pub fn below(root: &Url, template: &str, args: &Map) -> Result<Url> {
    let wrong = |why| DeviceError::invalid(format!("the path {template:?} {why}"));
    let (path, query) = template.split_once('?').map_or((template, None), |(path, query)| (path, Some(query)));
    if template.contains(|it: char| it.is_control() || it == '\\' || it == '#') || path.contains("//") {
        return Err(wrong("must be a path on the device, with no host, `//`, `#`, backslash or control code"));
    }
    let path = fill(path, args, |it| if it.is_empty() { Err(wrong("has an empty argument")) } else { Ok(escape(it)) })?;
    if path.split('/').any(|segment| matches!(&*percent_decode_str(segment).decode_utf8_lossy(), "." | "..")) {
        return Err(wrong("cannot have `.` or `..` as a segment"));
    }
    let (mut url, base) = (root.clone(), root.path().trim_end_matches('/'));
    let rest = path.strip_prefix(base).filter(|rest| rest.is_empty() || rest.starts_with('/')).unwrap_or(&path);
    if !rest.is_empty() {
        url.set_path(&format!("{base}/{}", rest.trim_start_matches('/')));
    }
    url.set_query(query.map(|it| fill(it, args, |it| Ok(escape(it)))).transpose()?.as_deref());
    Ok(url)
}

pub fn add_query(url: &mut Url, pairs: &Map) {
    let pair = |(key, value): (&sylvite_common::Value, &sylvite_common::Value)| {
        let value = value.as_bool().map_or_else(|| value.exposed().py_str(), |flag| flag.to_string());
        format!("{}={}", escape(&key.py_str()), escape(&value))
    };
    let all: Vec<String> = url.query().map(str::to_owned).into_iter().chain(pairs.iter().map(pair)).collect();
    url.set_query((!all.is_empty()).then(|| all.join("&")).as_deref());
}

/// A link or a redirect that the device gave in its reply to `from`.
pub fn linked(from: &Url, link: &str) -> Result<Url> {
    let mut url = from.join(link).map_err(|why| DeviceError::invalid(format!("the device gave a bad link: {why}")))?;
    if url.origin() != from.origin() || url.scheme() != from.scheme() || has_login(&url) {
        let origin = url.origin().ascii_serialization();
        return Err(DeviceError::invalid(format!("the device points to {origin}, which is not the origin of `url`")));
    }
    url.set_fragment(None);
    Ok(url)
}

fn has_login(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The target of `rel="next"` in a `Link` header.
pub fn next_in(header: &str) -> Option<&str> {
    let mut rest = header;
    loop {
        let (target, after) = rest.split_once('<')?.1.split_once('>')?;
        let (parameters, others) = after.split_at(after.find(unquoted(&['<'])).unwrap_or(after.len()));
        let mut parameters = parameters.split(unquoted(&[';', ','])).filter_map(|it| it.split_once('='));
        let relations = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("rel"));
        if relations.is_some_and(|(_, all)| all.split([' ', '\t', '"']).any(|it| it.eq_ignore_ascii_case("next"))) {
            return Some(target);
        }
        rest = others;
    }
}

/// Matches those marks outside quoted strings. It must be shown each character once, from the left.
fn unquoted(marks: &[char]) -> impl FnMut(char) -> bool {
    let (mut is_quoted, mut is_escaped) = (false, false);
    move |it| {
        is_quoted ^= it == '"' && !is_escaped;
        is_escaped = is_quoted && it == '\\' && !is_escaped;
        !is_quoted && marks.contains(&it)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_parameter_of_a_link_is_only_text() {
        for (header, expected) in [
            (r#"</a>; title="1 < 2"; rel=next"#, Some("/a")),
            (r#"</a>; title="x; rel=next"; rel=prev, </b,c>; REL = "last next""#, Some("/b,c")),
            (r#"</a>; title="\", </b>; rel=next""#, None),
            (r#"</a>; title="\\"; rel=next"#, Some("/a")),
            ("</a>; rel=prev; rel=next", None),
        ] {
            assert_eq!(next_in(header), expected, "{header}");
        }
    }
}
