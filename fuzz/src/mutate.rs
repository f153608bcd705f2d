//! Makes the next input out of earlier ones.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;

use crate::{Fuzz, Grammar, pick};

const MAX_INPUT: usize = 128 << 10;
/// How many inputs that the parser took are kept to be changed further, and the length of each
const MAX_KEPT: usize = 2048;

const NUMBERS: &str = "0 1 -1 2 00 13 24 60 127 128 255 256 -128 32767 65535 65536 2147483647 -2147483648 4294967295 \
    4294967296 9223372036854775807 -9223372036854775808 18446744073709551615 18446744073709551616 \
    170141183460469231731687303715884105727 -170141183460469231731687303715884105727 0.5 -0.0 1.0e+308 1.0e-320 nan inf";
/// Marks, and characters that are wide, change their length with their case, or end a line for some readers only
const CHARACTERS: &str =
    "\0\t\n\n\r  !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\x08\x0b\x1b\x7f\u{85}\u{a0}éßİ\u{301}٣€\u{2028}\u{feff}😀";
const BYTES: &[u8] = b"\x00\x01\x02\x04\x7f\x80\x81\x91\xa0\xc1\xc4\xc6\xc9\xcb\xcf\xd3\xdb\xdc\xdd\xdf\xfe\xff";
const LENGTHS: [u64; 9] = [0, 1, 0x7f, 0x100, 0x3fff, 0xffff, 0x0f_ffff, 0x7fff_ffff, u64::MAX];

pub struct Mutator {
    rng: Rng,
    seeds: Vec<Vec<u8>>,
    kept: Vec<Vec<u8>>,
    words: Vec<Vec<u8>>,
    numbers: Vec<&'static str>,
    characters: Vec<String>,
    grammar: Option<Grammar>,
    is_text: bool,
}

impl Mutator {
    pub fn new(Fuzz { seeds, mut words, grammar, is_text, .. }: Fuzz, seed: u64) -> Self {
        let own: BTreeSet<_> = seeds.iter().flat_map(|seed| seed.chunk_by(|a, b| in_word(a) && in_word(b))).collect();
        words.extend(own.into_iter().map(Vec::from));
        let (numbers, characters) = (NUMBERS.split(' ').collect(), CHARACTERS.chars().map(String::from).collect());
        Self { rng: Rng::with_seed(seed), seeds, kept: Vec::new(), words, numbers, characters, grammar, is_text }
    }

    pub fn next_input(&mut self) -> Vec<u8> {
        if let Some(grammar) = self.grammar.as_ref().filter(|_| self.rng.u8(..4) > 0) {
            return grammar(&mut self.rng).into();
        }
        let mut input = self.earlier();
        for _ in 0..*pick(&mut self.rng, &[1, 1, 1, 2, 2, 3, 6]) {
            let (place, new) = if self.is_text || self.rng.bool() { self.edit(&input) } else { self.damage(&input) };
            input.splice(place, new);
            input.truncate(MAX_INPUT);
        }
        input
    }

    /// Lets later inputs start from this one, so that a long run strays far from the seeds.
    pub fn keep(&mut self, input: Vec<u8>) {
        if input.len() <= MAX_KEPT {
            self.kept.push(input);
        }
        if self.kept.len() > MAX_KEPT {
            self.kept.swap_remove(self.rng.usize(..MAX_KEPT));
        }
    }

    fn earlier(&mut self) -> Vec<u8> {
        let among = if self.kept.is_empty() || self.rng.bool() { &self.seeds } else { &self.kept };
        pick(&mut self.rng, among).clone()
    }

    /// A change of the kind that a writer of text makes: a place, and what is put there.
    fn edit(&mut self, input: &[u8]) -> (Range<usize>, Vec<u8>) {
        let (span, other) = (self.span(input), self.earlier());
        let (point, word) = (span.start..span.start, around(input, span.start, in_word));
        let line = |text, at| around(text, at, |byte| *byte != b'\n');
        match self.rng.u8(..32) {
            0..5 => (word, pick(&mut self.rng, &self.words).clone()),
            5..9 => (point, pick(&mut self.rng, &self.words).clone()),
            9..14 => (self.number_in(input).unwrap_or(word), pick(&mut self.rng, &self.numbers).as_bytes().into()),
            14..19 => (point, pick(&mut self.rng, &self.characters).as_bytes().into()),
            19 => (word, Vec::new()),
            20..23 => (span, Vec::new()),
            23 => (span.start..input.len(), Vec::new()),
            24..27 => (if self.rng.bool() { span } else { point }, other[self.span(&other)].into()),
            27..29 => (line(input, span.start), other[line(&other, self.span(&other).start)].into()),
            29 => (point, input[span].repeat(self.times())),
            30 => (span.clone(), self.nested(input, span)),
            _ => (word.clone(), input[word].repeat(self.times().min(MAX_KEPT))),
        }
    }

    /// A change of the kind that a binary format fears.
    fn damage(&mut self, input: &[u8]) -> (Range<usize>, Vec<u8>) {
        let at = self.rng.usize(..=input.len());
        let (old, byte) = (input.get(at).copied().unwrap_or(0), *pick(&mut self.rng, BYTES));
        let length = pick(&mut self.rng, &LENGTHS).to_be_bytes()[8 - (1 << self.rng.u8(..4))..].to_vec();
        let (replaced, new) = match self.rng.u8(..8) {
            0 => (1, vec![old ^ (1 << self.rng.u8(..8))]),
            1 => (1, vec![old.wrapping_add_signed(self.rng.i8(-4..=4))]),
            2 => (1, vec![self.rng.u8(..)]),
            3 => (1, vec![byte]),
            4 => (length.len(), length),
            5 => (length.len(), length.into_iter().rev().collect()),
            6 => (1, [vec![byte], length].concat()),
            _ => (0, vec![byte; self.times()]),
        };
        (at..input.len().min(at + replaced), new)
    }

    /// A span within many copies of what comes before and after it
    fn nested(&mut self, input: &[u8], span: Range<usize>) -> Vec<u8> {
        let (before, after) = (&input[..span.start], &input[span.end..]);
        let opening = &before[before.len().saturating_sub(self.rng.usize(1..12))..];
        let (closing, times) = (&after[..after.len().min(self.rng.usize(1..12))], self.times());
        [&opening.repeat(times), &input[span], &closing.repeat(times)].concat()
    }

    fn span(&mut self, input: &[u8]) -> Range<usize> {
        let (start, longest) = (self.rng.usize(..=input.len()), *pick(&mut self.rng, &[1, 2, 4, 12, 60]));
        start..input.len().min(start + self.rng.usize(1..=longest))
    }

    fn number_in(&mut self, input: &[u8]) -> Option<Range<usize>> {
        let from = self.rng.usize(..=input.len());
        Some(around(input, from + input[from..].iter().position(u8::is_ascii_digit)?, u8::is_ascii_digit))
    }

    /// Mostly few, because long inputs are slow.
    fn times(&mut self) -> usize {
        let most = *pick(&mut self.rng, &[3, 3, 3, 3, 8, 8, 8, 40, 40, 120, 120, 300, 1200, 20_000]);
        self.rng.usize(2..=most)
    }
}

fn in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// The run of bytes that fit, on both sides of a place
fn around(input: &[u8], at: usize, fits: fn(&u8) -> bool) -> Range<usize> {
    let before = input[..at].iter().rev().take_while(|byte| fits(byte)).count();
    at - before..at + input[at..].iter().take_while(|byte| fits(byte)).count()
}
