//! What the file states do with bad input, a failing disk, and other users' links.

use super::*;

#[track_caller]
fn expect_failure(results: &Results, id: &str, reason: &str) {
    let result = &results[id];
    assert!(result["result"] == false && result["comment"].as_str().unwrap().contains(reason), "{id}: {result}");
}

#[test]
fn bad_input_fails_its_state_and_changes_nothing() {
    let cases = [
        ("file.managed: [name: relative, contents: a]", "not an absolute path"),
        ("file.managed: [name: @/f, mode: 999]", "octal"),
        ("file.managed: [name: @/f, contents: b, user: no-such-user]", "User no-such-user is not available"),
        ("file.managed: [name: @/f, contents: b, attrs: i]", "'attrs' of file.managed is not supported"),
        ("file.managed: [name: @/f, source: salt://tree.sls, template: mako]", "not supported"),
        ("file.managed: [name: @/f, source: salt://../work/f]", "Unable to manage file"),
        ("file.managed: [name: @/f, contents: '{% raw %}{{ nope }}{% endraw %}', template: jinja]", "nope"),
        ("file.managed: [name: @/pipe, contents: a]", "not an ordinary file"),
        ("file.managed: [name: @/loop, contents: a]", "symbolic links"),
        ("file.directory: [name: @/nowhere/d]", "No directory to create"),
        (r"file.replace: [name: @/costly, pattern: '^(a|aa)+\1(?=c)', repl: b]", "too costly"),
        ("file.absent: [name: @/d/sub/..]", "Refusing"),
        ("file.copy: [name: @/d/sub/copy, source: @/d]", "into itself"),
        ("file.rename: [name: @/d, source: @/d/sub/.., force: True]", "Cannot move"),
        ("file.replace: [name: @/f, pattern: '(', repl: b]", "not a valid regular expression"),
        (r"file.replace: [name: @/f, pattern: a, repl: '\2']", "no group 2"),
        ("file.replace: [name: @/binary, pattern: a, repl: b]", "binary file"),
        ("file.blockreplace: [name: @/f, marker_start: a, content: b]", "Unterminated"),
        ("file.serialize: [name: @/f, dataset_pillar: nope]", "Pillar nope does not exist"),
        ("file.serialize: [name: @/f, dataset: {a: 1}, serializer: plist]", "not supported"),
    ];
    let tree: String = cases.iter().enumerate().map(|(at, (state, _))| format!("s{at}: {{{state}}}\n")).collect();
    let fleet = Fleet::sylvite();
    let site = Site::new(
        &fleet,
        r"echo a > f; printf %080d 0 | tr 0 a > costly; mkfifo pipe; ln -s loop loop; mkdir -p d/sub; printf 'a\0' > binary",
        &tree,
    );
    let (before, results) = (site.disk(), site.apply(""));
    cases.iter().enumerate().for_each(|(at, (_, reason))| expect_failure(&results, &format!("s{at}"), reason));
    assert_eq!(site.disk(), before);
}

#[test]
fn a_write_that_fails_or_is_killed_leaves_the_old_file_whole() {
    let fleet = Fleet::sylvite();
    let tree = "big: {file.managed: [name: @/f, source: salt://big]}";
    let site = Site::new(&fleet, "echo old > f; head -c 4000000 /dev/zero > ../roots/big", tree);
    let Commands::Binary(binary) = Commands::sylvite() else { unreachable!() };
    let call = format!("{} salt-call -c ../conf --local --file-root $PWD/../roots state.apply tree", binary.display());
    let before = site.disk();
    // Past the limit, a write fails if its signal is ignored, and otherwise kills the process.
    site.shell(&format!("ulimit -f 1000; trap '' XFSZ; {call} | grep -q 'File too large'"));
    assert_eq!(site.disk(), before);
    site.shell(&format!("exec > /dev/null 2>&1; ulimit -c 0; ulimit -f 1000; ! {call}"));
    let after = site.disk();
    assert_eq!(after["f"], before["f"]);
    assert!(after.iter().filter(|it| !before.contains_key(it.0)).all(|it| it.1.starts_with("100600 ")));
}

#[test]
fn edits_keep_what_they_do_not_touch() {
    let tree = r"
stray: {file.replace: [name: @/latin, pattern: 'b=\d', repl: 'b=2', backup: False]}
indented: {file.line: [name: @/conf, content: two, after: one, mode: ensure]}
unended: {file.keyvalue: [name: @/values, key: b, value: x, append_if_not_found: True]}
skipped: {file.managed: [name: @/d/skipped, contents: a, onlyif: 'false']}
clean: {file.directory: [name: @/d, clean: True, exclude_pat: '*.keep', require: [file: skipped]]}
saved: {file.managed: [name: @/saved, contents: new, backup: minion]}";
    let setup = r"printf 'a=caf\351\nb=1\n' > latin; echo '  one' > conf; printf a=1 > values; echo old > saved
        mkdir -p d/sub; touch d/skipped d/sub/a.keep d/sub/b";
    let fleet = Fleet::sylvite();
    let site = Site::new(&fleet, setup, tree);
    assert!(site.apply("").values().all(|it| it["result"] == true));
    assert!(site.apply("").values().all(|it| it["changes"] == json!({})));
    assert_eq!(fs::read(site.node.root.join("work/latin")).unwrap(), b"a=caf\xe9\nb=2\n");
    assert_eq!(["work/conf", "work/values"].map(|it| site.node.read(it)), ["  one\n  two\n", "a=1\nb=x\n"]);
    assert_eq!(
        ["skipped", "sub/a.keep", "sub/b"].map(|it| site.node.has(&format!("work/d/{it}"))),
        [true, true, false]
    );
    site.shell("find .. -path '*/file_backup/*' -name 'saved_*' -exec cat {} + | grep -qx old");
}

mod needs_root {
    use super::*;

    #[test]
    #[ignore = "needs root"]
    fn a_users_link_leads_only_to_that_users_own() {
        let tree = "
written: {file.managed: [name: @/home/file, contents: b, user: daemon]}
through: {file.managed: [name: @/home/folder/new, contents: b]}
edited: {file.append: [name: @/home/file, text: b]}
read: {file.copy: [name: @/copy, source: @/home/file]}
removed: {file.absent: [name: @/home/folder/secret]}
cleaned: {file.directory: [name: @/home/folder, clean: True]}
own: {file.managed: [name: @/home/own, contents: b]}
given: {file.directory: [name: @/home, user: daemon, recurse: [user]]}";
        let setup = "mkdir home private; echo a > private/secret; echo a > home/real; cd home
            ln -s ../private/secret file; ln -s ../private folder; ln -s real own; chown -hR daemon .";
        let fleet = Fleet::sylvite();
        let site = Site::new(&fleet, setup, tree);
        let (mut before, results) = (site.disk(), site.apply(""));
        for id in ["written", "through", "edited", "read", "removed", "cleaned"] {
            expect_failure(&results, id, "and what it leads to does not");
        }
        before.entry("home/real".into()).and_modify(|it| *it = it.replace(r"a\n", r"b\n"));
        assert_eq!(site.disk(), before);
    }
}
