//! What comes from elsewhere: HTTP, archives and git.

use super::{apply, compare};
use crate::support::*;

/// Of `one\n`.
const ONE: &str = "2c8b08da5ce60398e1f19af0e5dccc744df274b826abe585eaba68c525434806";

/// Each path below /out, with its kind, owner, mode and content.
const LISTING: &str = r"cd /out; find . -printf '%p %y %u:%g %m %n %l\n' | sort; grep -r '' . | sort";

/// A script that starts `web.py`, with a certificate from the private authority /root/ca.pem.
fn web() -> String {
    let (server, archives) = (include_str!("fetching/web.py"), include_str!("fetching/archives.py"));
    format!(
        "mkdir -p /srv/www /out; cd /root
        new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        $new -subj /CN=ca -keyout ca.key -out ca.pem
        $new -subj /CN=web -keyout web.key -out web.pem -CA ca.pem -CAkey ca.key \
            -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1
        python3 - <<'END'\n{archives}\nEND
        python3 - >/dev/null 2>&1 <<'END'\n{server}\nEND
        cd /srv/www; echo one >one; echo two >two; echo '{{{{ 1 + 2 }}}}' >template; echo 'echo ran \"$1\"' >script
        sha256sum * >../sums; mv ../sums .
        "
    )
}

fn with_web() -> Machine {
    let machine = Machine::start(Commands::sylvite(), Init::None);
    machine.shell(&web()).ok();
    machine
}

/// The result of one state.
#[track_caller]
fn single(machine: &Machine, line: &str) -> Value {
    trial::results(&machine.call(&format!("state.single {line}")).data()["local"]).into_values().next().unwrap()
}

#[track_caller]
fn refused(machine: &Machine, line: &str, reason: &str) {
    let result = single(machine, line);
    assert!(result["result"] == false && result["comment"].as_str().unwrap().contains(reason), "{line}: {result}");
    assert!(!result.to_string().contains("hush"), "{result}");
}

/// Those since the last look.
fn requests(machine: &Machine) -> String {
    machine.shell("touch /tmp/requests; cat /tmp/requests; rm /tmp/requests").ok().out
}

#[test]
#[ignore = "needs a Debian root and Salt"]
fn web_sources_and_queries_are_as_under_salt() {
    let tree = format!(
        "{{% set web = 'http://127.0.0.1:8000' %}}
hashed: {{file.managed: [name: /out/hashed, source: '{{{{ web }}}}/one', source_hash: sha256={ONE}, mode: 600]}}
replaced: {{file.managed: [name: /out/old, source: '{{{{ web }}}}/moved/one', source_hash: {ONE}]}}
listed: {{file.managed: [name: /out/listed, source: '{{{{ web }}}}/two', source_hash: '{{{{ web }}}}/sums']}}
named: {{file.managed: [name: /out/one, source: '{{{{ web }}}}/two', source_hash: /srv/www/sums, source_hash_name: two]}}
login: {{file.managed: [name: /out/login, source: 'http://me:hush@127.0.0.1:8000/private/one', skip_verify: true]}}
rendered: {{file.managed: [name: /out/sum, source: '{{{{ web }}}}/template', source_hash: /srv/www/sums, template: jinja]}}
unchecked: {{file.managed: [name: /out/tls, source: 'https://127.0.0.1:8443/one', source_hash: {ONE}, verify_ssl: false]}}
unvouched: {{file.managed: [name: /out/no, source: '{{{{ web }}}}/one']}}
mismatch unforeseen worded: {{file.managed: [name: /out/kept, source: '{{{{ web }}}}/two', source_hash: {ONE}]}}
added unforeseen: {{file.append: [name: /out/log, source: '{{{{ web }}}}/one', source_hash: {ONE}]}}
up unforeseen: {{http.query: [name: '{{{{ web }}}}/one', match: ^on, match_type: pcre, status: 200]}}
down: {{http.query: [name: '{{{{ web }}}}/none', match: one, status: [200, 201], status_type: list]}}
"
    );
    let calls = [
        "http.query $web/one status=True text=True",
        "http.query $web/none",
        "http.query $web/echo method=POST data='{a: b c}' params='{q: a&b}' header_dict='{X-Note: n}' decode=True",
        "http.query $web/echo method=PUT data=text username=me password=hush header_list='[\"X-Note: m\"]'",
        "http.query https://127.0.0.1:8443/two ca_bundle=/root/ca.pem",
        "cp.get_url $web/two None",
        "cp.get_url $web/two /tmp/got",
    ];
    let machine = compare(Init::None, &(web() + "cd /out; echo old | tee old kept log"), &tree, LISTING);
    let salt = Machine::start(Commands::salt(), Init::None);
    salt.shell(&web()).ok();
    for call in calls.map(|call| call.replace("$web", "http://127.0.0.1:8000")) {
        assert_eq!(machine.call(&call).data(), salt.call(&call).data(), "{call}");
    }
}

