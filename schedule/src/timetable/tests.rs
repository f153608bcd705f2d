use jiff::Timestamp;
use jiff::tz::TimeZone;
use sylvite_common::yaml;

use super::*;

/// A node in Berlin, where 02:00 to 03:00 is left out on 31 March 2030 and comes twice on 27 October.
struct Node {
    timetable: Timetable,
    now: Now,
    written: Map,
    disk: Marks,
    writes: usize,
    running: usize,
    /// The local time of each run, with the function unless it is `f`.
    runs: Vec<String>,
}

fn span(text: &str) -> SignedDuration {
    text.parse().unwrap()
}

impl Node {
    fn with_job(start: &str, keys: &str) -> Self {
        Self::new(start, &format!("a: {{function: f, {keys}}}"))
    }

    fn new(start: &str, schedule: &str) -> Self {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let wall = zone.to_timestamp(format!("2030-{start}").parse().unwrap()).unwrap();
        let (timetable, now) = (Timetable::new("m1", Marks::default()), Now { wall, uptime: span("1m"), zone });
        let mut node =
            Self { timetable, now, written: Map::new(), disk: Marks::default(), writes: 0, running: 0, runs: vec![] };
        node.set(schedule);
        node
    }

    fn set(&mut self, schedule: &str) -> &mut Self {
        self.written = yaml::load(schedule).unwrap().into_map().unwrap();
        self.load(false)
    }

    fn load(&mut self, is_partial: bool) -> &mut Self {
        let entries = if is_partial { Map::new() } else { self.written.clone() };
        self.timetable.set(Source { entries, whens: map! { "tea" => "4pm" }, is_partial }, &self.now);
        self.poll()
    }

    fn poll(&mut self) -> &mut Self {
        let time = self.now.wall.to_zoned_datetime(self.now.zone.clone()).strftime("%d %H:%M:%S").to_string();
        for due in self.timetable.poll_due(&self.now, |_| self.running) {
            self.runs.push(format!("{} {}", time.strip_suffix(":00").unwrap_or(&time), due.call.fun).replace(" f", ""));
        }
        if let Some(marks) = self.timetable.poll_save() {
            (self.disk, self.writes) = (marks, self.writes + 1);
        }
        self
    }

    /// It wakes only when it has asked to.
    fn pass(&mut self, time: &str) -> &mut Self {
        let end = self.now.wall + span(time);
        while let Some(wait) = self.timetable.poll_timeout(&self.now).filter(|wait| self.now.wall + *wait <= end) {
            assert!(!wait.is_zero(), "it would spin at {}", self.now.wall);
            self.advance(wait.try_into().unwrap()).poll();
        }
        self.advance(end.duration_since(self.now.wall))
    }

    fn advance(&mut self, by: SignedDuration) -> &mut Self {
        (self.now.wall, self.now.uptime) = (self.now.wall + by, self.now.uptime + by);
        self
    }

    fn suspend(&mut self, time: &str) -> &mut Self {
        self.advance(span(time)).poll()
    }

    fn step(&mut self, by: &str) -> &mut Self {
        self.now.wall += span(by);
        self.poll()
    }

    /// The pillar comes a moment after the start.
    fn reboot(&mut self, time: &str) -> &mut Self {
        (self.now.wall, self.now.uptime) = (self.now.wall + span(time), span("20s"));
        self.timetable = Timetable::new("m1", self.disk.clone());
        self.load(true).load(false)
    }

    fn status(&self, name: &str, key: &str) -> String {
        self.timetable.status(name, &self.now, "%d %H:%M").unwrap().get(key).map(Value::py_str).unwrap_or_default()
    }

    #[track_caller]
    fn ran(&mut self, expected: &str) -> &mut Self {
        assert_eq!(std::mem::take(&mut self.runs).join(", "), expected);
        self
    }
}

/// A Friday.
const NOON: &str = "01-04 12:00";

