//! Makes nodes, and removes them all.

use std::cell::{Cell, RefCell};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::rc::Rc;

use nix::unistd::{Uid, User};

use crate::keeper::Keeper;
use crate::{Commands, Node, Ports, stock, tuning};

/// How much of the end of each log a failed test shows.
const LOG_LINES: usize = 25;

/// Nodes on loopback, in a temporary folder. Their options are YAML, and override the few that place them there.
pub struct Fleet {
    pub root: PathBuf,
    commands: Commands,
    /// Options for every master, and for every minion and syndic.
    defaults: [&'static str; 2],
    /// Whether keys come from stock, or each daemon makes its own.
    is_stocked: bool,
    shared: Rc<Shared>,
}

/// What a fleet's implementations have in common.
struct Shared {
    root: PathBuf,
    keys_taken: Cell<usize>,
    nodes: RefCell<Vec<Rc<Node>>>,
    keeper: Keeper,
}

/// What a node can dial: a master, or a relay in front of one.
pub trait Above {
    fn ports(&self) -> &Ports;
}

impl<T: Above> Above for Rc<T> {
    fn ports(&self) -> &Ports {
        T::ports(self)
    }
}

impl Fleet {
    /// Sylvite, set up for tests.
    pub fn sylvite() -> Self {
        Self::of(Commands::sylvite()).with(&Commands::sylvite())
    }

    /// With every option at its default.
    pub fn of(commands: Commands) -> Self {
        let root = tempfile::Builder::new().prefix("fleet-").tempdir().expect("cannot make a folder").keep();
        let keeper = Keeper::of_folder(&root);
        // For daemons that run as another user.
        fs::set_permissions(&root, fs::Permissions::from_mode(0o755)).unwrap();
        let shared = Shared { root: root.clone(), keys_taken: Cell::default(), nodes: RefCell::default(), keeper };
        Self { root, commands, defaults: [""; 2], is_stocked: false, shared: shared.into() }
    }

    /// The same fleet, to add nodes of that implementation to. They are set up for tests: they reconnect at once, are
    /// patient with a busy machine, and have their keys ready.
    pub fn with(&self, commands: &Commands) -> Self {
        let defaults = if commands.is_sylvite() { tuning::SYLVITE } else { tuning::SALT };
        let (root, commands, shared) = (self.root.clone(), commands.clone(), self.shared.clone());
        Self { root, commands, defaults, is_stocked: true, shared }
    }

    /// Starts a master that accepts every key.
    #[track_caller]
    pub fn master(&self, name: &str, options: &str) -> Rc<Node> {
        let node = self.node(name);
        self.configure_master(&node, None, options);
        self.start(&node, "salt-master", "master");
        node
    }

    /// Starts a regional master and its syndic, whose id is the name.
    #[track_caller]
    pub fn syndic(&self, name: &str, above: &impl Above, options: &str) -> Rc<Node> {
        let node = self.node(name);
        self.configure_master(&node, Some(above.ports()), options);
        self.configure_minion(&node, above, "");
        self.start(&node, "salt-master", "master");
        self.start(&node, "salt-syndic", "minion");
        node
    }

    /// Starts a minion whose id is the name.
    pub fn minion(&self, name: &str, above: &impl Above, options: &str) -> Rc<Node> {
        let node = self.node(name);
        self.configure_minion(&node, above, options);
        self.start(&node, "salt-minion", "minion");
        node
    }

    /// Starts a proxy whose id is the name.
    pub fn proxy(&self, name: &str, above: &impl Above, options: &str) -> Rc<Node> {
        let node = self.node(name);
        self.configure_minion(&node, above, "");
        fs::rename(node.root.join("conf/minion"), node.root.join("conf/proxy")).unwrap();
        node.set_options("proxy", options);
        if !self.commands.is_sylvite() {
            // Salt's proxy includes only the folder of its own id.
            node.write(&format!("conf/proxy.d/{name}/options.conf"), options);
        }
        node.start_proxy();
        node
    }

    /// A minion's config with no daemon, and with nothing listening where its master should be.
    pub fn lone_minion(&self, name: &str, options: &str) -> Rc<Node> {
        let node = self.node(name);
        self.configure_minion(&node, &node, options);
        node
    }

    /// An empty folder.
    pub fn node(&self, name: &str) -> Rc<Node> {
        self.node_of(name, self.commands.clone())
    }

    /// An empty folder whose commands are another implementation's.
    pub fn node_of(&self, name: &str, commands: Commands) -> Rc<Node> {
        let node = Rc::new(Node::new(self.root.join(name), commands, self.shared.keeper.group()));
        self.shared.nodes.borrow_mut().push(node.clone());
        node
    }

    pub fn configure_master(&self, node: &Node, above: Option<&Ports>, options: &str) {
        let Ports { publish, ret, .. } = node.ports();
        let mut text = format!("interface: 127.0.0.1\npublish_port: {publish}\nret_port: {ret}\nauto_accept: True\n");
        text.extend(above.map(|above| format!("syndic_master: 127.0.0.1\nsyndic_master_port: {}\n", above.ret)));
        node.write("conf/master", place(node) + &text + self.defaults[0]);
        node.set_options("master", options);
    }

    pub fn configure_minion(&self, node: &Node, above: &impl Above, options: &str) {
        let (id, Ports { publish, ret, .. }) = (node.root.file_name().unwrap(), above.ports());
        let text = format!("id: {id:?}\nmaster: 127.0.0.1\nmaster_port: {ret}\npublish_port: {publish}\n");
        node.write("conf/minion", place(node) + &text + self.defaults[1]);
        node.set_options("minion", options);
    }

    /// Starts a daemon whose key is the node's `master` or `minion` key.
    #[track_caller]
    pub fn start(&self, node: &Node, daemon: &str, key: &str) {
        if self.is_stocked {
            let taken = &self.shared.keys_taken;
            stock::provide(node, key, taken.replace(taken.get() + 1));
        }
        node.start(daemon);
    }
}

impl Shared {
    fn show_logs(&self) {
        for log in self.nodes.borrow().iter().flat_map(|node| node.logs()) {
            let text = String::from_utf8_lossy(&fs::read(&log).unwrap_or_default()).into_owned();
            let lines: Vec<_> = text.lines().collect();
            if !lines.is_empty() {
                eprintln!("==> {}", log.strip_prefix(&self.root).unwrap_or(&log).display());
                lines[lines.len().saturating_sub(LOG_LINES)..].iter().for_each(|line| eprintln!("{line:.300}"));
            }
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.show_logs();
        }
        self.nodes.borrow().iter().rev().for_each(|node| node.kill_all());
    }
}

/// The user who runs the fleet.
pub fn user() -> String {
    User::from_uid(Uid::effective()).ok().flatten().expect("this user has no name").name
}

fn place(node: &Node) -> String {
    format!("root_dir: {:?}\nuser: {:?}\nenable_fqdns_grains: False\n", node.root, user())
}
