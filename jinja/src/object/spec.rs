//! Lays out one value by a format specification, for both `%` and `str.format`.

use super::Object;
use crate::error::{Result, fail};
use crate::limits::fits;

const MAX_PRECISION: usize = 1000;

#[derive(Default)]
pub struct Spec {
    pub fill: Option<char>,
    /// One of `<`, `>`, `^` and `=`.
    pub align: Option<char>,
    /// What stands before a number that is not negative.
    pub plus: Option<char>,
    pub alternate: bool,
    pub zero: bool,
    pub width: usize,
    pub grouping: Option<char>,
    pub precision: Option<usize>,
    pub kind: Option<char>,
}

/// Takes the digits at the start of a text.
pub fn take_number(text: &mut &str) -> Option<usize> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    *text = rest;
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
}

/// Takes the first character of a text, if it is one of these.
pub fn take_char(text: &mut &str, among: &str) -> Option<char> {
    let first = text.chars().next().filter(|c| among.contains(*c))?;
    *text = &text[first.len_utf8()..];
    Some(first)
}

impl Spec {
    /// What follows the colon in a field of `str.format`.
    pub fn parse(whole: &str) -> Result<Self> {
        let (mut spec, mut chars) = (Self::default(), whole.chars());
        spec.fill = chars.next().filter(|_| chars.as_str().starts_with(['<', '>', '^', '=']));
        let text = &mut if spec.fill.is_some() { chars.as_str() } else { whole };
        spec.align = take_char(text, "<>^=");
        spec.plus = take_char(text, "+- ").filter(|sign| *sign != '-');
        spec.alternate = take_char(text, "#").is_some();
        spec.zero = take_char(text, "0").is_some();
        spec.width = take_number(text).unwrap_or(0);
        spec.grouping = take_char(text, ",_");
        spec.precision = take_char(text, ".").and_then(|_| take_number(text));
        spec.kind = take_char(text, "bcdeEfFgGnosxX%");
        if text.is_empty() { Ok(spec) } else { fail!("`{whole}` is not a format") }
    }

    pub fn apply(&self, value: &Object) -> Result<String> {
        match (self.kind, value) {
            (Some('c'), Object::Str(text)) => self.text(text),
            (Some('c'), _) => {
                let code = u32::try_from(value.int()?).ok().and_then(char::from_u32);
                self.text(&code.ok_or("no character has that number")?.to_string())
            }
            (Some('b' | 'd' | 'o' | 'x' | 'X'), _) | (None | Some('n'), Object::Int(_) | Object::Bool(_)) => {
                self.whole(value.int()?)
            }
            (Some('s'), _) | (None, Object::Str(_) | Object::Markup(_)) => self.text(value.str()?),
            _ => self.real(value.float()?),
        }
    }

    pub fn text(&self, text: &str) -> Result<String> {
        let end = self.precision.and_then(|count| text.char_indices().nth(count)).map_or(text.len(), |(at, _)| at);
        self.pad("", &text[..end], '<')
    }

    fn whole(&self, number: i128) -> Result<String> {
        let size = number.unsigned_abs();
        let (prefix, digits, group) = match self.kind {
            Some('b') => ("0b", format!("{size:b}"), 4),
            Some('o') => ("0o", format!("{size:o}"), 4),
            Some('x') => ("0x", format!("{size:x}"), 4),
            Some('X') => ("0X", format!("{size:X}"), 4),
            _ => ("", size.to_string(), 3),
        };
        let digits = format!("{digits:0>least$}", least = self.precision.unwrap_or(0).min(MAX_PRECISION));
        self.number(number < 0, if self.alternate { prefix } else { "" }, &self.grouped(&digits, group))
    }

    fn real(&self, number: f64) -> Result<String> {
        let (size, places) = (number.abs(), self.precision.unwrap_or(6).min(MAX_PRECISION));
        let mut digits = match self.kind {
            _ if !size.is_finite() => Object::Float(size).repr()?,
            Some('f' | 'F') => format!("{size:.places$}"),
            Some('%') => format!("{:.places$}%", size * 100.0),
            Some('e' | 'E') => {
                let (digits, exponent) = scientific(size, places);
                format!("{digits}e{exponent:+03}")
            }
            None if self.precision.is_none() => Object::Float(size).repr()?,
            _ => self.general(size, places.max(1)),
        };
        if self.kind.is_some_and(|kind| kind.is_ascii_uppercase()) {
            digits.make_ascii_uppercase();
        }
        let (whole, rest) = digits.split_at(digits.bytes().take_while(u8::is_ascii_digit).count());
        self.number(number.is_sign_negative() && !number.is_nan(), "", &(self.grouped(whole, 3) + rest))
    }

    /// With so many significant digits, in whichever notation suits its size.
    fn general(&self, size: f64, significant: usize) -> String {
        let trimmed = |digits: &str| {
            let is_trimmed = digits.contains('.') && !self.alternate;
            if is_trimmed { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }.to_owned()
        };
        let (digits, exponent) = scientific(size, significant - 1);
        let places = significant as i32 - 1 - exponent;
        if exponent < -4 || places < i32::from(self.kind.is_none()) {
            return format!("{}e{exponent:+03}", trimmed(&digits));
        }
        let fixed = trimmed(&format!("{size:.*}", places as usize));
        if self.kind.is_none() && !fixed.contains('.') { fixed + ".0" } else { fixed }
    }

    fn grouped(&self, digits: &str, size: usize) -> String {
        let mark = |at: usize| self.grouping.filter(|_| at > 0 && (digits.len() - at).is_multiple_of(size));
        digits.char_indices().flat_map(|(at, digit)| mark(at).into_iter().chain([digit])).collect()
    }

    fn number(&self, is_negative: bool, prefix: &str, digits: &str) -> Result<String> {
        let sign = if is_negative { Some('-') } else { self.plus };
        self.pad(&sign.into_iter().chain(prefix.chars()).collect::<String>(), digits, if self.zero { '=' } else { '>' })
    }

    fn pad(&self, sign: &str, body: &str, usual: char) -> Result<String> {
        fits(self.width)?;
        let gap = self.width.saturating_sub(sign.len() + body.chars().count());
        let fill = |count| self.fill.unwrap_or(if self.zero { '0' } else { ' ' }).to_string().repeat(count);
        Ok(match self.align.unwrap_or(usual) {
            '<' => [sign, body, &fill(gap)].concat(),
            '^' => [&fill(gap / 2), sign, body, &fill(gap - gap / 2)].concat(),
            '=' => [sign, &fill(gap), body].concat(),
            _ => [&fill(gap), sign, body].concat(),
        })
    }
}

fn scientific(size: f64, places: usize) -> (String, i32) {
    let text = format!("{size:.places$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), exponent.parse().unwrap_or(0))
}
