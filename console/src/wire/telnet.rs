//! Telnet (RFC 854), as a client that lets the server echo and wants no other option but to suppress go-ahead.

const IAC: u8 = 255;
const DONT: u8 = 254;
const DO: u8 = 253;
const WONT: u8 = 252;
const WILL: u8 = 251;
const SUBNEGOTIATION: u8 = 250;
const SUBNEGOTIATION_END: u8 = 240;

const ECHO: u8 = 1;
const SUPPRESS_GO_AHEAD: u8 = 3;

pub struct Telnet {
    state: State,
    /// The options that are on, each with the verb by which the server turned it on.
    agreed: Vec<(u8, u8)>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Undecided,
    Raw,
    Data,
    AfterReturn,
    Command,
    Option(u8),
    Subnegotiation,
    SubnegotiationCommand,
}

impl Telnet {
    /// Unless it is certain, the server's first byte decides.
    pub fn new(is_certain: bool) -> Self {
        Self { state: if is_certain { State::Data } else { State::Undecided }, agreed: Vec::new() }
    }

    /// Returns the data among the bytes.
    pub fn receive(&mut self, bytes: &[u8], replies: &mut Vec<u8>) -> Vec<u8> {
        let mut data = Vec::with_capacity(bytes.len());
        for &byte in bytes {
            let (state, is_data) = match (self.state, byte) {
                (State::Undecided | State::Data | State::AfterReturn, IAC) => (State::Command, false),
                (State::Undecided | State::Raw, _) => (State::Raw, true),
                (State::AfterReturn, 0) => (State::Data, false),
                (State::Data | State::AfterReturn, b'\r') => (State::AfterReturn, true),
                (State::Data | State::AfterReturn, _) | (State::Command, IAC) => (State::Data, true),
                (State::Command, WILL..=DONT) => (State::Option(byte), false),
                (State::Command, SUBNEGOTIATION) => (State::Subnegotiation, false),
                (State::Command, _) | (State::SubnegotiationCommand, SUBNEGOTIATION_END) => (State::Data, false),
                (State::Subnegotiation, IAC) => (State::SubnegotiationCommand, false),
                (State::Subnegotiation | State::SubnegotiationCommand, _) => (State::Subnegotiation, false),
                (State::Option(verb), option) => {
                    replies.extend(self.negotiate(verb, option).into_iter().flat_map(|verb| [IAC, verb, option]));
                    (State::Data, false)
                }
            };
            self.state = state;
            data.extend(is_data.then_some(byte));
        }
        data
    }

    /// A request for what is already so gets no answer, or the two ends would answer each other for ever.
    fn negotiate(&mut self, verb: u8, option: u8) -> Option<u8> {
        let (side, yes, no) = if matches!(verb, WILL | WONT) { (WILL, DO, DONT) } else { (DO, WILL, WONT) };
        let is_welcome = option == SUPPRESS_GO_AHEAD || (side, option) == (WILL, ECHO);
        match (verb == side, self.agreed.contains(&(side, option))) {
            (true, true) | (false, false) => None,
            (true, false) if is_welcome => {
                self.agreed.push((side, option));
                Some(yes)
            }
            _ => {
                self.agreed.retain(|it| *it != (side, option));
                Some(no)
            }
        }
    }

    pub fn escape(&self, bytes: &[u8], out: &mut Vec<u8>) {
        let is_telnet = !matches!(self.state, State::Undecided | State::Raw);
        for (at, &byte) in bytes.iter().enumerate() {
            out.push(byte);
            match byte {
                IAC if is_telnet => out.push(IAC),
                b'\r' if is_telnet && bytes.get(at + 1) != Some(&b'\n') => out.push(0),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_answered_and_left_out_of_the_data() {
        let check = |bytes: &[u8], data: &[u8], replies: &[u8]| {
            let (mut telnet, mut sent) = (Telnet::new(false), Vec::new());
            let received: Vec<u8> = bytes.chunks(1).flat_map(|byte| telnet.receive(byte, &mut sent)).collect();
            assert_eq!((&*received, &*sent), (data, replies));
        };
        check(b"\xff\xfb\x01\xff\xfb\x01a\xff\xffb\r\0c\r\n", b"a\xffb\rc\r\n", b"\xff\xfd\x01");
        check(b"\xff\xfd\x18\xff\xfd\x01\xff\xfd\x03", b"", b"\xff\xfc\x18\xff\xfc\x01\xff\xfb\x03");
        check(b"\xff\xfc\x01\xff\xfb\x01\xff\xfc\x01\xff\xfc\x01", b"", b"\xff\xfd\x01\xff\xfe\x01");
        check(b"\xff\xfa\x18\xff\xff\x01\xff\xf0a\xff\xf1b", b"ab", b"");
        check(b"a\xff\xfb\x01\r\0", b"a\xff\xfb\x01\r\0", b"");
    }

    #[test]
    fn data_is_escaped() {
        let mut out = Vec::new();
        Telnet::new(true).escape(b"\xff\r\n\r", &mut out);
        assert_eq!(out, b"\xff\xff\r\n\r\0");
    }
}

#[cfg(test)]
mod fuzz {
    use sylvite_fuzz::Fuzz;

    use super::*;

    #[test]
    fn telnet_gives_the_same_however_it_is_cut_and_escapes_what_it_must() {
        Fuzz::new([b"\xff\xfb\x01\xff\xfd\x18a\r\0b\xff\xff\xff\xfa\x18\xff\xff\xff\xf0\xff\xfc\x01\r\n"]).bytes(
            |bytes| {
                let read = |pieces: &mut dyn Iterator<Item = &[u8]>| {
                    let (mut telnet, mut replies) = (Telnet::new(false), Vec::new());
                    (pieces.flat_map(|piece| telnet.receive(piece, &mut replies)).collect::<Vec<_>>(), replies)
                };
                let (data, replies) = read(&mut [bytes].into_iter());
                assert!(
                    replies.len() <= bytes.len() && (data, replies.clone()) == read(&mut sylvite_fuzz::pieces(bytes))
                );
                let (mut telnet, mut escaped) = (Telnet::new(true), Vec::new());
                telnet.escape(bytes, &mut escaped);
                assert_eq!(telnet.receive(&escaped, &mut Vec::new()), bytes);
                !replies.is_empty()
            },
        );
    }
}
