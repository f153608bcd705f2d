//! Which minions a job is for.

use serde::{Deserialize, Serialize};

/// A target as the user wrote it. This is the form that is sent and stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Glob(String),
    Pcre(String),
    List(Vec<String>),
    Grain {
        expr: String,
        delimiter: String,
    },
    GrainPcre {
        expr: String,
        delimiter: String,
    },
    Ipcidr(String),
    Nodegroup(String),
    Compound(String),
    /// Every minion behind a syndic whose id matches this glob, at any depth.
    Behind(String),
}
