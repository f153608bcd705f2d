//! `sylvite doctor`: why a minion does not answer.

mod host;

use std::path::Path;
use std::time::Duration;

use sylvite_common::config::{MasterConfig, NodeConfig};
use sylvite_common::{MinionId, Value, map};
use sylvite_transport::local::{Finding, Grade, Reply, Request};

use crate::failure::{Exit, Failure, code, unexpected_reply};
use crate::flags::{ConfigDir, Invocation, seconds};
use crate::login::LoginFlags;
use crate::output::text::{clean, count};
use crate::output::{self, Color, OutputFlags, Palette, Printer};

/// The longest that a master waits for those below it.
const MAX_TIMEOUT: Duration = Duration::from_secs(60);

/// How much longer than that the master itself gets.
const GRACE: Duration = Duration::from_secs(10);

/// With an id, follows the way from this host's master down to it. Without, checks this host's way to its masters.
#[derive(clap::Parser)]
struct Flags {
    /// A minion, a device, a proxy or a syndic
    id: Option<MinionId>,
    #[command(flatten)]
    config: ConfigDir,
    /// Check this proxy, and not the host's minion and syndic
    #[arg(long, value_name = "ID", conflicts_with = "id")]
    proxyid: Option<MinionId>,
    /// How long to wait for an answer
    #[arg(short, long, value_name = "SECONDS", value_parser = seconds, default_value = "5")]
    timeout: Duration,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    login: LoginFlags,
}

/// Findings in order, each with the hop that it is about.
type Report = Vec<(String, Finding)>;

pub fn main(invocation: Invocation) -> Exit {
    let flags: Flags = invocation.parse(&[]);
    let (dir, patience) = (flags.config.path(), flags.patience());
    crate::block_on(async {
        let (report, node) = match &flags.id {
            Some(id) => ask_master(&flags, &dir, id, patience).await?,
            None => host::check(&dir, flags.proxyid.as_ref(), patience).await?,
        };
        show(&flags.output, node.as_ref(), &report)?;
        Ok(if problems(&report) == 0 { code::OK } else { code::FAILED })
    })
}

async fn ask_master(
    flags: &Flags,
    dir: &Path,
    id: &MinionId,
    within: Duration,
) -> Result<(Report, Option<NodeConfig>), Failure> {
    let config = MasterConfig::load(dir)?.config;
    let (line, request) = (flags.login.connect(&config).await?, Request::Doctor { id: id.clone(), within });
    let findings = match tokio::time::timeout(within + GRACE, line.ask(&request)).await {
        Ok(answer) => match answer?.0 {
            Reply::Diagnosis(diagnosis) => diagnosis.findings,
            _ => return Err(unexpected_reply()),
        },
        Err(_) => vec![Finding::problem("frozen", "this host's master does not answer", "read its log")],
    };
    let hop = |it: &Finding| {
        ["master"].into_iter().chain(it.region.iter().map(MinionId::as_str)).collect::<Vec<_>>().join(" > ")
    };
    Ok((findings.into_iter().map(|it| (hop(&it), it)).collect(), Some(config.node)))
}

fn problems(report: &Report) -> usize {
    report.iter().filter(|it| it.1.grade == Grade::Problem).count()
}

/// Without a config that can be read, the outputter has no settings, and data is JSON.
fn show(flags: &OutputFlags, node: Option<&NodeConfig>, report: &Report) -> Result<(), Failure> {
    let Some(node) = node else {
        let json = sylvite_common::json::Json { escape: sylvite_common::json::Escape::NonAscii, ..Default::default() };
        return output::print(&if flags.names_outputter() { json.dump(&data(report)) } else { lines(report, None) });
    };
    let mut printer = Printer::open(flags, node)?;
    if flags.names_outputter() {
        printer.data(&data(report), None, false);
    } else {
        printer.data_line(&lines(report, Some(printer.palette())));
    }
    printer.flush()
}

fn word(grade: Grade) -> (&'static str, Color) {
    match grade {
        Grade::Ok => ("ok", Color::Green),
        Grade::Note => ("note", Color::Yellow),
        Grade::Problem => ("problem", Color::Red),
    }
}

fn data(report: &Report) -> Value {
    let entry = |(hop, it): &(String, Finding)| {
        map! { "hop" => hop, "grade" => word(it.grade).0, "cause" => &it.cause, "text" => &it.text, "next" => it.next.clone() }
    };
    map! { "ok" => problems(report) == 0, "findings" => report.iter().map(entry).collect::<Value>() }.into()
}

fn lines(report: &Report, palette: Option<Palette>) -> String {
    let mut lines = Vec::new();
    for group in report.chunk_by(|a, b| a.0 == b.0) {
        lines.push(clean(&group[0].0).into_owned());
        for (_, Finding { grade, text, next, .. }) in group {
            let (word, color) = word(*grade);
            let word = format!("{word:<8}");
            lines.push(format!("  {} {}", palette.map_or(word.clone(), |it| it.bold(color, &word)), clean(text)));
            lines.extend(next.iter().map(|next| format!("  {:<8} next: {}", "", clean(next))));
        }
    }
    lines.push(match problems(report) {
        0 => "No problem found.".into(),
        found => format!("{} found.", count(found, "problem")),
    });
    lines.join("\n")
}

impl Flags {
    fn patience(&self) -> Duration {
        self.timeout.min(MAX_TIMEOUT)
    }
}

#[cfg(test)]
mod limits {

    use super::*;

    #[test]
    fn the_timeout() {
        let used = |seconds: &str| <Flags as clap::Parser>::parse_from(["doctor", "-t", seconds]).patience().as_secs();
        assert_eq!(["59", "60", "61"].map(used), [59, 60, 60]);
    }
}
