//! The limits of an inventory, at their figures and one beyond.

use sylvite_common::testing::at_limit;

#[test]
fn devices() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("devices.csv");
    at_limit(100_000, "at most 100000 devices", |n| {
        std::fs::write(&file, (0..n).fold("id\n".to_owned(), |all, it| all + &format!("d{it}\n"))).unwrap();
        super::inventory::read(&file, &["proxy".parse().unwrap()])
    });
}
