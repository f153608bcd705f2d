//! The files and commands of a page in `docs`, so that a test does what a reader would.

use std::path::Path;

#[derive(Debug)]
pub enum Step {
    /// A block whose first line is a comment with just a path, as in `# /srv/salt/top.sls` or `{# sw.j2 #}`.
    File { path: String, text: String },
    /// A `$ ` line of a `console` block, joined where it ends in a backslash, with the lines that are shown below it.
    Command { line: String, shown: Vec<String> },
}

/// The steps of a page such as `guides/embedded.md`, in order.
pub fn steps(page: &str) -> Vec<Step> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(page);
    let text = std::fs::read_to_string(&path).unwrap_or_else(|why| panic!("cannot read {}: {why}", path.display()));
    let (mut lines, mut steps) = (text.lines(), Vec::new());
    while let Some(language) = lines.find_map(|line| line.strip_prefix("```")) {
        let block: Vec<&str> = lines.by_ref().take_while(|line| *line != "```").collect();
        if language == "console" {
            steps.extend(commands(&block.join("\n")));
        } else if let Some(path) = block.first().and_then(|line| path_in(line)) {
            steps.push(Step::File { path: path.to_owned(), text: block[1..].join("\n") + "\n" });
        }
    }
    assert!(steps.iter().any(|step| matches!(step, Step::Command { .. })), "{page} has no command");
    steps
}

fn path_in(line: &str) -> Option<&str> {
    let comments = [("# ", ""), ("{# ", " #}"), ("<!-- ", " -->"), ("! ", "")];
    let text = comments.into_iter().find_map(|(start, end)| line.strip_prefix(start)?.strip_suffix(end))?;
    (!text.contains(' ') && text.contains(['/', '.'])).then_some(text)
}

fn commands(block: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for line in block.replace("\\\n", "").lines() {
        match (line.strip_prefix("$ "), steps.last_mut()) {
            (Some(line), _) => steps.push(Step::Command { line: line.to_owned(), shown: Vec::new() }),
            (None, Some(Step::Command { shown, .. })) => shown.push(line.to_owned()),
            (None, _) => panic!("{line:?} follows no command"),
        }
    }
    steps
}

/// Whether the lines that a page shows were printed, in order. Runs of blanks count as one, and `…` stands for any text.
pub fn is_printed(shown: &[String], printed: &str) -> bool {
    let squeezed = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let (printed, mut pieces) = (squeezed(printed), shown.iter().flat_map(|line| line.split('…')).map(squeezed));
    pieces.try_fold(&*printed, |rest, piece| Some(rest.split_once(&piece)?.1)).is_some()
}