#[test]
fn each_key_has_its_effect() {
    for (keys, time, expected) in [
        ("hours: 1, minutes: '30'", "4h", "04 13:30, 04 15:00"),
        ("days: 1, run_on_start: True", "25h", "04 12:00, 05 12:00"),
        ("run_on_start: True", "25h", ""),
        ("seconds: 1, enabled: False, run_on_start: True", "1h", ""),
        ("seconds: 1, dry_run: True", "1m", ""),
        ("cron: '0 9 * * mon,sat'", "96h", "05 09:00, 07 09:00"),
        ("cron: '1 12 * * * */30'", "1h", "04 12:01, 04 12:01:30"),
        ("cron: '@daily'", "24h", "05 00:00"),
        ("when: [tea, 'Saturday 9am']", "30h", "04 16:00, 05 09:00, 05 16:00"),
        ("once: '2030-01-05T01:02:03'", "9000h", "05 01:02:03"),
        ("once: '05.01.2030', once_fmt: '%d.%m.%Y'", "48h", "05 00:00"),
        ("once: '2030-01-04T11:59:59'", "48h", ""),
        ("hours: 1, splay: {start: 60, end: 60}", "3h", "04 13:01, 04 14:02"),
        ("cron: '@hourly', range: {start: 2pm, end: 4pm}", "24h", "04 14:00, 04 15:00"),
        ("cron: '@hourly', range: {start: 11pm, end: 1am}", "24h", "04 23:00, 05 00:00"),
        ("cron: '@hourly', range: {start: 1pm, end: 11am, invert: True}", "24h", "05 11:00, 05 12:00"),
        ("hours: 8, range: {start: 9am, end: 10am}", "48h", "05 09:00, 06 09:00"),
        ("hours: 1, skip_during_range: {start: '13:30', end: '14:30'}", "3h", "04 13:00, 04 15:00"),
        ("when: 1pm, skip_during_range: {start: 12pm, end: 2pm}, run_after_skip_range: True", "9h", "04 14:00"),
        ("hours: 1, after: '2030-01-04 13:30', until: '2030-01-04 15:30'", "48h", "04 14:00, 04 15:00"),
        ("hours: 1, skip_explicit: [{time: '2030-01-04T13:00:00'}]", "2h", "04 14:00"),
        ("when: 1pm, run_explicit: [{time: '2030-01-04T12:10:00'}]", "2h", "04 12:10, 04 13:00"),
    ] {
        assert_eq!(Node::with_job(NOON, keys).pass(time).runs.join(", "), expected, "{keys}");
    }
}

#[test]
fn settings_hold_for_every_job() {
    let all = "{a: {function: f, cron: '@hourly'}, skip_function: g, skip_during_range: {start: 2pm, end: 3pm}";
    let mut node = Node::new(NOON, &format!("{all}, splay: 1}}"));
    node.pass("3h 1m").ran("04 13:00:01, 04 14:00:01 g, 04 15:00:01");
    node.set(&format!("{all}, enabled: False}}")).pass("1h").ran("");
    assert_eq!((node.status("a", "_skip_reason"), node.timetable.poll_timeout(&node.now)), ("disabled".into(), None));
    node.set(&format!("{all}}}")).pass("1h").ran("04 17:00");
}

#[test]
fn summer_time_neither_drops_a_daily_job_nor_repeats_it() {
    for keys in ["cron: '30 2 * * *'", "when: 2:30am"] {
        Node::with_job("03-30 12:00", keys).pass("48h").ran("31 03:00, 01 02:30");
        Node::with_job("10-26 12:00", keys).pass("48h").ran("27 02:30, 28 02:30");
        Node::with_job("10-27 01:00", keys).pass("2h 20m").reboot("1m").pass("2h").ran("27 02:30");
    }
    for keys in ["cron: '0 * * * *'", "hours: 1"] {
        Node::with_job("03-31 00:00", keys).pass("3h").ran("31 01:00, 31 03:00, 31 04:00");
        Node::with_job("10-27 01:00", keys).pass("3h").ran("27 02:00, 27 02:00, 27 03:00");
    }
}

#[test]
fn an_interval_ignores_the_clock_and_counts_suspended_time() {
    let mut node = Node::with_job(NOON, "hours: 1");
    node.pass("30m").step("48h").pass("30m").ran("06 13:00");
    node.step("-24h").pass("1h").ran("05 14:00");
    node.suspend("5h 10m").pass("1h").ran("05 19:10, 05 20:10");
}

#[test]
fn a_time_runs_up_to_five_minutes_late_and_once() {
    let ways: [for<'a> fn(&'a mut Node, &str) -> &'a mut Node; 3] = [Node::step, Node::suspend, Node::reboot];
    for jump in ways {
        let mut node = Node::with_job(NOON, "when: [1pm, '13:01']");
        jump(&mut node, "1h 4m").pass("1h").ran("04 13:04");
        jump(&mut node, "47h 3m").ran("");
        assert_eq!([node.status("a", "_skip_reason"), node.status("a", "_next_fire_time")], ["missed", "07 13:00"]);
    }
}

#[test]
fn a_clock_that_goes_back_repeats_nothing_unless_it_was_far_out() {
    Node::with_job(NOON, "cron: '@hourly'").pass("2h").step("-90m").pass("3h").ran("04 13:00, 04 14:00, 04 15:00");
    Node::with_job(NOON, "cron: '@hourly'").pass("1h").reboot("-30m").pass("90m").ran("04 13:00, 04 14:00");
    Node::with_job(NOON, "cron: '@hourly'").step("-90m").pass("1h").ran("04 11:00");
    Node::with_job(NOON, "cron: '@hourly'").pass("1h").step("-72h").pass("1h").ran("04 13:00, 01 14:00");
    Node::with_job(NOON, "once: '2030-01-04T13:00:00'").pass("2h").reboot("-72h").pass("99h").ran("04 13:00");
    // A host without a clock of its own starts in 1970.
    Node::with_job(NOON, "when: 1pm").pass("1h").reboot("-525960h").step("525960h 1m").pass("1h").ran("04 13:00");
}

