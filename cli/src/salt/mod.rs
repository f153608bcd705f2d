//! `salt`: sends a job to the master and shows its course.

mod flags;
mod follow;
mod gathered;
mod meter;
mod resume;
mod tally;
mod view;

use flags::Flags;
pub use flags::split_list;
use meter::Meter;
use sylvite_api::wish::Usual;
use sylvite_common::config::MasterConfig;
use sylvite_common::target::Target;
use sylvite_common::{MinionId, Value};
use sylvite_transport::local::{Progress, Publish, Reply, Request};
use tokio::signal::unix::{SignalKind, signal};
use view::View;

use crate::failure::{Exit, Failure, code, unexpected_reply};
use crate::flags::{Invocation, LACKING_IN_CLIENTS};
use crate::login::Line;
use crate::output::{Printer, note};

pub fn main(invocation: Invocation) -> Exit {
    let flags: Flags = invocation.parse(&[flags::LACKING, LACKING_IN_CLIENTS]);
    let target = flags.target()?;
    let config = MasterConfig::load(&flags.config.path())?.config;
    crate::log::start_for_command(&flags.log, &config.node)?;
    let printer = Printer::open(&flags.output, &config.node)?;
    crate::block_on(async {
        let line = &flags.login.connect_by_any_token(&config).await?;
        if flags.preview_target {
            return show_matches(&matches(line, target).await?, printer);
        }
        let mut publish = flags.publish(Usual::of(&config))?;
        if let Some(safe) = publish.batch.as_ref().filter(|_| flags.detach) {
            // The safe limit outranks --async, as in Salt, because somebody has to stay with a batch.
            publish.wait = matches(line, target).await?.len() >= safe.from;
            publish.batch.take_if(|_| !publish.wait);
        }
        let view = View::new(flags.show.or_configured(&config), &publish, printer);
        run(line, publish, view).await
    })
}

async fn matches(line: &Line, target: Target) -> Result<Vec<MinionId>, Failure> {
    match line.ask(&Request::Preview(target)).await?.0 {
        Reply::Minions(ids) => Ok(ids),
        _ => Err(unexpected_reply()),
    }
}

fn show_matches(ids: &[MinionId], mut printer: Printer) -> Exit {
    printer.data(&ids.iter().collect::<Value>(), None, false);
    printer.flush()?;
    Ok(if ids.is_empty() { view::no_return() } else { code::OK })
}

async fn run(line: &Line, publish: Publish, mut view: View) -> Exit {
    tracing::debug!("Sending a job for {:?} to the master at {}", publish.target, line.sock_dir.display());
    // Without a reader the job's exit code still counts, and a batch must go on. Only a follower has no reason to stay.
    let leaves_with_reader = publish.follow && publish.batch.is_none();
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut client = resume::Replies::start(line, publish).await?;
    let mut meter = Meter::new(view.streams());
    let end = loop {
        let progress = tokio::select! {
            biased;
            _ = interrupt.recv() => break Err(Failure::with_code(code::INTERRUPTED, "interrupted")),
            () = meter.draw() => continue,
            reply = client.next() => match reply {
                Ok(Reply::Job(Progress::Done)) => break Ok(()),
                Ok(Reply::Job(progress)) => progress,
                Ok(_) => break Err(unexpected_reply()),
                Err(error) => break Err(line.explained(error).into()),
            },
        };
        meter.count(&progress);
        view.show(progress);
        if view.printer.is_pending() {
            meter.hide_for(|| view.printer.flush())?;
        }
        if leaves_with_reader && view.printer.is_closed() {
            return Ok(code::OK);
        }
    };
    drop(meter);
    match end {
        Ok(()) => view.finish(),
        Err(failure) => {
            let hint = view.abandon()?;
            let code = failure.report();
            hint.inspect(|hint| note(hint));
            Ok(code)
        }
    }
}
