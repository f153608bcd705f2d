mod errors;
mod fuzz;
mod limits;

use std::rc::Rc;

use sylvite_common::job::Call;
use sylvite_common::{Map, Value, map, yaml};

use crate::{Engine, Error, Host, Output, Request, Syntax};

struct Files<'a>(&'a [(&'a str, &'a str)]);

impl Host for Files<'_> {
    fn load(&self, path: &str) -> Result<Option<Rc<str>>, String> {
        Ok(self.0.iter().find(|(name, _)| *name == path).map(|(_, text)| Rc::from(*text)))
    }

    fn has(&self, name: &str) -> bool {
        !name.starts_with("no")
    }

    fn call(&self, call: &Call) -> Result<Value, String> {
        call.args.first().filter(|_| call.fun == "test.echo").cloned().ok_or_else(|| format!("no {}", call.fun))
    }
}

fn render(text: &str, files: &[(&str, &str)], syntax: &Syntax) -> Result<Output, Error> {
    let engine = Engine::default();
    let pillar = yaml::load("app: {port: 80, users: [{name: b}, {name: a}], 1: one}").unwrap().into_map().unwrap();
    engine.share("pillar", &pillar, true);
    engine.share("grains", &map! { "role" => "web", "word" => "{{ 1 }}", "key" => Value::secret("s") }, false);
    let context: &[&Map] = &[&map! { "tpldir" => "q" }];
    engine.render(&Files(files), &Request { path: "q/init.sls", text, context, syntax })
}

/// The text, or the error with its sites.
fn outcome(text: &str, files: &[(&str, &str)]) -> String {
    let work = || match render(text, files, &Syntax::default()) {
        Ok(output) => output.text,
        Err(error) => {
            let sites: String = error.sites().iter().map(|site| format!("{}:{} ", site.path, site.line)).collect();
            sites + error.message()
        }
    };
    let thread = std::thread::Builder::new().stack_size(256 << 20);
    std::thread::scope(|scope| thread.spawn_scoped(scope, work).unwrap().join().unwrap())
}

#[test]
fn data_is_never_a_template_and_a_secret_reads_as_its_content() {
    assert_eq!(outcome("{{ grains.word }} {{ grains.key }}", &[]), "{{ 1 }} s");
}

/// The tests of the fleet check that Salt still gives these answers.
#[test]
fn templates_render_as_in_salt() {
    let lines = include_str!("cases.txt").lines().filter(|line| !line.is_empty() && !line.starts_with("# "));
    let lines: Vec<String> = lines.map(|line| line.replace('⏎', "\n").replace('␍', "\r")).collect();
    let files: Vec<_> = lines.iter().filter_map(|line| line.strip_prefix('@')?.split_once(' ')).collect();
    let wrong = |[text, expected]: &[String; 2]| {
        let found = render(text, &files, &Syntax::default()).map(|it| it.text).map_err(|it| it.message().to_owned());
        (found.as_deref().ok() != expected.strip_prefix("= ")).then(|| format!("{text}\n{expected:?}\n{found:?}\n"))
    };
    let (cases, rest) = lines[files.len()..].as_chunks();
    let report: Vec<String> = cases.iter().filter_map(wrong).collect();
    assert!(report.is_empty() && rest.is_empty() && cases.len() > 50, "{}", report.join("\n"));
}

#[test]
fn printed_lines_lead_back_to_the_source() {
    let text = "{% set a = [1,\n 2] -%}\n{% for i in a %}\n  {{ i }}:\n{%- endfor %}\n{{ 'x\\ny' }}\nlast";
    let output = render(text, &[], &Syntax::default()).unwrap();
    assert_eq!((output.text.as_str(), output.source_lines()), ("\n  1:\n  2:\nx\ny\nlast", vec![3, 4, 4, 6, 6, 7]));
}

#[test]
fn ifelse_takes_the_first_that_holds() {
    assert_eq!(outcome("{{ ifelse(false, 1, true, 2, 3) }}{{ ifelse(false, 1, 3) }}", &[]), "23");
}

#[test]
fn undefined_names_can_be_allowed() {
    let mut syntax = Syntax::default();
    syntax.allow_undefined = true;
    assert_eq!(
        render("[{{ a }}{{ pillar.b }}{% for i in c %}{% endfor %}{{ not d }}]", &[], &syntax).unwrap().text,
        "[True]"
    );
}