#[test]
fn a_restart_takes_each_job_up_where_it_was() {
    let mut node = Node::with_job(NOON, "days: 2");
    node.pass("23h").reboot("1h").pass("23h").reboot("2m").pass("1h").ran("06 12:00");
    node.reboot("1s").reboot("240h").pass("47h").ran("16 12:02:01");
    Node::with_job(NOON, "when: 1pm").pass("1h").reboot("0s").reboot("1m").pass("1h").ran("04 13:00");
    Node::with_job(NOON, "minutes: 2").pass("5m").reboot("0s").pass("2m").ran("04 12:02, 04 12:04, 04 12:07");
    Node::with_job(NOON, "cron: '* * * * *'").pass("2m").reboot("0s").pass("1m").ran("04 12:01, 04 12:02, 04 12:03");
}

#[test]
fn a_frequent_job_is_written_four_times_an_hour() {
    for keys in ["seconds: 1", "cron: '* * * * *'"] {
        assert_eq!(Node::with_job(NOON, keys).pass("59m").writes, 4, "{keys}");
    }
    assert!(Node::with_job(NOON, "hours: 1").set("{}").disk.is_empty());
}

#[test]
fn splay_spreads_nodes_out_and_outlasts_a_restart() {
    let keys = "when: 1pm, splay: 7200";
    let steady = Node::with_job(NOON, keys).pass("240h").runs.clone();
    let times: std::collections::BTreeSet<_> = steady.iter().map(|run| &run[3..]).collect();
    assert!(steady.len() == 10 && times.len() > 5 && times.iter().all(|time| ("13:00:01".."15:00:01").contains(time)));
    let mut node = Node::with_job(NOON, keys);
    (0..480).for_each(|_| _ = node.pass("30m").reboot("0s"));
    assert_eq!(node.runs, steady);
}

#[test]
fn maxrunning_skips_a_run_and_only_a_new_rhythm_starts_afresh() {
    let mut node = Node::with_job(NOON, "hours: 1, maxrunning: 2");
    node.running = 2;
    node.pass("90m").ran("");
    assert_eq!(node.status("a", "_skip_reason"), "maxrunning");
    assert!(node.timetable.run_now("a", &node.now, 2).is_err() && node.timetable.run_now("a", &node.now, 1).is_ok());
    node.set("a: {function: g, minutes: 60, jid_include: False}").pass("1h").ran("04 14:00 g");
    node.set("a: {function: g, minutes: 50, maxrunning: 3}").pass("1h").ran("04 15:20 g");
}

#[test]
fn a_bad_entry_says_why_and_harms_only_itself() {
    for (entry, why) in [
        ("text", "must be a map"),
        ("{seconds: 1}", "no `function`"),
        ("{function: g, seconds: 0}", "from one second"),
        ("{function: g, days: 4000000000}", "100 years"),
        ("{function: g, hours: 1.5}", "`hours`: must be a whole number"),
        ("{function: g, hours: 1, cron: '@daily'}", "`hours` and `cron` cannot"),
        ("{function: g, cron: '61 * * * *'}", "`cron`: '61 * * * *' is wrong"),
        ("{function: g, cron: '0 0 30 2 *'}", "never comes"),
        ("{function: g, when: 17:00}", "`when`: 1020 is not a time"),
        ("{function: g, once: tomorrow}", "does not fit the format"),
        ("{function: g, hours: 1, splay: {start: 9, end: 1}}", "`splay`"),
        ("{function: g, hours: 1, range: {start: 1pm}}", "`range`: it must be a map with"),
        ("{function: g, hours: 1, range: {start: 2031-01-01, end: 2030-01-01}}", "must come after"),
        ("{function: g, hours: 1, kwargs: [a]}", "`kwargs`"),
        ("{function: g, hours: 1, returner: mysql}", "`returner` is not supported"),
        ("{function: g, hours: 1, return_job: nocache}", "nocache"),
    ] {
        let mut node = Node::new(NOON, &format!("bad: {entry}\na: {{function: f, hours: 2}}"));
        let error = node.pass("2h").ran("04 14:00").status("bad", "_error");
        assert!(error.contains(why), "{entry}: {error}");
    }
}

#[test]
fn the_ends_of_time_are_no_trouble() {
    for keys in ["days: 36500", "cron: '@yearly'", "when: 'Feb 29'", "once: '9999-12-31T23:59:59'"] {
        let mut node = Node::with_job(NOON, &format!("{keys}, splay: 600"));
        for wall in [Timestamp::MAX, Timestamp::MIN] {
            node.now.wall = wall;
            assert_eq!(node.poll().status("a", "_error"), "");
        }
    }
}
