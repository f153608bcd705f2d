//! Which files local folders give.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::Arc;

use sylvite_common::capability::Fetched;
use sylvite_common::yaml;
use tempfile::TempDir;

use super::write;
use crate::{Cache, Reader, Roots, empty_dirs};

fn roots(dir: &TempDir, environments: &[(&str, &[&str])], options: &str) -> Roots {
    let folders = |names: &[&str]| names.iter().map(|name| dir.path().join(name)).collect();
    let options = yaml::load(options).unwrap().into_map().unwrap_or_default();
    Roots::new(environments.iter().map(|(name, names)| (name.to_string(), folders(names))).collect(), Arc::new(options))
}

fn read(roots: &Roots, saltenv: &str, path: &str) -> Option<String> {
    roots.find(saltenv, path).unwrap().map(|it| fs::read_to_string(it.path).unwrap())
}

fn tree_with_links() -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    write(dir.path(), "root/a/file", "inside");
    write(dir.path(), "root2/secret", "outside");
    let links = [("near", "a/file"), ("out", "../root2/secret"), ("way", "../root2"), ("a/up", ".."), ("loop", "loop")];
    links.iter().for_each(|(name, target)| symlink(target, dir.path().join("root").join(name)).unwrap());
    dir
}

#[test]
fn no_path_leaves_a_root() {
    let dir = tree_with_links();
    let (roots, absolute) = (roots(&dir, &[("base", &["root"])], ""), dir.path().join("root2/secret"));
    let long = "a/".repeat(3000);
    let paths =
        ["../root2/secret", "a/../../root2/secret", "way/../root2/secret", "", ".", "a", "a/file\0", "a/file/x"];
    for path in paths.into_iter().chain([absolute.to_str().unwrap(), &long, &"n".repeat(300), "loop"]) {
        assert_eq!(read(&roots, "base", path), None, "{path}");
    }
    assert_eq!(read(&roots, "base", "./b/../a//file").unwrap(), "inside");
}

#[test]
fn symlinks_are_followed_as_the_options_say() {
    let dir = tree_with_links();
    for (options, served, files, links) in [
        ("", "near out way/secret", "a/file near out way/secret", "a/up loop near"),
        ("fileserver_followsymlinks: 'False'", "near", "a/file near", "a/up loop near out way"),
        ("fileserver_ignoresymlinks: True", "way/secret", "a/file", ""),
    ] {
        let roots = roots(&dir, &[("base", &["root"])], options);
        let found = ["near", "out", "way/secret"].into_iter().filter(|path| read(&roots, "base", path).is_some());
        let listing = roots.walk("base").unwrap();
        assert_eq!(found.collect::<Vec<_>>().join(" "), served, "{options}");
        assert_eq!(listing.files.join(" "), files, "{options}");
        assert_eq!(listing.symlinks.iter().map(|it| &*it.0).collect::<Vec<_>>().join(" "), links, "{options}");
    }
}

#[test]
fn ignored_files_are_neither_listed_nor_served() {
    let dir = tempfile::tempdir().unwrap();
    ["a.sls", "a.swp", "x/.git/config"].iter().for_each(|path| _ = write(dir.path(), &format!("root/{path}"), ""));
    let roots_with = |options| roots(&dir, &[("base", &["root"])], options);
    let ignoring = roots_with(r"{file_ignore_glob: '*.swp', file_ignore_regex: ['/\.git($|/)']}");
    let listing = ignoring.walk("base").unwrap();
    assert_eq!((&listing.files, empty_dirs(&listing)), (&vec!["a.sls".to_owned()], vec![&"x".to_owned()]));
    assert_eq!(["a.swp", "x/.git/config", "a.swp/."].map(|path| read(&ignoring, "base", path)), [None, None, None]);
    assert!(roots_with("file_ignore_regex: '('").find("base", "a.sls").unwrap_err().contains("file_ignore_regex"));
}

#[test]
fn roots_take_wildcards_and_the_name_of_any_environment() {
    let dir = tempfile::tempdir().unwrap();
    for path in ["f/b/x", "f/a/x", "f/.hidden/y", "envs/dev/x", "x"] {
        write(dir.path(), path, path);
    }
    let roots = roots(&dir, &[("base", &["missing", "f/*"]), ("__env__", &["envs/__env__"])], "");
    assert_eq!((read(&roots, "base", "x").unwrap(), read(&roots, "base", "y")), ("f/a/x".into(), None));
    assert_eq!(read(&roots, "dev", "x").unwrap(), "envs/dev/x");
    for saltenv in ["..", "../f/a", "*", "d?v", "[d]ev", "", "dev/"] {
        assert_eq!((read(&roots, saltenv, "x"), roots.walk(saltenv).unwrap().files), (None, Vec::new()), "{saltenv}");
    }
}

fn reader(dir: &Path, follows_symlinks: bool) -> Reader {
    Reader::new(Arc::new(Cache::new(dir, 0)), follows_symlinks)
}

#[tokio::test]
async fn a_change_that_keeps_the_size_and_the_time_changes_the_hash() {
    let dir = tempfile::tempdir().unwrap();
    let (reader, path) = (reader(dir.path(), true), write(dir.path(), "file", "one"));
    let describe = async || reader.describe(Fetched { path: path.clone(), mode: 0 }, None).await.unwrap().unwrap();
    let (time, (first, offer)) = (path.metadata().unwrap().modified().unwrap(), describe().await);
    fs::write(&path, "two").unwrap();
    File::open(&path).unwrap().set_modified(time).unwrap();
    assert_ne!(describe().await.0.digest, first.digest);

    assert_eq!(reader.read(offer.clone(), u64::MAX, 9).await.unwrap().unwrap(), "");
    fs::write(&path, "three").unwrap();
    assert_eq!(reader.read(offer, 0, 9).await.unwrap(), None);
}

#[tokio::test]
async fn a_symlink_that_is_put_in_after_the_check_is_not_followed() {
    let dir = tree_with_links();
    let found = roots(&dir, &[("base", &["root"])], "fileserver_followsymlinks: False").find("base", "a/file");
    write(dir.path(), "root2/file", "outside");
    fs::remove_dir_all(dir.path().join("root/a")).unwrap();
    symlink("../root2", dir.path().join("root/a")).unwrap();
    assert!(reader(dir.path(), false).describe(found.unwrap().unwrap(), None).await.unwrap().is_none());
}
