use sylvite_common::config::Scope;
use sylvite_common::glob::Glob;
use sylvite_common::target::Target;
use sylvite_common::{Packed, map};

use super::*;
use crate::{Route, Selection};

fn id(text: &str) -> MinionId {
    text.parse().unwrap()
}

/// `site/web1` is web1 behind site. Its role is its id without the number.
fn member(name: &str) -> Change {
    let mut path: Vec<MinionId> = name.split('/').map(id).collect();
    let id = path.pop().unwrap();
    let grains = Packed::new(&map! { "role" => id.as_str().trim_end_matches(char::is_numeric) }.into());
    Change::Member { id, path, connected: true, grains: Some(grains), mine: None, key: None }
}

/// Returns the refusals.
fn join(census: &mut Census, syndic: &str, scope: Option<&str>, names: &[&str]) -> Vec<Refusal> {
    census
        .add_branch(&id(syndic), scope.map(|pattern| Scope { minions: vec![Glob::new(pattern)], ..Scope::default() }));
    census.branch_up(&id(syndic));
    let refusals =
        names.iter().filter_map(|name| census.apply(&id(syndic), member(name))).map(|(_, why)| why).collect();
    census.branch_listed(&id(syndic));
    refusals
}

/// Each member with its path, and `!` if it is down. It checks the tallies too.
fn listing(census: &Census) -> String {
    let count = |syndic: Option<&MinionId>| {
        let members = || census.members().filter(|it| syndic.is_none() || it.1.region() == syndic);
        Tally { known: members().count(), connected: members().filter(|it| it.1.connected).count() }
    };
    assert_eq!(census.tally(), count(None));
    census.syndics().for_each(|(syndic, _)| assert_eq!(census.tally_behind(syndic), count(Some(syndic))));
    let line = |(id, member): (&MinionId, &Member)| {
        let path: String = member.path.iter().map(|syndic| format!("{syndic}/")).collect();
        format!("{path}{id}{}", if member.connected { "" } else { "!" })
    };
    census.members().map(line).collect::<Vec<_>>().join(" ")
}

fn route(census: &Census, compound: &str, only: Option<&[MinionId]>) -> Route {
    let matcher = Target::Compound(compound.into()).compile().unwrap();
    census.route(Selection { matcher: &matcher, above: &[id("up")], only })
}

fn fleet() -> Census {
    let mut census = Census::default();
    ["east", "never", "web0"].iter().for_each(|key| census.key_accepted(&id(key)));
    census.minion_up(&id("web0"), map! { "role" => "web" }).unwrap();
    join(&mut census, "east", None, &["web1", "site/db1"]);
    join(&mut census, "west", None, &["web2"]);
    census
}

#[test]
fn a_syndic_is_expected_only_if_a_minion_has_used_its_key() {
    let mut census = fleet();
    assert_eq!(listing(&census), "east/site/db1 never! web0 east/web1 west/web2");
    census.minion_up(&id("east"), Map::new()).unwrap();
    census.minion_down(&id("east"));
    join(&mut census, "east", None, &[]);
    assert_eq!(listing(&census), "east! never! web0 west/web2");
}

#[test]
fn a_job_goes_only_to_branches_with_a_match() {
    let census = fleet();
    let check = |target, only: Option<&[MinionId]>, expected: &str| {
        let route = route(&census, target, only);
        let line =
            |(region, ids): (Option<&MinionId>, &[MinionId])| format!("{}{ids:?}", region.map_or("", |it| it.as_str()));
        assert_eq!(route.by_region().map(line).collect::<String>().replace('"', ""), expected, "{target}");
    };
    check("G@role:web", None, "[web0]east[web1]west[web2]");
    check("db1", None, "east[db1]");
    check("L@web2,web2,nobody", None, "west[web2]");
    check("B@site", None, "east[db1]");
    check("B@up and not B@east", None, "[web0][never]west[web2]");
    check("web*", Some(&[id("web2"), id("db1")]), "west[web2]");
}

#[test]
fn a_branch_that_is_down_keeps_its_minions_until_it_lists_others() {
    let mut census = fleet();
    census.branch_down(&id("east"));
    let route = route(&census, "*", None);
    let unreachable: Vec<_> = route.unreachable().map(|(why, ids)| (why.to_string(), ids.len())).collect();
    assert_eq!(unreachable, [("Not connected".into(), 1), ("Not connected: syndic east is down".into(), 2)]);
    join(&mut census, "east", None, &["web1"]);
    assert_eq!(listing(&census), "never! web0 east/web1 west/web2");
}

#[test]
fn an_id_stays_with_its_holder_and_passes_on_when_freed() {
    let mut census = fleet();
    let refusals = join(&mut census, "west", None, &["web0", "web1", "web2"]);
    assert_eq!(refusals, [Refusal::Held(None), Refusal::Held(Some(id("east")))]);
    assert_eq!(census.minion_up(&id("web1"), Map::new()), Err(Refusal::Held(Some(id("east")))));
    census.apply(&id("west"), Change::Presence { id: id("web1"), connected: false });
    census.apply(&id("west"), Change::Gone(id("db1")));
    assert_eq!(listing(&census), "east/site/db1 never! web0 east/web1 west/web2");
    assert!(!census.may_speak_for(&id("west"), &id("web1")));
    let confined: Vec<bool> = route(&census, "*", None).branches.iter().map(|branch| branch.confined).collect();
    assert_eq!(confined, [false, true]);

    census.forget_if_cut_off(&id("web1"));
    assert!(census.holds(Some(&id("east")), &id("web1")));
    census.branch_down(&id("east"));
    census.forget_if_cut_off(&id("web1"));
    assert!(census.holds(Some(&id("west")), &id("web1")));

    ["east", "web0"].iter().for_each(|key| census.key_removed(&id(key)));
    assert_eq!(listing(&census), "never! west/web0 west/web1! west/web2");
    assert!(!route(&census, "*", None).branches[0].confined);
}

