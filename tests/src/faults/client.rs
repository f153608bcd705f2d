//! One Python process at the top master, which runs the same script on either implementation.

use std::io::{self, BufRead, BufReader, PipeWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, mpsc};

use serde_json::{Value, json};

use super::tree::{MINIONS, Tree};
use crate::{Commands, PATIENCE, Process};

pub(super) struct Client {
    /// With the minion of each job so far. A job's number is its place here.
    requests: Mutex<(PipeWriter, Vec<usize>)>,
    answers: Mutex<mpsc::Receiver<Value>>,
    scripts: Vec<PathBuf>,
    _process: Process,
}

impl Client {
    pub fn start(commands: &Commands, tree: &Tree) -> Self {
        let mut python = match commands {
            Commands::Folder(folder) => Command::new(folder.join("python3")),
            Commands::Binary(binary) => {
                let mut python = Command::new("python3");
                python
                    .env("PYTHONPATH", Path::new(env!("CARGO_MANIFEST_DIR")).join("../python"))
                    .env("SYLVITE", binary);
                python
            }
        };
        python.arg("-B").arg(tree.top.write("client.py", include_str!("client.py"))).env_remove("SUDO_USER");
        python.arg(tree.top.root.join("conf/master")).arg(commands.is_sylvite().to_string());
        let ((stdin, requests), (lines, stdout)) = (io::pipe().unwrap(), io::pipe().unwrap());
        let process = Process::start(python, &tree.top.root.join("client"), |it| _ = it.stdin(stdin).stdout(stdout));
        let (sender, answers) = mpsc::channel();
        std::thread::spawn(move || {
            let lines = BufReader::new(lines).lines().map_while(Result::ok);
            lines.filter_map(|line| serde_json::from_str(&line).ok()).try_for_each(|it| sender.send(it))
        });
        answers.recv_timeout(PATIENCE).expect("the client did not start");
        let scripts = tree.minions.iter().map(|node| node.root.join("job")).collect();
        Self { requests: (requests, Vec::new()).into(), answers: answers.into(), scripts, _process: process }
    }

    pub fn sent(&self) -> usize {
        self.requests.lock().unwrap().1.len()
    }

    pub fn minions(&self) -> Vec<usize> {
        self.requests.lock().unwrap().1.clone()
    }

    /// It is answered by the `jid`, or by an `error`.
    pub fn send(&self, minion: usize) {
        let (pipe, sent) = &mut *self.requests.lock().unwrap();
        let function = if MINIONS[minion] == "device" { "logger.append" } else { "cmd.run" };
        let line = format!("sh {} {}", self.scripts[minion].display(), sent.len());
        ask(pipe, &json!([sent.len(), "send", MINIONS[minion], function, line]));
        sent.push(minion);
    }

    /// It is answered by what the job cache has: the `ret`, or `why` there is none.
    pub fn look_up(&self, number: usize, jid: &str) {
        let (pipe, sent) = &mut *self.requests.lock().unwrap();
        ask(pipe, &json!([number, "look_up", MINIONS[sent[number]], jid]));
    }

    /// The next answer, with the number of its job.
    pub fn answer(&self) -> (usize, Value) {
        let line = self.answers.lock().unwrap().recv_timeout(PATIENCE).expect("the client did not answer");
        serde_json::from_value(line).unwrap()
    }
}

fn ask(pipe: &mut PipeWriter, request: &Value) {
    pipe.write_all(format!("{request}\n").as_bytes()).expect("the client has ended");
}
