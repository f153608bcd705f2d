//! `salt-cp`: copies files of this host to minions, in jobs.

mod sources;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use sources::Item;
use sylvite_common::config::MasterConfig;
use sylvite_common::job::Call;
use sylvite_common::target::Target;
use sylvite_common::{Map, MinionId, Value, map};
use sylvite_transport::link::MAX_JOB;
use sylvite_transport::local::{Progress, Publish, Reply, Request};

use crate::failure::{Context, Exit, Failure, code, unexpected_reply};
use crate::flags::{ConfigDir, Invocation, LACKING_IN_CLIENTS, Lacking, LogFlags, seconds, sudo_user};
use crate::login::{Line, LoginFlags};
use crate::output::{OutputFlags, Printer, note};

const USAGE: &str = "salt-cp [OPTIONS] TARGET SOURCE... DEST";

const LACKING: Lacking = &["-R --range", "-H --hosts"];

/// How much of a file one job carries.
const CHUNK: u64 = 1 << 20;

/// Copies files to the minions that match a target. The job cache keeps their content, so use salt:// for large ones.
#[derive(clap::Parser)]
#[command(override_usage = USAGE)]
struct Flags {
    #[arg(hide = true)]
    words: Vec<String>,
    #[command(flatten)]
    config: ConfigDir,
    /// How long a minion has to start each job [default: the `timeout` option]
    #[arg(short, long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Send in parts, with permissions; this takes folders, and files of any size
    #[arg(short = 'C', long)]
    chunked: bool,
    /// Do not compress the parts
    #[arg(short, long)]
    no_compression: bool,
    /// The target is a regular expression over ids
    #[arg(short = 'E', long, group = "kind")]
    pcre: bool,
    /// The target is ids, separated by commas or spaces
    #[arg(short = 'L', long, group = "kind")]
    list: bool,
    /// The target is GRAIN:GLOB
    #[arg(short = 'G', long, group = "kind")]
    grain: bool,
    /// The target is GRAIN:REGEX
    #[arg(short = 'P', long, group = "kind")]
    grain_pcre: bool,
    /// The target is a nodegroup of the master's config
    #[arg(short = 'N', long, group = "kind")]
    nodegroup: bool,
    /// What separates the levels of a key, for -G and -P
    #[arg(long, value_name = "TEXT", default_value = ":", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    delimiter: String,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    login: LoginFlags,
    #[command(flatten)]
    log: LogFlags,
}

struct Copy<'a> {
    line: &'a Line,
    target: Target,
    timeout: Duration,
    has_failed: bool,
}

/// Each minion's return, or why there is none.
type Returns = BTreeMap<MinionId, Value>;

pub fn main(invocation: Invocation) -> Exit {
    let flags: Flags = invocation.parse(&[LACKING, LACKING_IN_CLIENTS]);
    let (target, sources, dest) = match &flags.words[..] {
        [target, sources @ .., dest] if !sources.is_empty() => (flags.target(target.clone()), sources, dest),
        _ => return Err(Failure::usage(format!("name a target, a source and a destination\n\nUsage: {USAGE}"))),
    };
    let config = MasterConfig::load(&flags.config.path())?.config;
    crate::log::start_for_command(&flags.log, &config.node)?;
    let mut printer = Printer::open(&flags.output, &config.node)?;
    let timeout = flags.timeout.filter(|it| !it.is_zero()).unwrap_or(config.timeout);
    crate::block_on(async {
        let mut copy = Copy { line: &flags.login.connect(&config).await?, target, timeout, has_failed: false };
        let returns = match flags.chunked {
            true => copy.in_parts(&sources::walk(sources, dest)?, !flags.no_compression).await?,
            false => copy.whole(sources, dest).await?,
        };
        if returns.is_empty() {
            note("No minions matched the target.");
            return Ok(code::NO_RETURN);
        }
        let returns: Map = returns.into_iter().map(|(id, value)| ((&id).into(), value)).collect();
        printer.data(&returns.into(), None, copy.has_failed);
        printer.flush().map(|()| u8::from(copy.has_failed))
    })
}

impl Flags {
    fn target(&self, expr: String) -> Target {
        let delimiter = self.delimiter.clone();
        match self {
            Self { pcre: true, .. } => Target::Pcre(expr),
            Self { list: true, .. } => Target::List(crate::salt::split_list(&expr)),
            Self { grain: true, .. } => Target::Grain { expr, delimiter },
            Self { grain_pcre: true, .. } => Target::GrainPcre { expr, delimiter },
            Self { nodegroup: true, .. } => Target::Nodegroup(expr),
            _ => Target::Glob(expr),
        }
    }
}

