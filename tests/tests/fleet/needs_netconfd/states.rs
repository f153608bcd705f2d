//! States and the history, on a device that has a model of its own.

use super::*;
use crate::support::devices::{converges, single, state_fails};

#[test]
#[ignore]
fn subtrees_and_templates_converge_and_a_version_is_restored() {
    for options in [&[][..], &["--target=running"]] {
        let fleet = Fleet::sylvite();
        let (peer, top) = (Netconfd::start(&fleet, "device", options, ""), fleet.master("top", ""));
        let mut proxy = peer.login();
        proxy["proxytype"] = "netconf".into();
        fleet.proxy("r1", &top, &json!({"proxy": proxy}).to_string());
        wait_eq(|| top.json("salt -t 1 -G model:netconfd test.ping").answered().len(), 1);
        let (converges, running) =
            (|line: &str| converges(&top, "r1", line), || Client::of(&peer).interfaces("running"));
        let state = |fun: &str, name: &str, addresses: [u8; 2], more: &str| {
            let addresses = addresses.map(|it| format!("{{prefix-length: 24, ip: 192.0.{it}.1}}")).join(", ");
            let data = format!(
                "{{type: \"iana-if-type:ethernetCsmacd\", \"ietf-ip:ipv4\": {{address: [{addresses}]}}, {more}}}"
            );
            format!("yang.{fun} 'ietf-interfaces:interfaces/interface[name={name}]' data='{data}'")
        };

        converges(&state("present", "e0/1", [3, 2], "description: a <&> b, enabled: false"));
        converges(&state("present", "e1", [4, 5], "description: other"));
        converges("yang.present 'ietf-interfaces:interfaces/interface[name=e1]/description' data=spare");
        assert_eq!(running(), ["e0/1=a <&> b", "e1=spare"]);
        top.run("salt r1 history.save good").ok();

        let replaced = converges(&state("replaced", "e0/1", [9, 2], "description: new"));
        assert!(replaced["diff"].as_str().unwrap().contains("-    <enabled>false"), "{replaced}");
        assert_eq!(single(&top, "r1", &state("replaced", "e0/1", [2, 9], "description: new"))["changes"], json!({}));
        state_fails(&top, "r1", &state("present", "e1", [4, 5], "colour: red"), "colour");
        state_fails(&top, "r1", "yang.absent absent:x", "announces no module `absent`");
        converges("yang.absent 'ietf-interfaces:interfaces/interface[name=e1]' confirm=True");
        assert_eq!(running(), ["e0/1=new"]);

        top.write("srv/salt/e2.xml", interface("e2", "{{ role }}").replace("><", ">\r\n  <"));
        converges("netconfig.managed e2 template_name=salt://e2.xml role=uplink");
        assert_eq!(running(), ["e0/1=new", "e2=uplink"]);
        top.run("salt r1 history.restore good").ok();
        assert_eq!(running(), ["e0/1=a <&> b", "e1=spare"]);
    }
}
