//! Keeps unchanged grains and an unchanged pillar off a metered link.

use std::collections::HashMap;
use std::sync::Arc;

use sylvite_common::{Map, Packed, Value};
use sylvite_transport::link::{Digest, Digests, Down, Omitted, Up};

/// What is known on one link.
#[derive(Default)]
pub(super) struct Thrift {
    /// The last grains that were named, with the number of the request until the master is known to have them.
    named: Option<(Digest, Option<u64>)>,
    /// Each unanswered request in full, with the pillar that its digest was of.
    asked: HashMap<u64, (Up, Packed)>,
}

impl Thrift {
    /// What to send in place of a message.
    pub fn shorten(&mut self, message: Up, held: &Arc<Map>) -> Up {
        match message {
            Up::Grains(grains) => {
                let named = Some((Digest::of(&grains), None));
                Up::Grains(if std::mem::replace(&mut self.named, named) == self.named { nil() } else { grains })
            }
            Up::Pillar { number, grains, hold, from, .. } => {
                let (digest, held) = (Digest::of(&grains), Packed::of_map(held));
                let pillar = Digest::of(&held);
                let request = |grains, digest| {
                    let digests = Some(Box::new(Digests { grains: digest, pillar: pillar.clone() }));
                    Up::Pillar { number, grains, hold, from: from.clone(), digests }
                };
                self.named = Some((digest.clone(), Some(number)));
                self.asked.insert(number, (request(grains, None), held));
                request(nil(), Some(digest))
            }
            other => other,
        }
    }

    /// The message as it would have come on any other link, or else what to send for that to come.
    pub fn lengthen(&mut self, message: Down) -> Result<Down, Box<Up>> {
        let Down::Pillar { number, omitted, .. } = message else { return Ok(message) };
        let Some((request, held)) = self.asked.remove(&number) else { return Ok(message) };
        if let (Some(Omitted::NeedsGrains), Up::Pillar { grains, .. }) = (omitted, &request) {
            self.named = Some((Digest::of(grains), None));
            self.asked.insert(number, (request.clone(), held));
            return Err(Box::new(request));
        }
        if let Some((_, awaited)) = &mut self.named {
            awaited.take_if(|it| *it == number);
        }
        Ok(if omitted.is_some() { Down::Pillar { number, pillar: held, omitted: None } } else { message })
    }
}

fn nil() -> Packed {
    Packed::new(&Value::Null)
}

#[cfg(test)]
mod tests {
    use sylvite_common::map;

    use super::*;

    fn packed(number: i64) -> Packed {
        Packed::new(&map! { "number" => number }.into())
    }

    #[test]
    fn grains_are_left_out_only_once_the_master_is_known_to_have_them() {
        let (mut thrift, held) = (Thrift::default(), Arc::new(map! { "number" => 7 }));
        let ask = |number| Up::Pillar { number, grains: packed(1), hold: true, from: None, digests: None };
        let answer = |number, why| Down::Pillar { number, pillar: nil(), omitted: Some(why) };
        thrift.shorten(ask(1), &held);
        assert_eq!(thrift.shorten(Up::Grains(packed(1)), &held), Up::Grains(packed(1)));

        let again = thrift.lengthen(answer(1, Omitted::NeedsGrains)).unwrap_err();
        assert!(matches!(*again, Up::Pillar { grains, .. } if grains == packed(1)));
        let whole = Down::Pillar { number: 1, pillar: packed(7), omitted: None };
        assert_eq!(thrift.lengthen(answer(1, Omitted::Unchanged)), Ok(whole));
        let sent = [1, 2, 2].map(|number| thrift.shorten(Up::Grains(packed(number)), &held));
        assert_eq!(sent, [nil(), packed(2), nil()].map(Up::Grains));
    }
}
