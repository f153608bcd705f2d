//! Runs a target on a thread of its own, and reports the input that fails.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};

use crate::mutate::Mutator;
use crate::{Fuzz, Target, memory};

/// An input that takes this long has hung. Others take milliseconds.
const PATIENCE: Duration = Duration::from_secs(60);
/// What each byte of an input may cost in memory. A map of one byte takes some hundred.
const BYTES_PER_BYTE: usize = 1024;
/// The parser must take at least one input in this many, or the inputs do not get past its first check.
const LEAST_SHARE: u64 = 50;
const MAX_SHRINKING: Duration = Duration::from_secs(10);

thread_local! {
    static IS_SHRINKING: Cell<bool> = const { Cell::new(false) };
}

struct Runner {
    target: Box<Target>,
    memory: usize,
    /// How many inputs have begun, and the last of them
    current: Arc<Mutex<(u64, Vec<u8>)>>,
    /// Has the current input, for a fault that ends the process
    trace: Option<PathBuf>,
}

pub fn watched(fuzz: Fuzz, target: Box<Target>) {
    let name = std::thread::current().name().unwrap_or_default().to_owned();
    let trace = std::env::var_os("FUZZ_TRACE").map(|folder| PathBuf::from(folder).join(&name));
    let (current, (running, ended)) = (Arc::<Mutex<_>>::default(), mpsc::channel::<()>());
    let runner = Runner { target, memory: fuzz.memory, current: current.clone(), trace };
    let worker = std::thread::Builder::new().name(name.clone()).stack_size(fuzz.stack).spawn(move || {
        let _running = running;
        runner.run(fuzz)
    });
    let mut seen = 0;
    while ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
        let (count, input) = current.lock().unwrap().clone();
        assert!(std::mem::replace(&mut seen, count) != count, "it hangs on {}", literal(&input));
    }
    match worker.unwrap().join().unwrap() {
        Ok(summary) => println!("{name}: {summary}"),
        Err(fault) => panic!("{fault}"),
    }
}

impl Runner {
    fn run(&self, fuzz: Fuzz) -> Result<String, String> {
        for seed in &fuzz.seeds {
            if !self.checked(seed)? {
                return Err(format!("it refuses the seed {}", literal(seed)));
            }
        }
        let (cases, end) = (fuzz.cases, setting("FUZZ_SECONDS").map(|it| Instant::now() + Duration::from_secs(it)));
        let (mut mutator, mut count, mut taken) = (Mutator::new(fuzz, setting("FUZZ_SEED").unwrap_or(1)), 0, 0);
        let mut slowest = (Duration::ZERO, 0);
        while count < cases || end.is_some_and(|end| Instant::now() < end) {
            let (input, start) = (mutator.next_input(), Instant::now());
            let is_taken = self.checked(&input)?;
            (count, taken) = (count + 1, taken + u64::from(is_taken));
            slowest = slowest.max((start.elapsed(), input.len()));
            // A test's inputs follow from its seeds alone, whatever the parser says.
            if is_taken && count > cases {
                mutator.keep(input);
            }
        }
        self.trace.iter().for_each(|file| _ = std::fs::remove_file(file));
        let summary =
            format!("{count} inputs, {taken} taken; the slowest, of {} bytes, took {:.0?}", slowest.1, slowest.0);
        if taken < count / LEAST_SHARE || taken == count { Err(format!("one-sided: {summary}")) } else { Ok(summary) }
    }

    fn checked(&self, input: &[u8]) -> Result<bool, String> {
        self.attempt(input).map_err(|fault| {
            let (input, fault) = self.shrunk(input.to_vec(), fault);
            format!("{fault}\non {}", literal(&input))
        })
    }

    fn attempt(&self, input: &[u8]) -> Result<bool, String> {
        if let Ok(mut current) = self.current.lock() {
            *current = (current.0 + 1, input.to_vec());
        }
        self.trace.iter().for_each(|file| std::fs::write(file, input).unwrap());
        match memory::measure(|| panic::catch_unwind(AssertUnwindSafe(|| (self.target)(input)))) {
            (Err(why), _) => {
                let words = why.downcast_ref::<String>().map(String::as_str).or(why.downcast_ref::<&str>().copied());
                Err(format!("it panics: {:.1000}", words.unwrap_or_default()))
            }
            (_, peak) if peak > self.memory + BYTES_PER_BYTE * input.len() => {
                Err(format!("it holds {} MiB", peak >> 20))
            }
            (Ok(is_taken), _) => Ok(is_taken),
        }
    }

    /// Leaves out ever smaller parts of an input, while it still fails.
    fn shrunk(&self, mut input: Vec<u8>, mut fault: String) -> (Vec<u8>, String) {
        hush();
        let (mut size, mut at, start) = (input.len() / 2, 0, Instant::now());
        while start.elapsed() < MAX_SHRINKING {
            if at + size > input.len() {
                (size, at) = (size / 2, 0);
            }
            if size == 0 {
                break;
            }
            let shorter = [&input[..at], input.get(at + size..).unwrap_or_default()].concat();
            match self.attempt(&shorter) {
                Err(same) => (input, fault) = (shorter, same),
                Ok(_) => at += size,
            }
        }
        self.trace.iter().for_each(|file| std::fs::write(file, &input).unwrap());
        (input, fault)
    }
}

/// Keeps this thread's further panics from being printed.
fn hush() {
    static HOOK: Once = Once::new();
    IS_SHRINKING.set(true);
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_SHRINKING.get() {
                usual(info);
            }
        }));
    });
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

/// An input as Rust spells it, ready for a test
fn literal(input: &[u8]) -> String {
    str::from_utf8(input).map_or_else(|_| format!("b\"{}\"", input.escape_ascii()), |text| format!("{text:?}"))
}
