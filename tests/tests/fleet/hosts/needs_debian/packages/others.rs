//! pip, gem and alternatives.

use super::*;

#[test]
#[ignore = "needs a Debian root and Salt"]
fn pip_gem_and_alternatives_do_what_salt_s_do() {
    let probe = "ls /venv/lib/*/site-packages /var/lib/gems/*/gems; readlink /etc/alternatives/[tuv] || true";
    let machine = compare(Init::None, include_str!("others.sh"), include_str!("others.sls"), probe);
    let pip = "bin_env=/venv no_index=True find_links=/wheels";
    let require =
        || single(&machine, &format!("pip.installed x requirements=salt://requirements.txt {pip}"))["changes"].clone();
    assert_eq!([require(), require()], [json!({"requirements": true}), json!({})]);
    let upgrade = || single(&machine, &format!("pip.installed OLD upgrade=True {pip}"))["changes"].clone();
    assert_eq!([upgrade(), upgrade()], [json!({"OLD==2": "Installed"}), json!({})]);
    let upgraded = single(&machine, &format!("pip.uptodate x {pip}"));
    assert_eq!(upgraded["changes"], json!({"a": {"old": "1", "new": "2"}, "c": {"old": "1", "new": "2"}}));
    assert_eq!(machine.value(&format!("pip.install 'a>0,<2,c;python_version>\"3\"' {pip}"))["retcode"], 0);
    assert_eq!(machine.value("pip.uninstall b /dev/null /venv")["retcode"], 0);
    let frozen = machine.value("pip.freeze /venv").to_string();
    assert!(frozen.contains("\"a==1\"") && !frozen.contains("\"b=="), "{frozen}");
    assert!(machine.call(&format!("pip.install none {pip}")).exits(1).out.contains("No matching distribution found"));
    machine.call("pip.install pkgs=--pre").fails(1, "starts with '-'");
}

#[test]
#[ignore = "needs a Debian root"]
fn debconf_keeps_passwords_to_itself() {
    let machine = Machine::start(Commands::sylvite(), Init::None);
    let set =
        |value: &str| single(&machine, &format!("debconf.set p data='{{p/q: {{type: password, value: {value}}}}}'"));
    assert_eq!(
        [set("sesame"), set("sesame")].map(|it| it["changes"].clone()),
        [json!({"p/q": "(password hidden)"}), json!({})]
    );
    assert_eq!(set("\"a\\np p/r string b\"")["result"], false);
    machine.write("/srv/salt/answers", "\u{feff}p p/r string {{ word }}\r\n");
    machine.call("state.single debconf.set_file x source=salt://answers template=jinja context='{word: hi}'").ok();
    assert_eq!(machine.value("debconf.show p")[1], json!(["p/r", "string", "hi"]));
    machine.write("/srv/salt/answers", "p p/r pasword sesame\n");
    assert!(!machine.call("debconf.set_file salt://answers").fails(1, "pasword").out.contains("sesame"));
}
