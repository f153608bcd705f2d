//! This master as a branch of the one above. The syndic holds the connection and passes its frames through.

mod feed;

use std::sync::Arc;
use std::time::Duration;

use crate::errands::Forwarded;
use bytes::Bytes;
use feed::Feed;
use sylvite_common::entry::Origin;
use sylvite_topology::Selection;
use sylvite_transport::link::{Dispatch, Down, Incoming, Link, LinkError, Side, Terms, Time, Up, decode_job};
use tokio::net::UnixStream;
use tokio::sync::Notify;

use crate::core::{Audience, Inbox, Launch, Sink, mailbox};
use crate::files::Asked;
use crate::master::Master;
use crate::survey;

/// How long after one batch the next is made, so that entries can share it. The last return of a job does not wait.
const LINGER: Duration = Duration::from_millis(2);

/// The size of one batch of the journal or the census, and how much may be queued before the next is made.
const BATCH_BYTES: usize = 256 << 10;

pub(crate) async fn serve(master: Arc<Master>, stream: UnixStream, terms: Terms) {
    let hurry = Arc::new(Notify::new());
    let result = async { Uplink::open(&master, &hurry, Link::new(stream, terms, Side::Lower)).await?.serve().await };
    match result.await {
        Err(error @ LinkError::Refused(_)) => tracing::error!("refused the link to the master above: {error}"),
        Err(error) => tracing::warn!("lost the link to the master above: {error}"),
        Ok(()) => tracing::warn!("another syndic has taken over the link to the master above"),
    }
    master.with(|core| core.detach_uplink(&hurry));
}

struct Uplink<'a> {
    master: &'a Arc<Master>,
    hurry: &'a Arc<Notify>,
    link: Link<UnixStream>,
    feed: Feed,
    /// What is said in passing, ahead of the journal.
    sink: Sink<Up>,
    inbox: Inbox<Up>,
    census_complete: bool,
    last_round: tokio::time::Instant,
    files: Asked,
    errands: Forwarded,
}

impl<'a> Uplink<'a> {
    async fn open(
        master: &'a Arc<Master>,
        hurry: &'a Arc<Notify>,
        mut link: Link<UnixStream>,
    ) -> Result<Self, LinkError> {
        let Incoming::Message(Down::Above(above), _) = link.next().await? else {
            return Err(LinkError::Protocol("it did not start by saying who is above"));
        };
        let cursor = master.with(|core| core.attach_uplink(hurry, above))?;
        link.send(&Up::Journal(master.journal.epoch()))?;
        let (sink, inbox) = mailbox();
        tracing::info!("linked to the master above");
        hurry.notify_one();
        let files = master.files.line.attach();
        tokio::spawn(master.clone().survey_files_above());
        let (feed, errands) = (Feed::new(cursor, master.config.events.forwarded.clone()), master.upward.attach());
        Ok(Self {
            master,
            hurry,
            link,
            feed,
            sink,
            inbox,
            census_complete: false,
            last_round: tokio::time::Instant::now(),
            files,
            errands,
        })
    }

    /// Returns without an error when another uplink has taken this one's place.
    async fn serve(&mut self) -> Result<(), LinkError> {
        let mut send_at = None;
        loop {
            let can_send = self.link.queued_in_order() < BATCH_BYTES;
            if !can_send {
                self.link.report_drain();
            }
            let can_read = can_send && self.feed.has_room();
            tokio::select! {
                incoming = self.link.next() => match incoming? {
                    Incoming::Message(message, body) => self.handle(message, body)?,
                    Incoming::Drained => {}
                },
                () = self.hurry.notified(), if can_send => {
                    send_at = None;
                    if !self.send_round().await? {
                        return Ok(());
                    }
                }
                Some(request) = self.files.next() => self.link.send(&request)?,
                Some(errand) = self.errands.next(), if can_send => {
                    self.send_census()?;
                    self.link.send(&errand)?;
                }
                Some(message) = self.inbox.next(), if can_send => {
                    self.send_census()?;
                    self.say(&message)?;
                }
                () = self.master.journal.grown_past(self.feed.read()), if can_read && send_at.is_none() => {
                    send_at = Some(self.last_round + LINGER);
                    if self.last_round.elapsed() >= LINGER {
                        self.hurry.notify_one();
                    }
                }
                () = async { tokio::time::sleep_until(send_at.unwrap_or_else(tokio::time::Instant::now)).await },
                    if send_at.is_some() =>
                {
                    send_at = None;
                    self.hurry.notify_one();
                }
            }
        }
    }

