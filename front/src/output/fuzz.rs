use sylvite_common::yaml;
use sylvite_fuzz::Fuzz;

use super::format::Style;
use super::{Format, names};

#[test]
fn no_return_steers_the_terminal() {
    let seeds = [
        r#"web1: {'file_|-a_|-/é_|-managed': {result: true, comment: "a\nb\e[2J", duration: 1.5, start_time: '1', __run_num__: 0,
            warnings: [w], changes: {out: highstate, ret: {db: {'a_|-b_|-c_|-d': {result: ~, changes: {x: [1]}}}}}}}"#,
        r#"{a: [1.5, ~, {2: !!binary /w==}, "x \u009b\u2028y"], b: "Minion did not return.\r", "c\a": [[], {}]}"#,
        "{minions: [a], minions_pre: {b: 'aa:bb'}}",
    ];
    Fuzz::new(seeds).words("\\e \\x9b \\r \\0 data outputter return jid").cases(400).text(|text| {
        let Ok(value) = yaml::load(text) else { return false };
        for name in names() {
            let mut out = String::new();
            name.parse::<Format>().unwrap().write(&value, Style::default(), &mut out);
            assert!(!out.contains(|it: char| it.is_control() && !"\n\t".contains(it)), "{name}: {out:?}");
        }
        true
    });
}
