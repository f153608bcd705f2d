//! The two framings of RFC 6242, without I/O.

const END: &[u8] = b"]]>]]>";

/// Some Junos releases miss an end mark that straddles a multiple of this.
const JUNOS_BLOCK: usize = 4096;

/// Splits a stream of bytes into messages. After an error it is of no more use.
pub(crate) struct Framer {
    is_chunked: bool,
    limit: usize,
    input: Vec<u8>,
    /// How much of `input` is known to hold no start of an end mark.
    searched: usize,
    /// The chunks so far of a chunked message, and the bytes that its last chunk still lacks.
    message: Vec<u8>,
    lacking: usize,
}

impl Framer {
    /// Starts with end marks, as every hello has.
    pub fn new(limit: usize) -> Self {
        Self { is_chunked: false, limit, input: Vec::new(), searched: 0, message: Vec::new(), lacking: 0 }
    }

    pub fn switch_to_chunks(&mut self, is_chunked: bool, limit: usize) {
        (self.is_chunked, self.limit) = (is_chunked, limit);
    }

    /// True if both sides speak NETCONF 1.1.
    pub fn is_chunked(&self) -> bool {
        self.is_chunked
    }

    pub fn frame(&self, message: &str) -> Vec<u8> {
        if self.is_chunked {
            return format!("\n#{}\n{message}\n##\n", message.len()).into_bytes();
        }
        let room = JUNOS_BLOCK - message.len() % JUNOS_BLOCK;
        let padding = if room < END.len() { room } else { 0 };
        [message.as_bytes(), &b"      "[..padding], END].concat()
    }

    pub fn handle_input(&mut self, bytes: &[u8]) {
        self.input.extend_from_slice(bytes);
    }

    /// Whether part of a message has arrived.
    pub fn is_midway(&self) -> bool {
        !self.message.is_empty() || self.lacking > 0 || !self.input.trim_ascii().is_empty()
    }

    pub fn poll_message(&mut self) -> Result<Option<Vec<u8>>, String> {
        if self.is_chunked { self.poll_chunks() } else { self.poll_marked() }
    }

    fn poll_marked(&mut self) -> Result<Option<Vec<u8>>, String> {
        let found = self.input[self.searched..].windows(END.len()).position(|it| it == END);
        self.searched = found.map_or(self.input.len().saturating_sub(END.len() - 1), |at| self.searched + at);
        if self.searched > self.limit {
            return Err(self.too_long());
        }
        Ok(found.map(|_| {
            let rest = self.input.split_off(self.searched + END.len());
            self.input.truncate(std::mem::take(&mut self.searched));
            // Each of many small messages in one read would keep the room of all.
            self.input.shrink_to_fit();
            std::mem::replace(&mut self.input, rest)
        }))
    }

    /// It follows the lengths and never searches, since data may hold anything.
    fn poll_chunks(&mut self) -> Result<Option<Vec<u8>>, String> {
        let mut rest = self.input.as_slice();
        let message = loop {
            let (data, after) = rest.split_at(self.lacking.min(rest.len()));
            self.message.extend_from_slice(data);
            (self.lacking, rest) = (self.lacking - data.len(), after);
            // Some devices put a line break after the hello's end mark, or between messages.
            while let ([], [b'\n' | b'\r' | b' ', b'\n' | b'\r' | b' ', ..]) = (self.message.as_slice(), rest) {
                rest = &rest[1..];
            }
            let Some((size, after)) = header(rest, self.message.is_empty())? else { break None };
            rest = after;
            match size {
                0 => break Some(std::mem::take(&mut self.message)),
                size if size > self.limit - self.message.len() => return Err(self.too_long()),
                size => self.lacking = size,
            }
        };
        self.input = rest.to_vec();
        Ok(message)
    }

    fn too_long(&self) -> String {
        format!("a message is longer than {} MiB", self.limit >> 20)
    }
}

/// A chunk's size, or 0 for the end of the message, and what follows. `None` if more bytes are needed.
fn header(input: &[u8], is_first: bool) -> Result<Option<(usize, &[u8])>, String> {
    let wrong = || format!("expected a chunk's header, got \"{}\"", input[..input.len().min(16)].escape_ascii());
    match input {
        [] | [b'\n'] | [b'\n', b'#'] | [b'\n', b'#', b'#'] => Ok(None),
        [b'\r' | b' '] if is_first => Ok(None),
        [b'\n', b'#', b'#', b'\n', rest @ ..] if !is_first => Ok(Some((0, rest))),
        [b'\n', b'#', b'1'..=b'9', ..] => {
            let (digits, rest) = input[2..].split_at(input[2..].iter().take_while(|it| it.is_ascii_digit()).count());
            let size = str::from_utf8(digits).ok().and_then(|it| it.parse::<u32>().ok()).ok_or_else(wrong)?;
            match rest {
                [] => Ok(None),
                [b'\n', rest @ ..] => Ok(Some((size as usize, rest))),
                _ => Err(wrong()),
            }
        }
        _ => Err(wrong()),
    }
}
