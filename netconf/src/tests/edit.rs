use crate::edit::{Keys, apply};
use crate::xml::{Element, parse_all};

#[track_caller]
fn check(config: &str, edit: &str, expected: Result<&str, &str>) {
    let keys = Keys::from([("route".into(), vec!["to".into(), "via".into()]), ("search".into(), Vec::new())]);
    let mut config = parse_all(config).unwrap();
    let result = apply(&mut config, &parse_all(edit).unwrap(), &keys).map_err(|it| it.tag);
    assert_eq!(result.map(|()| config.iter().map(Element::to_xml).collect::<String>()).as_deref(), expected.as_deref());
}

#[test]
fn a_container_merges_and_a_list_gains_entries() {
    check(
        "<s><hostname>a</hostname><x>1</x></s>",
        "<s><hostname>b</hostname></s>",
        Ok("<s><hostname>b</hostname><x>1</x></s>"),
    );
    check("<i><name>a</name></i>", "<i><name>b</name></i>", Ok("<i><name>a</name></i><i><name>b</name></i>"));
    check("<i><name>a</name></i>", "<i><name>a</name><m>1</m></i>", Ok("<i><name>a</name><m>1</m></i>"));
    check("<v>1</v><v>2</v>", "<v>2</v><v>3</v>", Ok("<v>1</v><v>2</v><v>3</v>"));
}

#[test]
fn a_profile_names_keys_and_leaf_lists() {
    let [first, second] = ["1", "2"].map(|via| format!("<route><to>a</to><via>{via}</via></route>"));
    check(&first, &second, Ok(&format!("{first}{second}")));
    check("<search>a</search>", "<search>b</search>", Ok("<search>a</search><search>b</search>"));
}

#[test]
fn operations_are_honoured() {
    let config = "<s><a>1</a><b>2</b></s>";
    check(config, "<s operation='replace'><b>3</b></s>", Ok("<s><b>3</b></s>"));
    check(config, "<s><a operation='delete'/><c operation='remove'/></s>", Ok("<s><b>2</b></s>"));
    check(config, "<s><c operation='delete'/></s>", Err("data-missing"));
    check(config, "<s><a operation='create'>1</a></s>", Err("data-exists"));
    check(config, "<s operation='drop'/>", Err("bad-attribute"));
    check("<v>1</v><v>2</v>", "<v insert='first'>2</v>", Ok("<v>1</v><v insert=\"first\">2</v>"));
}

#[test]
fn an_identity_is_the_same_under_another_prefix() {
    check("<t xmlns:a='urn:x'>a:one</t>", "<t xmlns:b='urn:x'>b:one</t>", Ok("<t xmlns:a=\"urn:x\">a:one</t>"));
}
