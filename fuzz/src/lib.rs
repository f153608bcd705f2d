//! Feeds a parser seeded changes of good inputs, and fails if it panics, hangs or takes memory out of proportion.
//!
//! A test runs the same inputs every time. With `FUZZ_SECONDS`, as `scripts/fuzz` sets it, it runs for that long.

mod memory;
mod mutate;
mod run;

use std::hash::{DefaultHasher, Hash, Hasher};

pub use fastrand::Rng;
pub use memory::measure;

/// The inputs for one parser, and what it may spend on each.
pub struct Fuzz {
    seeds: Vec<Vec<u8>>,
    words: Vec<Vec<u8>>,
    grammar: Option<Grammar>,
    is_text: bool,
    cases: u64,
    memory: usize,
    stack: usize,
}

type Grammar = Box<dyn Fn(&mut Rng) -> String + Send>;

/// Gives a parser one input, and says whether it took it. A parser that refuses nothing says whether it found anything.
type Target = dyn Fn(&[u8]) -> bool + Send;

impl Fuzz {
    /// The parser must take every seed.
    pub fn new(seeds: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let seeds: Vec<_> = seeds.into_iter().map(|seed| seed.as_ref().to_vec()).collect();
        // The stack is that of the runtime's threads.
        Self { seeds, words: Vec::new(), grammar: None, is_text: false, cases: 2000, memory: 4 << 20, stack: 2 << 20 }
    }

    /// Adds words, between blanks, that the parser knows and the seeds lack.
    pub fn words(mut self, words: &str) -> Self {
        self.words.extend(words.split_ascii_whitespace().map(Vec::from));
        self
    }

    /// Has most inputs written by `grammar`, for combinations that changing a seed would seldom reach.
    pub fn grammar(self, grammar: impl Fn(&mut Rng) -> String + Send + 'static) -> Self {
        Self { grammar: Some(Box::new(grammar)), ..self }
    }

    /// Sets the number of inputs in a test, for a parser that is slow.
    pub fn cases(self, cases: u64) -> Self {
        Self { cases, ..self }
    }

    /// Sets the memory that an input of any length may cost, for a parser that has a higher limit of its own.
    pub fn mebibytes(self, count: usize) -> Self {
        Self { memory: count << 20, ..self }
    }

    /// Sets the stack, for a parser that is given a larger one in the product.
    pub fn stack(self, stack: usize) -> Self {
        Self { stack, ..self }
    }

    pub fn bytes(self, target: impl Fn(&[u8]) -> bool + Send + 'static) {
        run::watched(self, Box::new(target));
    }

    pub fn text(self, target: impl Fn(&str) -> bool + Send + 'static) {
        Self { is_text: true, ..self }.bytes(move |bytes| target(&String::from_utf8_lossy(bytes)));
    }
}

/// A stream in small pieces, as a socket might give it. The same stream is always cut in the same places.
pub fn pieces(mut stream: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut hasher = DefaultHasher::new();
    stream.hash(&mut hasher);
    let (mut rng, longest) = (Rng::with_seed(hasher.finish()), 4 + stream.len() / 32);
    std::iter::from_fn(move || stream.split_off(..rng.usize(1..=longest).min(stream.len().max(1))))
}

/// One of the items, of which there must be some.
pub fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}