#[test]
#[ignore = "needs a Debian root and Salt"]
fn downloads_are_checked_and_not_repeated() {
    let machine = with_web();
    let managed = |words: &str| format!("file.managed /out/file source={words}");
    let changes = |words: &str| single(&machine, &managed(words))["changes"] != json!({});
    let cached = || machine.shell("find /var/cache/salt/minion/extrn_files -type f | wc -l").ok().out;
    let hashed = format!("http://127.0.0.1:8000/one source_hash={ONE} keep_source=False");
    assert_eq!((changes(&hashed), changes(&hashed)), (true, false));
    assert_eq!((requests(&machine), cached()), ("200 /one\n".into(), "0\n".into()));

    let tagged = "http://127.0.0.1:8000/two use_etag=True";
    assert_eq!((changes(tagged), changes(tagged)), (true, false));
    machine.write("/srv/www/two", "three\n");
    assert_eq!((changes(tagged), requests(&machine)), (true, "200 /two\n304 /two\n200 /two\n".into()));

    let mirrors = format!(
        "'[http://127.0.0.1:8002/one: {ONE}, http://127.0.0.1:8000/none: {ONE}, http://127.0.0.1:8001/one: {ONE}]'"
    );
    assert_eq!(
        single(&machine, &format!("file.managed /tmp/mirrored source={mirrors}"))["changes"]["diff"],
        "New file"
    );
    assert_eq!(machine.value("cmd.script http://127.0.0.1:8000/script args=well")["stdout"], "ran well");

    for (words, reason) in [
        (format!("http://127.0.0.1:8000/two source_hash={ONE}"), "does not match actual checksum"),
        ("http://127.0.0.1:8000/one source_hash=md5=abc".into(), "format is invalid"),
        ("http://127.0.0.1:8000/one source_hash=/srv/www/one".into(), "holds no hash"),
        ("http://127.0.0.1:8000/cut skip_verify=True".into(), "Failed to cache"),
        ("http://127.0.0.1:8000/loop skip_verify=True".into(), "too many redirects"),
        ("'http://me:hush@127.0.0.1:8000/none?token=hush' skip_verify=True".into(), "404 Not Found"),
        // The password does not go along to the other origin.
        ("http://me:hush@127.0.0.1:8000/moved/private/one skip_verify=True".into(), "401 Unauthorized"),
        ("https://127.0.0.1:8443/one skip_verify=True".into(), "UnknownIssuer"),
    ] {
        refused(&machine, &managed(&words), reason);
    }
    let waited = single(&machine, "http.wait_for_successful_query http://127.0.0.1:8000/third status=200");
    assert!(
        waited["result"] == true && requests(&machine).ends_with("503 /third\n503 /third\n200 /third\n"),
        "{waited}"
    );
    refused(
        &machine,
        "http.wait_for_successful_query http://127.0.0.1:8002/ status=200 wait_for=0.1",
        "Connection refused",
    );
    machine.write("/etc/salt/minion.d/web.conf", "{http_max_body: 3}");
    refused(&machine, &managed("http://127.0.0.1:8000/one skip_verify=True"), "larger than 3 bytes");
    assert_eq!(machine.shell("cat /out/*").out, "three\n");

    machine.write("/etc/salt/minion.d/web.conf", "ca_bundle: /root/ca.pem");
    assert_eq!(machine.value("cp.get_file_str https://127.0.0.1:8443/one"), "one\n");
    refused(&machine, &managed("https://localhost:8443/one skip_verify=True"), "not valid for name");
    machine.shell("rm /etc/salt/minion.d/web.conf; cat /root/ca.pem >>/etc/ssl/certs/ca-certificates.crt").ok();
    let path = machine.value("cp.cache_file https://127.0.0.1:8443/one");
    assert_eq!(path, "/var/cache/salt/minion/extrn_files/base/127.0.0.1:8443/one");

    let proxy =
        "{proxy_host: 127.0.0.1, proxy_port: 8000, proxy_username: me, proxy_password: hush, no_proxy: [localhost]}";
    machine.write("/etc/salt/minion.d/web.conf", proxy);
    requests(&machine);
    machine.value("cp.cache_files http://127.0.0.1:8001/one,http://localhost:8001/two");
    assert_eq!(requests(&machine), "200 http://127.0.0.1:8001/one\n200 /two\n");
}

