//! The line that a terminal would show. It keeps its state between reads, so an escape may be split anywhere.

/// The furthest that one escape moves the cursor.
const MAX_MOVE: usize = 1000;

#[derive(Default)]
pub struct Screen {
    line: Vec<u8>,
    cursor: usize,
    state: State,
    /// Nothing is overwritten. An echo that wraps or scrolls would otherwise rub itself out.
    pub only_appends: bool,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Text,
    Escape,
    /// A control sequence, with its number so far.
    Sequence(usize),
    /// Such as a window's title.
    String,
}

impl Screen {
    /// Returns the line if the byte ends it.
    pub fn handle(&mut self, byte: u8) -> Option<Vec<u8>> {
        match (std::mem::take(&mut self.state), byte) {
            (_, b'\n') => return Some(self.take()),
            (_, 0x1b) => self.state = State::Escape,
            (State::Text, b'\r') => self.move_to(0),
            (State::Text, 0x08) => {
                let length = self.line[..self.cursor].iter().rev().take(4).position(starts_char).unwrap_or(0) + 1;
                self.move_to(self.cursor.saturating_sub(length));
            }
            (State::Text, b'\t' | b' '..=b'~' | 0x80..) => self.put(byte),
            (State::Escape, b'[') => self.state = State::Sequence(0),
            (State::Escape, b']' | b'P') => self.state = State::String,
            (State::Escape, b' '..=b'/') => self.state = State::Escape,
            (State::Sequence(number), b'0'..=b'9') => {
                self.state = State::Sequence((number * 10 + usize::from(byte - b'0')).min(MAX_MOVE));
            }
            (State::Sequence(_), b' '..=b'?') => self.state = State::Sequence(0),
            (State::Sequence(number), _) if !self.only_appends => self.act(byte, number),
            (State::String, _) if byte != 0x07 => self.state = State::String,
            _ => {}
        }
        None
    }

    pub fn line(&self) -> &[u8] {
        self.line.trim_ascii_end()
    }

    pub fn width(&self) -> usize {
        self.line.len()
    }

    pub fn take(&mut self) -> Vec<u8> {
        self.cursor = 0;
        let length = self.line().len();
        self.line.truncate(length);
        std::mem::take(&mut self.line)
    }

    /// Carries on with a line that something else broke into.
    pub fn resume(&mut self, line: Vec<u8>) {
        (self.cursor, self.line) = (line.len(), line);
    }

    fn put(&mut self, byte: u8) {
        match self.line.get_mut(self.cursor) {
            Some(place) => *place = byte,
            None => self.line.push(byte),
        }
        self.cursor += 1;
    }

    fn move_to(&mut self, column: usize) {
        if !self.only_appends {
            self.cursor = column.min(self.line.len());
        }
    }

    fn act(&mut self, command: u8, number: usize) {
        match (command, number) {
            (b'K', 0) => self.line.truncate(self.cursor),
            (b'K', 2) => drop(self.take()),
            (b'D', _) => self.move_to(self.cursor.saturating_sub(number.max(1))),
            (b'C', _) => self.move_to(self.cursor + number.max(1)),
            (b'G', _) => self.move_to(number.saturating_sub(1)),
            _ => {}
        }
    }
}

fn starts_char(byte: &u8) -> bool {
    byte & 0xc0 != 0x80
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_read_as_a_terminal_shows_them() {
        for (sent, shown) in [
            ("\x1b[1;32mup\x1b[0m \r\n", "up"),
            (" --More-- \x08\x08\x08\x08\x08\x08\x08\x08\x08\x08          \rmtu\r\n", "mtu"),
            ("\x1b[7m--More--\x1b[m\r\x1b[Kmtu\r\r\n", "mtu"),
            ("\x1b]0;title\x07\x1b[?2004h\x1b(Ba\0\x07b\n", "ab"),
            ("abc\x1b[99999999999999999999999Dx\n", "xbc"),
            ("né\x08e\x1b[K\n", "ne"),
        ] {
            let mut screen = Screen::default();
            assert_eq!(sent.bytes().filter_map(|byte| screen.handle(byte)).collect::<Vec<_>>(), [shown.as_bytes()]);
        }
    }
}
