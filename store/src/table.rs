//! Named values that are kept beside the journal.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Table {
    Members,
    Syndics,
    Cursors,
    Proxies,
    Linked,
    Rollouts,
    Transactions,
    Talkers,
    Sinks,
    Schedule,
    Tokens,
    Audit,
    Held,
    Ages,
    /// What the masters of a cluster have alike on their disks, by path.
    Files,
    /// Single facts about the store itself.
    Notes,
}

impl Table {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Members => "member",
            Self::Syndics => "syndic",
            Self::Proxies => "proxies",
            Self::Linked => "linked",
            Self::Rollouts => "rollout",
            Self::Transactions => "transaction",
            Self::Talkers => "talker",
            Self::Sinks => "sink",
            Self::Schedule => "schedule",
            Self::Tokens => "token",
            Self::Audit => "audit",
            Self::Cursors => "cursor",
            Self::Held => "held",
            Self::Ages => "age",
            Self::Files => "file",
            Self::Notes => "note",
        }
    }
}
