//! Turns the words of a command line into arguments.

use crate::job::Call;
use crate::{Jid, Value, yaml};

/// Reads `name=value` as a named argument and any other word as a positional one. Values are YAML, except those of
/// the names in `no_parse`.
pub fn parse_args(fun: &str, words: &[String], no_parse: &[String]) -> Call {
    let mut call = Call::new(fun);
    for word in words {
        match split_named(word) {
            Some((name, text)) => {
                let value = if no_parse.iter().any(|it| it == name) { text.into() } else { parse_value(text) };
                call.kwargs.insert(name.into(), value);
            }
            None => call.args.push(parse_value(word)),
        }
    }
    call
}

/// A script of several lines stays whole even if it starts with an assignment, and so does `a==b`.
pub fn split_named(word: &str) -> Option<(&str, &str)> {
    let (name, text) = word.strip_suffix('\n').unwrap_or(word).split_once('=')?;
    let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
    (is_name && !text.starts_with('=') && !text.contains('\n')).then_some((name, text))
}

/// Reads one word as YAML, unless that would lose something that its author surely meant.
pub fn parse_value(word: &str) -> Value {
    if word == "None" {
        return Value::Null;
    }
    if is_verbatim(word) {
        return word.into();
    }
    match yaml::load_word(word) {
        Some(Value::Str(_) | Value::Null) if word.contains('#') => word.into(),
        // `echo a: b # c` is a command, although YAML sees a map in it.
        Some(Value::Map(_)) if !word.starts_with('{') => word.into(),
        Some(Value::List(_)) if !word.starts_with('[') => word.into(),
        Some(Value::Bytes(_)) | None => word.into(),
        Some(value) => value,
    }
}

fn is_verbatim(word: &str) -> bool {
    let bare = word.trim();
    matches!(bare, "" | "---" | "...")
        || matches!(word, "|" | "!")
        || word.contains(['\t', '\r', '\n'])
        || (bare.contains('_') && bare.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_'))
        || word.parse::<Jid>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_that_costs_more_than_its_length_warrants_stays_text() {
        assert_eq!(
            parse_value("{a: &x {k: v}, b: *x, c: [-, -]}").py_repr(),
            "{'a': {'k': 'v'}, 'b': {'k': 'v'}, 'c': ['-', '-']}"
        );
        let levels: String = (1..15).map(|n| format!(", &a{n} [*a{0}, *a{0}]", n - 1)).collect();
        for word in [format!("[&a0 x{levels}]"), format!("[{}]", "-,".repeat(100))] {
            assert!(yaml::load(&word).is_ok() && parse_value(&word) == word.into());
        }
    }

    fn check(words: &[&str], expected: &str) {
        let words: Vec<String> = words.iter().map(|word| word.to_string()).collect();
        let call = parse_args("test.arg", &words, &["raw".into()]);
        let found = format!("{} {}", Value::from(call.args).py_repr(), Value::from(call.kwargs).py_repr());
        assert_eq!(found, expected, "{words:?}");
    }

    #[test]
    fn words_are_yaml() {
        check(&["1", "1.5", "yes", "None", "~", "'7'", "0644"], "[1, 1.5, True, None, None, '7', 644] {}");
        check(&["[a, 1]", "{a: [b]}", "5 # five"], "[['a', 1], {'a': ['b']}, 5] {}");
    }

    #[test]
    fn words_that_yaml_would_damage_stay_as_typed() {
        let jids = ["20261225100508123456", "20261225100508123456_12", "00261225100508123456"];
        let marks = ["", "  ", "---", "...", "|", "!", "#", "*", "{a", "1_000"];
        let commands = ["echo a: b", "- a", "ls # all", "echo a: b # c", "a\tb", "a=1\nb", "a==b", "1a=b", "=b"];
        for word in [&jids[..], &marks, &commands].concat() {
            assert_eq!(parse_args("f", &[word.into()], &[]).args, [word.into()], "{word:?}");
        }
    }

    #[test]
    fn named_arguments() {
        check(&["a=1", "x", "b.c-d=e=f", "é=", "a=2"], "['x'] {'a': 2, 'b.c-d': 'e=f', 'é': ''}");
        check(&["raw=[1]", "cooked=[1]"], "[] {'raw': '[1]', 'cooked': [1]}");
        check(&["jid=20261225100508123456"], "[] {'jid': '20261225100508123456'}");
    }
}
