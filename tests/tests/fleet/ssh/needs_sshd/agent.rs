//! How the agent gets to a host, and where it is kept.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::Lab;

const FOLDER: &str = "/var/tmp/.sylvite-0";

impl Lab {
    fn agents(&self, dir: &str) -> Vec<String> {
        self.list(dir).into_iter().filter(|it| it != "running_data").collect()
    }
}

#[test]
#[ignore = "needs root, sshd and BusyBox"]
fn it_is_sent_once_and_again_if_it_is_damaged() {
    let lab = Lab::new("a: {}\nb: {}");
    assert_eq!(lab.run("'*' test.ping").ok().answered().len(), 2);
    assert_eq!(lab.sshd.logins(), 2);
    let [name] = &lab.agents(FOLDER)[..] else { panic!("{:?}", lab.list(FOLDER)) };
    let path = lab.sshd.file(&format!("root{FOLDER}/{name}"));
    let (first, status) = (path.metadata().unwrap(), || path.metadata().unwrap());

    lab.shell(&format!("cd {FOLDER}; touch -d 2001-01-01 agent-older part-left; touch -d 2002-01-01 agent-old"));
    assert_eq!(lab.value("a test.ping", 0), true);
    assert_eq!((status().ino(), status().modified().unwrap()), (first.ino(), first.modified().unwrap()));
    assert_eq!(lab.agents(FOLDER), ["agent-old", name]);

    fs::File::options().write(true).open(&path).unwrap().set_len(1000).unwrap();
    assert_eq!(lab.value("a test.ping", 0), true);
    assert_eq!(status().len(), first.len());
    assert_eq!(lab.value("a -w test.ping", 0), true);
    assert_eq!(lab.list("/var/tmp"), [""; 0]);
}

#[test]
#[ignore = "needs root, sshd and BusyBox"]
fn it_runs_from_no_folder_that_another_user_could_have_filled() {
    let odd = "/tmp/it's a $(dir)! \\\\";
    let lab = Lab::new(&format!(
        "a: {{}}\nopen: {{thin_dir: /open}}\nnoexec: {{thin_dir: /noexec}}\nfull: {{thin_dir: /full}}\n\
         odd: {{user: ann, thin_dir: {odd:?}, set_path: '$PATH:/more', cmd_umask: 027}}"
    ));
    lab.shell(&format!(
        "mkdir -m 777 /open /full; mount -t tmpfs -o size=1m none /full; mkdir -m 700 {FOLDER}; chown cy {FOLDER}"
    ));
    assert_eq!(lab.value("a config.get thin_dir", 0), "/root/.sylvite-0");
    assert_eq!(lab.list(FOLDER), [""; 0]);
    lab.fails("open test.ping", "Other users could tamper with /open.");
    lab.fails("noexec test.ping", "No program can be kept and run in /noexec.");
    lab.fails("full test.ping", "The agent could not be written to /full/.sylvite-0.");
    assert_eq!(lab.shell("ls /full/.sylvite-0"), "");

    let said = lab.value("odd cmd.run 'umask; echo $PATH'", 0);
    assert!(said.as_str().is_some_and(|it| it.starts_with("27\n") && it.contains(":/more")), "{said}");
    assert_eq!(lab.list(odd), [".sylvite-1001"]);
}

#[test]
#[ignore = "needs root, sshd and BusyBox"]
fn each_architecture_gets_its_own_or_advice() {
    let lab = Lab::new("a: {set_path: '/other:$PATH'}");
    // BusyBox's shell takes its own `uname`, whatever the path.
    lab.shell("ln -sf /usr/bin/dash /bin/sh");
    let pose = |machine: &str| {
        lab.sshd.node.write("root/other/uname", format!("#!/bin/sh\necho Linux {machine}\n"));
        lab.shell("chmod +x /other/uname");
    };
    pose("armv7l");
    lab.fails("a test.ping", &format!("at {}/sylvite-agent-armv7.", lab.desk.root.display()));
    lab.desk.write("sylvite-agent-armv7", "#!/bin/sh\necho I am for ARM >&2; exit 9\n");
    lab.fails("a test.ping", "I am for ARM");
    lab.desk.write("sylvite-agent-armv7", "#!/bin/sh\nprintf '[sylvite:ready 1]'; head -c 1 >&2; echo no frame\n");
    lab.fails("a test.ping", "the other side broke the protocol");
    lab.desk.write("sylvite-agent-armv7", "#!/bin/sh\nyes\n");
    lab.fails("a test.ping", "The login printed over 256 KiB.");
    pose("mips");
    lab.fails("a test.ping", "There is no agent for mips");
}
