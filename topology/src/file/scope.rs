//! Few patterns that match exactly a set of ids, since a master tries each pattern on each id that a syndic claims.

use std::collections::BTreeMap;

/// How many of an id's last digits are folded into classes.
const FOLDED_DIGITS: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Piece {
    /// A bit for each digit that may stand here.
    Digits(u16),
    Other(char),
}

/// `web1` to `web20` become `web[1-9]`, `web1[0-9]` and `web20`. No id may hold a wildcard.
pub(super) fn exactly<'a>(ids: impl Iterator<Item = &'a str>) -> Vec<String> {
    let piece = |c: char| c.to_digit(10).map_or(Piece::Other(c), |digit| Piece::Digits(1 << digit));
    let patterns = ids.map(|id| id.chars().map(piece).collect()).collect();
    (0..FOLDED_DIGITS).fold(patterns, fold).iter().map(|pieces| pieces.iter().map(written).collect()).collect()
}

/// Joins the patterns that differ only in one digit, counted from the end.
fn fold(patterns: Vec<Vec<Piece>>, from_end: usize) -> Vec<Vec<Piece>> {
    let mut joined = BTreeMap::<_, u16>::new();
    for mut pattern in patterns {
        let bits = class(&mut pattern, from_end).map_or(0, std::mem::take);
        *joined.entry(pattern).or_default() |= bits;
    }
    let restore = |(mut pattern, bits): (Vec<Piece>, u16)| {
        class(&mut pattern, from_end).into_iter().for_each(|class| *class = bits);
        pattern
    };
    joined.into_iter().map(restore).collect()
}

fn class(pattern: &mut [Piece], from_end: usize) -> Option<&mut u16> {
    let classes =
        pattern.iter_mut().filter_map(|piece| if let Piece::Digits(bits) = piece { Some(bits) } else { None });
    classes.rev().nth(from_end)
}

fn written(piece: &Piece) -> String {
    let digits: Vec<u32> = match *piece {
        Piece::Other(c) => return c.into(),
        Piece::Digits(bits) => (0..10).filter(|digit| bits >> digit & 1 == 1).collect(),
    };
    match digits[..] {
        [only] => only.to_string(),
        [low, _, .., high] if (low..=high).count() == digits.len() => format!("[{low}-{high}]"),
        _ => format!("[{}]", digits.iter().map(u32::to_string).collect::<String>()),
    }
}
