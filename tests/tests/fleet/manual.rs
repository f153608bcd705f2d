//! The links of the README and of the pages in `docs`.

use std::fs;
use std::path::{Path, PathBuf};

fn pages_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { pages_in(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|it| it == "md")).collect()
}

/// The lines outside fenced blocks.
fn prose(text: &str) -> impl Iterator<Item = &str> {
    text.split("\n```").step_by(2).flat_map(str::lines)
}

/// The targets of its relative links, but for those that stand in backticks.
fn links(text: &str) -> impl Iterator<Item = &str> {
    let pieces = prose(text).flat_map(|line| line.split('`').step_by(2));
    let targets = pieces.flat_map(|piece| piece.split("](").skip(1)).filter_map(|rest| Some(rest.split_once(')')?.0));
    targets.filter(|target| !target.contains("://"))
}

/// Those that GitHub gives its headings.
fn anchors(text: &str) -> impl Iterator<Item = String> {
    let headings = prose(text).filter_map(|line| line.strip_prefix('#')?.trim_start_matches('#').strip_prefix(' '));
    headings
        .map(|it| it.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""))
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').map_or((link, None), |(file, anchor)| (file, Some(anchor)));
    let target = if file.is_empty() { page.to_owned() } else { page.parent().unwrap().join(file) };
    match anchor {
        Some(anchor) => fs::read_to_string(target).is_ok_and(|text| anchors(&text).any(|it| it == anchor)),
        None => target.exists(),
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let (mut count, mut broken) = (0, Vec::new());
    for page in pages_in(&root.join("docs")).into_iter().chain([root.join("README.md")]) {
        for link in links(&fs::read_to_string(&page).unwrap()) {
            count += 1;
            if !resolves(&page, link) {
                broken.push(format!("{}: {link}", page.strip_prefix(root).unwrap().display()));
            }
        }
    }
    assert!(count > 100, "only {count} links were found");
    assert!(broken.is_empty(), "these links lead nowhere: {broken:#?}");
}
