use std::sync::Arc;

use sylvite_device::Library;
use sylvite_fuzz::{Fuzz, pieces};

use super::dialect::Dialect;
use super::transcript::Transcript;

#[test]
fn a_reply_is_the_same_however_it_is_cut() {
    static KINDS: &[&sylvite_device::Kind] = &[&crate::CONSOLE];
    let dialect = Arc::new(Dialect::of(&Library::new(KINDS, Vec::new()).load("iosxe").unwrap().0).unwrap());
    let seeds = [
        "show x\r\none é\x08\x08e\r\n\r\n --More-- \x08\x08\x08\r\x1b[K\x1b[1;31mtwo\x1b[2D\x1b[9C\x1b[3G\r\nsw1#\r\nsw1#",
        "sho\r\n*Mar  1 00:01:02.345: %LINK-3-UPDOWN: Interface Gi1, changed\r\nw x\r\n\x1b]0;t\x07\x1b(B\x1b[2Ksw1(config-if)#",
        "show x\nProceed? [confirm]",
        "show x\n\nUsername: a\nPassword: ",
        "show x\nline\n --More-- ",
    ];
    Fuzz::new(seeds).mebibytes(16).cases(600).bytes(move |bytes| {
        let read = |pieces: &mut dyn Iterator<Item = &[u8]>| {
            let mut transcript = Transcript::new(dialect.clone(), Default::default());
            transcript.name = "sw1".into();
            transcript.restart(Some(b"show x"));
            pieces.for_each(|piece| transcript.handle(piece).unwrap());
            (transcript.sight(), transcript.last_words(), transcript.is_uneventful(), transcript.finish())
        };
        let whole = read(&mut [bytes].into_iter());
        assert_eq!(whole, read(&mut pieces(bytes)));
        whole.0.is_some()
    });
}