#[test]
#[ignore = "needs a Debian root and Salt"]
fn archives_are_extracted_as_under_salt() {
    let tree = "
plain: {archive.extracted: [name: /out/plain/deep, source: /srv/www/app.tar]}
gz unforeseen: {archive.extracted: [name: /out/gz, source: 'http://127.0.0.1:8000/app.tgz', source_hash: /srv/www/sums, user: bin]}
bz2: {archive.extracted: [name: /out/bz2, source: /srv/www/app.tar.bz2, trim_output: 2, group: bin]}
xz: {archive.extracted: [name: /out/xz/, source: /srv/www/app.tar.xz, user: bin, enforce_ownership_on: /out/xz/app/bin]}
zip: {archive.extracted: [name: /out/zip, source: /srv/www/app.zip]}
modeless: {archive.extracted: [name: /out/modeless, source: /srv/www/app.zip, extract_perms: false]}
dot: {archive.extracted: [name: /out/dot, source: /srv/www/dot.tar, user: bin]}
stripped: {archive.extracted: [name: /out/stripped, source: /srv/www/app.tgz, options: z --strip-components=1, enforce_toplevel: false]}
bomb worded: {archive.extracted: [name: /out/bomb, source: /srv/www/flat.tar]}
there: {archive.extracted: [name: /out/there, source: /srv/www/app.tar, if_missing: /etc]}
misfit: {archive.extracted: [name: /out/misfit, source: /srv/www/app.zip]}
forced unforeseen loose: {archive.extracted: [name: /out/forced, source: /srv/www/app.zip, force: true]}
cleaned: {archive.extracted: [name: /out/cleaned, source: /srv/www/app.tar, clean: true]}
owned unforeseen: {archive.extracted: [name: /out/owned, source: /srv/www/app.tar, user: bin]}
again always: {archive.extracted: [name: /out/again, source: /srv/www/flat.tar, overwrite: true, enforce_toplevel: false]}
mismatch unforeseen worded: {archive.extracted: [name: /out/no, source: /srv/www/app.tar, source_hash: md5=0123456789abcdef0123456789abcdef]}
";
    let setup = "cd /out; mkdir -p {misfit,forced}/app/run cleaned/app owned; touch cleaned/{,app/}stale; tar -C owned -xf /srv/www/app.tar";
    let probe = format!("{LISTING}; find . -path '*/bin*' -printf '%p %T@\n' | sort");
    let machine = compare(Init::None, &(web() + setup), tree, &probe);

    let listed = machine.value("archive.list /srv/www/app.zip verbose=True");
    assert_eq!(pick(&listed, &["links", "top_level_dirs"]), json!({"links": ["app/link"], "top_level_dirs": ["app/"]}));
    machine.install("zstd zip");
    machine.shell("cd /srv/www; zstd -q app.tar; zip -qP hush locked.zip one; gzip -k two; rm two").ok();
    assert_eq!(single(&machine, "archive.extracted /out/zst source=/srv/www/app.tar.zst")["result"], true);
    refused(&machine, "archive.extracted /out/locked source=/srv/www/locked.zip", "Password required");
    assert_eq!(machine.value("archive.unzip /srv/www/locked.zip /out/locked password=hush"), json!(["one"]));
    machine.value("archive.gunzip /srv/www/two.gz");
    assert_eq!(machine.value("archive.tar cvPf /tmp/t.tar '/srv/www/t[w]o'"), json!(["/srv/www/two"]));
    assert_eq!(machine.shell("cat /out/zst/app/same /out/locked/one; tar -xOf /tmp/t.tar").out, "1one\ntwo\n");

    let update = "archive.extracted /out/update source=/tmp/app.tar source_hash=/tmp/sum source_hash_update=True";
    let run = |version: &str, words: &str| {
        machine.shell(&format!("cp /srv/www/{version}.tar /tmp/app.tar; md5sum /tmp/app.tar >/tmp/sum")).ok();
        single(&machine, &format!("{update} {words}"))["comment"].as_str().unwrap().to_owned()
    };
    run("app", "");
    assert_eq!(run("app", ""), "All files in archive are already present");
    assert!(
        run("app2", "test=True").ends_with("source_hash update") && run("app2", "").ends_with("source_hash update")
    );
    assert!(run("app2", "skip_files_list_verify=True").ends_with("Extraction is not needed"));
    assert_eq!(machine.shell("cat /out/update/app/bin/run").out, "2");
}

