//! An agent: one identity, its jobs and its outbox.
