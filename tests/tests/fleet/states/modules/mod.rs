//! The `file`, `cmd`, `test`, `module` and `grains` states, with no master. They touch only the node's own folder.

mod guards;
mod needs_salt;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use crate::support::trial::Results;
use crate::support::*;

/// A minion with one tree. In the tree and in all that comes back, `@/` stands for the folder that it works in.
struct Site {
    node: Rc<Node>,
    work: String,
}

impl Site {
    /// `setup` is a script that starts in the work folder. The file roots are `../roots`.
    fn new(fleet: &Fleet, setup: &str, tree: &str) -> Self {
        let node = fleet.lone_minion("solo", "file_client: local\nenable_fqdns_grains: False\ngrains: {role: web}");
        let work = format!("{}/work/", node.root.display());
        node.write("roots/tree.sls", tree.replace("@/", &work));
        node.write("pillar/top.sls", "base: {'*': [data]}");
        node.write("pillar/data.sls", "motd: \"one\\ntwo\"\napp: {port: 80, tags: [a, b]}");
        fs::create_dir(&work).unwrap();
        let site = Self { node, work };
        site.shell(setup);
        site
    }

    #[track_caller]
    fn shell(&self, script: &str) {
        assert!(Command::new("sh").args(["-ec", script]).current_dir(&self.work).status().unwrap().success());
    }

    fn apply(&self, words: &str) -> Results {
        let roots = format!("--file-root {0}/roots --pillar-root {0}/pillar", self.node.root.display());
        let run = self.node.run(&format!("salt-call --local {roots} --out json state.apply tree {words}"));
        let all: Value = serde_json::from_str(&run.data()["local"].to_string().replace(&self.work, "@/")).unwrap();
        trial::results(&all)
    }

    /// The kind, mode, owner and content of all in the work folder, by path.
    fn disk(&self) -> BTreeMap<String, String> {
        let (mut found, mut open) = (BTreeMap::new(), vec![Path::new(&self.work).to_owned()]);
        while let Some(path) = open.pop() {
            let it = path.symlink_metadata().unwrap();
            open.extend(
                it.is_dir().then(|| path.read_dir().unwrap().map(|it| it.unwrap().path())).into_iter().flatten(),
            );
            let content = match path.read_link() {
                Ok(target) => target.display().to_string(),
                Err(_) if it.is_file() => fs::read(&path).unwrap().escape_ascii().to_string(),
                Err(_) => String::new(),
            };
            let state = format!("{:o} {}:{} {}", it.mode(), it.uid(), it.gid(), content.replace(&self.work, "@/"));
            found.insert(path.display().to_string().replace(&self.work, ""), state);
        }
        found
    }
}
