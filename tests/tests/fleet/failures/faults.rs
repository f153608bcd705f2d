//! Kills and cut links throughout many jobs.
