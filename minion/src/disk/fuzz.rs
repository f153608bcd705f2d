use sylvite_common::Jid;
use sylvite_common::entry::Entry;
use sylvite_common::job::{Outcome, Return};
use sylvite_fuzz::Fuzz;

use super::{Kept, Ledger};

fn jid(number: u8) -> Jid {
    format!("{number:020}").parse().unwrap()
}

#[test]
fn a_damaged_ledger_still_remembers_a_new_job() {
    let (mut ledger, mut image) = (Ledger::of_image(&[]), Vec::new());
    (1..4).for_each(|number| ledger.begin(&jid(number), 1).unwrap().apply(&mut image));
    Fuzz::new([image]).bytes(|bytes| {
        let mut image = bytes[..bytes.len().min(64 << 10)].to_vec();
        let mut ledger = Ledger::of_image(&image);
        let had = ledger.unfinished().count();
        if let Ok(write) = ledger.begin(&jid(99), 1) {
            write.apply(&mut image);
            assert!(Ledger::of_image(&image).has(&jid(99)) && Ledger::of_image(&image).unfinished().count() > had);
        }
        had > 0
    });
}

#[test]
fn a_damaged_return_is_set_aside() {
    let (folder, id) = (tempfile::tempdir().unwrap(), "web1".parse().unwrap());
    let (kept, file) = (Kept::load(folder.path()).unwrap(), folder.path().join("spool").join(jid(1).as_str()));
    let returns = vec![Return::new("web1".parse().unwrap(), vec![Outcome::failure(1, "no")])];
    let written = |count| {
        kept.spool.write(&vec![Entry::Returns { jid: jid(1), returns: returns.clone() }; count]).unwrap();
        std::fs::read(&file).unwrap()
    };
    Fuzz::new([written(1), written(2)]).cases(500).bytes(move |bytes| {
        std::fs::write(&file, bytes).unwrap();
        let found = kept.undelivered(&id);
        // One in a newer format is an error, and stays.
        assert_eq!(file.exists(), !found.as_ref().is_ok_and(Vec::is_empty));
        found.is_ok_and(|it| !it.is_empty())
    });
}

#[test]
fn a_return_that_nests_deeply_is_set_aside() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("spool").join(jid(1).as_str());
    std::fs::create_dir(folder.path().join("spool")).unwrap();
    std::fs::write(&file, [&b"sylvite-spool 1\n\x81\xa7returns\x81\xa1x"[..], &[0x91; 2000]].concat()).unwrap();
    assert!(Kept::load(folder.path()).unwrap().spool.load().unwrap().is_empty() && !file.exists());
}
