//! The renderers, from a source to data.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use sylvite_common::capability::{BoxFuture, Capabilities, Fetched, Files, Listing};
use sylvite_common::{Map, Value, map, yaml};
use sylvite_render::{Overlay, Place, RenderError, Rendered, Renderer, Source};

/// A file server with options and no files.
struct Server(Arc<Map>);

impl Capabilities for Server {
    fn files(&self) -> Option<&dyn Files> {
        Some(self)
    }
}

impl Files for Server {
    fn environments(&self) -> BoxFuture<'_, Result<Vec<String>, String>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    fn list<'a>(&'a self, _: &'a str) -> BoxFuture<'a, Result<Arc<Listing>, String>> {
        Box::pin(async { Ok(Arc::default()) })
    }

    fn fetch<'a>(&'a self, _: &'a str, _: &'a str) -> BoxFuture<'a, Result<Option<Fetched>, String>> {
        Box::pin(async { Ok(None) })
    }

    fn options(&self) -> BoxFuture<'_, Result<Arc<Map>, String>> {
        Box::pin(async { Ok(self.0.clone()) })
    }
}

/// Renders `web/site/init.sls`, and also returns the secrets.
async fn render(options: &str, text: &str) -> (Result<Rendered, RenderError>, Vec<String>) {
    let server = Server(yaml::load(options).unwrap().into_map().unwrap_or_default().into());
    let pillar = map! { "word" => Value::secret("hunter2") };
    let (place, text) =
        (Place::new(Arc::new(Overlay::new(Arc::new(server), pillar.into(), Map::new()))), text.to_owned());
    let work = move |place| {
        let source = Source { text: &text, saltenv: "dev", path: "web/site/init.sls", sls: Some("web.site") };
        let renderer = Renderer::new(place);
        (renderer.sls(&source, &map! { "given" => 1 }), renderer.secrets())
    };
    place.run(work).await.unwrap()
}

async fn shown(options: &str, text: &str) -> String {
    render(options, text).await.0.map_or_else(|error| error.to_string(), |rendered| rendered.value.py_str())
}

#[tokio::test]
async fn the_shebang_or_the_config_chooses_the_renderers() {
    for (options, text, expected) in [
        (
            "",
            "a: {{ [tpldir, slsdotpath, tplfile, saltenv, given] }}",
            "{'a': ['web/site', 'web.site', 'web/site/init.sls', 'dev', 1]}",
        ),
        ("", "{# nothing #}", "{}"),
        ("", "#!/bin/sh\na: {{ 1 }}", "{'a': 1}"),
        ("", "#!yaml\na: '{{ 1 }}'", "{'a': '{{ 1 }}'}"),
        ("", "#!jinja | json\n{\"a\": {{ 1 }}}", "{'a': 1}"),
        ("renderer: yaml", "a: '{{ 1 }}'", "{'a': '{{ 1 }}'}"),
        ("jinja_sls_env: {line_statement_prefix: '%'}", "% if false\na: 1\n% endif\nb: 2", "{'b': 2}"),
        ("jinja_trim_blocks: true", "a: b{% if 1 %}\nc{% endif %}", "{'a': 'bc'}"),
    ] {
        assert_eq!(shown(options, text).await, expected);
    }
    for (options, text, expected) in [
        ("", "#!mako\n", "the renderer `mako` is not supported"),
        ("", "#!yaml|jinja\na: 1", "needs text"),
        ("renderer_blacklist: [jinja]", "a: 1", "does not allow the renderer `jinja`"),
        ("renderer_whitelist: [stateconf, yaml]", "#!stateconf\na: 1", "does not allow the renderer `jinja`"),
    ] {
        let found = shown(options, text).await;
        assert!(found.contains(expected), "{found}");
    }
}

#[tokio::test]
async fn lines_are_those_of_the_source_and_messages_hold_no_secret() {
    let text = "{% for i in 'ab' -%}\n{# a\ncomment -#}\n{{ i }}:\n  - x\n{% endfor %}\n";
    assert_eq!(render("", text).await.0.unwrap().line_of(&["b", "0"]), 5);
    let twice = shown("", &text.replace("{{ i }}", "{{ pillar.word }}")).await;
    assert!(twice.starts_with("cannot render web/site/init.sls\n  --> line 4: {{ pillar.word }}:\n"), "{twice}");
    assert!(twice.ends_with("rendered as: **********:") && !twice.contains("hunter2"), "{twice}");
    let expected = "cannot render web/site/init.sls\n  --> line 2: b: {{ pillar.wrod }}\n  \
        `pillar` has no key `wrod`; did you mean `word`?";
    assert_eq!(shown("", "a: 1\nb: {{ pillar.wrod }}").await, expected);
}

