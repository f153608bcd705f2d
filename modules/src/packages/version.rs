//! How each family of packages orders its versions.

use std::cmp::Ordering;

#[derive(Clone, Copy)]
pub enum Scheme {
    Dpkg,
    Rpm,
    Apk,
}

impl Scheme {
    pub fn compare(self, a: &str, b: &str) -> Ordering {
        let ([epoch_a, main_a, release_a], [epoch_b, main_b, release_b]) = (parts(a), parts(b));
        let epochs = numbers(epoch_a, epoch_b);
        match self {
            Self::Dpkg => epochs.then_with(|| dpkg(main_a, main_b)).then_with(|| dpkg(release_a, release_b)),
            // A version without a release stands for all of its releases.
            Self::Rpm if release_a.is_empty() || release_b.is_empty() => epochs.then_with(|| rpm(main_a, main_b)),
            Self::Rpm => epochs.then_with(|| rpm(main_a, main_b)).then_with(|| rpm(release_a, release_b)),
            Self::Apk => apk(main_a).cmp(&apk(main_b)).then_with(|| dpkg(release_a, release_b)),
        }
    }
}

pub fn without_epoch(version: &str) -> &str {
    version.split_once(':').map_or(version, |(_, rest)| rest)
}

fn parts(version: &str) -> [&str; 3] {
    let (epoch, rest) = version.split_once(':').unwrap_or(("", version));
    let (main, release) = rest.rsplit_once('-').unwrap_or((rest, ""));
    [epoch, main, release]
}

/// They may have more digits than any integer type.
fn numbers(a: &str, b: &str) -> Ordering {
    let [a, b] = [a, b].map(|it| it.trim_start_matches('0'));
    (a.len(), a).cmp(&(b.len(), b))
}

/// Cuts off the start that `fits`.
fn take<'a>(text: &mut &'a str, fits: impl Fn(char) -> bool) -> &'a str {
    let (start, rest) = text.split_at(text.find(|it| !fits(it)).unwrap_or(text.len()));
    *text = rest;
    start
}

fn digits<'a>(text: &mut &'a str) -> &'a str {
    take(text, |it| it.is_ascii_digit())
}

fn dpkg(mut a: &str, mut b: &str) -> Ordering {
    // A tilde comes before the end, and letters before all else.
    let weights = |text: &mut &str| {
        let weight = |it: u8| if it == b'~' { -1 } else { i32::from(it) + 256 * i32::from(!it.is_ascii_alphabetic()) };
        take(text, |it| !it.is_ascii_digit()).bytes().map(weight).chain([0]).collect::<Vec<_>>()
    };
    let mut order = Ordering::Equal;
    while order.is_eq() && !(a.is_empty() && b.is_empty()) {
        order = weights(&mut a).cmp(&weights(&mut b)).then(numbers(digits(&mut a), digits(&mut b)));
    }
    order
}

fn rpm(a: &str, b: &str) -> Ordering {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    enum Piece<'a> {
        Tilde,
        End,
        Caret,
        Word(&'a str),
        Number(usize, &'a str),
    }
    fn pieces(mut text: &str) -> impl Iterator<Item = Piece<'_>> {
        let next = move || {
            take(&mut text, |it| !it.is_ascii_alphanumeric() && !"~^".contains(it));
            Some(match text.chars().next()? {
                mark @ ('~' | '^') => {
                    text = &text[1..];
                    if mark == '~' { Piece::Tilde } else { Piece::Caret }
                }
                '0'..='9' => {
                    let number = digits(&mut text).trim_start_matches('0');
                    Piece::Number(number.len(), number)
                }
                _ => Piece::Word(take(&mut text, |it| it.is_ascii_alphabetic())),
            })
        };
        std::iter::from_fn(next).chain([Piece::End])
    }
    pieces(a).cmp(pieces(b))
}

/// Its numbers, its letter, and its suffixes by rank. The empty suffix ends them.
fn apk(version: &str) -> (Vec<u64>, &str, Vec<(usize, u64)>) {
    const SUFFIXES: [&str; 10] = ["alpha", "beta", "pre", "rc", "", "cvs", "svn", "git", "hg", "p"];
    let (mut main, suffixes) = version.split_once('_').unwrap_or((version, ""));
    let numbers = take(&mut main, |it| !it.is_ascii_alphabetic()).split('.').map(|it| it.parse().unwrap_or(0));
    let suffix = |mut text: &str| {
        let word = take(&mut text, |it| it.is_ascii_alphabetic());
        (SUFFIXES.iter().position(|it| *it == word).unwrap_or(0), text.parse().unwrap_or(0))
    };
    (numbers.collect(), main, suffixes.split_terminator('_').chain([""]).map(suffix).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_in_order() {
        for (scheme, rising) in [
            (Scheme::Dpkg, "1~~ 1~ 1 1-1~b 1-1 1-1+b1 1a 1+ 1.0 1.2 1.10 1.99999999999999999999999 0:2 1:0"),
            (Scheme::Rpm, "1~rc1-1 1-1 1-2.el9 1-10 1^git-1 1.a-1 1.0-1 1.2-1 1_10-1 1:0-1"),
            (Scheme::Apk, "1.0_alpha-r0 1.0_rc2-r0 1.0-r0 1.0-r10 1.0_p1-r0 1.0a-r0 1.0.1-r0 1.10-r0"),
        ] {
            let mut versions: Vec<_> = rising.split(' ').rev().collect();
            versions.sort_by(|a, b| scheme.compare(a, b));
            assert_eq!(versions.join(" "), rising);
        }
        assert!(Scheme::Rpm.compare("1.01", "1.1-7").is_eq() && Scheme::Dpkg.compare("1.01", "0:1.1-0").is_eq());
    }
}

#[cfg(test)]
mod fuzz {
    use sylvite_fuzz::Fuzz;

    use super::*;

    /// Sorting panics without this. RPM leaves the release out if either version lacks it, and installed ones never do.
    #[test]
    fn versions_have_one_order() {
        Fuzz::new(["1:1.0~rc1 1.0+b2 1.00", "2.0^git1 2.0a 2_0", "1.2_rc3 1.2b_p1 1.2"]).cases(300).text(|text| {
            let all: Vec<_> = text.split(' ').take(4).map(|it| format!("{it}-1")).collect();
            for scheme in [Scheme::Dpkg, Scheme::Rpm, Scheme::Apk] {
                for (a, b) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
                    let order = scheme.compare(a, b);
                    assert_eq!(order, scheme.compare(b, a).reverse());
                    assert!(all.iter().all(|c| scheme.compare(b, c) != order || scheme.compare(a, c) == order));
                }
            }
            all.len() > 2
        });
    }
}