#[test]
#[ignore = "needs a Debian root and Salt"]
fn an_archive_cannot_write_outside_its_folder() {
    let machine = with_web();
    machine.shell("mkdir -p /outside /planted/a; echo old >/outside/old; ln -s /outside /planted/a/out").ok();
    let look = || machine.shell(r"find /outside /out -printf '%p %u %m %n %s\n'").ok().out;
    let (before, names) = (look(), machine.shell("ls /srv/www/bad-*").out);
    let state =
        |name: &str| format!("{name}: {{archive.extracted: [name: /out, source: {name}, enforce_toplevel: false]}}\n");
    machine.write("/srv/salt/tree.sls", names.lines().map(state).collect::<String>());
    let results = apply(&machine, "tree");
    assert_eq!(results.len(), 11);
    for (name, result) in results {
        let reason =
            if name.contains("cut") || name.contains("text") { "Cannot read the tar" } else { "Refusing the archive" };
        assert!(result["comment"].as_str().unwrap().starts_with(reason), "{name}: {result}");
    }
    refused(&machine, "archive.extracted /planted source=/srv/www/implied.tar force=True", "not a folder");
    refused(&machine, "archive.extracted /out source=/srv/www/app.tar options=-P", "'-P' in the options");
    assert_eq!(single(&machine, "archive.extracted /over source=/srv/www/over.tar user=bin")["result"], true);
    assert_eq!(single(&machine, "archive.extracted /app source=/srv/www/app.tar user=bin")["result"], true);
    assert_eq!((look(), machine.shell("stat -c %U /etc/hostname").out), (before, "root\n".into()));
}

/// /srv/origin has the commits one (tagged v1) and two on main, and three on next. Their hashes are the same each time.
const ORIGIN: &str = "
export GIT_{AUTHOR,COMMITTER}_{DATE='2020-01-01T00:00:00Z',NAME=Ann,EMAIL=ann@example.com}
commit() { echo $1 >$1; git add $1; git commit -qm $1; }
git config --system safe.directory '*'
[ -d /srv/origin ] || {
    git init -qb main /srv/origin; cd /srv/origin; commit one; git tag v1; commit two
    git checkout -qb next; commit three; git checkout -q main
}
";

#[test]
#[ignore = "needs a Debian root and Salt"]
fn clones_are_as_under_salt() {
    let tree = "
head: {git.latest: [name: /srv/origin, target: /out/head]}
tag: {git.latest: [name: /srv/origin, target: /out/tag, rev: v1]}
branch: {git.latest: [name: /srv/origin, target: /out/branch, rev: next, branch: own, user: ann]}
shallow: {git.latest: [name: 'file:///srv/origin', target: /out/shallow, rev: v1, depth: 1]}
mirror worded: {git.latest: [name: /srv/origin, target: /out/mirror, mirror: true]}
behind worded: {git.latest: [name: /srv/origin, target: /out/behind, rev: main]}
diverged unforeseen worded: {git.latest: [name: /srv/origin, target: /out/diverged, rev: main]}
reset unforeseen worded: {git.latest: [name: /srv/origin, target: /out/reset, rev: main, force_reset: true]}
occupied: {git.latest: [name: /srv/origin, target: /out/occupied]}
emptied: {git.latest: [name: /srv/origin, target: /out/emptied, force_clone: true]}
missing: {git.latest: [name: /srv/origin, target: /out/missing, rev: none]}
cloned: {git.cloned: [name: /srv/origin, target: /out/cloned, branch: next]}
switched: {git.cloned: [name: /srv/origin, target: /out/switched, branch: next]}
bare: {git.present: [name: /out/bare]}
user.name: {git.config_set: [value: Ann B, user: ann, global: true]}
several: {git.config_set: [name: a.b, multivar: [c, d], repo: /out/switched]}
";
    let setup = "
useradd -m ann; install -d -o ann /out; cd /out; mkdir occupied emptied; touch {occupied,emptied}/file
for name in behind diverged reset switched; do git clone -q /srv/origin $name; done
for name in behind diverged reset; do git -C $name reset -q --hard v1; done
for name in diverged reset; do (cd $name; commit local); done";
    let probe = "set +e; cd /out; for name in *; do stat -c '%n %U' $name; git -C $name status -sb; git -C $name log --oneline; done 2>&1
        cat ~ann/.gitconfig switched/.git/config || true";
    let machine = compare(Init::None, &format!("{ORIGIN}{setup}"), tree, probe);

    assert_eq!(machine.value("git.current_branch /out/branch user=ann"), "own");
    assert_eq!(machine.value("git.config_get a.b /out/switched all=True"), json!(["c", "d"]));
    refused(&machine, "git.config_unset 'a\\..*' repo=/out/switched", "set 'all' to True");
    assert_eq!(
        single(&machine, "git.config_unset 'a\\..*' repo=/out/switched all=True")["changes"],
        json!({"a.b": ["c", "d"]})
    );
    assert_eq!(machine.value("git.config_get a.b /out/switched"), Value::Null);
    machine.shell(&format!("{ORIGIN} cd /srv/origin; commit four; git tag v2")).ok();
    let fetched = machine.value("git.fetch /out/head");
    assert_eq!((&fetched["new tags"], keys_of(&fetched["updated branches"])), (&json!(["v2"]), vec!["main".into()]));
    machine.value("git.pull /out/head opts=--ff-only");
    assert_eq!(machine.value("git.revision /out/head"), machine.value("git.revision /srv/origin"));
    assert_eq!(machine.value("git.checkout /out/head v1").as_str().map(|it| it.contains("HEAD is now at")), Some(true));
    let mirrored = single(&machine, "git.latest /srv/origin target=/out/mirror mirror=True");
    assert_eq!(mirrored["changes"]["revision"]["new"], machine.value("git.revision /srv/origin"));
}

