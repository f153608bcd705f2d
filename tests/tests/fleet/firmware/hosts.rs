use super::*;

/// A host whose updater keeps each image that it gets, and takes the first line for its version.
struct Gateway {
    node: Rc<Node>,
    /// The arguments that say so.
    how: String,
}

impl Gateway {
    fn on(node: Rc<Node>, script: &str) -> Self {
        let version = node.write("version", "NAME=Gateway\r\nVERSION_ID=\"1.0.0\"\r\n");
        let updater = node.write("updater", format!("set -e; cd {:?}; cat \"$1\" >> installed; {script}", node.root));
        Self { how: format!("version_file={version:?} updater='[sh, {updater:?}, \"{{image}}\"]'"), node }
    }

    fn local(fleet: &Fleet, script: &str) -> Self {
        let node = fleet.lone_minion("gw", "file_client: local");
        publish(&node, &image("2.0.0", 3000));
        Self::on(node, script)
    }

    fn call(&self, line: &str) -> Run {
        self.node.json(&format!("salt-call {line} {}", self.how))
    }

    #[track_caller]
    fn refuses(&self, line: &str, reason: &str) {
        let run = self.call(line);
        assert!(run.code != 0 && (run.out.contains(reason) || run.err.contains(reason)), "{reason}: {run}");
    }

    fn installed(&self) -> Vec<u8> {
        std::fs::read(self.node.root.join("installed")).unwrap_or_default()
    }
}

const AT_ONCE: &str = "head -n 1 \"$1\" > version";

#[test]
fn only_an_image_with_the_right_hash_and_signature_is_installed() {
    let fleet = Fleet::sylvite();
    let gateway = Gateway::local(&fleet, AT_ONCE);
    shell(
        &gateway.node,
        "cd srv/salt; cp fw.bin other.bin; echo >> other.bin; : > empty.bin; sha512sum other.bin empty.bin > SHA512SUMS
         openssl genpkey -algorithm ed25519 -out ed.key; openssl genpkey -algorithm RSA -out rsa.key
         for c in 256 384; do openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-$c -out p$c.key; done
         for k in ed rsa p256 p384; do openssl pkey -in $k.key -pubout | sed 's/$/\r/' > $k.pem; done
         for k in rsa p256 p384; do openssl dgst -sha256 -sign $k.key -out $k.sig fw.bin; done
         openssl pkeyutl -sign -rawin -inkey ed.key -in fw.bin | base64 > ed.sig",
    );
    let signed = |key: &str| format!("signature=salt://{key}.sig public_key=salt://{key}.pem");
    let other = "firmware.update salt://other.bin";
    for (line, reason) in [
        (format!("{other} source_hash=sha256={} version=2.0.0", "a".repeat(64)), "was not sent: its hash is"),
        (format!("{other} {} 2.0.0", "a".repeat(32)), "must be a SHA-256 or a SHA-512"),
        (format!("{other} salt://SHA256SUMS 2.0.0"), "has no SHA-256 or SHA-512 for other.bin"),
        (format!("{other} salt://SHA512SUMS 2.10"), "must be in quotes"),
        (format!("{other} salt://SHA512SUMS 2.0.0 {}", signed("ed")), "the signature is not that of this image"),
        (format!("{other} salt://SHA512SUMS 2.0.0 {}", signed("rsa")), "the signature is not that of this image"),
        (format!("{UPDATE} signature=salt://p256.sig public_key=salt://p384.pem"), "the signature is not that of"),
        (format!("{UPDATE} signature=salt://ed.sig public_key=salt://ed.key"), "holds no PUBLIC KEY"),
        (format!("{UPDATE} public_key=salt://ed.pem"), "go together"),
        (format!("{UPDATE} signatur=salt://ed.sig"), "signatur"),
        ("firmware.update salt://empty.bin salt://SHA512SUMS 2.0.0".into(), "it is empty"),
    ] {
        gateway.refuses(&line, reason);
    }
    assert!(gateway.installed().is_empty());
    assert_eq!(summary(&gateway.call(&format!("{UPDATE} {}", signed("ed"))).ok().data()["local"]), updated());
    assert_eq!(gateway.call(UPDATE).ok().data()["local"]["sent"], false);
    for key in ["rsa", "p256", "p384"] {
        gateway.call(&format!("{UPDATE} force=True {}", signed(key))).ok();
    }
    assert!(gateway.installed() == image("2.0.0", 3000).repeat(4));
    assert_eq!(shell(&gateway.node, "find var -name fw.bin"), "");
}

#[test]
fn what_was_checked_is_installed_though_the_file_has_changed() {
    let fleet = Fleet::sylvite();
    let gateway = Gateway::local(&fleet, &format!("echo 6.6.6 > srv/salt/fw.bin; cmp installed \"$1\"; {AT_ONCE}"));
    assert_eq!(summary(&gateway.call(UPDATE).ok().data()["local"]), updated());
}

#[test]
fn an_update_that_does_not_take_is_a_failure() {
    let fleet = Fleet::sylvite();
    let gateway = Gateway::local(&fleet, "true");
    gateway.refuses(&format!("{UPDATE} wait=0.5"), "the version was 1.0.0 and not 2.0.0");
    Gateway::on(gateway.node, "echo no slot >&2; exit 3").refuses(UPDATE, "ended with status 3: no slot");
}

#[test]
fn a_staged_image_is_installed_once_even_if_the_host_falls_back() {
    let fleet = Fleet::sylvite();
    let gateway = Gateway::local(&fleet, "true");
    let state = "state.single firmware.installed os source=salt://fw.bin source_hash=salt://SHA256SUMS version=2.0.0";
    let apply = |more: &str| {
        let states = gateway.call(&format!("{state} reboot=False {more}")).data();
        pick(states["local"].as_object().unwrap().values().next().unwrap(), &["result", "changes"])
    };
    assert_eq!(apply("test=True"), json!({"result": null, "changes": {"old": "1.0.0", "new": "2.0.0"}}));
    assert_eq!(apply(""), json!({"result": true, "changes": {"old": "1.0.0", "staged": "2.0.0"}}));
    assert_eq!(apply(""), json!({"result": true, "changes": {}}));
    assert_eq!(gateway.call(&format!("{UPDATE} reboot=False")).ok().data()["local"]["verified"], false);

    shell(&gateway.node, "sed -i '3s/.*/an-earlier-boot/' $(find var -name firmware-staged)");
    gateway.refuses(state, "was installed, but the host came back with 1.0.0");
    gateway.node.write("version", "2.0.0\n");
    assert_eq!(apply(""), json!({"result": true, "changes": {}}));
    assert_eq!(shell(&gateway.node, "find var -name firmware-staged"), "");
    assert_eq!(gateway.installed().len(), 3000);
}
