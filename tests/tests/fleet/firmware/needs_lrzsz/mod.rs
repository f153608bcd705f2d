//! XMODEM and YMODEM, against Debian's `lrzsz`.

mod board;
mod guide;

use board::{Board, Mishap};

use super::*;

/// More than 256 short blocks, so their numbers wrap.
const SIZE: usize = 40_001;

const PROFILE: &str = "driver: line
options: {ping: ping, ping_reply: pong, errors: ^ERR, settle: 0.02}
points: {release: {read: version}}
firmware:
  version_point: release
  method: xmodem
  errors: (?m)^ERR
  before: [{send: 'load {size}', expect: loader ready}]
  after: [{expect: flashed}, {send: boot}]
  recover: [{send: quit}]";

#[test]
#[ignore = "needs lrzsz"]
fn every_variant_delivers_the_image_through_damage_and_reports_a_cancel() {
    let (fleet, image) = (Fleet::sylvite(), image("2.0.0", SIZE));
    let profile = fleet.node("profiles").write("board.yaml", PROFILE);
    // With the bytes of every block, of the one that is sent twice, and of the end.
    let cases = [
        ("sum", "xmodem", "rx fw.bin", Mishap::Damage(5000), (313 + 1) * 132 + 1),
        ("crc", "xmodem", "rx -c fw.bin", Mishap::Damage(50), (313 + 1) * 133 + 1),
        ("long", "xmodem-1k", "rx -c fw.bin", Mishap::Damage(5000), (39 + 1) * 1029 + 133 + 1),
        ("old", "xmodem-1k", "rx fw.bin", Mishap::None, 313 * 132 + 1),
        ("batch", "ymodem", "rb", Mishap::Damage(5000), (39 + 1) * 1029 + 3 * 133 + 1),
        ("xstop", "xmodem", "rx -c fw.bin", Mishap::Cancel(5000), 0),
        ("ystop", "ymodem", "rb", Mishap::Cancel(5000), 0),
    ];
    let boards = cases.map(|(id, _, loader, mishap, _)| Board::start(&fleet, id, loader, mishap));
    let options = |board: &Board| json!({"proxytype": "serial", "profile": profile, "device": board.port});
    let top = pool(&fleet, cases.iter().zip(&boards).map(|(case, board)| (case.0, options(board))).collect());
    publish(&top, &image);

    let jobs = cases.map(|(id, method, ..)| top.spawn(&format!("salt {id} {UPDATE} method={method} --out=json")));
    for (((id, method, _, mishap, bytes), board), mut job) in cases.into_iter().zip(&boards).zip(jobs) {
        let run = job.wait();
        if let Mishap::Cancel(_) = mishap {
            assert!(run.code == 1 && run.out.contains("the device cancelled at the block at byte"), "{run}");
            wait_until("the loader to be left", || board.log.lock().unwrap().iter().any(|it| it.ends_with("quit")));
            assert_eq!(top.data(&format!("salt {id} firmware.version"))[id], "1.0.0");
            continue;
        }
        assert_eq!(summary(&run.ok().data()[id]), updated(), "{id}");
        let padding = if method == "ymodem" { 0 } else { 128 - SIZE % 128 };
        assert!(board.received() == [image.clone(), vec![0x1a; padding]].concat(), "{id}");
        assert_eq!(board.bytes_on_the_line(), bytes, "{id}");
    }
}
