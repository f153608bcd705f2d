//! What reading one text may cost beyond its length.

/// How much memory the copies made for anchors and aliases may take, since a few lines can ask for billions.
const MAX_COPIED_BYTES: usize = 64 << 20;
/// How much may be read in all, since each fault that is mended costs one more reading.
const MAX_REREAD_BYTES: usize = 32 << 20;
/// One message may hold thousands of words, so for a word both are this many times its length.
const WORD_FACTOR: usize = 64;
/// About how many bytes are copied in the time that one takes to read
const COPIES_PER_READ: usize = 32;

pub(super) struct Budget {
    /// For each reading
    pub copied_bytes: usize,
    reread_bytes: usize,
}

impl Budget {
    pub const DOCUMENT: Self = Self { copied_bytes: MAX_COPIED_BYTES, reread_bytes: MAX_REREAD_BYTES };

    pub fn of_word(word: &str) -> Self {
        let most = word.len().saturating_mul(WORD_FACTOR);
        Self { copied_bytes: most.min(MAX_COPIED_BYTES), reread_bytes: most.min(MAX_REREAD_BYTES) }
    }

    pub fn spend(&mut self, read: usize, copied: usize) {
        self.reread_bytes = self.reread_bytes.saturating_sub(read + copied / COPIES_PER_READ);
    }

    pub fn may_reread(&self, bytes: usize) -> bool {
        bytes <= self.reread_bytes
    }
}
