use crate::framing::Framer;

fn framer(is_chunked: bool, limit: usize) -> Framer {
    let mut framer = Framer::new(limit);
    framer.switch_to_chunks(is_chunked, limit);
    framer
}

fn split(is_chunked: bool, input: &[u8], step: usize) -> Result<Vec<String>, String> {
    let (mut framer, mut messages) = (framer(is_chunked, 1 << 20), Vec::new());
    for bytes in input.chunks(step) {
        framer.handle_input(bytes);
        while let Some(message) = framer.poll_message()? {
            messages.push(String::from_utf8_lossy(&message).into_owned());
        }
    }
    Ok(messages)
}

/// However the bytes arrive, so an end mark also comes in a read of its own.
#[track_caller]
fn check(is_chunked: bool, input: &str, expected: Result<&[&str], &str>) {
    for step in 1..=input.len() {
        match (split(is_chunked, input.as_bytes(), step), expected) {
            (Ok(messages), Ok(expected)) => assert_eq!(messages, expected, "by {step}"),
            (Err(why), Err(expected)) => assert!(why.contains(expected), "{why}"),
            (got, _) => panic!("by {step}: {got:?}"),
        }
    }
}

#[test]
fn chunk_lengths_count_bytes_and_carriage_returns() {
    check(true, "\n#7\né€\r\n\n##\n", Ok(&["é€\r\n"]));
    assert_eq!(framer(true, 99).frame("é€\r\n"), "\n#7\né€\r\n\n##\n".as_bytes());
}

#[test]
fn data_may_look_like_an_end_mark() {
    check(true, "\n#5\na\n##\n\n#8\n]]>]]>\n\n\n##\n", Ok(&["a\n##\n]]>]]>\n\n"]));
}

#[test]
fn short_frames_follow_each_other() {
    check(true, "\n#1\na\n##\n\r\n\n#1\nb\n#1\nc\n##\n", Ok(&["a", "bc"]));
    check(false, "a]]>]]>]]b]]]>]]>c]]>]]", Ok(&["a", "]]b]"]));
}

#[test]
fn a_bad_header_is_an_error() {
    for input in
        ["<rpc-reply/>", "\n#0\n", "\n#01\na", "\n#-1\n", "\n#1x\n", "\n##\n", "\n#1\nab\n##\n", "\n#4294967296"]
    {
        check(true, input, Err("expected a chunk's header"));
    }
}

#[test]
fn a_flood_stops_at_the_limit() {
    check(true, "\n#1048577\n", Err("longer than 1 MiB"));
    assert!(split(true, "\n#4\nabcd".repeat(300_000).as_bytes(), 8192).unwrap_err().contains("longer than 1 MiB"));
    assert!(split(false, &vec![b'a'; 2 << 20], 8192).unwrap_err().contains("longer than 1 MiB"));
}

#[test]
fn an_end_mark_never_straddles_a_block() {
    for length in 4080..4100 {
        let frame = framer(false, 99).frame(&"a".repeat(length));
        assert_eq!((frame.len() - 6) / 4096, (frame.len() - 1) / 4096, "{length}");
        assert_eq!(split(false, &frame, 4096).unwrap()[0].trim_end().len(), length);
    }
}

#[test]
fn no_input_panics() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let input: Vec<u8> = (0..24).map(|_| b"\n\n##12 ]>\xff"[random.usize(..10)]).collect();
        let is_chunked = random.bool();
        assert_eq!(split(is_chunked, &input, 1).ok(), split(is_chunked, &input, 24).ok(), "{}", input.escape_ascii());
    }
}
