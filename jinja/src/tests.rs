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
    engine.share("grains", &map! { "os_family" => "Debian", "word" => "{{ 1 }}", "key" => Value::secret("s") }, false);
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
