//! The pairings with Salt 3006 alone.

use super::*;

#[test]
#[ignore = "needs Salt"]
fn a_salt_master_runs_our_minion_and_proxy() {
    flat::under_salts_master(&Commands::salt(), Wire::ZEROMQ);
}

#[test]
#[ignore = "needs Salt"]
fn a_salt_master_runs_our_minion_over_tcp() {
    flat::under_salts_master(&Commands::salt(), Wire::TCP);
}

#[test]
#[ignore = "needs Salt"]
fn a_hardened_salt_master_runs_our_minion() {
    flat::under_salts_master(&Commands::salt(), Wire::HARDENED);
}

#[test]
#[ignore = "needs Salt"]
fn our_master_takes_over_and_hands_back() {
    handover::there_and_back(&Commands::salt());
}

#[test]
#[ignore = "needs Salt"]
fn tiers_alternate_below_our_master() {
    tiers::alternating(&ours(), &Commands::salt()).check_all();
}

#[test]
#[ignore = "needs Salt"]
fn tiers_alternate_below_a_salt_master() {
    tiers::alternating(&Commands::salt(), &ours()).check_all();
}
