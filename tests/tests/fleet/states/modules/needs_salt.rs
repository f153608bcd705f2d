//! The same trees under real Salt 3006 and Sylvite: a dry run, a real one, and a second real one.

use super::*;

fn observe(commands: Commands, setup: &str, tree: &str) -> trial::Seen {
    let fleet = Fleet::of(commands);
    let site = Site::new(&fleet, setup, tree);
    trial::observe(|words| site.apply(words), || site.disk())
}

#[track_caller]
fn compare(setup: &str, tree: &str) {
    let (salt, ours) = std::thread::scope(|scope| {
        let salt = scope.spawn(|| observe(Commands::salt(), setup, tree));
        let ours = observe(Commands::sylvite(), setup, tree);
        (salt.join().unwrap(), ours)
    });
    trial::judge(&salt, &ours);
}

#[test]
#[ignore = "needs Salt"]
fn files_and_folders_come_out_as_under_salt() {
    compare(include_str!("trees/files.sh"), include_str!("trees/files.sls"));
}

#[test]
#[ignore = "needs Salt"]
fn edits_come_out_as_under_salt() {
    compare(include_str!("trees/edits.sh"), include_str!("trees/edits.sls"));
}

#[test]
#[ignore = "needs Salt"]
fn commands_and_functions_answer_as_under_salt() {
    compare(include_str!("trees/calls.sh"), include_str!("trees/calls.sls"));
}

mod needs_root {
    use super::*;

    #[test]
    #[ignore = "needs Salt and root"]
    fn owners_come_out_as_under_salt() {
        let setup = "mkdir -p tree/sub; echo a > tree/sub/a; echo a > given; echo a > kept; chown daemon:daemon kept
            ln -s given link; ln -s ../given tree/link; mkdir -p ../roots/site/sub; echo a > ../roots/site/sub/a
            printf 'id -un' > ../roots/who.sh";
        compare(setup, include_str!("trees/owners.sls"));
    }
}
