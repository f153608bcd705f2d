//! The command line of `salt`, and the request that it stands for.

use std::time::Duration;

use sylvite_api::wish::Usual;
use sylvite_common::config::MasterConfig;
use sylvite_common::function::{parse_args, parse_value};
use sylvite_common::id::Epoch;
use sylvite_common::job::Call;
use sylvite_common::target::Target;
use sylvite_transport::local::{Batch, BatchSize, Holding, Publish};

use crate::failure::{Failure, code};
use crate::flags::{ConfigDir, Lacking, LogFlags, NoParse, seconds, sudo_user};
use crate::output::OutputFlags;

const USAGE: &str = "salt [OPTIONS] TARGET FUNCTION [ARGUMENTS]...";

pub const LACKING: Lacking = &[
    "-R --range",
    "-H --hosts",
    "-p --progress",
    "--return=",
    "--return_config=",
    "--return_kwargs=",
    "--module-executors=",
    "--executor-opts=",
    "--args-stdin",
    "--start-event",
    "--config-dump",
];

/// Runs a function on the minions that match a target, and prints each return as it arrives.
#[derive(clap::Parser)]
#[command(override_usage = USAGE)]
pub struct Flags {
    #[arg(hide = true)]
    words: Vec<String>,
    #[command(flatten)]
    pub config: ConfigDir,
    /// How long a minion has to start the job; one that has started is waited for [default: the `timeout` option]
    #[arg(short, long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Print the job's id and leave
    #[arg(long = "async", conflicts_with_all = ["batch", "follow", "group", "all_at_once"])]
    pub detach: bool,
    /// Run on this many of the matches, chosen at random
    #[arg(long, value_name = "N")]
    subset: Option<usize>,
    /// What stands between the arguments of `f1,f2`
    #[arg(long, value_name = "TEXT", default_value = ",", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    args_separator: String,
    #[command(flatten)]
    parsing: NoParse,
    /// Data to keep with the job
    #[arg(long, value_name = "YAML")]
    metadata: Option<String>,
    /// Show the documentation of a function or module, or of all
    #[arg(short, long, alias = "documentation")]
    doc: bool,

    #[command(flatten)]
    kind: TargetKind,
    /// What separates the levels of a key, for -G, -P, -I and -J
    #[arg(long, value_name = "TEXT", default_value = ":", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    delimiter: String,
    /// List the minions that match, and run nothing
    #[arg(long)]
    pub preview_target: bool,

    /// Run on this many minions at a time, or on this percentage of them
    #[arg(short, long, alias = "batch-size", value_name = "N[%]", help_heading = "Batches")]
    pub batch: Option<BatchSize>,
    /// Wait this long after a minion returns before the next starts
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Batches")]
    batch_wait: Option<Duration>,
    /// Use batches if at least this many minions match
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true, help_heading = "Batches")]
    batch_safe_limit: usize,
    /// The size of those batches
    #[arg(long, value_name = "N[%]", default_value = "8", help_heading = "Batches")]
    batch_safe_size: BatchSize,
    /// Start no more minions once one has failed
    #[arg(long, help_heading = "Batches")]
    failhard: bool,

    /// Hold the job for minions that cannot be reached, for this long: 90s, 15m, 24h or 7d
    #[arg(long, value_name = "DURATION", value_parser = span, conflicts_with_all = ["batch", "subset", "batch_safe_limit"], help_heading = "Held jobs")]
    deliver_within: Option<Duration>,
    /// Take the place of your held jobs that were sent with the same NAME
    #[arg(long, value_name = "NAME", requires = "deliver_within", help_heading = "Held jobs")]
    replace: Option<String>,
    #[command(flatten)]
    pub show: Show,
    #[command(flatten)]
    pub output: OutputFlags,
    #[command(flatten)]
    pub login: crate::login::LoginFlags,
    #[command(flatten)]
    pub log: LogFlags,
}

#[derive(clap::Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Target (by default a glob over ids)")]
struct TargetKind {
    /// A regular expression over ids
    #[arg(short = 'E', long)]
    pcre: bool,
    /// Ids, separated by commas or spaces
    #[arg(short = 'L', long)]
    list: bool,
    /// GRAIN:GLOB
    #[arg(short = 'G', long)]
    grain: bool,
    /// GRAIN:REGEX
    #[arg(short = 'P', long)]
    grain_pcre: bool,
    /// KEY:GLOB, in the pillar
    #[arg(short = 'I', long)]
    pillar: bool,
    /// KEY:REGEX, in the pillar
    #[arg(short = 'J', long)]
    pillar_pcre: bool,
    /// An address or a subnet
    #[arg(short = 'S', long)]
    ipcidr: bool,
    /// A nodegroup of the master's config
    #[arg(short = 'N', long)]
    nodegroup: bool,
    /// Several matchers, joined by and, or and not
    #[arg(short = 'C', long)]
    compound: bool,
    /// Every minion behind the syndics that match a glob
    #[arg(long)]
    behind: bool,
}

