//! Progress by region, on a terminal, for a job that takes a while.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use sylvite_common::MinionId;
use sylvite_transport::local::Progress;
use tokio::time::Instant;

/// A job that ends sooner shows no progress at all.
const DELAY: Duration = Duration::from_millis(500);
/// How often the bars are drawn.
const TICK: Duration = Duration::from_millis(100);
/// Further regions share the last row.
const MAX_ROWS: usize = 12;

pub struct Meter {
    /// When to draw next; never, if there is no terminal to draw on.
    due: Option<Instant>,
    rows: Vec<Row>,
    row_of: HashMap<MinionId, usize>,
    screen: Option<MultiProgress>,
}

#[derive(Default)]
struct Row {
    name: String,
    expected: u64,
    answered: u64,
    failed: u64,
    missing: u64,
    bar: Option<ProgressBar>,
}

impl Meter {
    pub fn new(returns_stream: bool) -> Self {
        // The reader of a pipe writes to the terminal when it likes, and would write through the bars.
        let is_wanted = io::stderr().is_terminal() && !(returns_stream && stdout_is_pipe());
        Self { due: is_wanted.then(|| Instant::now() + DELAY), rows: Vec::new(), row_of: HashMap::new(), screen: None }
    }

    pub fn count(&mut self, progress: &Progress) {
        match progress {
            _ if self.due.is_none() => {}
            Progress::Expected { region, ids } if !ids.is_empty() => {
                let row = self.row(region.as_ref().map_or("(direct)", MinionId::as_str));
                self.rows[row].expected += ids.len() as u64;
                self.row_of.extend(ids.iter().map(|id| (id.clone(), row)));
            }
            Progress::Dropped(ids) => ids.iter().for_each(|id| self.settle(id, |row| row.expected -= 1)),
            Progress::Missing { ids, .. } => ids.iter().for_each(|id| self.settle(id, |row| row.missing += 1)),
            Progress::Returns(returns) => returns.iter().for_each(|it| {
                let failed = u64::from(it.outcomes.iter().any(|outcome| outcome.retcode != 0));
                self.settle(&it.id, |row| (row.answered, row.failed) = (row.answered + 1, row.failed + failed));
            }),
            _ => {}
        }
    }

    fn row(&mut self, region: &str) -> usize {
        if let Some(known) = self.rows.iter().position(|row| row.name == region) {
            return known;
        }
        if self.rows.len() < MAX_ROWS {
            let name = if self.rows.len() + 1 == MAX_ROWS { "(others)" } else { region };
            self.rows.push(Row { name: name.to_owned(), ..Row::default() });
        }
        self.rows.len() - 1
    }

    fn settle(&mut self, id: &MinionId, count: impl FnOnce(&mut Row)) {
        if let Some(row) = self.row_of.remove(id) {
            count(&mut self.rows[row]);
        }
    }

    /// Waits until the bars are due, and draws them. Safe to cancel.
    pub async fn draw(&mut self) {
        let Some(due) = self.due else { return std::future::pending().await };
        tokio::time::sleep_until(due).await;
        self.due = Some(Instant::now() + TICK);
        let screen = self.screen.get_or_insert_with(|| MultiProgress::with_draw_target(ProgressDrawTarget::stderr()));
        for row in &mut self.rows {
            let bar = row.bar.get_or_insert_with(|| screen.add(new_bar(&row.name)));
            let troubles = [(row.failed, "failed"), (row.missing, "missing")].into_iter().filter(|it| it.0 > 0);
            bar.set_length(row.expected);
            bar.set_position(row.answered + row.missing);
            bar.set_message(troubles.map(|(number, what)| format!(", {number} {what}")).collect::<String>());
        }
    }

    /// Takes the bars off the screen while something else is written to it.
    pub fn hide_for<T>(&self, write: impl FnOnce() -> T) -> T {
        match &self.screen {
            Some(screen) => screen.suspend(write),
            None => write(),
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.rows.iter().filter_map(|row| row.bar.as_ref()).for_each(ProgressBar::finish_and_clear);
        _ = self.screen.as_ref().map(MultiProgress::clear);
    }
}

fn new_bar(name: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix:16!} [{bar:24}] {pos}/{len}{wide_msg}");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
    ProgressBar::hidden().with_style(style).with_prefix(name.to_owned())
}

fn stdout_is_pipe() -> bool {
    let metadata = io::stdout().as_fd().try_clone_to_owned().and_then(|it| File::from(it).metadata());
    metadata.is_ok_and(|it| it.file_type().is_fifo() || it.file_type().is_socket())
}
