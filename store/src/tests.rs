use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use sylvite_common::entry::{Entry, JobEntry, Origin};
use sylvite_common::job::{Call, Job, Outcome, Return};
use sylvite_common::target::Target;
use sylvite_common::{Jid, Value};

use crate::database::{Database, Row};
use crate::sqlite::Sqlite;
use crate::{Copying, Expiry, Journal, Place, Record, Seq, Table};

fn jid(number: u32) -> Jid {
    format!("{number:020}").parse().unwrap()
}

fn job(number: u32) -> Entry {
    let (target, calls) = (Target::Glob("*".into()), vec![Call::new("test.ping")]);
    let job = Job::new(jid(number), target, calls, "root");
    Entry::Job(JobEntry { job: Arc::new(job), origin: Origin::Here, minions: Vec::new(), syndics: Vec::new() })
}

fn returns(number: u32, ids: &[&str], value: Value) -> Entry {
    let returned = |id: &&str| Return::new(id.parse().unwrap(), vec![Outcome::success(&value)]);
    Entry::Returns { jid: jid(number), returns: ids.iter().map(returned).collect() }
}

fn open(dir: &Path) -> Journal {
    Journal::open(&dir.join("db")).unwrap()
}

/// The ids in the returns of a range, read in small steps.
async fn read_ids(journal: &Journal, mut after: Seq, upto: Seq) -> String {
    let mut ids = String::new();
    while after < upto {
        let records;
        (records, after) = journal.read(after, upto, 1).await.unwrap();
        for record in records {
            if let Entry::Returns { returns, .. } = &record.entry {
                ids.extend(returns.iter().map(|it| it.id.as_str()));
            }
        }
    }
    ids
}

#[tokio::test]
async fn any_range_reads_the_same_from_memory_and_from_disk() {
    let dir = tempfile::tempdir().unwrap();
    let mut journal = open(dir.path());
    let start = journal.append(job(1));
    for (number, ids) in [(1, &["a", "b"][..]), (1, &["c"]), (2, &["d", "e"]), (1, &["f"])] {
        journal.append(returns(number, ids, true.into()));
    }
    for _ in ["in memory", "after a restart"] {
        for (from, to) in (0..=6).flat_map(|from| (from..=6).map(move |to| (from, to))) {
            assert_eq!(read_ids(&journal, start + from, start + to).await, "abcdef"[from as usize..to as usize]);
            assert_eq!(journal.count_after(start + from).await.unwrap(), 6 - from);
        }
        assert_eq!(journal.of_job(&jid(1)).await.unwrap().iter().map(|it| it.entry.count()).sum::<u64>(), 5);
        assert_eq!(journal.job(&jid(1)).await.unwrap().unwrap().entry, job(1));
        assert_eq!(journal.jobs().await.unwrap().len(), 1);
        drop(journal);
        journal = open(dir.path());
    }
}

#[tokio::test]
async fn a_reader_that_falls_behind_goes_on_from_disk() {
    let dir = tempfile::tempdir().unwrap();
    let journal = open(dir.path());
    let start = journal.head();
    for id in ["a", "b", "c", "d"] {
        journal.append(returns(1, &[id], Value::Bytes(vec![0; 3 << 20])));
    }
    journal.commit(journal.head()).await.unwrap();
    assert_eq!(read_ids(&journal, start, journal.head()).await, "abcd");
}

#[tokio::test]
async fn a_restart_keeps_the_epoch_and_the_tables_and_reuses_no_number() {
    let dir = tempfile::tempdir().unwrap();
    let journal = open(dir.path());
    let (epoch, last) = (journal.epoch(), journal.append(job(1)));
    ["kept", "gone"].iter().for_each(|name| journal.batch().set(Table::Cursors, name, Some(&7)));
    journal.commit(last).await.unwrap();
    journal.batch().set(Table::Cursors, "gone", None::<&u64>);
    drop(journal);

    let (journal, mut cursors) = (open(dir.path()), Vec::new());
    journal.each(Table::Cursors, |name, value: u64| cursors.push((name.to_owned(), value))).unwrap();
    assert_eq!((journal.epoch(), cursors), (epoch, vec![("kept".into(), 7)]));
    assert!(journal.append(job(2)) > last + 1_000_000_000);
}

#[tokio::test]
async fn a_secret_is_seen_live_and_never_reaches_the_disk() {
    let dir = tempfile::tempdir().unwrap();
    let (journal, secret) = (open(dir.path()), returns(1, &["a"], Value::secret("hunter2")));
    let seq = journal.append(secret.clone());
    assert_eq!(journal.read(seq - 1, seq, 1).await.unwrap().0[0].entry, secret);
    assert_eq!(journal.of_job(&jid(1)).await.unwrap()[0].entry, returns(1, &["a"], "**********".into()));
    drop(journal);
    let file = std::fs::read(dir.path().join("db")).unwrap();
    let holds = |text: &[u8]| file.windows(text.len()).any(|window| window == text);
    assert!(holds(b"**********") && !holds(b"hunter2"));
}

#[tokio::test]
async fn a_commit_that_fails_is_reported_and_tried_again() {
    let dir = tempfile::tempdir().unwrap();
    let (journal, other) = (open(dir.path()), rusqlite::Connection::open(dir.path().join("db")).unwrap());
    other
        .execute_batch("CREATE TRIGGER jam BEFORE INSERT ON journal BEGIN SELECT RAISE(FAIL, 'no room'); END")
        .unwrap();
    let seq = journal.append(job(1));
    assert_eq!(journal.commit(seq).await.unwrap_err().to_string(), "the store cannot write: no room");
    assert!(journal.committed() < seq && journal.check().is_err());

    other.execute_batch("DROP TRIGGER jam").unwrap();
    journal.durable(seq).await;
    assert!(journal.check().is_ok());
    assert_eq!(other.query_row("SELECT count(*) FROM journal", [], |row| row.get::<_, i64>(0)).unwrap(), 1);
}

