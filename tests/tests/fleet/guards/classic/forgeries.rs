//! An accepted minion that claims another's id, and requests that are repeated or altered on the way.

use sylvite_common::config::Transport;
use sylvite_common::{Value as Load, map};

use super::peer::*;
use crate::support::*;

#[test]
fn a_return_in_anothers_name_is_not_kept() {
    for options in ["", ABOVE_SYNDICS] {
        let site = Site::start(Transport::ZeroMq, options);
        let (mut honest, mut rogue) = (site.join("honest"), site.join("rogue"));
        let jid = site.top.run("salt honest --async test.echo x").ok().jid();
        let answer = |text: &str| map! { "cmd" => "_return", "jid" => &jid, "fun" => "test.echo", "return" => text };

        let forged = rogue.seal(with(answer("forged"), "id", "honest"));
        assert!(site.refuses(forged.clone()) && site.refuses(with(forged, "id", "honest")));
        rogue.ask(answer("unasked"));
        let part = with(answer(""), "return", map! { "honest" => map! { "return" => "relayed" } });
        let relayed = rogue.seal(map! { "cmd" => "_syndic_return", "load" => vec![part] });
        assert_eq!(site.refuses(relayed), options.is_empty());

        honest.ask(answer("true"));
        wait_eq(|| site.top.returns_of(&jid), json!({"honest": "true"}));
    }
}

#[test]
fn an_event_cannot_pass_for_anothers() {
    let site = Site::start(Transport::ZeroMq, ABOVE_SYNDICS);
    let (_honest, mut rogue, events) = (site.join("honest"), site.join("rogue"), Events::of(&site.top));
    assert!(site.refuses(rogue.seal(with(event("named"), "id", "honest"))));
    let of_job = format!("salt/job/{JID}/ret/honest");
    let tags = ["salt/minion/honest/start", "salt/beacon/honest/load", "salt/auth", &of_job, "syndic/honest/x"];
    let listed = |tag: &str| map! { "tag" => tag, "data" => map! { "id" => "honest" } };
    for tag in tags {
        rogue.ask(event(tag));
        for pretag in ["", "syndic/honest", "syndic/rogue"] {
            rogue.ask(map! { "cmd" => "_minion_event", "events" => vec![listed(tag)], "pretag" => pretag });
        }
    }
    rogue.ask(map! { "cmd" => "_minion_event", "events" => vec![listed("own"), listed("x\t{}\nsalt/auth")] });

    let heard = events.until_now();
    assert!(!heard.iter().any(|(tag, _)| tag == "named" || tags.contains(&tag.as_str())), "{heard:?}");
    assert_eq!(events.wait_for("own")["id"], "rogue");
    events.wait_for("syndic/rogue/salt/auth");
}

#[test]
fn a_minion_gets_no_pillar_but_its_own() {
    let site = Site::start(Transport::ZeroMq, "");
    site.top.write("srv/pillar/top.sls", "base: {honest: [theirs], rogue: [own]}");
    site.top.write("srv/pillar/theirs.sls", "password: hunter2");
    site.top.write("srv/pillar/own.sls", "password: none");
    let (mut honest, mut rogue, grains) = (site.join("honest"), site.join("rogue"), map! { "id" => "honest" });
    let request = map! { "cmd" => "_pillar", "grains" => grains.clone() };
    let forged = rogue.seal(with(request.clone(), "id", "honest"));
    assert!(site.refuses(forged.clone()) && site.refuses(with(forged, "id", "honest")));
    assert!(site.refuses(with(rogue.seal(request), "id", "honest")));
    for (member, password) in [(&mut rogue, "none"), (&mut honest, "hunter2")] {
        assert_eq!(
            site.wait(member.channel.pillar(grains.clone().into(), Default::default())).unwrap(),
            map! { "password" => password }
        );
    }
}

#[test]
fn a_request_counts_once_and_any_damage_gets_the_same_reply() {
    for transport in BOTH {
        let site = Site::start(transport, "");
        let (member, events) = (site.join("m1"), Events::of(&site.top));
        let envelope = member.seal(event("once"));
        let sealed = Load::from(envelope.clone()).get("load").unwrap().as_bytes().unwrap().to_vec();
        // In the IV, in the byte that decides the padding, in the last block, and in the MAC.
        for at in [0, 16, sealed.len() - 49, sealed.len() - 33, sealed.len() - 32, sealed.len() - 1] {
            let mut flipped = sealed.clone();
            flipped[at] ^= 1;
            for damaged in [flipped, sealed[..at].to_vec()] {
                assert!(site.refuses(with(envelope.clone(), "load", Load::Bytes(damaged))), "{at}");
            }
        }
        assert_eq!(events.count("once"), 0);
        assert!(!site.refuses(envelope.clone()) && site.refuses(envelope));
        assert_eq!(events.count("once"), 1);
    }
}

#[test]
fn a_minions_own_grains_cannot_take_it_into_a_subset() {
    let site = Site::start(Transport::ZeroMq, "");
    // More than a master likes to list.
    let mut members: Vec<_> = (0..66).map(|number| site.join(&format!("m{number}"))).collect();
    for (flags, kind) in [("", "grain"), ("--subset 65", "list")] {
        site.top.run(&format!("salt -G 'id:m*' {flags} --async test.echo x")).ok();
        assert_eq!(members[0].next_job().unwrap().get("tgt_type"), Some(&kind.into()));
    }
}
