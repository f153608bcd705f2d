//! The limits of the census, at their figures and one beyond.

use sylvite_common::MinionId;
use sylvite_common::config::Scope;
use sylvite_common::testing::{nth, up_to};

use crate::{Census, Change};

#[test]
fn refused_claims() {
    let (mut census, syndic, mut numbers) = (Census::default(), "east".parse::<MinionId>().unwrap(), 0..);
    census.add_branch(&syndic, Some(Scope::default()));
    census.branch_up(&syndic);
    let claim = || {
        let id = format!("m{}", numbers.next().unwrap()).parse().unwrap();
        let member = Change::Member { id, path: Vec::new(), connected: true, grains: None, mine: None, key: None };
        census.apply(&syndic, member).is_some()
    };
    up_to(10_000, nth(claim));
    assert_eq!(census.members().count(), 0);
}
