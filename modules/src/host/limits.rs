//! The limits on a command's output, at their figures and one beyond.

use sylvite_common::job::Stream;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;

use super::capture::Capture;

#[tokio::test]
async fn what_is_kept() {
    for (len, end) in [(128 << 20, "\0"), ((128 << 20) + 1, "1 more bytes were dropped]\n")] {
        let (mut writer, reader) = pipe::pipe().unwrap();
        let mut capture = Capture::new(Some(reader), Stream::Stdout, None);
        tokio::join!(async move { writer.write_all(&vec![0; len]).await.unwrap() }, capture.read_all());
        assert!(capture.finish().await.ends_with(end.as_bytes()));
    }
}
