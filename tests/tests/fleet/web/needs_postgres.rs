//! The console reads the journal in ways of its own.

use super::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn histories_are_paged_in_postgres() {
    let fleet = Fleet::sylvite();
    let postgres = peers::Postgres::start(&fleet);
    let (top, api) = top(&fleet, &format!("{}store_lease: 30", postgres.options()));
    fleet.minion("web1", &top, "");
    top.wait_for_minions(&["web1"]);
    views::check_histories(&top, &User::of(&api, "admin"));
}
