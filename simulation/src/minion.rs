//! A minion: the real ledger, outbox, postbox and sessions, with one loop in place of the agent's.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use sylvite_common::entry::Entry;
use sylvite_common::event::Event;
use sylvite_common::job::{Outcome, Return};
use sylvite_common::{Jid, Map, MinionId, Packed};
use sylvite_master::simulation::{Act, transmit};
use sylvite_minion::{Ledger, LedgerWrite, left_behind};
use sylvite_transport::link::{Dispatch, Down, LinkError, Outbox, Postbox, Session, Side, Terms, Time, Up, decode_job};

use crate::Sabotage;
use crate::model::Model;

#[derive(Default)]
pub(crate) struct Files {
    ledger: Vec<u8>,
    /// Written, and lost if the power goes before the next sync.
    unsynced: Vec<LedgerWrite>,
    spool: BTreeMap<Jid, Vec<Entry>>,
    events: Vec<Event>,
}

pub(crate) struct Agent {
    id: MinionId,
    files: Files,
    ledger: Ledger,
    outbox: Outbox,
    postbox: Postbox,
    /// The tags of the events in the postbox.
    posted: VecDeque<String>,
    /// The master that events go to.
    post_to: Option<usize>,
    /// By the place of each master.
    lines: Vec<Option<Line>>,
    running: Vec<Running>,
    random: fastrand::Rng,
    sabotage: Option<Sabotage>,
    acts: Vec<Act>,
}

struct Line {
    link: usize,
    session: Session,
}

struct Running {
    jid: Jid,
    master: usize,
    /// Until the ledger has it.
    record: Option<LedgerWrite>,
    until: Time,
}

impl Files {
    fn sync(&mut self) {
        self.unsynced.drain(..).for_each(|write| write.apply(&mut self.ledger));
    }
}

impl Agent {
    pub fn start(id: MinionId, files: Files, masters: usize, seed: u64, sabotage: Option<Sabotage>, now: Time) -> Self {
        let (ledger, mut outbox) = (Ledger::of_image(&files.ledger), Outbox::default());
        for (entries, is_spooled) in left_behind(&id, files.spool.values().cloned().collect(), ledger.unfinished()) {
            if is_spooled { outbox.push_spooled(entries) } else { outbox.push(entries, None, now) }
        }
        let (postbox, posted) =
            (Postbox::new(files.events.clone()), files.events.iter().map(|it| it.tag.clone()).collect());
        let (lines, random) = ((0..masters).map(|_| None).collect(), fastrand::Rng::with_seed(seed));
        let (post_to, running, acts) = Default::default();
        Self { id, files, ledger, outbox, postbox, posted, post_to, lines, running, random, sabotage, acts }
    }

    /// Tells the model what the promises allow to be lost, and returns what is left.
    pub fn crash(mut self, loses_power: bool, model: &mut Model) -> Files {
        let unspooled = self.ledger.unfinished().filter(|it| !self.files.spool.contains_key(it.0));
        unspooled.for_each(|(jid, _)| model.handle_interrupted(jid, &self.id));
        let unsaved = self.posted.iter().filter(|tag| self.files.events.iter().all(|it| it.tag != **tag));
        unsaved.for_each(|tag| _ = model.events.remove(tag));
        if loses_power {
            self.files.unsynced.clear()
        } else {
            self.files.sync()
        }
        self.files
    }

    pub fn is_settled(&self) -> bool {
        self.outbox.is_empty() && self.posted.is_empty() && self.running.is_empty()
    }

    pub fn post(&mut self, now: Time, model: &mut Model) {
        let tag = model.handle_event(&self.id);
        self.postbox.push(Event::new(tag.clone(), Map::new(), Default::default()), now);
        self.posted.push_back(tag);
    }

    pub fn handle_welcome(&mut self, link: usize, master: usize, terms: Terms, now: Time) {
        self.lines[master] = Some(Line { link, session: Session::new(terms, Side::Lower, now) });
        self.send(master, &Up::Grains(Packed::new(&Map::new().into())));
    }

    pub fn close(&mut self, link: usize, now: Time) {
        let Some(master) = self.master_on(link) else { return };
        self.lines[master] = None;
        self.outbox.handle_disconnect(master, now);
        if self.post_to.take_if(|it| *it == master).is_some() {
            self.postbox.handle_disconnect();
        }
        self.acts.push(Act::Close(link));
    }

    pub fn handle_input(&mut self, link: usize, bytes: &[u8], now: Time, model: &mut Model) {
        if self.master_on(link).is_some_and(|master| self.hear(master, bytes, now, model).is_err()) {
            self.close(link, now);
        }
    }