#[test]
fn a_syndic_is_believed_only_within_its_scope_and_depth() {
    let mut census = Census::default();
    let [deepest, too_deep] = [15, 16].map(|tiers| format!("{}web{tiers}", "s/".repeat(tiers)));
    let refusals = join(&mut census, "east", Some("web*"), &["db1", &deepest, &too_deep]);
    assert_eq!((refusals, census.members().count()), (vec![Refusal::OutOfScope, Refusal::TooDeep], 1));
    assert_eq!(["web9", "db1"].map(|it| census.may_speak_for(&id("east"), &id(it))), [true, false]);
}

#[test]
fn the_master_above_follows_by_differences() {
    let (mut region, mut top) = (fleet(), Census::default());
    join(&mut top, "up", None, &[]);
    region.start_telling(0);
    let mut tell = |region: &mut Census| {
        let changes: Vec<Change> = std::iter::from_fn(|| region.poll_changes(0, 1).pop()).collect();
        changes.iter().for_each(|change| assert_eq!(top.apply(&id("up"), change.clone()), None));
        assert_eq!(listing(&top).replace("up/", ""), listing(region));
        changes
    };
    assert_eq!(tell(&mut region).len(), 5);
    region.minion_down(&id("web0"));
    region.minion_up(&id("web0"), map! { "role" => "web" }).unwrap();
    region.key_removed(&id("west"));
    assert_eq!(tell(&mut region), [Change::Presence { id: id("web0"), connected: true }, Change::Gone(id("web2"))]);
}

#[test]
fn a_restart_restores_what_is_still_allowed() {
    let mut restored = Census::default();
    restored.add_branch(&id("east"), Some(Scope { minions: vec![Glob::new("db*")], ..Scope::default() }));
    for (id, saved) in fleet().take_unsaved() {
        saved.into_iter().for_each(|saved| restored.restore(&id, saved));
    }
    assert_eq!(listing(&restored), "east/site/db1! never! web0!");
    assert_eq!(restored.take_unsaved().collect::<Vec<_>>(), [(id("web1"), None), (id("web2"), None)]);
    assert_eq!(route(&restored, "G@role:db", None).ids(), [id("db1")]);
}

#[test]
fn a_pillar_target_goes_to_every_branch_that_may_match_and_pillar_never_travels_up() {
    let mut census = fleet();
    census.set_pillar(&id("web0"), map! { "tier" => "gold" });
    census.minion_up(&id("web0"), Map::new()).unwrap();
    assert_eq!(route(&census, "I@tier:gold and web*", None).ids(), ["web0", "web1", "web2"].map(id));
    assert_eq!(route(&census, "not I@tier:gold and not B@west", None).ids(), ["never", "db1", "web1"].map(id));
    census.start_telling(0);
    assert!(!format!("{:?}", census.poll_changes(0, usize::MAX)).contains("gold"));
}

/// `old` is a syndic that cannot list its minions.
fn with_old_syndic(scope: Option<&str>) -> Census {
    let mut census = fleet();
    census.add_branch(&id("old"), scope.map(|pattern| Scope { minions: vec![Glob::new(pattern)], ..Scope::default() }));
    census.branch_heard(&id("old"));
    census
}

#[test]
fn sightings_build_a_member_and_take_none_from_another() {
    let mut census = with_old_syndic(None);
    let mut check = |sighting, expected: &str| {
        assert_eq!(census.sight(&id("old"), &id("a1"), sighting), None);
        assert_eq!(listing(&census).split(' ').next(), Some(expected));
    };
    check(Sighting::Listed(Vec::new()), "old/a1!");
    check(Sighting::Listed(vec![id("far")]), "old/far/a1!");
    check(Sighting::Listed(Vec::new()), "old/far/a1!");
    check(Sighting::Grains(map! { "role" => "app" }), "old/far/a1!");
    check(Sighting::Answered, "old/far/a1");
    check(Sighting::Started, "old/far/a1!");
    assert_eq!(route(&census, "G@role:app", None).ids(), [id("a1")]);

    let before = listing(&census);
    assert_eq!(census.sight(&id("old"), &id("web0"), Sighting::Started), Some(Refusal::Held(None)));
    assert_eq!(census.sight(&id("old"), &id("web1"), Sighting::Started), Some(Refusal::Held(Some(id("east")))));
    census.set_presence(&id("old"), &id("web1"), false);
    assert_eq!(listing(&census), before);
}

#[test]
fn a_route_is_open_ended_only_where_an_unknown_minion_may_run_the_job() {
    let mut census = with_old_syndic(None);
    let is_open = |census: &Census, target, only: Option<&[MinionId]>| {
        let route = route(census, target, only);
        assert_eq!(route.is_open_ended, route.branches.iter().any(|it| it.syndic == id("old") && !it.confined));
        route.is_open_ended
    };
    assert!(is_open(&census, "web*", None) && is_open(&census, "L@web0,unknown", None));
    assert!(!is_open(&census, "L@web0,web1", None) && !is_open(&census, "web*", Some(&[id("web0")])));
    assert!(!is_open(&with_old_syndic(Some("a*")), "*", None));
    census.branch_down(&id("old"));
    assert!(!is_open(&census, "*", None));
}
