//! The pairings with Salt 3008. Syndics and proxies are still 3006's: those of 3008.4 do not work with Salt itself.

use super::*;

#[test]
#[ignore = "needs Salt 3008 and 3006"]
fn our_master_runs_salts_minions_and_proxy() {
    flat::under_our_master(Wire::ZEROMQ);
}

#[test]
#[ignore = "needs Salt 3008 and 3006"]
fn our_master_runs_salts_minions_over_tcp() {
    flat::under_our_master(Wire::TCP);
}

#[test]
#[ignore = "needs Salt 3008 and 3006"]
fn our_hardened_master_runs_salts_minions() {
    flat::under_our_master(Wire::HARDENED);
}

#[test]
#[ignore = "needs Salt 3008 and 3006"]
fn a_salt_master_runs_our_minion_and_proxy() {
    flat::under_salts_master(&Commands::salt_3008(), Wire::ZEROMQ);
}

#[test]
#[ignore = "needs Salt 3008 and 3006"]
fn a_salt_master_runs_our_minion_over_tcp() {
    flat::under_salts_master(&Commands::salt_3008(), Wire::TCP);
}

#[test]
#[ignore = "needs Salt 3008 and 3006"]
fn our_master_takes_over_and_hands_back() {
    handover::there_and_back(&Commands::salt_3008());
}

#[test]
#[ignore = "needs Salt 3008 and 3006"]
fn mixed_minions_behind_our_syndic_give_one_result() {
    tiers::mixed_behind(&Commands::salt_3008(), &ours()).check_all();
}

#[test]
#[ignore = "needs Salt 3008 and 3006"]
fn mixed_minions_behind_salts_syndic_give_one_result() {
    let site = tiers::mixed_behind(&ours(), &Commands::salt());
    site.check_all();
    site.top.wait_for_tree("/syndics/region/exact", json!(false));
}