#[test]
#[ignore = "needs a Debian root and Salt"]
fn git_loses_no_local_work_and_shows_no_password() {
    let machine = with_web();
    let shell = |script: &str| machine.shell(&format!("{ORIGIN} cd /out/app; {script}")).ok().out;
    let latest = |words: &str| format!("git.latest /srv/origin target=/out/app {words}");
    let converges = |words: &str| {
        let (first, second) = (single(&machine, &latest(words)), single(&machine, &latest(words)));
        assert!(
            first["result"] == true && first["changes"] != json!({}) && second["changes"] == json!({}),
            "{first} {second}"
        );
    };
    machine.shell(ORIGIN).ok();
    converges("rev=v1");
    shell("echo mine >two");
    refused(&machine, &latest("rev=main"), "would be overwritten");
    shell("grep mine two; rm two; echo mine >one");
    refused(&machine, &latest("rev=main"), "there are uncommitted changes");
    refused(&machine, &latest("rev=next branch=next"), "Set 'force_checkout'");
    refused(&machine, &latest("rev=--upload-pack=touch"), "starts with '-'");
    assert_eq!(single(&machine, &latest("rev=v1 force_reset=remote-changes"))["changes"], json!({}));
    shell("grep mine one");
    converges("rev=v1 force_reset=True");
    shell("grep one one; git checkout -q --detach; commit adrift");
    refused(&machine, &latest("rev=next branch=next"), "The detached HEAD has local changes");
    converges("rev=next branch=next force_checkout=True");
    shell("cd /srv/origin; git checkout -q next; git reset -q --hard main; commit rewritten");
    refused(&machine, &latest("rev=next force_reset=True"), "Set 'force_fetch'");
    converges("rev=next force_reset=True force_fetch=True");
    assert_eq!(shell("ls"), "one\nrewritten\ntwo\n");

    shell(
        "git clone -q --bare /srv/origin /srv/www/app.git; git -C /srv/www/app.git update-server-info
        git config --global http.sslCAInfo /root/ca.pem; git config --global credential.helper store",
    );
    let private = "git.latest https://127.0.0.1:8443/private/app.git target=/out/private https_user=me";
    refused(&machine, &format!("{private} https_pass=hushed"), "Authentication failed");
    let cloned = single(&machine, &format!("{private} https_pass=hush"));
    assert_eq!(cloned["result"], true, "{cloned}");
    let cloned = single(&machine, "git.cloned name=http://me:hush@127.0.0.1:8000/private/app.git target=/out/embedded");
    assert!(cloned["result"] == true && !cloned.to_string().contains("hush"), "{cloned}");
    machine.shell("grep -r hush /out /root").exits(1);
}
