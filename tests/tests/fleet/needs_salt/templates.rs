//! Templates, and the functions that they lean on.

use super::*;

const CASES: &str = include_str!("../../../../jinja/src/tests/cases.txt");

/// Templates that need a whole minion.
const WITH_FUNCTIONS: [&str; 9] = [
    "{{ salt['cmd.run']('echo a | cat') }} {{ salt['cmd.run']('echo a | cat', python_shell=True) }} {{ salt['cmd.shell']('echo a | cat') }}",
    "{{ salt['slsutil.serialize']('yaml', pillar.app) }} {{ salt['slsutil.serialize']('json', pillar.app, indent=1) }}",
    "{{ salt['slsutil.banner']() }}{{ salt['slsutil.banner'](41, '// ', '-', '/*', title='A', newline=True) }}",
    "{{ salt['slsutil.renderer'](string='a: {{ b }}', b=1) }} {{ salt['slsutil.renderer']('salt://data.yaml') }}",
    "{{ salt['slsutil.findup']('p', 'data.json') }} {{ salt['slsutil.dir_exists']('p') }}",
    "{{ salt['match.compound']('G@role:web and I@app:port:80') }} {{ salt['match.filter_by']({'x*': 1, 'm': 2}) }}",
    "{{ salt['slsutil.merge']({'a': 1, 'b': 2}, {'a': 3, 'c': 4}, 'list') }} {{ salt['config.option']('role') }}",
    "{{ salt['user.info']('root') }} {{ 'sh' | which }} {{ salt['network.calc_net']('10.1.2.3/9') }}",
    "{{ opts['__cli'] }} {{ opts.file_client }} {{ grains.pythonversion[0] }} {{ saltenv }} {{ sls is defined }}",
];

fn minions(fleets: &[Fleet; 2]) -> [Rc<Node>; 2] {
    fleets.each_ref().map(|fleet| {
        let node = fleet.lone_minion("m", "");
        node.write("pillar/top.sls", "base: {'*': [app]}");
        let pillar = node.write("pillar/app.sls", "app: {port: 80, users: [{name: b}, {name: a}], 1: one}");
        let root = pillar.ancestors().nth(2).unwrap().display();
        let roots = format!("file_roots: {{base: [{root}/files]}}\npillar_roots: {{base: [{root}/pillar]}}");
        node.set_options("minion", &(roots + "\nfile_client: local\ngrains: {role: web}"));
        node
    })
}

/// What `file.managed` writes for each template, or `None` if it fails.
fn render(node: &Node, files: &[(&str, &str)], templates: &[&str]) -> Vec<Option<String>> {
    files.iter().for_each(|(name, text)| _ = node.write(&format!("files/{name}"), text));
    let state = |(index, text): (usize, &&str)| {
        let source = node.write(&format!("files/q/{index}"), text);
        let arguments = format!("source: 'salt://q/{index}', template: jinja, context: {{tpldir: q}}");
        format!("{}.out:\n  file.managed: [{arguments}]\n", source.display())
    };
    node.write("files/all.sls", templates.iter().enumerate().map(state).collect::<String>());
    node.run("salt-call state.apply all");
    let paths = (0..templates.len()).map(|index| format!("files/q/{index}.out"));
    paths.map(|path| node.has(&path).then(|| node.read(&path))).collect()
}

#[test]
#[ignore = "needs Salt"]
fn templates_render_to_the_same_bytes() {
    let lines = CASES.lines().filter(|line| !line.is_empty() && !line.starts_with("# "));
    let lines: Vec<String> = lines.map(|line| line.replace('⏎', "\n").replace('␍', "\r")).collect();
    let files: Vec<_> = lines.iter().filter_map(|line| line.strip_prefix('@')?.split_once(' ')).collect();
    let (cases, _) = lines[files.len()..].as_chunks::<2>();
    let templates: Vec<&str> = cases.iter().map(|[text, _]| text.as_str()).chain(WITH_FUNCTIONS).collect();
    let (fleets, mut differences) = (both(), Differences::default());
    let [salt, sylvite] = minions(&fleets).map(|node| render(&node, &files, &templates));
    for (index, text) in templates.iter().enumerate() {
        match cases.get(index) {
            Some([_, noted]) => assert_eq!(salt[index].as_deref(), noted.strip_prefix("= "), "Salt on {text}"),
            None => assert!(salt[index].is_some(), "Salt fails on {text}"),
        }
        differences.compare(text, &salt[index], &sylvite[index]);
    }
    differences.expect_none();
}

/// In a template these work on its own objects, so the command line takes another way.
#[test]
#[ignore = "needs Salt"]
fn the_functions_that_merge_answer_alike_on_the_command_line() {
    let (fleets, mut differences) = (both(), Differences::default());
    let nodes = minions(&fleets);
    for call in [
        "config.get app:users merge=recurse",
        "defaults.update '{n: {a: [3]}}' '{a: [1], b: 2}'",
        "slsutil.merge '{a: {b: 1}, c: 1}' '{a: {d: 2}}' aggregate",
        "pillar.filter_by '{8*: {a: 1}, b: {b: 2}}' app:port base=b",
    ] {
        differences.compare_data(&nodes, &format!("salt-call {call}"));
    }
    differences.expect_none();
}
