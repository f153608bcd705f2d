//! Commands in containers, and what containers print.

use std::time::Instant;

use sylvite_common::function::{Function, Kwargs, Reply, Result, Unsupported};
use sylvite_common::{Map, Value, functions, map};
use sylvite_macros::{FromArgs, function};
use sylvite_render::Place;

use crate::containers::attachments::Attachments;
use crate::containers::container::Container;
use crate::containers::definition::Definition;
use crate::containers::engine::{Engine, LONG, Request, at, text};
use crate::containers::{image, values};

pub const FUNCTIONS: &[Function] = functions![logs, run, run_all, run_container];

const STDERR: u8 = 2;

#[derive(FromArgs)]
struct Exec {
    name: String,
    cmd: String,
    _exec_driver: Option<Unsupported>,
    _stdin: Option<Unsupported>,
    /// A line that needs a shell is given to the container's /bin/sh. False only splits it into words.
    #[default(true)]
    python_shell: bool,
    /// Nothing of it is logged.
    _output_loglevel: Option<String>,
    #[default(false)]
    ignore_retcode: bool,
    /// The command always has the container's environment.
    _keep_env: Option<Value>,
}

/// What was printed, in pieces that each have the number of their stream.
struct Printed(Vec<(u8, Vec<u8>)>);

/// Returns what a container has printed.
#[function("docker.logs", example = "salt '*' docker.logs web tail=20", read_only)]
fn logs(
    place: &Place,
    name: String,
    #[named]
    #[default(true)]
    stdout: bool,
    #[named]
    #[default(true)]
    stderr: bool,
    #[named]
    #[default(false)]
    timestamps: bool,
    /// The number of lines from the end, or `all`.
    #[named]
    tail: Option<String>,
    /// In seconds since 1970.
    #[named]
    since: Option<u64>,
) -> Result<String> {
    let container = Container::require(&Engine::new(place)?, &name)?;
    let request = log_of(&container, stdout, stderr)?.query("timestamps", Some(timestamps));
    Ok(Printed::of(request.query("tail", tail).query("since", since))?.text(|_| true))
}

/// Runs a command in a running container, and returns what it prints.
#[function("docker.run", example = "salt '*' docker.run web 'nginx -t'")]
fn run(place: &Place, #[flatten(name, cmd)] exec: Exec) -> Result<Reply> {
    let (printed, code) = exec.run(place)?;
    Ok(exec.reply(printed.text(|_| true).trim_end().into(), code))
}

/// As `docker.run`, but returns `retcode`, `stdout` and `stderr`.
#[function("docker.run_all", example = "salt '*' docker.run_all web 'nginx -t'")]
fn run_all(place: &Place, #[flatten(name, cmd)] exec: Exec) -> Result<Reply> {
    let (printed, code) = exec.run(place)?;
    let [stdout, stderr] = [false, true].map(|is_error| printed.text(|stream| (stream == STDERR) == is_error));
    Ok(exec
        .reply(map! { "retcode" => code, "stdout" => stdout.trim_end(), "stderr" => stderr.trim_end() }.into(), code))
}

/// Makes a container and runs it to its end. Returns its `Id`, `Name`, `Logs` and `ExitCode`.
#[function(
    "docker.run_container",
    example = "salt '*' docker.run_container busybox command='uname -r' auto_remove=True"
)]
fn run_container(
    place: &Place,
    image: String,
    name: Option<String>,
    /// Starts it and returns.
    #[named]
    #[default(false)]
    bg: bool,
    #[named] networks: Option<Attachments>,
    /// Those of the state `docker_container.running`.
    settings: Kwargs,
) -> Result<Map> {
    let (engine, start) = (Engine::new(place)?, Instant::now());
    let mut body = Definition::read(settings.0)?.body(name.as_deref().unwrap_or_default(), &image);
    // The engine would remove it before its log could be read.
    let removes = !bg && body.get("HostConfig").is_some_and(|host| at(host, &["AutoRemove"]).is_truthy());
    if removes {
        sylvite_common::value::merge(&mut body, map! { "HostConfig" => map! { "AutoRemove" => false } });
    }
    if image::find(&engine, &image)?.is_none() {
        image::pull(&engine, &image)?;
    }
    let container = Container::create(&engine, name.as_deref(), body)?;
    let started = networks.map_or(Ok(()), |it| it.mend(&container)).and_then(|()| container.order("start", None));
    let ended = started.and_then(|()| if bg { Ok(Map::new()) } else { ending(&container) });
    if removes {
        container.remove(true, true)?;
    }
    let made =
        map! { "Id" => container.id(), "Name" => container.name(), "Time_Elapsed" => start.elapsed().as_secs_f64() };
    Ok(made.into_iter().chain(ended?).collect())
}

fn ending(container: &Container) -> Result<Map> {
    let waited = container.engine.post(&["containers", container.id(), "wait"])?.timeout(LONG).send()?;
    Ok(
        map! { "Logs" => Printed::of(log_of(container, true, true)?)?.text(|_| true), "ExitCode" => at(&waited, &["StatusCode"]).clone() },
    )
}

fn log_of(container: &Container, stdout: bool, stderr: bool) -> Result<Request<'_>> {
    Ok(container
        .engine
        .get(&["containers", container.id(), "logs"])?
        .query("stdout", Some(stdout))
        .query("stderr", Some(stderr)))
}

impl Exec {
    fn run(&self, place: &Place) -> Result<(Printed, i32)> {
        let (engine, line) = (Engine::new(place)?, self.cmd.as_str());
        // Many images have no shell.
        let words = match self.python_shell && line.contains(|it| "|&;<>()$`*?[~#\n".contains(it)) {
            true => vec!["/bin/sh", "-c", line].into(),
            false => values::words(line.into()).map_err(|why| format!("Argument 'cmd' {why}"))?,
        };
        let wish = map! { "Cmd" => words, "AttachStdout" => true, "AttachStderr" => true };
        let made = engine.post(&["containers", &self.name, "exec"])?.body(wish).send()?;
        let id = text(&made, &["Id"]);
        let printed = Printed::of(engine.post(&["exec", id, "start"])?.body(map! { "Detach" => false }).timeout(LONG))?;
        let code = at(&engine.get(&["exec", id, "json"])?.send()?, &["ExitCode"]).as_int();
        Ok((printed, code.and_then(|it| it.try_into().ok()).ok_or("The command closed its output and runs on")?))
    }

    fn reply(&self, value: Value, code: i32) -> Reply {
        Reply::new(value, if self.ignore_retcode { 0 } else { code })
    }
}

impl Printed {
    /// What has a terminal comes as it is, and anything else in frames.
    fn of(request: Request) -> Result<Self> {
        let (bytes, mut pieces) = (request.bytes()?, Vec::new());
        let mut rest = &bytes[..];
        while let Some((&[stream @ 0..=3, 0, 0, 0, a, b, c, d], after)) = rest.split_first_chunk() {
            let (piece, after) = after.split_at((u32::from_be_bytes([a, b, c, d]) as usize).min(after.len()));
            pieces.push((stream, piece.to_vec()));
            rest = after;
        }
        pieces.push((1, rest.to_vec()));
        Ok(Self(pieces))
    }

    fn text(&self, is_wanted: impl Fn(u8) -> bool) -> String {
        let bytes: Vec<u8> = self.0.iter().filter(|it| is_wanted(it.0)).flat_map(|it| &it.1).copied().collect();
        String::from_utf8_lossy(&bytes).into()
    }
}