    /// One batch of each kind. What led to an entry was queued before it, and so is sent before it.
    /// Returns whether this is still the uplink.
    async fn send_round(&mut self) -> Result<bool, LinkError> {
        let head = self.master.journal.head();
        self.last_round = tokio::time::Instant::now();
        if !self.send_census()? {
            return Ok(false);
        }
        while let Some(message) = self.inbox.try_next() {
            self.say(&message)?;
        }
        if self.feed.has_room() && self.feed.read() < head {
            let read = self.master.journal.read(self.feed.read(), head, BATCH_BYTES).await;
            let (records, read) = read.map_err(std::io::Error::other)?;
            for (delivery, is_loose) in self.feed.handle_records(&records, read) {
                let (seq, message) = (delivery.seq, Up::Deliver(delivery));
                let sent =
                    if is_loose { self.link.send_loose(&message, Bytes::new()) } else { self.link.send(&message) };
                // What no link can carry must not hold up all that comes after it.
                if let Err(error) = sent {
                    tracing::error!("part of the journal stays in this region: {error}");
                    self.feed.handle_ack(seq);
                }
            }
            self.save_cursor();
            if read < head {
                self.hurry.notify_one();
            }
        }
        Ok(true)
    }

    /// Returns whether this is still the uplink. The core hurries it for as long as there is more to tell.
    fn send_census(&mut self) -> Result<bool, LinkError> {
        let polled = self.master.with(|core| {
            core.is_uplink(self.hurry).then(|| (core.census.poll_changes(BATCH_BYTES), core.census.has_untold()))
        });
        let Some((changes, has_more)) = polled else { return Ok(false) };
        if !changes.is_empty() {
            self.link.send(&Up::Census(changes))?;
        }
        if !has_more && !std::mem::replace(&mut self.census_complete, true) {
            self.link.send(&Up::CensusComplete)?;
        }
        Ok(true)
    }

    fn say(&mut self, message: &Up) -> Result<(), LinkError> {
        match message {
            Up::Answer { .. } => self.link.send_loose(message, Bytes::new()),
            _ => self.link.send(message),
        }
    }

    fn save_cursor(&self) {
        self.master.with(|core| core.is_uplink(self.hurry).then(|| core.set_cursor(self.feed.cursor())));
    }

    fn handle(&mut self, message: Down, body: Bytes) -> Result<(), LinkError> {
        match message {
            Down::Job(dispatch) => self.relay(dispatch, body)?,
            Down::Ack(seqs) => {
                seqs.into_iter().for_each(|seq| self.feed.handle_ack(seq));
                self.save_cursor();
            }
            Down::Pillar { .. } | Down::Assign(_) | Down::Lease { .. } => {
                return Err(LinkError::Protocol("it sent a message that is not for a syndic"));
            }
            Down::File { number, answer } => self.files.handle_answer(number, *answer),
            Down::Errand { number, answer } => self.errands.handle_answer(number, *answer),
            Down::Above(above) => self.master.with(|core| core.handle_above(above))?,
            Down::Ask { number, within, question } => {
                let (master, sink) = (self.master.clone(), self.sink.clone());
                tokio::spawn(async move {
                    sink.send(Up::Answer { number, answer: survey::answer(&master, question, within).await });
                });
            }
        }
        Ok(())
    }

    /// A job that cannot be taken gets no answer, and the master above says so when its time is up.
    fn relay(&self, Dispatch { deadline, path, only }: Dispatch, body: Bytes) -> Result<(), LinkError> {
        let job = Arc::new(decode_job(&body)?);
        let launch = || {
            if Time::now() >= deadline {
                return Err("it came after its deadline".to_owned());
            }
            let matcher = job.target.compile().map_err(|error| error.to_string())?;
            let selection = Selection { matcher: &matcher, above: &path, only: only.as_deref() };
            let audience = Audience::Above(self.sink.clone());
            let checked = match self.master.admit_from_above(&job, selection) {
                Ok(checked) => checked,
                Err(why) => {
                    self.master.with(|core| core.refuse_job(job.clone(), selection, audience, &why));
                    return Ok(None);
                }
            };
            let selection = Selection { only: checked.as_deref().or(selection.only), ..selection };
            self.master.launch(Launch { job: job.clone(), body, selection, deadline, origin: Origin::Above, audience })
        };
        if let Err(why) = launch() {
            tracing::warn!("job {} from the master above is not run: {why}", job.jid);
        }
        Ok(())
    }
}
