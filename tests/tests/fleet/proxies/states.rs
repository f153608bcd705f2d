//! State runs on proxied devices.

use super::*;
use crate::support::devices::{converges, refused, single, state_fails};

pub const SYSTEM: &str = "xmlns=\"urn:ietf:params:xml:ns:yang:ietf-system\"";

/// A master whose top file gives each switch its name as `location`, and the pool of one proxy that runs them.
pub fn site(fleet: &Fleet, count: usize, proxy: &str) -> (Rc<Node>, Rc<Node>, Switches) {
    let switches = Switches::start(fleet, &format!("--switches {count}"));
    let inventory = switches.node.root.join("sim/inventory.yaml");
    let top = fleet.master("top", &format!("proxy_pools: {{dc: {{proxies: [px], inventory: {inventory:?}}}}}"));
    top.write("srv/pillar/top.sls", "base: {'switch*': [site]}");
    top.write("srv/pillar/site.sls", "city: Oslo");
    top.write("srv/salt/top.sls", "base: {'G@role:switch': [system]}");
    top.write(
        "srv/salt/system.xml",
        format!("<system {SYSTEM}><location>{{{{ city }}}} {{{{ grains.id }}}}</location></system>"),
    );
    top.write(
        "srv/salt/system.sls",
        "system:\n  netconfig.managed:\n    - template_name: salt://system.xml\n    - city: {{ pillar.city }}\n\
         announce:\n  event.send:\n    - name: site/changed\n    - onchanges: [netconfig: system]\n",
    );
    let proxy = fleet.proxy("px", &top, proxy);
    wait_eq(|| top.json("salt -t 1 'switch*' test.ping").answered().len(), count);
    (top, proxy, switches)
}

#[test]
fn more_devices_than_there_are_threads_for_reach_their_highstate_together() {
    let (fleet, count) = (Fleet::sylvite(), std::env::var("DEVICES").map_or(70, |it| it.parse().unwrap()));
    let (top, _, switches) = site(&fleet, count, "");
    // Each runs another within it, which must not wait for a thread that it holds itself.
    top.write("srv/salt/top.sls", "base: {'G@role:switch': [system, nested]}");
    top.write("srv/salt/nested.sls", "{% do salt.state.show_sls('system') %}\nnested: test.nop");
    let results = |line: &str| {
        let all = top.data(&format!("salt -t 60 'switch*' {line}"));
        assert_eq!(keys_of(&all).len(), count);
        all.as_object()
            .unwrap()
            .values()
            .map(|it| it["netconfig_|-system_|-system_|-managed"].clone())
            .collect::<Vec<_>>()
    };
    let dry = top.data("salt switch1 state.apply test=True")["switch1"]["netconfig_|-system_|-system_|-managed"].take();
    assert_eq!(pick(&dry, &["result", "changes"]), json!({"result": null, "changes": {}}));
    assert!(dry["comment"].as_str().unwrap().contains("+  <location>Oslo switch1</location>"), "{dry}");
    assert!(!switches.log().iter().any(|it| it.event == "commit"));

    let events = Events::of(&top);
    assert!(results("state.apply").iter().all(|it| it["changes"]["diff"].as_str().unwrap().contains("Oslo switch")));
    assert!(results("state.highstate").iter().all(|it| it["result"] == true && it["changes"] == json!({})));
    assert_eq!(switches.log().iter().filter(|it| it.event == "commit").count(), count);
    wait_eq(|| events.count("site/changed"), count);
}

