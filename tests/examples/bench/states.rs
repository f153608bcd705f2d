//! State runs that find nothing to change.

use sylvite_tests::{Commands, Fleet, Init, Machine, Node};

use crate::Size;
use crate::cases::{median, warm_up};

/// Salt takes seconds for each.
const MAX_SALT_RUNS: usize = 5;

const TEMPLATE: &str = "# {{ name }} on {{ grains.id }}\nport = {{ port }}\n\
                        {% for peer in pillar.peers %}peer = {{ peer | upper }}\n{% endfor %}";

pub fn masterless_ms(commands: Commands, count: usize, size: &Size) -> f64 {
    let fleet = Fleet::of(commands.clone());
    let node = fleet.lone_minion("m", &write_tree(&fleet.node("tree"), count));
    run_ms(&node, "salt-call --local state.apply files", count, &commands, size)
}

pub fn from_master_ms(commands: Commands, count: usize, size: &Size) -> f64 {
    let fleet = Fleet::of(commands.clone());
    let top = fleet.master("top", &write_tree(&fleet.node("tree"), count));
    fleet.minion("m", &top, "");
    warm_up(&top, &["m".into()], size);
    run_ms(&top, "salt -t 300 m state.apply files", count, &commands, size)
}

/// The machine's shell takes the time, so that entering the machine is not in it.
pub fn nginx_ms(commands: Commands, size: &Size) -> f64 {
    let machine = Machine::start(commands, Init::Systemd);
    machine.copy(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/vagrant"), "/srv");
    machine.call("state.apply").ok();
    let time = |_| {
        let run = machine.shell("TIMEFORMAT=%R; time salt-call --local state.apply").ok();
        assert!(run.out.contains("Succeeded: 4\n"), "{run}");
        run.err.lines().last().unwrap().parse::<f64>().unwrap() * 1e3
    };
    median((0..size.runs.get()).map(time).collect())
}

/// Returns the options that name it.
fn write_tree(node: &Node, count: usize) -> String {
    let out = node.root.join("out");
    let sls = format!(
        "{{% for n in range({count}) %}}\n{}/{{{{ n }}}}.conf:\n  file.managed:\n    - source: salt://app.conf.jinja\n    \
         - template: jinja\n    - makedirs: True\n    - mode: '0640'\n    - context: {{port: {{{{ 8000 + n }}}} }}\n{{% endfor %}}\n",
        out.display()
    );
    node.write("srv/salt/files.sls", sls);
    node.write("srv/salt/app.conf.jinja", TEMPLATE);
    node.write("srv/pillar/top.sls", "base: {'*': [peers]}");
    node.write("srv/pillar/peers.sls", "peers: [a, b, c]");
    format!("file_roots: {{base: [{0}/srv/salt]}}\npillar_roots: {{base: [{0}/srv/pillar]}}", node.root.display())
}

/// The whole command, with the outputter that a person gets, after one run that makes the files.
fn run_ms(node: &Node, line: &str, count: usize, commands: &Commands, size: &Size) -> f64 {
    let first = node.run(line).ok();
    assert!(first.out.contains(&format!("Succeeded: {count} (changed={count})\n")), "{first}");
    let time = |_| {
        let run = node.run(line).ok();
        assert!(run.out.contains(&format!("Succeeded: {count}\n")), "{run}");
        run.elapsed.as_secs_f64() * 1e3
    };
    let runs = if commands.is_sylvite() { size.runs.get() } else { size.runs.get().min(MAX_SALT_RUNS) };
    median((0..runs).map(time).collect())
}
