//! The connections that wait for their handshakes, and the pace at which they get them.
//!
//! To wait costs a file and no work. Addresses take turns, so a flood from one delays no other.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::net::IpAddr;
use std::time::Duration;

use sylvite_transport::link::Time;

/// A node gives up after 30 s, and a handshake that it would not finish is not begun.
const PATIENCE: Duration = Duration::from_secs(20);

/// How far ahead of the pace one may be let in, since no timer is exact.
const SLACK: Duration = Duration::from_millis(20);

/// `T` stands for a connection, which closes when it is dropped.
pub(super) struct Lobby<T> {
    room: usize,
    /// Oldest first, and never empty.
    queues: HashMap<IpAddr, VecDeque<(Time, T)>>,
    turns: VecDeque<IpAddr>,
    lengths: BTreeSet<(usize, IpAddr)>,
    due: Time,
}

impl<T> Lobby<T> {
    pub fn new(room: usize) -> Self {
        Self { room, queues: HashMap::new(), turns: VecDeque::new(), lengths: BTreeSet::new(), due: Time::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }

    /// When there is no room, the address with the most loses its newest. Among equals that is the newcomer.
    pub fn join(&mut self, address: IpAddr, now: Time, connection: T) {
        let own = self.queues.get(&address).map_or(0, VecDeque::len);
        if self.room == 0 {
            let Some(&(_, hoarder)) = self.lengths.last().filter(|it| it.0 > own + 1) else { return };
            self.change(hoarder, VecDeque::pop_back);
        }
        self.turns.extend((own == 0).then_some(address));
        self.change(address, |queue| queue.push_back((now, connection)));
    }

    /// How long until the pace lets another in.
    pub fn pause(&self, now: Time) -> Duration {
        self.due.since(now + SLACK)
    }

    /// The next whose address `may_enter`. `rate` is how many a second are to be let in.
    pub fn poll(&mut self, now: Time, rate: Option<u32>, may_enter: impl Fn(&IpAddr) -> bool) -> Option<T> {
        while self.pause(now).is_zero() {
            let place = self.turns.iter().position(&may_enter)?;
            let address = self.turns.remove(place)?;
            let next = self.change(address, |queue| {
                std::iter::from_fn(|| queue.pop_front()).find(|(since, _)| now.since(*since) < PATIENCE)
            });
            self.turns.extend(self.queues.contains_key(&address).then_some(address));
            if let Some((_, connection)) = next {
                self.due = self.due.max(now) + rate.map_or(Duration::ZERO, |it| Duration::from_secs(1) / it.max(1));
                return Some(connection);
            }
        }
        None
    }

    fn change<R>(&mut self, address: IpAddr, change: impl FnOnce(&mut VecDeque<(Time, T)>) -> R) -> R {
        let mut queue = self.queues.remove(&address).unwrap_or_default();
        let (before, result) = (queue.len(), change(&mut queue));
        self.room = self.room + before - queue.len();
        self.lengths.remove(&(before, address));
        if !queue.is_empty() {
            self.lengths.insert((queue.len(), address));
            self.queues.insert(address, queue);
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(number: u8) -> IpAddr {
        [192, 0, 2, number].into()
    }

    fn drain(lobby: &mut Lobby<u32>, now: Time, rate: Option<u32>) -> Vec<u32> {
        std::iter::from_fn(|| lobby.poll(now, rate, |_| true)).collect()
    }

    #[test]
    fn addresses_take_turns_and_a_flood_loses_its_newest() {
        let (mut lobby, now) = (Lobby::new(5), Time::default());
        (0..100).for_each(|number| lobby.join(host(1), now, number));
        (200..300).for_each(|number| lobby.join(host(2), now, number));
        assert_eq!(lobby.poll(now, None, |address| *address == host(3)), None);
        assert_eq!(drain(&mut lobby, now, None), [0, 200, 1, 201, 2]);
        assert!(lobby.is_empty() && lobby.room == 5 && lobby.lengths.is_empty());
    }

    #[test]
    fn they_enter_at_the_rate_and_not_once_they_are_about_to_give_up() {
        let (mut lobby, start) = (Lobby::new(10_000), Time::default());
        (0..9999).for_each(|number| lobby.join(host(1), start, number));
        let ticks = (0..=100).map(|tick| start + Duration::from_millis(10 * tick));
        assert_eq!(ticks.map(|now| drain(&mut lobby, now, Some(200)).len()).sum::<usize>(), 205);
        lobby.join(host(1), start + PATIENCE / 2, 9999);
        assert_eq!(drain(&mut lobby, start + PATIENCE, Some(200)), [9999]);
    }
}
