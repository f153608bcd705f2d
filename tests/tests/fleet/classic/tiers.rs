//! Syndics. Each fleet's spare minion is on the top master's classic hop, so that its deletion changes the key there.

use super::*;

/// Minions of each kind behind one syndic.
pub fn mixed_behind(top: &Commands, syndic: &Commands) -> Site {
    let mut site = Site::tiered(top);
    let top = site.top.clone();
    let region = site.syndic("region", syndic, &top);
    site.minion(Site::SPARE, syndic, &top);
    site.minion("old", &Commands::salt(), &region);
    site.minion("new", &Commands::salt_3008(), &region);
    site.minion("ours", &ours(), &region);
    site
}

/// Three masters, and under each a minion of the other kind.
pub fn alternating(outer: &Commands, middle: &Commands) -> Site {
    let mut site = Site::tiered(outer);
    let top = site.top.clone();
    let region = site.syndic("region", middle, &top);
    let shop = site.syndic("shop", outer, &region);
    site.minion(Site::SPARE, middle, &top);
    site.minion("near", outer, &region);
    site.minion("far", middle, &shop);
    site
}
