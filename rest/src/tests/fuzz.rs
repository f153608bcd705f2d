use sylvite_common::map;
use sylvite_fuzz::Fuzz;

use crate::address::{below, linked, next_in, root};

#[test]
fn no_path_or_link_leaves_the_device() {
    let (root, args) = (root("https://box.example/api").unwrap(), map! { "id" => "../a/é" });
    Fuzz::new(["/api/ports/{id}?x={id}", "a/b%20c", "<https://box.example/api?page=2>; rel=\"next\""])
        .words(".. %2e // @")
        .text(move |text| {
            let (path, link) = (below(&root, text, &args), linked(&root, next_in(text).unwrap_or(text)));
            assert!(path.iter().chain(&link).all(|url| url.origin() == root.origin()));
            assert!(path.iter().all(|url| url.path() == "/api" || url.path().starts_with("/api/")), "{path:?}");
            path.is_ok() || link.is_ok()
        });
}