#[test]
fn a_job_expires_with_its_last_result_unless_it_runs() {
    let dir = tempfile::tempdir().unwrap();
    let database: &dyn Database = &Sqlite::open(&dir.path().join("db")).unwrap();
    let answer = |number| returns(number, &["a"], true.into());
    let entries = [job(1), answer(1), job(2), job(3), job(4), answer(3), job(5)];
    let rows: Vec<_> = (1..)
        .zip(entries)
        .map(|(seq, entry)| Row::new(&Record { seq, time: Timestamp::now(), entry }).unwrap())
        .collect();
    database.commit(7, &rows, &[]).unwrap();
    let last_two = (rows[5].body.len() + rows[6].body.len()) as u64;
    assert_eq!(
        [last_two - 1, last_two, 1 << 20].map(|bytes| database.overflow(0, 7, bytes).unwrap()),
        [Some(6), Some(5), None]
    );

    assert_eq!(database.expire(&Expiry { upto: 5, running: vec![jid(2)] }, 100).unwrap(), 3);
    let left: Vec<Seq> = database.range(0, Seq::MAX, usize::MAX).unwrap().iter().map(|it| it.seq).collect();
    assert_eq!(left, [3, 4, 6, 7]);
}

#[tokio::test]
async fn a_commit_that_happened_though_it_reported_failure_doubles_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let (journal, other) = (open(dir.path()), rusqlite::Connection::open(dir.path().join("db")).unwrap());
    other.execute_batch("CREATE TRIGGER jam BEFORE UPDATE ON meta BEGIN SELECT RAISE(FAIL, 'lost'); END").unwrap();
    let entry = returns(1, &["a"], true.into());
    let seq = journal.append(entry.clone());
    journal.commit(seq).await.unwrap_err();
    journal.append(returns(1, &["b"], true.into()));

    let Row { seq, count, time, kind, jid, body } = Row::new(&Record { seq, time: Timestamp::now(), entry }).unwrap();
    other.execute("INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?)", (seq, count, time, kind, &jid, body)).unwrap();
    other.execute_batch("DROP TRIGGER jam").unwrap();
    journal.flush().await;
    let stored = journal.of_job(&jid.unwrap().parse().unwrap()).await.unwrap();
    assert_eq!(stored.iter().map(|it| it.entry.count()).sum::<u64>(), 2);
}

#[tokio::test]
async fn a_copy_of_a_store_that_is_open_is_whole() {
    let dir = tempfile::tempdir().unwrap();
    let journal = open(dir.path());
    journal.append(job(1));
    ["a", "b", "c"].iter().for_each(|id| _ = journal.append(returns(1, &[id], Value::Bytes(vec![0; 3 << 20]))));
    [Table::Cursors, Table::Tokens].iter().for_each(|table| journal.batch().set(*table, "", Some(&7)));
    journal.flush().await;

    let [from, to] = ["db", "copy"].map(|name| dir.path().join(name));
    let copying = Copying::start(Place::File(&from), Place::File(&to), false, &[Table::Tokens]).unwrap();
    assert_eq!(copying.entries, 4);
    copying.finish().unwrap();
    let (copy, mut names) = (Journal::open(&to).unwrap(), Vec::new());
    assert_eq!(copy.of_job(&jid(1)).await.unwrap(), journal.of_job(&jid(1)).await.unwrap());
    [Table::Cursors, Table::Tokens].iter().for_each(|table| copy.each(*table, |_, _: u8| names.push(*table)).unwrap());
    assert!(names == [Table::Cursors] && copy.epoch() != journal.epoch());
}

#[test]
fn a_newer_or_damaged_store_is_refused_untouched() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("db");
    let check = |expected: &str| {
        let before = std::fs::read(&path).unwrap();
        let error = Journal::open(&path).err().unwrap().to_string();
        assert_eq!(error, format!("cannot open the store {}: {expected}", path.display()));
        assert_eq!(std::fs::read(&path).unwrap(), before);
    };
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 2).unwrap();
    check("it has format 2, from a newer release of Sylvite; this one reads up to 1");
    std::fs::write(&path, [b'x'; 5000]).unwrap();
    check("the database is damaged: file is not a database");
    std::fs::write(&path, "").unwrap();
    check("the database is damaged: the file is empty");
}

#[test]
fn a_store_that_is_put_back_from_a_copy_reuses_no_number() {
    let dir = tempfile::tempdir().unwrap();
    drop(Sqlite::open(&dir.path().join("db")).unwrap());
    std::fs::copy(dir.path().join("db"), dir.path().join("copy")).unwrap();
    let last = open(dir.path()).append(job(1));
    assert!(Journal::open(&dir.path().join("copy")).unwrap().head() > last);
}

#[tokio::test]
async fn once_it_is_closed_the_main_file_alone_is_a_whole_copy() {
    let (dir, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let journal = open(dir.path());
    journal.append(job(1));
    journal.close().unwrap();
    std::fs::copy(dir.path().join("db"), copy.path().join("db")).unwrap();
    assert_eq!(open(copy.path()).job(&jid(1)).await.unwrap().unwrap().entry, job(1));
}
