use sylvite_device::Library;
use sylvite_fuzz::{Fuzz, pieces};

use super::{Lines, Points, Protocol, Reply};

#[test]
fn replies_of_a_modem() {
    static KINDS: &[&sylvite_device::Kind] = &[&crate::LINE];
    let (profile, _) = Library::new(KINDS, Vec::new()).load("at").unwrap();
    let (protocol, points) = (Protocol::of(&profile).unwrap(), Points::of(&profile).unwrap());
    let seeds = ["AT+CSQ\r\r\nRING\r\n+CSQ: 21,99\r\n\r\nOK\r\n", "+CREG: 0,5\n+COPS: 0,0,\"é\"\n+CME ERROR: 10\n"];
    Fuzz::new(seeds).mebibytes(16).cases(600).bytes(move |bytes| {
        let (mut lines, mut reply) = (Lines::default(), Reply::new(&protocol, "AT+CSQ", None));
        let cut: Option<Vec<_>> = pieces(bytes).map(|piece| lines.handle(piece).ok()).collect();
        let cut = cut.map(|it| it.concat());
        assert_eq!(cut, Lines::default().handle(bytes).ok());
        cut.iter().flatten().for_each(|line| reply.handle_line(line, &Default::default()).unwrap());
        reply.handle_unfinished(&lines.unfinished);
        points.0.values().for_each(|point| _ = point.value_in(&String::from_utf8_lossy(&reply.text)));
        reply.is_whole
    });
}