impl Copy<'_> {
    async fn whole(&mut self, sources: &[String], dest: &str) -> Result<Returns, Failure> {
        let files = read_whole(sources)?;
        let call = Call { args: vec![files.into()], kwargs: map! { "dest" => dest }, ..Call::new("cp.recv") };
        self.run(self.target.clone(), call).await
    }

    async fn in_parts(&mut self, items: &[Item], compress: bool) -> Result<Returns, Failure> {
        let mut all = BTreeMap::<_, Map>::new();
        for item in items {
            for (id, value) in self.send(item, compress).await? {
                all.entry(id).or_default().insert((&item.dest).into(), value);
            }
        }
        Ok(all.into_iter().map(|(id, files)| (id, files.into())).collect())
    }

    /// Each part goes only to those who have taken all before it, so that no file is left with a gap.
    async fn send(&mut self, item: &Item, compress: bool) -> Result<Returns, Failure> {
        // By name, since Salt's minion would take Base64 that ends in `=` for a named argument.
        let call = |mut kwargs: Map| {
            kwargs.insert("dest".into(), (&item.dest).into());
            Call { kwargs, ..Call::new("cp.recv_chunked") }
        };
        let Some(mode) = item.mode else { return self.run(self.target.clone(), call(map! { "chunk" => () })).await };
        let unreadable = format!("cannot read {}", item.source.display());
        let (file, mut returns) = (File::open(&item.source).context(&unreadable)?, Returns::new());
        let mut target = self.target.clone();
        loop {
            let (mut data, append) = (Vec::new(), !returns.is_empty());
            let is_last = ((&file).take(CHUNK).read_to_end(&mut data).context(&unreadable)? as u64) < CHUNK;
            if compress {
                let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
                data = encoder.write_all(&data).and_then(|()| encoder.finish())?;
            }
            let part =
                map! { "chunk" => STANDARD.encode(data), "append" => append, "compressed" => compress, "mode" => mode };
            let latest = self.run(target, call(part)).await?;
            let sound: BTreeSet<_> =
                latest.iter().filter(|it| *it.1 == true.into()).map(|it| it.0.to_string()).collect();
            returns.extend(latest);
            if is_last || sound.is_empty() {
                return Ok(returns);
            }
            target = Target::List(sound.into_iter().collect());
        }
    }

    async fn run(&mut self, target: Target, call: Call) -> Result<Returns, Failure> {
        let publish = Publish { sudo_user: sudo_user(), ..Publish::new(target, vec![call], self.timeout) };
        let (mut client, mut returns) = (self.line.request(&Request::Publish(publish)).await?, Returns::new());
        loop {
            match client.next().await? {
                Reply::Job(Progress::Returns(all)) => {
                    for (id, outcome) in all.into_iter().filter_map(|mut it| Some((it.id, it.outcomes.pop()?))) {
                        self.has_failed |= outcome.retcode != 0;
                        returns.insert(id, outcome.value.unpack());
                    }
                }
                Reply::Job(Progress::Missing { ids, why }) => {
                    self.has_failed = true;
                    returns.extend(ids.into_iter().map(|id| (id, why.message().into())));
                }
                Reply::Job(Progress::Done) => return Ok(returns),
                Reply::Job(_) => {}
                _ => return Err(unexpected_reply()),
            }
        }
    }
}

fn read_whole(sources: &[String]) -> Result<Map, Failure> {
    let (mut files, mut size) = (Map::new(), 0);
    for source in sources {
        let status = sources::status(source.as_ref())?;
        size += status.len();
        if !status.is_file() {
            return Err(Failure::new(format!("{source} is not an ordinary file; --chunked copies folders")));
        } else if size > MAX_JOB as u64 {
            return Err(Failure::new(format!("more than {} MiB needs --chunked", MAX_JOB >> 20)));
        }
        let content = String::from_utf8(fs::read(source).context(format_args!("cannot read {source}"))?);
        files.insert(source.into(), content.map_or_else(|it| Value::Bytes(it.into_bytes()), Value::from));
    }
    Ok(files)
}

#[cfg(test)]
mod limits {
    use sylvite_common::testing::up_to;

    use super::*;

    #[test]
    fn files_that_are_not_chunked() {
        let files = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        up_to(16 << 20, |n| {
            files.iter().zip([1, n - 1]).for_each(|(file, len)| file.as_file().set_len(len as u64).unwrap());
            read_whole(&files.each_ref().map(|it| it.path().display().to_string())).is_ok()
        });
    }
}
