//! Keeps what ran once, at the start or in a job, from staying in the process for good.
//!
//! The kernel maps a binary in large pieces around each page that is touched. Handed back, they are only cache: the first
//! to go when memory is short, and not held against the agent when the kernel picks a process to kill.

use std::ops::Range;
use std::time::Duration;

use nix::libc::{MADV_DONTNEED, madvise};

const EVERY: Duration = Duration::from_secs(10);

/// It never ends.
pub async fn trim_regularly(jobs: Box<dyn Fn() -> usize>) {
    let maps = std::fs::read_to_string("/proc/self/smaps").unwrap_or_default();
    let unchanged = unchanged_parts(&maps, unchanged_parts as *const () as usize);
    drop(maps);
    loop {
        tokio::time::sleep(EVERY).await;
        if jobs() == 0 {
            unchanged.iter().for_each(hand_back);
        }
    }
}

#[allow(unsafe_code)]
fn hand_back(part: &Range<usize>) {
    // SAFETY: these pages cannot be written and never were, so the next touch reads the same bytes from the file.
    unsafe { madvise(part.start as *mut _, part.len(), MADV_DONTNEED) };
}

/// The mappings that hold only what is in the file whose code is at `code`. None under an emulator, whose maps they are.
fn unchanged_parts(maps: &str, code: usize) -> Vec<Range<usize>> {
    let (mut parts, mut last) = (Vec::new(), None);
    for line in maps.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [range, mode, _, device, inode, ..] => last = span(range).map(|range| (range, mode, (device, inode))),
            ["Anonymous:", "0", _] => parts.extend(last.take().filter(|it| ["r--p", "r-xp"].contains(&it.1))),
            _ => {}
        }
    }
    let is_code = |it: &&(Range<usize>, &str, (&str, &str))| it.0.contains(&code) && it.1 == "r-xp" && it.2.1 != "0";
    let file = parts.iter().find(is_code).map(|it| it.2);
    parts.into_iter().filter(|it| Some(it.2) == file).map(|it| it.0).collect()
}

fn span(text: &str) -> Option<Range<usize>> {
    let (start, end) = text.split_once('-')?;
    Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_pages_of_its_own_file_that_were_never_written_are_handed_back() {
        let part =
            |range, mode, inode, written| format!("{range} {mode} 0 fe:00 {inode} /a b\nAnonymous: {written} kB\n");
        let maps = [
            part("10-20", "r--p", 7, 0),
            part("20-30", "r-xp", 7, 0),
            part("30-40", "r--p", 7, 4),
            part("40-50", "rw-p", 7, 0),
            part("50-60", "r--p", 8, 0),
        ];
        assert_eq!(unchanged_parts(&maps.concat(), 0x21), [0x10..0x20, 0x20..0x30]);
        assert!(unchanged_parts(&maps.concat(), 0x51).is_empty());
    }
}