    fn hear(&mut self, master: usize, bytes: &[u8], now: Time, model: &mut Model) -> Result<(), LinkError> {
        self.lines[master].as_mut().ok_or(LinkError::Closed)?.session.handle_input(bytes, now)?;
        while let Some(line) = &mut self.lines[master]
            && let Some((message, body)) = line.session.poll_message()?
        {
            match message {
                Down::Job(dispatch) => {
                    let (jid, copies) = (decode_job(&body)?.jid, if self.random.u8(..20) == 0 { 2 } else { 1 });
                    (0..copies).for_each(|_| self.take_job(master, &dispatch, jid.clone(), now, model));
                }
                Down::Ack(seqs) => seqs.into_iter().for_each(|seq| self.handle_ack(seq, now)),
                Down::Disown(seq) => {
                    let done = self.outbox.handle_disown(seq, master, self.lines.len());
                    self.forget(done);
                }
                _ => return Err(LinkError::Protocol("it sent a message that is not for a minion")),
            }
        }
        Ok(())
    }

    fn take_job(&mut self, master: usize, dispatch: &Dispatch, jid: Jid, now: Time, model: &mut Model) {
        if now > dispatch.deadline && self.sabotage != Some(Sabotage::NoDeadline) {
            return model.count("jobs refused as late");
        }
        let record = self.ledger.begin(&jid, 1).ok();
        if record.is_none() {
            model.count("jobs refused as repeats");
            return if self.sabotage == Some(Sabotage::NoDeduplicationAtMinion) {
                model.handle_run(&jid, &self.id)
            };
        }
        model.handle_taken(&jid, &self.id);
        self.send(master, &Up::Started(jid.clone()));
        self.running.push(Running { jid, master, record, until: now + Duration::from_millis(self.random.u64(..10)) });
    }

    fn handle_ack(&mut self, seq: u64, now: Time) {
        // Each of these events weighs one.
        self.posted.drain(..self.postbox.handle_ack(seq, now));
        let done = self.outbox.handle_ack(seq);
        self.forget(done);
    }

    fn forget(&mut self, done: Option<(Jid, bool)>) {
        let Some((jid, is_spooled)) = done else { return };
        self.files.unsynced.extend(self.ledger.mark_done(&jid));
        if is_spooled {
            self.files.spool.remove(&jid);
        }
    }

    pub fn work(&mut self, now: Time, model: &mut Model) -> Vec<Act> {
        for job in Vec::from_iter(self.running.extract_if(.., |it| it.until <= now)) {
            self.advance(job, now, model);
        }
        self.send_events();
        for master in 0..self.lines.len() {
            self.send_returns(master, now);
        }
        for entries in self.outbox.poll_spool(now) {
            self.files.spool.extend(entries[0].jid().cloned().map(|jid| (jid, entries)));
        }
        if self.postbox.poll_timeout().is_some_and(|at| at <= now) {
            self.files.events = self.postbox.poll_save().unwrap_or_default();
        }
        std::mem::take(&mut self.acts)
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        let lines = self.lines.iter().flatten().map(|line| line.session.poll_timeout());
        let boxes = self.outbox.poll_timeout().into_iter().chain(self.postbox.poll_timeout());
        lines.chain(boxes).chain(self.running.iter().map(|it| it.until)).min()
    }

    fn advance(&mut self, mut job: Running, now: Time, model: &mut Model) {
        if let Some(record) = job.record.take() {
            self.files.unsynced.push(record);
            self.files.sync();
            model.handle_run(&job.jid, &self.id);
            let most = [5, 100, 2000][self.random.usize(..3)];
            return self.running.push(Running { until: now + Duration::from_millis(self.random.u64(..most)), ..job });
        }
        let returns = vec![Return::new(self.id.clone(), vec![Outcome::success(&true.into())])];
        let from = Some(job.master).filter(|it| self.lines[*it].is_some());
        self.outbox.push(vec![Entry::Returns { jid: job.jid, returns }], from, now);
        if self.lines.iter().all(Option::is_none) {
            self.outbox.spool_now(now);
        }
    }

    fn send_events(&mut self) {
        if self.post_to.is_none() || self.postbox.is_idle() {
            self.post_to = self.lines.iter().position(Option::is_some);
        }
        while let Some(master) = self.post_to
            && let Some(delivery) = self.postbox.poll_transmit(|| self.outbox.spare_number())
        {
            self.send(master, &delivery);
        }
    }

    fn send_returns(&mut self, master: usize, now: Time) {
        while self.lines[master].is_some()
            && let Some(message) = self.outbox.poll_transmit(master)
        {
            self.send(master, &message);
            if let (Up::Deliver(delivery), Some(Sabotage::NoAcknowledgement)) = (message, self.sabotage) {
                self.handle_ack(delivery.seq, now);
            }
        }
        if let Some(Line { link, session }) = &mut self.lines[master]
            && transmit(*link, session, now, &mut self.acts).is_err()
        {
            let link = *link;
            self.close(link, now);
        }
    }

    fn send(&mut self, master: usize, message: &Up) {
        if let Some(line) = &mut self.lines[master] {
            line.session.send(message).expect("a message is too large");
        }
    }

    fn master_on(&self, link: usize) -> Option<usize> {
        self.lines.iter().position(|line| line.as_ref().is_some_and(|it| it.link == link))
    }
}