#[derive(Clone, Copy, Default, clap::Args)]
#[command(next_help_heading = "Returns")]
pub struct Show {
    /// Print all returns as one document at the end
    #[arg(short = 's', long = "static")]
    pub all_at_once: bool,
    /// Print each distinct return once, with the minions that gave it
    #[arg(long)]
    pub group: bool,
    /// Print the output of commands while they run
    #[arg(long)]
    pub follow: bool,
    /// Announce the job, and name the minions in the summary
    #[arg(short, long)]
    pub verbose: bool,
    /// Print the job's id first
    #[arg(long)]
    pub show_jid: bool,
    /// End with the number of minions that returned, failed and are missing
    #[arg(long)]
    pub summary: bool,
    /// Leave out the minions that did not return
    #[arg(long, overrides_with = "show_timeout")]
    pub hide_timeout: bool,
    /// Show them, which is the default
    #[arg(long, overrides_with = "hide_timeout")]
    show_timeout: bool,
}

impl Show {
    pub fn or_configured(self, config: &MasterConfig) -> Self {
        Self {
            show_jid: self.show_jid || config.show_jid,
            summary: self.summary || config.cli_summary,
            hide_timeout: self.hide_timeout || !(self.show_timeout || config.show_timeout),
            ..self
        }
    }
}

impl Flags {
    pub fn target(&self) -> Result<Target, Failure> {
        let everyone = || self.doc.then(|| "*".to_owned());
        let expr = self.words.first().cloned().or_else(everyone).ok_or_else(|| incomplete("name a target"))?;
        let delimiter = self.delimiter.clone();
        Ok(match self.kind {
            TargetKind { pcre: true, .. } => Target::Pcre(expr),
            TargetKind { list: true, .. } => Target::List(split_list(&expr)),
            TargetKind { grain: true, .. } => Target::Grain { expr, delimiter },
            TargetKind { pillar: true, .. } => Target::Pillar { expr, delimiter },
            TargetKind { pillar_pcre: true, .. } => Target::PillarPcre { expr, delimiter },
            TargetKind { grain_pcre: true, .. } => Target::GrainPcre { expr, delimiter },
            TargetKind { ipcidr: true, .. } => Target::Ipcidr(expr),
            TargetKind { nodegroup: true, .. } => Target::Nodegroup(expr),
            TargetKind { compound: true, .. } => Target::Compound(expr),
            TargetKind { behind: true, .. } => Target::Behind(expr),
            _ => Target::Glob(expr),
        })
    }

    pub fn publish(&self, usual: Usual) -> Result<Publish, Failure> {
        let timeout = self.timeout.filter(|it| !it.is_zero()).unwrap_or(usual.timeout);
        let batch = self.pacing(usual);
        Ok(Publish {
            wait: !self.detach,
            follow: self.show.follow,
            subset: self.subset.filter(|&size| size > 0),
            metadata: self.metadata.as_deref().map(parse_value),
            sudo_user: sudo_user(),
            hold: self.deliver_within.map(|within| Holding { within, name: self.replace.clone() }),
            series: batch.is_some().then(Epoch::random),
            batch,
            ..Publish::new(self.target()?, self.calls()?, timeout)
        })
    }

    fn pacing(&self, usual: Usual) -> Option<Batch> {
        let safe = (self.batch_safe_limit > 1).then_some((self.batch_safe_size, self.batch_safe_limit));
        let (size, from) = self.batch.map(|size| (size, 0)).or(safe)?;
        Some(Batch { size, from, wait: self.batch_wait.unwrap_or_default(), failhard: self.failhard || usual.failhard })
    }

    fn calls(&self) -> Result<Vec<Call>, Failure> {
        let call = |fun: &str, words: &[String]| parse_args(fun, words, &self.parsing.no_parse);
        match self.words.get(1..).unwrap_or_default() {
            [fun, words @ ..] if self.doc && fun == "sys.doc" => Ok(vec![call(fun, words)]),
            words if self.doc => Ok(vec![call("sys.doc", words)]),
            [] => Err(incomplete("name a function")),
            [fun, words @ ..] if !fun.contains(',') => Ok(vec![call(fun, words)]),
            [funs, words @ ..] => {
                let (funs, separator) = (funs.split(',').collect::<Vec<_>>(), &self.args_separator);
                let lists = split_arguments(words, separator, funs.len());
                if lists.len() != funs.len() {
                    let (wanted, found) = (funs.len() - 1, lists.len() - 1);
                    let why =
                        format!("these functions need {wanted} `{separator}` between their arguments, not {found}");
                    return Err(incomplete(&why));
                }
                Ok(funs.iter().zip(&lists).map(|(fun, words)| call(fun, words)).collect())
            }
        }
    }
}

