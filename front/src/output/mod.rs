//! Shows data as Salt's outputters do.

mod color;
mod format;
#[cfg(test)]
mod fuzz;
pub mod highstate;
mod nested;
mod pprint;
pub mod text;

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
pub use color::{Color, Palette};
use format::Style;
pub use format::{Format, json, names, shown};
use sylvite_common::config::{NodeConfig, StateOutput, StateView};
use sylvite_common::{Value, map};
pub use text::note;

use crate::failure::{Context, Failure};

/// Gathers output until it is flushed, so that thousands of returns cost a few writes.
#[derive(Default)]
pub struct Printer {
    chosen: Option<Format>,
    style: Style,
    stdout: String,
    stderr: String,
    /// Takes the data in place of stdout.
    file: Option<(File, String)>,
    is_closed: bool,
}

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// nested, highstate, json, yaml, txt, raw, quiet, key, pprint or newline_values_only
    #[arg(long, alias = "output", value_name = "OUTPUTTER")]
    out: Option<String>,
    /// Spaces for each level of json, yaml and pprint; -1 for a single line
    #[arg(long, alias = "output-indent", value_name = "N", value_parser = clap::value_parser!(i64).range(-1000..=1000))]
    out_indent: Option<i64>,
    /// Write the data to this file
    #[arg(long, alias = "output-file", value_name = "FILE")]
    out_file: Option<PathBuf>,
    /// Add to that file instead of replacing it
    #[arg(long, alias = "output-file-append")]
    out_file_append: bool,
    /// Which states to show in full: full, terse, mixed, changes or filter; with _id at the end, by their ids
    #[arg(long, alias = "state_output", value_name = "MODE")]
    state_output: Option<StateOutput>,
    /// With False, leave out the states that were already right
    #[arg(long, alias = "state_verbose", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    state_verbose: Option<bool>,
    /// The same as --state-verbose=False
    #[arg(long)]
    output_diff: bool,
    /// Never use colour
    #[arg(long, alias = "no-colour")]
    no_color: bool,
    /// Use colour even in a pipe or a file
    #[arg(long, alias = "force-colour")]
    force_color: bool,
}

impl OutputFlags {
    pub fn names_outputter(&self) -> bool {
        self.out.is_some()
    }
}

impl Printer {
    pub fn open(flags: &OutputFlags, node: &NodeConfig) -> Result<Self, Failure> {
        let named = flags.out.as_deref().or(node.output.as_deref()).map(str::parse).transpose();
        // As in Salt, `highstate` leaves the choice to each return.
        let chosen = named.map_err(Failure::usage)?.filter(|format| *format != Format::Highstate);
        let file = flags.out_file.as_ref().map(|path| {
            let append = flags.out_file_append;
            let file = File::options().create(true).write(true).append(append).truncate(!append).open(path);
            file.map_err(Failure::usage).context(format_args!("cannot write to {}", path.display()))
        });
        let file = file.transpose()?.map(|file| (file, String::new()));
        let wanted = !flags.no_color && node.color && file.is_none() && io::stdout().is_terminal();
        let palette = if flags.force_color { Palette { enabled: true } } else { Palette::detect(wanted) };
        let states = StateView {
            output: flags.state_output.unwrap_or(node.state_view.output),
            verbose: !flags.output_diff && flags.state_verbose.unwrap_or(node.state_view.verbose),
            ..node.state_view
        };
        let style = Style { palette, indent: flags.out_indent.or(node.output_indent), failed: false, states };
        Ok(Self { chosen, style, file, ..Self::default() })
    }

    /// The outputter that the user asked for, if any.
    pub fn chosen(&self) -> Option<Format> {
        self.chosen
    }

    /// Whether a person reads the data on stdout, so that remarks may stand between its parts.
    pub fn is_for_people(&self) -> bool {
        self.file.is_none() && !self.chosen.is_some_and(Format::is_data)
    }

    pub fn palette(&self) -> Palette {
        self.style.palette
    }

    /// Whether the reader of stdout has gone.
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub fn is_pending(&self) -> bool {
        !self.stdout.is_empty() || !self.stderr.is_empty() || self.file.as_ref().is_some_and(|(_, it)| !it.is_empty())
    }

    /// Shows data with the user's outputter, or else the suggested one.
    pub fn data(&mut self, value: &Value, suggested: Option<&str>, failed: bool) {
        let format = self.chosen.or_else(|| suggested?.parse().ok()).unwrap_or(Format::Nested);
        let style = Style { failed, ..self.style };
        format.write(value, style, self.data_buffer());
    }

    /// The documentation of one function.
    pub fn doc(&mut self, fun: &str, doc: Value) {
        if self.chosen.is_some() {
            self.data(&map! { fun => doc }.into(), None, false);
        } else {
            self.data_line(&format!("{}:\n{}\n", text::clean(fun), text::clean_lines(&doc.py_str())));
        }
    }

    /// Data that the caller has laid out and cleaned.
    pub fn data_line(&mut self, line: &str) {
        self.data_buffer().extend([line, "\n"]);
    }

    /// A line that scripts look for on stdout, whatever the outputter.
    pub fn say(&mut self, line: &str) {
        self.stdout.extend([&text::clean_lines(line), "\n"]);
    }

    /// A line that Salt prints on stdout. Beside data for a program it goes to stderr.
    pub fn remark(&mut self, line: &str) {
        if self.is_for_people() { self.say(line) } else { self.stderr.extend([line, "\n"]) }
    }

    pub fn flush(&mut self) -> Result<(), Failure> {
        if let Some(remarks) = std::mem::take(&mut self.stderr).strip_suffix('\n') {
            note(remarks);
        }
        if let Some((file, pending)) = &mut self.file {
            file.write_all(std::mem::take(pending).as_bytes()).context("cannot write to the output file")?;
        }
        let mut stdout = io::stdout().lock();
        let written = stdout.write_all(self.stdout.as_bytes()).and_then(|()| stdout.flush());
        self.stdout.clear();
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.is_closed = true,
            other => other.context("cannot write to stdout")?,
        }
        Ok(())
    }

    fn data_buffer(&mut self) -> &mut String {
        self.file.as_mut().map_or(&mut self.stdout, |(_, pending)| pending)
    }
}

/// Prints one text on stdout.
pub fn print(text: &str) -> Result<(), Failure> {
    let mut printer = Printer::default();
    printer.data_line(text.trim_end());
    printer.flush()
}
