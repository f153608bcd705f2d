//! Splits text into words as Python's `shlex.split` does: quotes and backslashes, but no comments and no expansion.

pub fn split(text: &str) -> Result<Vec<String>, &'static str> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        if quote.is_none() && character.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (quote, character) {
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None | Some('"'), '\\') => {
                let escaped = characters.next().ok_or("No escaped character")?;
                if quote.is_some() && !matches!(escaped, '"' | '\\') {
                    word.push('\\');
                }
                word.push(escaped);
            }
            _ => word.push(character),
        }
    }
    words.extend(word);
    if quote.is_some() { Err("No closing quotation") } else { Ok(words) }
}

/// The word as a shell must be given it.
pub fn quote(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|it| it.is_ascii_alphanumeric() || "@%+=:,./-_".contains(it));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_as_python_does() {
        let check = |text, expected: &[&str]| assert_eq!(split(text).unwrap(), expected);
        check("  a  b\t#c\n", &["a", "b", "#c"]);
        check(r#"a' 'b "" '\' c\ d"#, &["a b", "", "\\", "c d"]);
        check(r#""\" \$x \\" |"#, &[r#"" \$x \"#, "|"]);
        assert_eq!((split("'a"), split("a\\")), (Err("No closing quotation"), Err("No escaped character")));
    }
}

#[cfg(test)]
mod fuzz {
    use sylvite_fuzz::Fuzz;

    use super::*;

    #[test]
    fn quoted_words_are_split_as_they_were() {
        Fuzz::new(["a 'b c' \"d\\\"\\e\" f\\ é ''"]).text(|text| {
            let Ok(words) = split(text) else { return false };
            assert_eq!(split(&words.iter().map(|it| quote(it)).collect::<Vec<_>>().join(" ")), Ok(words));
            true
        });
    }
}
