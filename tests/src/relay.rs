//! The network between a master and one node below it.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use crate::ports::{Ports, loopback};
use crate::{Above, wait_until};

/// Longer than a master holds back an acknowledgement.
const QUIET: Duration = Duration::from_millis(3500);

/// Passes bytes on and counts them, and cuts or freezes the link on demand.
pub struct Relay {
    ports: Ports,
    shared: Arc<Shared>,
}

/// What the relay has read from each side, whether or not it has passed it on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub down: usize,
    pub up: usize,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    mode: Mode,
    traffic: Traffic,
    freeze_at: Option<usize>,
    bytes_per_second: Option<usize>,
    delay: Option<Duration>,
    sockets: Vec<TcpStream>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Mode {
    #[default]
    Open,
    Frozen,
    Cut,
    Gone,
}

impl Relay {
    pub fn to(master: &impl Above) -> Self {
        let (ports, shared) = (Ports::claim(), Arc::<Shared>::default());
        for (own, theirs) in ports.all().into_iter().zip(master.ports().all()) {
            let (listener, shared) = (TcpListener::bind(loopback(own)).unwrap(), shared.clone());
            thread::spawn(move || shared.accept(&listener, theirs));
        }
        Self { ports, shared }
    }

    /// Closes the connections, losing what was on its way, and turns new ones away.
    pub fn cut(&self) {
        self.shared.set(Mode::Cut);
    }

    /// Keeps the connections, and holds every byte until [`Self::heal`].
    pub fn freeze(&self) {
        self.shared.set(Mode::Frozen);
    }

    /// Freezes it, once, when this many bytes in all have come down.
    pub fn freeze_at(&self, down: usize) {
        self.shared.lock().freeze_at = Some(down);
    }

    /// In each direction.
    pub fn slow_to(&self, bytes_per_second: usize) {
        self.shared.lock().bytes_per_second = Some(bytes_per_second);
    }

    /// Each way, on the connections that are made from now on.
    pub fn delay_by(&self, delay: Duration) {
        self.shared.lock().delay = Some(delay);
    }

    pub fn heal(&self) {
        self.shared.set(Mode::Open);
    }

    pub fn traffic(&self) -> Traffic {
        self.shared.lock().traffic
    }

    /// The traffic once it has stopped, which takes a link whose heartbeats are far apart.
    pub fn traffic_when_quiet(&self) -> Traffic {
        let (mut seen, mut since) = (self.traffic(), Instant::now());
        wait_until("a link to fall quiet", || {
            if std::mem::replace(&mut seen, self.traffic()) != seen {
                since = Instant::now();
            }
            since.elapsed() >= QUIET
        });
        seen
    }
}

impl Above for Relay {
    fn ports(&self) -> &Ports {
        &self.ports
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.set(Mode::Gone);
        // Wakes the threads that are accepting.
        self.ports.all().into_iter().for_each(|port| _ = TcpStream::connect(loopback(port)));
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn set(&self, mode: Mode) {
        let mut state = self.lock();
        state.mode = mode;
        if matches!(mode, Mode::Cut | Mode::Gone) {
            state.sockets.drain(..).for_each(|socket| _ = socket.shutdown(Shutdown::Both));
        }
        self.changed.notify_all();
    }

    fn accept(self: Arc<Self>, listener: &TcpListener, port: u16) {
        for below in listener.incoming().flatten() {
            let mut state = self.lock();
            let above = match state.mode {
                Mode::Gone => return,
                Mode::Cut => continue,
                Mode::Open | Mode::Frozen => TcpStream::connect(loopback(port)),
            };
            let Ok(above) = above else { continue };
            for (from, to, is_up) in [(&below, &above, true), (&above, &below, false)] {
                _ = to.set_nodelay(true);
                let (shared, from, to) = (self.clone(), from.try_clone().unwrap(), to.try_clone().unwrap());
                let to = if let Some(delay) = state.delay { delayed(to, delay) } else { to };
                thread::spawn(move || shared.pump(from, to, is_up));
            }
            state.sockets.extend([below, above]);
        }
    }

    fn pump(&self, mut from: TcpStream, mut to: TcpStream, is_up: bool) {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let count = from.read(&mut buffer).unwrap_or(0);
            let mut state = self.lock();
            *if is_up { &mut state.traffic.up } else { &mut state.traffic.down } += count;
            if state.freeze_at.is_some_and(|bytes| state.traffic.down >= bytes) {
                (state.mode, state.freeze_at) = (Mode::Frozen, None);
            }
            let rate = self.changed.wait_while(state, |state| state.mode == Mode::Frozen).unwrap().bytes_per_second;
            rate.inspect(|rate| thread::sleep(Duration::from_secs_f64(count as f64 / *rate as f64)));
            if count == 0 || to.write_all(&buffer[..count]).is_err() {
                _ = to.shutdown(Shutdown::Both);
                return;
            }
        }
    }
}

/// A socket whose bytes reach `to` that much later, however many are on their way.
fn delayed(mut to: TcpStream, delay: Duration) -> TcpStream {
    let listener = TcpListener::bind(loopback(0)).unwrap();
    let near = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (mut far, (sender, on_their_way)) = (listener.accept().unwrap().0, std::sync::mpsc::channel());
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = far.read(&mut buffer) {
            _ = sender.send((Instant::now() + delay, buffer[..count].to_vec()));
        }
    });
    thread::spawn(move || {
        for (due, bytes) in on_their_way {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            _ = to.write_all(&bytes);
        }
        _ = to.shutdown(Shutdown::Both);
    });
    _ = near.set_nodelay(true);
    near
}
