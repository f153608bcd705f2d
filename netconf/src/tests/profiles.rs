use sylvite_device::{Library, Recording};

use super::KINDS;

#[test]
fn each_profile_reads_its_recordings() {
    let mut differences = Vec::new();
    for (name, text) in [
        ("ietf", include_str!("../../recordings/ietf.yaml")),
        ("openconfig", include_str!("../../recordings/openconfig.yaml")),
        ("junos", include_str!("../../recordings/junos.yaml")),
    ] {
        let (profile, kind) = Library::new(KINDS, Vec::new()).load(name).unwrap();
        let recordings = Recording::parse_all(name, text).unwrap();
        for (place, _) in profile.requests() {
            assert!(recordings.iter().any(|it| place.contains(&it.function)), "{name} has no recording for {place}");
        }
        for recording in recordings {
            let lines = recording
                .play(&profile, kind)
                .map_or_else(|why| vec![why.to_string()], |out| recording.differences(&out));
            differences.extend(lines.iter().map(|line| format!("{name} {}: {line}", recording.function)));
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
fn a_mistake_in_a_profile_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let fetching = |request| format!("functions: {{net.facts: {{fetch: {{a: {request}}}, fields: {{model: a}}}}}}");
    for (text, expected) in [
        ("options: {dialect: eos}".into(), "eos"),
        ("options: {pnig: x}".into(), "pnig"),
        ("options: {ping: <commit/>}".into(), "options.ping"),
        (fetching("{gte: <a/>}"), "functions.net.facts.fetch.a: a request is one of"),
        (fetching("{get: <a>}"), "functions.net.facts.fetch.a: the filter is not well-formed"),
    ] {
        std::fs::write(folder.path().join("own.yaml"), format!("driver: netconf\n{text}")).unwrap();
        let why = Library::new(KINDS, vec![folder.path().into()]).load("own").err().unwrap().to_string();
        assert!(why.contains(expected), "{why}");
    }
}
