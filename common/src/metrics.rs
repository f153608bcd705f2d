//! What a daemon says of itself: its health, and its figures in Prometheus's text format.

use std::fmt::{Display, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// The upper ends of every histogram's buckets, in milliseconds.
const BUCKETS: [u32; 15] = [1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 60_000, 300_000, 1_800_000];

/// A longer reason is cut, since it may be a peer's.
const MAX_REASON_CHARS: usize = 500;

/// One reading.
#[derive(Default)]
pub struct Report {
    /// Without this, only the health is wanted, and whatever takes work can be left out.
    pub wants_figures: bool,
    figures: String,
    problems: Vec<String>,
    remark: Option<String>,
}

/// Counts by one label, whose values are all known beforehand.
pub struct Counters<const N: usize> {
    label: &'static str,
    values: [&'static str; N],
    counts: [AtomicU64; N],
}

#[derive(Default)]
pub struct Histogram {
    /// The last is for what lies beyond every bucket.
    counts: [AtomicU64; BUCKETS.len() + 1],
    micros: AtomicU64,
}

impl Report {
    pub fn new(wants_figures: bool) -> Self {
        Self { wants_figures, ..Self::default() }
    }

    /// The daemon cannot do its work.
    pub fn problem(&mut self, why: impl Display) {
        self.problems.push(one_line(&why));
    }

    /// What to say of a daemon that has no problem.
    pub fn remark(&mut self, text: impl Display) {
        self.remark = Some(one_line(&text));
    }

    pub fn is_healthy(&self) -> bool {
        self.problems.is_empty()
    }

    pub fn health(&self) -> String {
        match &self.remark {
            _ if !self.is_healthy() => format!("failing: {}\n", self.problems.join("; ")),
            Some(remark) => format!("ok: {remark}\n"),
            None => "ok\n".into(),
        }
    }

    pub fn into_figures(self) -> String {
        self.figures
    }

    pub fn gauge(&mut self, name: &str, help: &str, value: impl Display) {
        self.heading(name, help, "gauge");
        self.sample(name, &[], &value);
    }

    pub fn flag(&mut self, name: &str, help: &str, is_so: bool) {
        self.gauge(name, help, u8::from(is_so));
    }

    /// A gauge that is always 1, and says all by its labels.
    pub fn info(&mut self, name: &str, help: &str, labels: &[(&str, &str)]) {
        self.heading(name, help, "gauge");
        self.sample(name, labels, &1);
    }

    pub fn gauges<'a, T: Display>(
        &mut self,
        name: &str,
        help: &str,
        label: &str,
        values: impl IntoIterator<Item = (&'a str, T)>,
    ) {
        self.heading(name, help, "gauge");
        values.into_iter().for_each(|(which, value)| self.sample(name, &[(label, which)], &value));
    }

    pub fn counter(&mut self, name: &str, help: &str, value: impl Display) {
        self.heading(name, help, "counter");
        self.sample(name, &[], &value);
    }

    pub fn counters<const N: usize>(&mut self, name: &str, help: &str, counters: &Counters<N>) {
        self.heading(name, help, "counter");
        for (which, count) in counters.values.iter().zip(&counters.counts) {
            self.sample(name, &[(counters.label, which)], &count.load(Relaxed));
        }
    }

    pub fn histogram(&mut self, name: &str, help: &str, histogram: &Histogram) {
        self.heading(name, help, "histogram");
        let ends = BUCKETS.iter().map(|ms| (f64::from(*ms) / 1e3).to_string()).chain(["+Inf".into()]);
        let (bucket, mut total) = (format!("{name}_bucket"), 0);
        for (end, count) in ends.zip(&histogram.counts) {
            total += count.load(Relaxed);
            self.sample(&bucket, &[("le", &end)], &total);
        }
        self.sample(&format!("{name}_sum"), &[], &(histogram.micros.load(Relaxed) as f64 / 1e6));
        self.sample(&format!("{name}_count"), &[], &total);
    }

    fn heading(&mut self, name: &str, help: &str, kind: &str) {
        _ = writeln!(self.figures, "# HELP {name} {help}\n# TYPE {name} {kind}");
    }

    fn sample(&mut self, name: &str, labels: &[(&str, &str)], value: &dyn Display) {
        self.figures.push_str(name);
        for (index, (label, text)) in labels.iter().enumerate() {
            let text = text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            _ = write!(self.figures, "{}{label}=\"{text}\"", if index == 0 { '{' } else { ',' });
        }
        _ = writeln!(self.figures, "{} {value}", if labels.is_empty() { "" } else { "}" });
    }
}

impl<const N: usize> Counters<N> {
    pub const fn new(label: &'static str, values: [&'static str; N]) -> Self {
        Self { label, values, counts: [const { AtomicU64::new(0) }; N] }
    }

    pub fn add(&self, which: &str, count: usize) {
        let place = self.values.iter().position(|it| *it == which);
        debug_assert!(place.is_some(), "{which} is not a value of {}", self.label);
        place.map(|place| self.counts[place].fetch_add(count as u64, Relaxed));
    }
}

impl Histogram {
    pub const fn new() -> Self {
        Self { counts: [const { AtomicU64::new(0) }; BUCKETS.len() + 1], micros: AtomicU64::new(0) }
    }

    pub fn observe(&self, span: Duration) {
        let place = BUCKETS.partition_point(|ms| Duration::from_millis((*ms).into()) < span);
        self.counts[place].fetch_add(1, Relaxed);
        self.micros.fetch_add(span.as_micros() as u64, Relaxed);
    }
}

fn one_line(text: &dyn Display) -> String {
    text.to_string().chars().take(MAX_REASON_CHARS).map(|c| if c.is_control() { '?' } else { c }).collect()
}
