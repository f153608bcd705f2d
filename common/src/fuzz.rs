use sylvite_fuzz::{Fuzz, measure};

use crate::function::parse_args;
use crate::glob::Glob;
use crate::job::Call;
use crate::json::Json;
use crate::rules::{Kind, Rule};
use crate::target::{Clue, Nodegroups, Subject, Target};
use crate::value::{PackError, bounded, pack_salt, unpack_salt};
use crate::yaml::{self, Document, Layout};
use crate::{Jid, Map, MinionId, Packed, Value, config_text, map};

const DOCUMENTS: [&str; 7] = [
    "a: 1\nb: [yes, ~, 0644, 0x1f, -0b11, 16:10, 1_000, 1.5e+3, .inf]\nc: {d: 'it''s', \"e\\n\\u00e9\": 2001-01-01}\n",
    "- &one {k: v}\n- *one\n- <<: [*one]\n  own: 2\n- &key name: 1\n- *key: \n",
    "text: |+\n  two\n   lines\n\nfolded: >-\n  a b\n\n  c # no comment\nlast: |2\n    x",
    "%YAML 1.1\n---\n? !!str 1\n: !!binary aGk=\nf: !!float 3\no: !!omap [a: 1]\n...\n",
    "pkgs:\n  pkg.installed:\n    - names: [\n  a, b,\n]\n    - note: \"long\ntext\"# said\n    - sign: [-, +]\n",
    "[[1, [2, {a: [3]}]], {}, '']",
    "plain text\n  goes on",
];

#[test]
fn yaml_is_read_as_it_is_written() {
    Fuzz::new(DOCUMENTS).words("!!int !!null !!bool !!seq !!map ! .nan 1:2:3.4 --- \\x41 \\U0001").cases(1000).text(
        |text| {
            let Ok(document) = Document::parse(text) else { return false };
            assert!(document.line_of(&["a", "0"]) <= text.len() + 1);
            for layout in [Layout::Block { step: 2 }, Layout::Mixed { step: 4 }, Layout::Flow] {
                let written = yaml::dump_as(&document.value, layout);
                assert_eq!(yaml::load(&written).as_ref(), Ok(&document.value), "{written}");
            }
            true
        },
    );
}

#[test]
fn a_word_of_the_command_line_is_one_argument() {
    let words = ["a=1", "k={a: [1, 'b'], c: None}", "[1, 2.5, yes]", "'0644'", "x.y-z=1_000", "10:30", "n=!!int 3"];
    Fuzz::new(words).words("== --- # | &a *a 20260101000000000000").text(|word| {
        let call = parse_args("test.arg", &[word.into()], &[]);
        assert_eq!(call.args.len() + call.kwargs.len(), 1);
        Call::from_salt("test.arg", &[word.into()]).arg();
        call.args != [Value::from(word)]
    });
}

fn values() -> impl Iterator<Item = Value> {
    let wide = vec![u64::MAX.into(), i64::MIN.into(), Value::Bytes(vec![0xff; 40]), Value::secret(map! { 1 => "s" })];
    DOCUMENTS.into_iter().map(|text| yaml::load(text).unwrap()).chain([Value::List(wide)])
}

#[test]
fn a_packed_value_is_packed_again_as_it_was() {
    let secret = b"\x92\xc7\x03\x53\x91\xa1s\xd4\x53\x01".to_vec();
    Fuzz::new(values().map(|value| pack_salt(&value)).chain([secret])).bytes(|bytes| {
        let counted = bounded(bytes, bytes.len().saturating_sub(1), || ());
        let Ok(packed) = Packed::parse(bytes.to_vec().into()) else { return false };
        assert_eq!(counted, Ok(()));
        let value = packed.unpack();
        assert_eq!(Packed::new(&value).unpack(), value);
        assert_eq!(packed.masked().unpack(), value.masked());
        Json { sort_keys: true, ..Json::default() }.dump(&value);
        yaml::dump(&value);
        true
    });
}

#[test]
fn salts_messagepack_is_packed_again_as_it_was() {
    Fuzz::new(values().map(|value| pack_salt(&value))).bytes(|bytes| {
        let Ok(value) = unpack_salt(bytes, 4 << 20) else { return false };
        assert_eq!(unpack_salt(&pack_salt(&value), usize::MAX), Ok(value));
        true
    });
}

fn grains() -> Map {
    let text = "{os: Debian, roles: [web, {db: 2}], ipv4: [10.0.0.5], ipv6: ['fe80::1%eth0'], a: {b: {c: İ}, 1: ~}}";
    yaml::load(text).unwrap().into_map().unwrap()
}

fn nodegroups(written: &Value) -> Option<Nodegroups> {
    let mut groups = Nodegroups::default();
    written.as_map()?.iter().try_for_each(|(name, it)| groups.insert(&name.py_str(), it)).ok().map(|()| groups)
}

const NODEGROUPS: &str =
    "webs: web* and not N@dbs\ndbs: [db1, 2]\nall: ['N@webs', or, 'G@os:Red Hat']\nodd: 'web\\d{1}'\n";

