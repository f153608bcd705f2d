//! This master as a branch of the one above. The syndic holds the connection and passes its frames through.

mod express;
mod feed;
mod ranked;

use std::sync::Arc;
use std::time::Duration;

use crate::errands::Forwarded;
use bytes::Bytes;
use express::Express;
use feed::Feed;
pub(crate) use ranked::Ranked;
use sylvite_common::entry::Origin;
use sylvite_store::Seq;
use sylvite_topology::Selection;
use sylvite_transport::link::{Dispatch, Down, Incoming, Link, LinkError, Side, Terms, Time, Up, decode_job};
use tokio::net::UnixStream;
use tokio::sync::Notify;

use crate::core::{Audience, Inbox, Launch, Sink, Upper, mailbox};
use crate::files::Asked;
use crate::master::Master;
use crate::survey;

/// How long after one batch the next is made, so that entries can share it. The last return of a job does not wait.
const LINGER: Duration = Duration::from_millis(2);

/// The size of one batch of the journal or the census, and how much may be queued before the next is made.
const BATCH_BYTES: usize = 256 << 10;

pub(crate) async fn serve(master: Arc<Master>, stream: UnixStream, terms: Terms, upper: Upper) {
    let hurry = Arc::new(Notify::new());
    let result =
        async { Uplink::open(&master, &hurry, Link::new(stream, terms, Side::Lower), &upper).await?.serve().await };
    match result.await {
        Err(error @ LinkError::Refused(_)) => tracing::error!("refused the link to the master above: {error}"),
        Err(error) => tracing::warn!("lost the link to the master above: {error}"),
        Ok(()) => tracing::warn!("another syndic has taken over the link to the master above"),
    }
}

struct Uplink<'a> {
    master: &'a Arc<Master>,
    hurry: &'a Arc<Notify>,
    number: u64,
    link: Link<UnixStream>,
    feed: Feed,
    express: Express,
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
        upper: &Upper,
    ) -> Result<Self, LinkError> {
        let Incoming::Message(Down::Above(above), _) = link.next().await? else {
            return Err(LinkError::Protocol("it did not start by saying who is above"));
        };
        link.send(&Up::Journal(master.journal.epoch()))?;
        let (number, cursor) = master.with(|core| core.attach_uplink(hurry, upper, above))?;
        let (sink, inbox) = mailbox();
        tracing::info!("linked to the master above");
        hurry.notify_one();
        let files = master.files().line.attach(upper.place);
        tokio::spawn(master.clone().survey_files_above());
        let (feed, errands) =
            (Feed::new(cursor, master.config().events.forwarded.clone()), master.upward.attach(upper.place));
        Ok(Self {
            master,
            hurry,
            number,
            link,
            feed,
            express: Express::new(master.journal.head()),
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
            let unread = if self.feed.has_room() { self.feed.read() } else { self.express.read() };
            tokio::select! {
                incoming = self.link.next() => match incoming? {
                    Incoming::Message(message, body) => self.handle(message, body).await?,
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
                () = self.master.journal.grown_past(unread), if can_send && send_at.is_none() => {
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
        let Some(share) = self.master.with(|core| core.share_of(self.number, head)) else { return Ok(false) };
        self.send_census()?;
        while let Some(message) = self.inbox.try_next() {
            self.say(&message)?;
        }
        if self.feed.has_room() && self.feed.read() < head {
            let read = self.master.journal.read(self.feed.read(), head, BATCH_BYTES).await;
            let (records, read) = read.map_err(std::io::Error::other)?;
            for (delivery, is_loose) in self.feed.handle_records(&records, read, &share) {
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
        self.send_express(head).await.map(|()| true)
    }

    /// While the feed is behind, the results of the jobs that came on this link go ahead of it.
    async fn send_express(&mut self, head: Seq) -> Result<(), LinkError> {
        if let Some(after) = self.express.poll_read(self.feed.read(), head) {
            let (records, read) =
                self.master.journal.read(after, head, BATCH_BYTES).await.map_err(std::io::Error::other)?;
            self.express
                .handle_records(&records, read)
                .map_or(Ok(()), |delivery| self.link.send(&Up::Deliver(delivery)))?;
            if read < head {
                self.hurry.notify_one();
            }
        }
        if self.express.read() >= head && self.express.has_many() {
            self.master.with(|core| self.express.retain(|jid| core.is_running(jid)));
        }
        Ok(())
    }

    /// The core hurries it for as long as there is more to tell.
    fn send_census(&mut self) -> Result<(), LinkError> {
        let polled = self.master.with(|core| {
            let changes = core.is_uplink(self.number).then(|| core.census.poll_changes(self.number, BATCH_BYTES));
            changes.zip(Some(core.census.has_untold(self.number)))
        });
        let Some((changes, has_more)) = polled else { return Ok(()) };
        if !changes.is_empty() {
            self.link.send(&Up::Census(changes))?;
        }
        if !has_more && !std::mem::replace(&mut self.census_complete, true) {
            self.link.send(&Up::CensusComplete)?;
        }
        Ok(())
    }

    fn say(&mut self, message: &Up) -> Result<(), LinkError> {
        match message {
            Up::Answer { .. } => self.link.send_loose(message, Bytes::new()),
            _ => self.link.send(message),
        }
    }

    fn save_cursor(&self) {
        self.master.with(|core| core.set_cursor(self.number, self.feed.cursor()));
    }

    async fn handle(&mut self, message: Down, body: Bytes) -> Result<(), LinkError> {
        match message {
            Down::Job(dispatch) => self.relay(dispatch, body).await?,
            Down::Withdraw { jid, ids } => _ = self.master.with(|core| core.withdraw(&jid, &ids)),
            Down::Ack(seqs) => {
                seqs.into_iter().for_each(|seq| self.feed.handle_ack(seq));
                self.save_cursor();
            }
            Down::Pillar { .. } | Down::Disown(_) | Down::Assign(_) | Down::Lease { .. } => {
                return Err(LinkError::Protocol("it sent a message that is not for a syndic"));
            }
            Down::File { number, answer } => self.files.handle_answer(number, *answer),
            Down::Errand { number, answer } => self.errands.handle_answer(number, *answer),
            Down::Above(above) => self.master.with(|core| core.handle_above(self.number, above))?,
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
    async fn relay(&mut self, Dispatch { deadline, path, only }: Dispatch, body: Bytes) -> Result<(), LinkError> {
        let job = Arc::new(decode_job(&body)?);
        // A held job comes again on every link until its outcome has gone up.
        if job.hold.is_some() && self.master.recall(&job.jid).await? {
            return Ok(());
        }
        self.express.add(&job.jid);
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
            match self.master.launch(Launch {
                job: job.clone(),
                body,
                selection,
                deadline,
                origin: Origin::Above,
                audience,
            }) {
                Err(why) if job.hold.is_some() && self.master.journal.check().is_ok() => {
                    self.master
                        .with(|core| core.refuse_job(job.clone(), selection, Audience::Above(self.sink.clone()), &why));
                    Ok(None)
                }
                launched => launched,
            }
        };
        if let Err(why) = launch() {
            tracing::warn!("job {} from the master above is not run: {why}", job.jid);
        }
        Ok(())
    }
}

impl Drop for Uplink<'_> {
    fn drop(&mut self) {
        self.master.with(|core| core.detach_uplink(self.number));
    }
}