#[test]
fn a_devices_states_leave_the_proxys_host_alone() {
    let fleet = Fleet::sylvite();
    let (top, proxy, _switches) = site(&fleet, 1, "startup_states: highstate");
    wait_until("the startup states", || top.run("salt switch0 net.config").out.contains("Oslo switch0"));
    wait_until("their end", || top.run("salt switch0 state.single test.nop x").out.contains("Succeeded: 1"));
    let (ran, key) = (proxy.root.join("ran"), proxy.write("id", "-----BEGIN OPENSSH PRIVATE KEY-----\nsesame\n"));
    for (line, reason) in [
        (format!("file.managed {ran:?}"), "'file.managed' is not available on a proxied device"),
        (format!("cmd.run 'touch {ran:?}'"), "'cmd.run' is not available on a proxied device"),
        (format!("test.nop x unless='touch {ran:?}'"), "a proxy runs no commands"),
        (format!("test.nop x check_cmd='touch {ran:?}'"), "a proxy runs no commands"),
        (
            format!("test.nop x onlyif='[{{fun: cmd.run, args: [touch {}]}}]'", ran.display()),
            "'cmd.run' is not available",
        ),
        (format!("test.nop x creates={key:?}"), "has no files on the proxy's host"),
        (format!("netconfig.managed x template_name={key:?} debug=True"), "so it is not read"),
    ] {
        state_fails(&top, "switch0", &line, reason);
    }
    for (sls, reason) in [
        (format!("{{{{ salt['cmd.run']('touch {ran:?}') }}}}"), "cmd.run"),
        (format!("{{{{ salt['cp.get_file_str']({key:?}) }}}}"), "cp.get_file_str"),
        (format!("{{{{ salt.slsutil.renderer({key:?}) }}}}"), "must be a salt:// URL"),
        (format!("#!py\nopen({ran:?}, 'w')"), "a proxy runs no `py` template"),
    ] {
        top.write("srv/salt/prying.sls", sls);
        assert!(!refused(&top, "salt switch0 state.sls prying", reason).out.contains("sesame"));
    }
    assert!(!ran.exists());
    converges(&top, "switch0", "grains.present rack value=b7");
    let modules = top.data("salt switch0 sys.list_state_modules")["switch0"].to_string();
    assert!(modules.contains("\"yang\"") && !modules.contains("\"pkg\""), "{modules}");
}

#[test]
fn a_config_can_be_loaded_in_parts_and_under_a_timer() {
    let fleet = Fleet::sylvite();
    let (top, _, _switches) = site(&fleet, 1, "");
    let managed = |leaf: &str, text: &str, more: &str| {
        format!("netconfig.managed x template_source='<system {SYSTEM}><{leaf}>{text}</{leaf}></system>' {more}")
    };
    let has = |text: &str| top.run("salt switch0 net.config running").out.contains(text);
    single(&top, "switch0", &managed("contact", "first", "commit=False"));
    assert!(!has("first"));
    state_fails(&top, "switch0", &managed("location", "second", ""), "the candidate that is kept by job");
    top.run("salt switch0 net.discard_config").ok();

    let part = |leaf: &str, text: &str, commit: bool| {
        let source = format!("<system {SYSTEM}><{leaf}>{text}</{leaf}></system>");
        format!("{leaf}: {{netconfig.managed: [template_source: '{source}', commit: {commit}]}}\n")
    };
    top.write("srv/salt/parts.sls", part("contact", "first", false) + &part("location", "second", true));
    top.run("salt switch0 state.apply parts").ok();
    assert!(has("first") && has("second"));

    for (end, stays) in [("cancelled", false), ("confirmed", true)] {
        let id = single(&top, "switch0", &managed("contact", "timed", "revert_in=5m"))["changes"]["commit_id"].take();
        assert!(has("timed"));
        assert_eq!(single(&top, "switch0", &format!("netconfig.commit_{end} '{id}'"))["result"], true);
        assert_eq!(has("timed"), stays);
    }
    state_fails(&top, "switch0", &managed("contact", "checked", "checks='[{fun: test.false}]'"), "test.false");
    state_fails(&top, "switch0", "netconfig.managed x template_source='{# #}' replace=True", "would wipe the device");
    state_fails(&top, "switch0", "netconfig.commit_confirmed absent", "absent");
    assert!(has("timed"));
}

#[test]
fn a_device_of_the_users_own_module_has_the_users_own_states() {
    let fleet = Fleet::sylvite();
    let top = fleet.master("top", "");
    top.write(
        "srv/salt/_proxy/bulb.py",
        "__proxyenabled__ = ['bulb']\nLIT = []\ndef init(opts): pass\ndef lit(): return LIT\n",
    );
    top.write(
        "srv/salt/_states/bulb.py",
        "def lit(name):\n    lit, test = __proxy__['bulb.lit'](), __opts__['test']\n    \
         changes = {} if name in lit else {name: 'lit'}\n    lit += [] if test else [name]\n    \
         return dict(name=name, result=None if test and changes else True, changes=changes, comment='')\n",
    );
    top.write("srv/salt/top.sls", "base: {'*': [hall]}");
    top.write("srv/salt/hall.sls", "hall: bulb.lit");
    fleet.proxy("bulb", &top, "proxy: {proxytype: bulb}");
    wait_eq(|| top.json("salt -t 5 bulb drift.check").data()["bulb"]["drifted"].clone(), true);
    converges(&top, "bulb", "bulb.lit hall");
    assert_eq!(top.data("salt bulb drift.check")["bulb"]["drifted"], false);
    state_fails(&top, "bulb", "file.absent /absent", "not available on a proxied device");
}