/// The first line is the kind of target.
#[test]
fn a_target_that_matches_is_found_by_its_clue() {
    let seeds = [
        "compound\nG@os:Debian and ( web* or not L@a,b ) not E@db\\d+$",
        "compound\nN@all or S@10.0.0.0/8 or B@east* or I|@a|b|c or P@roles:(web|db) and J@*:c:.",
        "grain\nroles:db:2",
        "grain\nos:debian",
        "grain\n*:b:c:[!a-c]*",
        "grain_pcre\na:b:(?i)[^]x-]{1,2}\\Z",
        "pillar\nroles:-1:db:?",
        "pcre\n(?<!a)(w)e(?=b)\\1?.*",
        "ipcidr\n10.0.0.0/255.0.0.0",
        "ipcidr\nfe80::/10",
        "list\nweb1, web2",
    ];
    let (groups, grains) = (nodegroups(&yaml::load(NODEGROUPS).unwrap()).unwrap(), grains());
    // A regular expression may take 4 MiB, and more while it is built.
    Fuzz::new(seeds).words("glob nodegroup behind R@ ␣ {} None").mebibytes(64).cases(600).text(move |text| {
        let target = text.split_once('\n').and_then(|(kind, tgt)| Target::of_type(kind, &tgt.into()));
        let Some(target) = target.and_then(|it| it.expand(&groups).ok()) else { return false };
        target.without(&["a,b".parse().unwrap()]).and_then(|it| it.for_salt());
        let Ok(matcher) = target.compile() else { return false };
        assert!(target.check().is_ok());
        let matches = matcher.matches(&Subject { id: "web1", grains: &grains, pillar: Some(&grains), path: &[] });
        if let Some(clue) = matcher.clue().filter(|_| matches) {
            let mut is_found = false;
            for (_, value) in grains.iter().filter(|(name, _)| Clue::may_be(&clue.grain, name)) {
                Clue::each_word(value, &mut |word| is_found |= clue.words.iter().any(|it| it == word));
            }
            assert!(is_found);
        }
        true
    });
}

#[test]
fn nodegroups_expand() {
    Fuzz::new([NODEGROUPS]).words("N@all N@webs ( )").cases(500).text(|text| {
        let groups = yaml::load(text).ok().and_then(|written| nodegroups(&written));
        groups.is_some_and(|groups| ["webs", "all", "odd"].map(|name| groups.check(name).is_ok()) == [true; 3])
    });
}

/// The first line is the pattern, and the rest the text.
#[test]
fn a_glob_matches_as_the_plain_algorithm_does() {
    Fuzz::new(["web*.e?ample.*\nweb12.example.com", "*a*ab?*b\naabaabéb", "[!a-c]x[]-]*\ndx]"]).text(|input| {
        let (pattern, text) = input.split_once('\n').unwrap_or((input, ""));
        let matches = Glob::new(pattern).matches(text);
        if !pattern.contains('[') && input.len() < 200 {
            assert_eq!(matches, plainly_matches(pattern, &text.chars().collect::<Vec<_>>()));
        }
        matches
    });
}

fn plainly_matches(pattern: &str, text: &[char]) -> bool {
    let reached = pattern.chars().fold(vec![0], |reached: Vec<usize>, mark| match (mark, reached.first()) {
        ('*', Some(&first)) => (first..=text.len()).collect(),
        _ => reached
            .iter()
            .filter(|at| text.get(**at).is_some_and(|it| mark == '?' || mark == *it))
            .map(|at| at + 1)
            .collect(),
    });
    reached.contains(&text.len())
}

#[test]
fn access_rules() {
    let seed = "- test.*\n- '@runner'\n- 'G@os:Debian and web*':\n  - cmd.run: {args: ['ls .*', ~], kwargs: {cwd: /tmp}}\n\
        - 'ldap(ou=a)': [pkg.*]\n- '@jobs': [list_jobs]\n";
    let call = parse_args("cmd.run", &["ls -l".into(), "1".into(), "cwd=/tmp".into()], &[]);
    Fuzz::new([seed]).mebibytes(64).cases(200).text(move |text| {
        let rules =
            yaml::load(text).ok().and_then(|it| Rule::read_all(&it, &Nodegroups::default(), &mut Vec::new()).ok());
        rules.iter().flatten().for_each(|rule| _ = [Kind::Minion, Kind::Runner].map(|kind| rule.fit(kind, &call)));
        rules.is_some()
    });
}

#[test]
fn masking_a_config_keeps_its_lines() {
    let seeds = [
        "+username a secret 5 $1$ab$cd\n snmp-server host h public\n-password: \"x\"\n",
        "<a:password x='1'>one\ntwo</a:password>\n<community><name>c</name></community>",
        "@@ -1 +1 @@\n+-----BEGIN KEY-----\n+QUJD\n+-----END KEY-----\n",
    ];
    Fuzz::new(seeds).text(|text| {
        let masked = config_text::masked(text);
        assert_eq!(masked.matches('\n').count(), text.matches('\n').count());
        masked != text
    });
}

#[test]
fn an_id_is_never_a_path() {
    Fuzz::new(["20260102030405060708", "20261302030405060708_ab12", "web1.example.com"]).text(|text| {
        let jid = text.parse::<Jid>().map(|jid| (jid.start_time(), jid.suffix().is_some()));
        let is_taken = jid.is_ok() || text.parse::<MinionId>().is_ok();
        assert!(!is_taken || std::path::Path::new(text).file_name() == Some(text.as_ref()));
        is_taken
    });
}

#[test]
fn a_length_that_salt_only_announces_takes_no_memory() {
    for bytes in [b"\xdd\x00\x3f\xff\xff", b"\xdf\x00\x1f\xff\xfe"] {
        let (read, held) = measure(|| unpack_salt(bytes, 4 << 20));
        assert!(read == Err(PackError::Truncated) && held < 64 << 10, "{read:?} {held}");
    }
}
