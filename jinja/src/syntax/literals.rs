//! Numbers and strings as a template writes them. Each function returns the token and its length.

use std::str::Chars;

use super::lexer::Token;
use crate::error::{Result, fail};

/// After a dot, as in `items.0.1`, only whole numbers are read.
pub fn number(text: &str, after_dot: bool) -> Result<(Token<'static>, usize)> {
    let digits = |from: usize, radix| {
        let run = text.get(from..).unwrap_or_default();
        let length = run.find(|c: char| !c.is_digit(radix) && c != '_').unwrap_or(run.len());
        if run.starts_with('_') && radix == 10 { 0 } else { run[..length].trim_end_matches('_').len() }
    };
    let (radix, start) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, 2),
        [b'0', b'o' | b'O', ..] => (8, 2),
        [b'0', b'b' | b'B', ..] => (2, 2),
        _ => (10, 0),
    };
    let whole = start + digits(start, radix);
    let mut end = whole;
    if radix == 10 && !after_dot {
        if text[end..].starts_with('.') && digits(end + 1, 10) > 0 {
            end += 1 + digits(end + 1, 10);
        }
        if let Some(exponent) = text[end..].strip_prefix(['e', 'E']) {
            let from = end + 1 + usize::from(exponent.starts_with(['+', '-']));
            end = if digits(from, 10) > 0 { from + digits(from, 10) } else { end };
        }
    }
    let plain = text[start..end].replace('_', "");
    let token = match i128::from_str_radix(&plain, radix) {
        _ if end > whole => plain.parse().ok().map(Token::Float),
        Ok(1..) if radix == 10 && plain.starts_with('0') => fail!("a number cannot start with 0; write '{plain}'"),
        number => number.ok().map(Token::Int),
    };
    token.map(|token| (token, end)).ok_or_else(|| format!("`{}` is not a number that fits", &text[..end]).into())
}

pub fn string(text: &str, newline: &str) -> Result<(Token<'static>, usize)> {
    let (mut chars, mut out) = (text.chars(), String::new());
    let quote = chars.next();
    while let Some(c) = chars.next() {
        match c {
            _ if Some(c) == quote => return Ok((Token::Str(out), text.len() - chars.as_str().len())),
            '\\' => escape(&mut chars, &mut out)?,
            '\n' => out.push_str(newline),
            _ => out.push(c),
        }
    }
    fail!("this string has no closing quote")
}

fn escape(chars: &mut Chars<'_>, out: &mut String) -> Result<()> {
    let rest = chars.as_str();
    let (digits, radix, length) = match chars.next() {
        None | Some('\n') => return Ok(()),
        Some('0'..='7') => {
            let length = rest.bytes().take(3).take_while(|it| matches!(it, b'0'..=b'7')).count();
            (rest.get(..length), 8, length)
        }
        Some('x') => (rest.get(1..3), 16, 3),
        Some('u') => (rest.get(1..5), 16, 5),
        Some('U') => (rest.get(1..9), 16, 9),
        Some(c) => {
            match "ntrabfv\\'\"".chars().zip("\n\t\r\x07\x08\x0c\x0b\\'\"".chars()).find(|(name, _)| *name == c) {
                Some((_, meant)) => out.push(meant),
                None => out.extend(['\\', c]),
            }
            return Ok(());
        }
    };
    let code = digits.and_then(|it| u32::from_str_radix(it, radix).ok()).and_then(char::from_u32);
    out.push(code.ok_or("an escape in this string names no character; write a backslash as \\\\")?);
    *chars = rest[length..].chars();
    Ok(())
}
