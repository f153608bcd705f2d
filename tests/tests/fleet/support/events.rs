//! A master's events, as `salt-run state.event` prints them.

use std::cell::Cell;

use super::*;

pub struct Events {
    master: Rc<Node>,
    listener: Process,
    marks: Cell<u32>,
}

impl Events {
    /// It is listening when this returns.
    pub fn of(master: &Rc<Node>) -> Self {
        let events = Self { master: master.clone(), listener: master.spawn("salt-run state.event"), marks: 0.into() };
        wait_until("events to be heard", || (events.mark(), !events.listener.out().is_empty()).1);
        events
    }

    /// The data of the first event with this tag.
    #[track_caller]
    pub fn wait_for(&self, tag: &str) -> Value {
        retry(PATIENCE, || self.heard().into_iter().find(|it| it.0 == tag).map(|it| it.1).ok_or(tag.into()))
    }

    /// Every tag and its data up to this moment, so that an event that is not among them has not happened.
    pub fn until_now(&self) -> Vec<(String, Value)> {
        self.listener.wait_for(&self.mark());
        self.heard().into_iter().filter(|(_, data)| data["fun"] != "runner.jobs.list_jobs").collect()
    }

    pub fn count(&self, tag: &str) -> usize {
        self.until_now().iter().filter(|it| it.0 == tag).count()
    }

    /// Causes an event that holds the text that is returned.
    fn mark(&self) -> String {
        let mark = format!("mark{}.", self.marks.replace(self.marks.get() + 1));
        self.master.run(&format!("salt-run jobs.list_jobs search_function={mark}")).ok();
        mark
    }

    /// Those that have been printed, which may lag behind.
    pub fn heard(&self) -> Vec<(String, Value)> {
        let event = |line: &str| {
            let (tag, data) = line.split_once('\t').expect("an event is a tag, a tab and its data");
            (tag.to_owned(), serde_json::from_str(data).expect("an event's data is JSON"))
        };
        self.listener.out().split_inclusive('\n').filter(|line| line.ends_with('\n')).map(event).collect()
    }
}
