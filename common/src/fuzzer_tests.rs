//! Shows that `sylvite_fuzz`, which has no test binary of its own, finds what it should.

use std::hint::black_box;
use std::panic::catch_unwind;

use sylvite_fuzz::{Fuzz, pieces};

fn fault(target: fn(&str) -> bool) -> String {
    *catch_unwind(|| Fuzz::new(["size=12"]).text(target)).unwrap_err().downcast().unwrap()
}

#[test]
fn a_panic_is_found_with_its_input() {
    let found = fault(|text| {
        assert!(!text.contains('é'), "wide");
        true
    });
    assert!(found.starts_with("it panics: wide\non \"") && found.contains('é'), "{found}");
}

#[test]
fn memory_out_of_proportion_is_found() {
    let reserves = |text: &str| {
        let size = text.strip_prefix("size=").and_then(|it| it.parse::<u16>().ok());
        size.map(|size| black_box(Vec::<u8>::with_capacity(usize::from(size) << 10))).is_some()
    };
    assert!(fault(reserves).starts_with("it holds "));
}

#[test]
fn a_target_must_take_its_seeds_and_some_inputs_but_not_all() {
    assert_eq!(fault(|_| false), "it refuses the seed \"size=12\"");
    assert!(fault(|_| true).starts_with("one-sided"));
}

#[test]
fn pieces_make_up_the_stream() {
    let stream: Vec<u8> = (0..=255).collect();
    assert!(pieces(&stream).count() > 20 && pieces(&[]).count() == 0);
    assert_eq!(pieces(&stream).collect::<Vec<_>>().concat(), stream);
}
