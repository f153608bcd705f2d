//! The limits of a diff, at their figures and one beyond.

use sylvite_common::testing::up_to;

use super::content::Content;
use crate::file::spot::{Last, Spot};

#[test]
fn a_side() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "a\n").unwrap();
    let (spot, metadata) = Spot::find(file.path(), Last::Target).unwrap().unwrap();
    let diff = |n| Content::Given(vec![b'x'; n]).diff(&spot, &metadata, None).unwrap().unwrap();
    up_to(4 << 20, |n| diff(n) != "Replace large text file");
}
