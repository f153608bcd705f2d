//! Unified diffs that pair the same lines as Python's `difflib`: the longest common run first, then each side of it.

use std::collections::HashMap;
use std::ops::Range;

const CONTEXT: usize = 3;

/// From this length on, a line that makes up more than a hundredth of the new text starts no run.
const LONG: usize = 200;

/// After so many comparisons the rest is shown as replaced, which is still a true diff.
const MAX_STEPS: usize = 20_000_000;

/// Lines of the old text, and those of the new one that stand in their place.
#[derive(Clone)]
struct Span {
    old: Range<usize>,
    new: Range<usize>,
}

struct Matcher<'a> {
    old: &'a [&'a str],
    new: &'a [&'a str],
    places: HashMap<&'a str, Vec<usize>>,
    steps: usize,
}

/// Empty if the texts are the same.
pub fn unified(old: &str, new: &str) -> String {
    let lines = |text| str::split_inclusive(text, '\n').collect::<Vec<_>>();
    of_lines(&lines(old), &lines(new)).concat()
}

/// The headings end in a newline, and the other lines end as they were given.
pub fn of_lines(old: &[&str], new: &[&str]) -> Vec<String> {
    let changes = Matcher::new(old, new).changes();
    let mut out = if changes.is_empty() { Vec::new() } else { vec!["--- \n".to_owned(), "+++ \n".into()] };
    for hunk in changes.chunk_by(|a, b| b.old.start - a.old.end <= 2 * CONTEXT) {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let (before, after) = (first.old.start.min(CONTEXT), (old.len() - last.old.end).min(CONTEXT));
        let (from, to) =
            (first.old.start - before..last.old.end + after, first.new.start - before..last.new.end + after);
        out.push(format!("@@ -{} +{} @@\n", heading(&from), heading(&to)));
        let mut show = |mark: char, lines: &[&str]| out.extend(lines.iter().map(|line| format!("{mark}{line}")));
        let mut at = from.start;
        for change in hunk {
            show(' ', &old[at..change.old.start]);
            show('-', &old[change.old.clone()]);
            show('+', &new[change.new.clone()]);
            at = change.old.end;
        }
        show(' ', &old[at..from.end]);
    }
    out
}

fn heading(lines: &Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}

impl<'a> Matcher<'a> {
    fn new(old: &'a [&'a str], new: &'a [&'a str]) -> Self {
        let mut places: HashMap<&str, Vec<usize>> = HashMap::new();
        new.iter().enumerate().for_each(|(at, line)| places.entry(line).or_default().push(at));
        places.retain(|_, found| new.len() < LONG || found.len() <= new.len() / 100 + 1);
        Self { old, new, places, steps: 0 }
    }

    /// In order.
    fn changes(mut self) -> Vec<Span> {
        let (mut open, mut changes) = (vec![Span { old: 0..self.old.len(), new: 0..self.new.len() }], Vec::new());
        while let Some(span) = open.pop() {
            let run = self.longest_run(&span);
            if !run.old.is_empty() {
                open.push(Span { old: run.old.end..span.old.end, new: run.new.end..span.new.end });
                open.push(Span { old: span.old.start..run.old.start, new: span.new.start..run.new.start });
            } else if !span.old.is_empty() || !span.new.is_empty() {
                changes.push(span);
            }
        }
        changes
    }

    /// Of several, the earliest in the old text.
    fn longest_run(&mut self, within: &Span) -> Span {
        let (mut old, mut new, mut length) = (within.old.start, within.new.start, 0);
        // The runs that end at the line before, by where they end in the new text.
        let mut runs: Vec<(usize, usize)> = Vec::new();
        for at in within.old.clone() {
            if self.steps > MAX_STEPS {
                break;
            }
            let places = self.places.get(self.old[at]).map_or(&[][..], Vec::as_slice);
            self.steps += 1 + places.len();
            let earlier = |place: usize| runs.binary_search_by_key(&place, |run| run.0 + 1).map_or(0, |it| runs[it].1);
            runs =
                places.iter().filter(|it| within.new.contains(it)).map(|&place| (place, earlier(place) + 1)).collect();
            for &(place, run) in &runs {
                if run > length {
                    (old, new, length) = (at + 1 - run, place + 1 - run, run);
                }
            }
        }
        while old > within.old.start && new > within.new.start && self.old[old - 1] == self.new[new - 1] {
            (old, new, length) = (old - 1, new - 1, length + 1);
        }
        let rest = self.old[old + length..within.old.end].iter().zip(&self.new[new + length..within.new.end]);
        length += rest.take_while(|(a, b)| a == b).count();
        Span { old: old..old + length, new: new..new + length }
    }
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;

    #[test]
    fn the_work_on_one_diff() {
        let (old, new) = (["same", "a"], ["b", "same"]);
        up_to(20_000_000, |steps| Matcher { steps, ..Matcher::new(&old, &new) }.changes().len() == 2);
    }
}
