//! Moves a large heap to huge pages.
//!
//! A job for thousands of links touches a few cold pages of each, and much of its time goes to finding them in the page
//! tables. To have huge pages from the start would cost a small master several times its memory.

use std::fs::read_to_string;
use std::ops::Range;
use std::time::Duration;

use nix::libc::{c_int, madvise};

const EVERY: Duration = Duration::from_secs(2);

/// How much of the heap must be in small pages for a move to be worth its copy.
const MIN_GROWTH_KIB: u64 = 32 << 10;

/// From Linux 6.1. The `libc` crate has it for glibc alone.
const MADV_COLLAPSE: c_int = 25;

/// It ends at once where huge pages are turned off.
pub async fn gather_regularly() {
    if !read_to_string("/sys/kernel/mm/transparent_hugepage/enabled").is_ok_and(|it| !it.contains("[never]")) {
        return;
    }
    let mut heap = Heap::default();
    loop {
        tokio::time::sleep(EVERY).await;
        let status = read_to_string("/proc/self/status").unwrap_or_default();
        if status.lines().find_map(|line| kib(line, "RssAnon:")).is_some_and(|now| heap.is_due(now)) {
            _ = tokio::task::spawn_blocking(gather).await;
        }
    }
}

#[derive(Default)]
struct Heap {
    last_kib: u64,
    /// The least that it has been since the last move.
    gathered_kib: u64,
}

impl Heap {
    /// Only once it has stopped growing, so that the copy holds up no storm of newcomers.
    fn is_due(&mut self, kib: u64) -> bool {
        let is_steady = std::mem::replace(&mut self.last_kib, kib).abs_diff(kib) <= kib / 200;
        let is_due = is_steady && kib >= self.gathered_kib + MIN_GROWTH_KIB;
        self.gathered_kib = if is_due { kib } else { self.gathered_kib.min(kib) };
        is_due
    }
}

/// A kernel that is older, or has no huge page to spare, leaves the memory as it is.
#[allow(unsafe_code)]
fn gather() {
    for part in full_parts(&read_to_string("/proc/self/smaps").unwrap_or_default()) {
        // SAFETY: this advice changes no byte and no mapping, whatever has come to lie in the range meanwhile.
        unsafe { madvise(part.start as *mut _, part.len(), MADV_COLLAPSE) };
    }
}

/// The mappings that are nearly all the process's own memory. A huge page would fill the gaps in any other, such as a stack.
fn full_parts(maps: &str) -> Vec<Range<usize>> {
    let (mut parts, mut last) = (Vec::new(), None);
    for line in maps.lines() {
        if let Some(own) = kib(line, "Anonymous:") {
            parts.extend(last.take().filter(|it: &Range<usize>| own << 10 >= it.len() as u64 / 8 * 7));
        } else if let Some((start, rest)) = line.split_once('-')
            && let Some((end, _)) = rest.split_once(" rw-p ")
        {
            last = usize::from_str_radix(start, 16).and_then(|at| Ok(at..usize::from_str_radix(end, 16)?)).ok();
        }
    }
    parts
}

fn kib(line: &str, name: &str) -> Option<u64> {
    line.strip_prefix(name)?.trim().strip_suffix(" kB")?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heap_is_moved_when_it_has_grown_and_come_to_rest() {
        let (mut heap, mib) = (Heap::default(), [20, 20, 90, 200, 200, 200, 231, 231, 232, 232, 40, 40, 80, 80]);
        assert_eq!(Vec::from_iter(mib.into_iter().filter(|it| heap.is_due(it << 10))), [200, 232, 80]);
    }

    #[test]
    fn only_mappings_that_are_nearly_full_are_moved() {
        let part = |range, mode, own| format!("{range} {mode} 0 00:00 0 [a-b]\nRss: 32 kB\nAnonymous:   {own} kB\n");
        let maps = [
            part("10000-18000", "rw-p", 28),
            part("20000-28000", "rw-p", 24),
            part("30000-38000", "r--p", 32),
            part("40000-48000", "rw-p", 32),
        ];
        assert_eq!(full_parts(&maps.concat()), [0x10000..0x18000, 0x40000..0x48000]);
    }

    #[test]
    fn the_kernels_own_list_is_understood_and_a_move_changes_no_byte() {
        let block = vec![7_u8; 40 << 20];
        let maps = read_to_string("/proc/self/smaps").unwrap();
        assert!(full_parts(&maps).iter().map(Range::len).sum::<usize>() > 0, "{maps}");
        gather();
        assert!(block == vec![7; 40 << 20]);
    }
}
