use jiff::Timestamp;
use jiff::tz::TimeZone;
use sylvite_common::{Map, yaml};
use sylvite_fuzz::Fuzz;

use crate::definition::{Definition, KEYS};

#[test]
fn a_jobs_next_time_is_ahead() {
    let seeds = [
        "function: a.b\nwhen: ['Monday 5:00pm', 'Feb 29th 02:30', '2030-01-31T17:00:00.5+01:00', '12/31/9999 11 p.m. utc']\n",
        "function: a.b\ncron: '*/5 1-3,7 * jan mon'\nsplay: {start: 1, end: 9}\n",
        "function: a.b\nonce: '2030-03-31 02:30 +0100'\nonce_fmt: '%Y-%m-%d %H:%M %z'\nargs: [1]\n",
        "function: a.b\nseconds: 5\ndays: 1\nrange: {start: '8am', end: 'fri 17:00'}\nuntil: '31.12.2030'\nmaxrunning: 2\n\
         run_explicit: [{time: '2030-01-01', time_fmt: '%Y-%m-%d'}]\n",
    ];
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    let now: Timestamp = "2030-03-31T00:59:59Z".parse().unwrap();
    Fuzz::new(seeds).words(KEYS).words("L W # ? @daily %s %j").cases(600).text(move |text| {
        let job = yaml::load(text).ok().and_then(|entry| Definition::parse("a", &entry, &Map::new(), &Map::new()).ok());
        let Some(job) = job else { return false };
        let turn = job.range.and_then(|(window, _)| window.at(now, &zone).1);
        assert!(job.rhythm.next(now, &zone).into_iter().chain(turn).all(|next| next > now));
        job.until.iter().for_each(|moment| _ = moment.around(now, &zone));
        true
    });
}
