//! The same with Salt 3008.

use super::needs_salt::{ours_use_salts_files, salts_minion_uses_our_files};
use super::*;

#[test]
#[ignore = "needs Salt 3008"]
fn a_salt_minion_uses_our_files() {
    salts_minion_uses_our_files(&Commands::salt_3008());
}

#[test]
#[ignore = "needs Salt 3008"]
fn our_minion_uses_a_salt_masters_files() {
    ours_use_salts_files(&Commands::salt_3008());
}