#[tokio::test]
async fn stateconf_gives_ids_to_their_file() {
    let text = "#!stateconf yaml . jinja\n.p:\n  stateconf.set: [n: 1]\n# --- end of state config ---\n\
        .a{{ p.n }}:\n  test.nop: [watch: [test: .other::b]]\nplain: test.nop";
    let expected = "{plain: {test.nop: []}, 'web.site::p': {stateconf.set: [n: 1]},
        'web.site::a1': {test.nop: [name: a1, watch: [test: 'web.other::b']]},
        'web.site::goal': {stateconf.set: [require: [stateconf: 'web.site::p', test: 'web.site::a1', test: plain]]}}";
    assert_eq!(shown("", text).await, yaml::load(expected).unwrap().py_str());
}

mod needs_gpg {
    use super::*;

    /// Ends the agent that gpg starts for a folder of keys.
    struct Keys(tempfile::TempDir);

    impl Keys {
        fn gpg(&self, args: &str, file: Option<&Path>) -> String {
            let mut command = Command::new("gpg");
            command
                .arg("--homedir")
                .arg(self.0.path())
                .args(["--batch", "--passphrase", ""])
                .args(args.split(' '))
                .args(file);
            let output = command.output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            String::from_utf8(output.stdout).unwrap()
        }
    }

    impl Drop for Keys {
        fn drop(&mut self) {
            _ = Command::new("gpgconf").arg("--homedir").arg(self.0.path()).args(["--kill", "gpg-agent"]).status();
        }
    }

    #[tokio::test]
    #[ignore = "needs gpg"]
    async fn gpg_gives_secrets() {
        let keys = Keys(tempfile::tempdir().unwrap());
        let (plain, options) = (keys.0.path().join("plain"), format!("gpg_keydir: {}", keys.0.path().display()));
        std::fs::write(&plain, "open sesame\n").unwrap();
        keys.gpg("--quick-generate-key test future-default default", None);
        let message = keys.gpg("--armor --recipient test --output - --encrypt", Some(&plain));
        for pipeline in ["yaml|gpg", "gpg|yaml"] {
            let (rendered, secrets) =
                render(&options, &format!("#!{pipeline}\nb: 1\na: |-\n  {}", message.replace('\n', "\n  "))).await;
            assert_eq!(
                rendered.unwrap().value,
                map! { "a" => Value::secret("open sesame"), "b" => 1 }.into(),
                "{pipeline}"
            );
            assert_eq!(secrets, ["open sesame"]);
        }
        let damaged = "#!yaml|gpg\na: -----BEGIN PGP MESSAGE-----x-----END PGP MESSAGE-----";
        assert!(shown(&options, damaged).await.starts_with("{'a': '-----BEGIN"));
        let refused = shown(&(options + "\ngpg_decrypt_must_succeed: true"), damaged).await;
        assert!(refused.contains("line 2") && refused.contains("cannot decrypt this message"), "{refused}");
    }

    #[tokio::test]
    #[ignore = "needs gpg"]
    async fn a_message_must_be_intact_but_its_signer_may_be_unknown() {
        let [ours, theirs] = [(); 2].map(|()| Keys(tempfile::tempdir().unwrap()));
        let [plain, key, sealed] = ["plain", "key", "plain.gpg"].map(|name| ours.0.path().join(name));
        let options = format!("gpg_keydir: {}\ngpg_decrypt_must_succeed: true", ours.0.path().display());
        let read = async |message: String| {
            let message = message.replace("ARMORED FILE", "MESSAGE").replace('\n', "\n  ");
            render(&options, &format!("#!yaml|gpg\na: |-\n  {message}")).await
        };
        ours.gpg("--quick-generate-key ours future-default default", None);
        theirs.gpg("--quick-generate-key theirs future-default default", None);
        std::fs::write(&plain, "open sesame").unwrap();
        std::fs::write(&key, ours.gpg("--armor --export", None)).unwrap();
        theirs.gpg("--import", Some(&key));
        let signed = theirs.gpg("--armor --always-trust --recipient ours --output - --sign --encrypt", Some(&plain));
        assert_eq!(read(signed).await.1, ["open sesame"]);

        ours.gpg("-z0 --recipient ours --encrypt", Some(&plain));
        let mut bytes = std::fs::read(&sealed).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        std::fs::write(&sealed, bytes).unwrap();
        let (rendered, _) = read(ours.gpg("--output - --enarmor", Some(&sealed))).await;
        assert!(rendered.is_err_and(|error| error.to_string().contains("manipulated")));
    }
}