/// A number with a unit, or seconds.
fn span(text: &str) -> Result<Duration, String> {
    let units = [("s", 1.0), ("m", 60.0), ("h", 3600.0), ("d", 86_400.0), ("", 1.0)];
    let seconds = units.into_iter().find_map(|(unit, size)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * size));
    let span = seconds.and_then(|it| Duration::try_from_secs_f64(it).ok()).filter(|it| !it.is_zero());
    span.ok_or_else(|| "it must be a time such as 90s, 15m, 24h or 7d".into())
}

fn incomplete(why: &str) -> Failure {
    Failure::with_code(code::INCOMPLETE, format!("{why}\n\nUsage: {USAGE}"))
}

pub fn split_list(text: &str) -> Vec<String> {
    let ids: Vec<_> = if text.contains(',') { text.split(',').collect() } else { text.split_whitespace().collect() };
    ids.into_iter().map(str::trim).filter(|id| !id.is_empty()).map(String::from).collect()
}

/// Separators that stand alone divide the words if there is the right number of them; if not, those in words count too.
fn split_arguments(words: &[String], separator: &str, wanted: usize) -> Vec<Vec<String>> {
    let by_word: Vec<_> = words.split(|word| word == separator).map(<[_]>::to_vec).collect();
    if by_word.len() == wanted {
        return by_word;
    }
    let (mut lists, mut current) = (Vec::new(), Vec::new());
    for word in words {
        for (index, part) in word.split(separator).enumerate() {
            if index > 0 {
                lists.push(std::mem::take(&mut current));
            }
            current.extend((!part.is_empty() || word.is_empty()).then(|| part.to_owned()));
        }
    }
    lists.push(current);
    lists
}

#[cfg(test)]
mod tests {
    use sylvite_api::wish::Wish;
    use sylvite_common::Value;

    use super::*;
    use crate::flags::Invocation;

    fn flags(line: &str) -> Flags {
        Invocation::new("sylvite", "salt", line.split(' ').map(Into::into).collect()).parse(&[LACKING])
    }

    fn publish(line: &str) -> Result<Publish, Failure> {
        flags(line).publish(Usual { timeout: Duration::from_secs(5), failhard: false })
    }

    #[track_caller]
    fn check_calls(line: &str, expected: &str) {
        let calls = publish(line).unwrap().calls;
        let calls: Value = calls.iter().map(|call| vec![Value::from(&call.fun), call.arg()]).collect();
        assert_eq!(calls.py_repr(), expected);
    }

    #[test]
    fn flags_stand_anywhere_and_may_be_cut_short() {
        let publish = publish("os|Deb* --time 2 test.arg -G -5 --delim=| --batch-size 10% --failh -t3").unwrap();
        assert_eq!(publish.target, Target::Grain { expr: "os|Deb*".into(), delimiter: "|".into() });
        assert_eq!((publish.timeout.as_secs(), &publish.calls[0].args[..]), (3, &[Value::from(-5)][..]));
        assert!(matches!(publish.batch, Some(Batch { size: BatchSize::Percent(10.0), from: 0, failhard: true, .. })));
    }

    #[test]
    fn several_functions_share_out_the_arguments() {
        check_calls("* f,g a,b , c", "[['f', ['a,b']], ['g', ['c']]]");
        check_calls("* f,g,h a,,c", "[['f', ['a']], ['g', []], ['h', ['c']]]");
        check_calls("* f,g --args-separator=+ + 1,2", "[['f', []], ['g', ['1,2']]]");
        check_calls("* f a,b -- --out", "[['f', ['a,b', '--out']]]");
        check_calls("* -d test.ping", "[['sys.doc', ['test.ping']]]");
        for incomplete in ["*", "* f,g a", "* f,g a,b,c"] {
            assert_eq!(publish(incomplete).unwrap_err().code, code::INCOMPLETE);
        }
    }

    #[test]
    fn a_batch_is_never_empty() {
        assert_eq!(("3".parse(), "%2.5".parse()), (Ok(BatchSize::Count(3)), Ok(BatchSize::Percent(2.5))));
        assert!(["0", "0%", "-1", "nan%", "x", ""].iter().all(|bad| bad.parse::<BatchSize>().is_err()));
    }

    #[test]
    fn the_masters_failhard_stops_a_batch_of_salt_and_of_a_program() {
        let dir = tempfile::tempdir().unwrap();
        for (options, stops) in [("failhard: True", true), ("", false)] {
            std::fs::write(dir.path().join("master"), options).unwrap();
            let usual = Usual::of(&MasterConfig::load(dir.path()).unwrap().config);
            let wished = |more: &str| {
                let wish = format!(r#"{{"client": "local", "tgt": "*", "batch": "1"{more}}}"#);
                serde_json::from_str::<Wish>(&wish).unwrap().publish(usual).unwrap()
            };
            let all = [flags("-b 1 * f").publish(usual).unwrap(), wished(""), wished(r#", "failhard": false"#)];
            assert_eq!(all.map(|it| it.batch.unwrap().failhard), [stops, stops, false], "{options}");
        }
    }
}
