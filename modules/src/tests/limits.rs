//! The limits of a host's functions, at their figures and one beyond.

use std::fs;
use std::io::Write;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sylvite_common::capability::Capabilities;
use sylvite_common::function::parse_args;
use sylvite_common::job::Outcome;
use sylvite_common::testing::{at_limit, at_limit_async, up_to};
use sylvite_common::{Value, map};

use crate::check::{Check, Expect};
use crate::{registry, shell_words};

/// A place where a function can have a thread of its own, and nothing else.
pub(crate) struct Bare;

impl Capabilities for Bare {
    fn shared(&self) -> Option<Arc<dyn Capabilities>> {
        Some(Arc::new(Self))
    }
}

async fn call(line: String) -> Result<Value, String> {
    let words = shell_words::split(&line).unwrap();
    let reply =
        registry().try_call(&Bare, &parse_args(&words[0], &words[1..], &[])).await.map_err(|it| it.to_string())?;
    if reply.retcode == 0 { Ok(reply.value) } else { Err(reply.value.py_str()) }
}

#[tokio::test]
async fn arguments() {
    let password = async |n| call(format!("shadow.gen_password {} 'crypt_salt=rounds=1000$a'", "x".repeat(n))).await;
    at_limit_async(511, "at most 511 bytes", password).await;
    at_limit_async(32, "at most 32", async |n| call(format!("slsutil.serialize json 1 indent={n}")).await).await;
    at_limit_async(10_000, "10000 columns", async |n| call(format!("slsutil.banner width={}", n + 4)).await).await;
    at_limit(256, "1 to 256 checks", |n| Check::read_all(&Value::List(vec![map! { "fun" => "test.ping" }.into(); n])));
    up_to(200, |n| {
        let judge = Expect::read(&map! { "path" => "x".repeat(n - "the return has no ".len()) }.into()).unwrap();
        judge.judge(&Outcome::success(&map! {}.into())).unwrap_err().len() == n
    });
}

#[tokio::test]
async fn files_and_trees() {
    let dir = tempfile::tempdir().unwrap();
    let at = |name: &str| dir.path().join(name);
    at_limit_async(64 << 20, "larger than 64 MiB", async |n| {
        fs::File::create(at("large")).unwrap().set_len(n as u64).unwrap();
        call(format!("file.read {:?} binary=True", at("large"))).await
    })
    .await;
    at_limit_async(256, "more than 256 folders deep", async |n| {
        fs::create_dir_all(at(&"d/".repeat(n))).unwrap();
        call(format!("file.remove {:?}", at("d"))).await
    })
    .await;
    fs::write(at("0"), "").unwrap();
    (1..=41).for_each(|it| std::os::unix::fs::symlink((it - 1).to_string(), at(&it.to_string())).unwrap());
    at_limit_async(40, "symbolic links", async |n| call(format!("file.read {:?}", at(&n.to_string()))).await).await;
}

#[tokio::test]
async fn a_chunk_of_salt_cp() {
    let gzip = |len| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(&vec![0; len]).and_then(|()| encoder.finish()).unwrap()
    };
    let dir = tempfile::tempdir().unwrap();
    at_limit_async(64 << 20, "more than 64 MiB", async |n| {
        let chunk = BASE64_STANDARD.encode([gzip(1 << 20).repeat(n >> 20), gzip(n % (1 << 20))].concat());
        call(format!("cp.recv_chunked {:?} 'chunk=\"{chunk}\"'", dir.path().join("a"))).await
    })
    .await;
}

#[tokio::test]
async fn archives() {
    let dir = tempfile::tempdir().unwrap();
    // The member has no content, whatever size it declares.
    let list = async |name: usize, size: usize| {
        let (mut header, mut archive, file) =
            (tar::Header::new_gnu(), tar::Builder::new(Vec::new()), dir.path().join("a.tar"));
        header.set_size(size as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, "x".repeat(name), std::io::empty()).unwrap();
        fs::write(&file, archive.into_inner().unwrap()).unwrap();
        call(format!("archive.list {file:?}")).await
    };
    at_limit_async(4096, "a name is too long", async |n| list(n, 0).await).await;
    // Two headers and the name with its end.
    let reads_headers =
        async |bytes: usize| list(bytes - 2 * 512 - 1, 0).await.unwrap_err().contains("a name is too long");
    assert_eq!([reads_headers(4 << 20).await, reads_headers((4 << 20) + 1).await], [true, false]);
    let is_too_large = async |size| list(1, size).await.unwrap_err().contains("more than 256 GiB");
    assert_eq!([is_too_large(256 << 30).await, is_too_large((256 << 30) + 1).await], [false, true]);
}
