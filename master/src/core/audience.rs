//! Who is told how a job is going: a caller on this host, or the master above.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use sylvite_common::job::{Output, Silence};
use sylvite_common::{Jid, MinionId};
use sylvite_store::Seq;
use sylvite_topology::{Amendment, Sender};
use sylvite_transport::link::Up;
use sylvite_transport::local::Progress;
use tokio::sync::mpsc;

/// How much followed output may wait for one reader. Beyond it, lines are counted and left out.
const MAX_OUTPUT_BYTES: usize = 4 << 20;

pub(crate) enum Audience {
    Nobody,
    Caller(Sink<Note>),
    /// Returns and missing minions reach it through the journal.
    Above(Sink<Up>),
}

pub(crate) enum Note {
    Progress(Progress),
    /// A place in the journal, so that a slow caller costs two numbers for each return, whatever its size.
    Returns {
        after: Seq,
        upto: Seq,
    },
}

/// Apart from output, a job puts only a few items for each minion into a mailbox.
pub(crate) fn mailbox<T>() -> (Sink<T>, Inbox<T>) {
    let ((sender, receiver), output_bytes) = (mpsc::unbounded_channel(), Arc::new(AtomicUsize::new(0)));
    (Sink { sender, output_bytes: output_bytes.clone() }, Inbox { receiver, output_bytes })
}

pub(crate) struct Sink<T> {
    sender: mpsc::UnboundedSender<(T, usize)>,
    output_bytes: Arc<AtomicUsize>,
}

pub(crate) struct Inbox<T> {
    receiver: mpsc::UnboundedReceiver<(T, usize)>,
    output_bytes: Arc<AtomicUsize>,
}

impl<T> Clone for Sink<T> {
    fn clone(&self) -> Self {
        Self { sender: self.sender.clone(), output_bytes: self.output_bytes.clone() }
    }
}

impl<T> Sink<T> {
    /// A reader that has left is not the job's concern.
    pub fn send(&self, item: T) {
        _ = self.sender.send((item, 0));
    }

    /// Returns false if it is left out. A bare count of skipped lines never is.
    fn send_output(&self, item: T, bytes: usize) -> bool {
        let waiting = self.output_bytes.load(Ordering::Relaxed);
        let has_room = bytes == 0 || (waiting < MAX_OUTPUT_BYTES && bytes <= MAX_OUTPUT_BYTES);
        if has_room {
            self.output_bytes.fetch_add(bytes, Ordering::Relaxed);
            _ = self.sender.send((item, bytes));
        }
        has_room
    }
}

impl<T> Inbox<T> {
    pub async fn next(&mut self) -> Option<T> {
        self.receiver.recv().await.map(|item| self.release(item))
    }

    pub fn try_next(&mut self) -> Option<T> {
        self.receiver.try_recv().ok().map(|item| self.release(item))
    }

    fn release(&self, (item, bytes): (T, usize)) -> T {
        self.output_bytes.fetch_sub(bytes, Ordering::Relaxed);
        item
    }
}

/// One job's line to its audience.
pub(super) struct Teller {
    jid: Jid,
    audience: Audience,
    /// Whether the master above knows that the list of minions is final.
    told_settled: bool,
    skipped: HashMap<MinionId, u64>,
}

impl Teller {
    pub fn new(jid: Jid, audience: Audience) -> Self {
        Self { jid, audience, told_settled: false, skipped: HashMap::new() }
    }

    pub fn is_for_above(&self) -> bool {
        matches!(self.audience, Audience::Above(_))
    }

    /// The first list. A caller learns it from the launch. A held job names those that it came for, and does not match.
    pub fn expect(&mut self, ids: Vec<MinionId>, settled: bool, held_for: Option<&[MinionId]>) {
        let matches = BTreeSet::from_iter(held_for.map(|_| &ids).into_iter().flatten());
        let dropped = held_for.into_iter().flatten().filter(|id| !matches.contains(id)).cloned().collect();
        self.tell_above(Amendment { added: ids, dropped }, settled, held_for.is_some());
    }

    pub fn amend(&mut self, region: Sender<'_>, change: Amendment, settled: bool) {
        if !self.is_for_above() {
            let Amendment { added, dropped } = change;
            self.tell((!added.is_empty()).then(|| Progress::Expected { region: region.cloned(), ids: added }));
            self.tell((!dropped.is_empty()).then_some(Progress::Dropped(dropped)));
        } else if change != Amendment::default() || settled != self.told_settled {
            self.tell_above(change, settled, false);
        }
    }

    pub fn output(&mut self, mut output: Output) {
        if output.lines.is_empty() {
            let skipped = self.skipped.entry(output.id).or_default();
            *skipped = skipped.saturating_add(output.skipped);
            return;
        }
        output.skipped = output.skipped.saturating_add(self.skipped.remove(&output.id).unwrap_or(0));
        let (id, unseen) = (output.id.clone(), output.skipped.saturating_add(output.lines.len() as u64));
        if !self.send_output(output) {
            self.skipped.insert(id, unseen);
        }
    }

    /// Before a return, the audience learns of any lines at the end that it did not see.
    pub fn end_output(&mut self, id: &MinionId) {
        if let Some(skipped) = self.skipped.remove(id) {
            let stream = sylvite_common::job::Stream::Stdout;
            self.send_output(Output { id: id.clone(), stream, lines: Vec::new(), skipped });
        }
    }

    pub fn returns(&self, after: Seq, upto: Seq) {
        if let Audience::Caller(sink) = &self.audience {
            sink.send(Note::Returns { after, upto });
        }
    }

    pub fn missing(&self, ids: &[MinionId], why: &Silence) {
        self.tell((!ids.is_empty()).then(|| Progress::Missing { ids: ids.to_vec(), why: why.clone() }));
    }

    pub fn done(&self) {
        self.tell(Some(Progress::Done));
    }

    fn tell(&self, progress: Option<Progress>) {
        if let (Audience::Caller(sink), Some(progress)) = (&self.audience, progress) {
            sink.send(Note::Progress(progress));
        }
    }

    fn tell_above(&mut self, Amendment { added, dropped }: Amendment, settled: bool, is_first: bool) {
        if let Audience::Above(sink) = &self.audience {
            self.told_settled = settled;
            sink.send(Up::Expect { jid: self.jid.clone(), added, dropped, settled, is_first });
        }
    }

    fn send_output(&self, output: Output) -> bool {
        let bytes = output.lines.iter().map(|line| 64 + line.len()).sum();
        match &self.audience {
            Audience::Nobody => true,
            Audience::Caller(sink) => sink.send_output(Note::Progress(Progress::Output(output)), bytes),
            Audience::Above(sink) => sink.send_output(Up::Output { jid: self.jid.clone(), output }, bytes),
        }
    }
}
