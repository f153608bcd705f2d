use sylvite_device::{Fence, Library, Recording};

use super::{KINDS, Proxied, has};

#[test]
fn the_shipped_profiles_read_their_recordings() {
    for (name, text) in [
        ("frr", include_str!("../../recordings/frr.yaml")),
        ("iosxe", include_str!("../../recordings/iosxe.yaml")),
        ("eos", include_str!("../../recordings/eos.yaml")),
        ("at", include_str!("../../recordings/at.yaml")),
    ] {
        let (profile, kind) = Library::new(KINDS, Vec::new()).load(name).unwrap();
        for recording in Recording::parse_all(name, text).unwrap() {
            let out = recording.play(&profile, kind).unwrap();
            assert_eq!(recording.differences(&out), [""; 0], "{name} {}", recording.function);
        }
    }
}

#[test]
fn mistakes_are_named_before_anything_is_opened() {
    let fetch =
        |request| format!("{{extends: frr, functions: {{net.arp: {{fetch: {{a: {request}}}, fields: {{}}}}}}}}");
    for (profile, settings, expected) in [
        ("extends: frr", "baud: 9600", "give either `device`"),
        ("extends: frr", "host: a", "`port` is wrong: it is required"),
        ("extends: frr", "device: a, parity: mark", "one of none, even, odd"),
        ("extends: frr", "device: a, baud: 0", "`baud` is wrong"),
        ("extends: frr", "device: a, password: \"a\\nb\"", "control characters"),
        ("driver: console", "device: a", "options.prompts needs"),
        ("{extends: frr, options: {pager: '('}}", "device: a", "options.pager: `(` is not a valid"),
        ("{extends: frr, options: {pagre: a}}", "device: a", "pagre"),
        ("{extends: at, points: {a: {write: SET}}}", "device: a", "points.a: `write` needs {value}"),
        (
            &fetch("{command: a, textfsm: nowhere}"),
            "device: a",
            "net.arp.fetch.a: the profile mine has no file nowhere",
        ),
        (&fetch("{command: \"a\\nb\"}"), "device: a", "control character"),
    ] {
        has(Proxied::fenced(profile, settings, Fence::default()).err().unwrap(), expected);
    }
}
