//! Has a minion prove by its key which branch it is behind, when a second one claims it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use sylvite_common::MinionId;
use sylvite_transport::keys::{Challenge, Presence};
use sylvite_transport::link::{Answer, Question, Role};

use crate::master::Master;
use crate::survey::ask_as;

/// Of one branch, at a time.
const AT_ONCE: usize = 2000;
const PATIENCE: Duration = Duration::from_secs(15);

pub(crate) async fn follow(master: Arc<Master>) {
    let doubts_arose = master.with(|core| core.doubts_arose.clone());
    loop {
        doubts_arose.notified().await;
        let Some(challenge) = Challenge::new() else { return tracing::error!("the system gives no random numbers") };
        let doubts = master.with(|core| core.census.poll_doubts(AT_ONCE));
        let questions =
            doubts.iter().map(|(syndic, ids)| (syndic.clone(), Question::Prove { challenge, ids: ids.clone() }));
        let mut answers = ask_as(&master, Role::Syndic, questions.collect(), PATIENCE).await;
        for (syndic, ids) in doubts {
            let proofs = proofs_in(answers.remove(&syndic).flatten(), &ids);
            let keys: HashMap<_, _> = proofs.iter().filter_map(|it| Some((&it.id, challenge.signer(it)?))).collect();
            master.with(|core| ids.iter().for_each(|id| core.handle_proof(&syndic, id, keys.get(id).copied())));
        }
    }
}

/// Passes on the challenge of a master above.
pub(crate) async fn gather(
    master: &Master,
    challenge: Challenge,
    ids: Vec<MinionId>,
    within: Duration,
) -> Vec<Presence> {
    let [mut own, mut behind] = [BTreeMap::<_, Vec<_>>::new(), BTreeMap::new()];
    master.with(|core| {
        for id in ids.into_iter().take(AT_ONCE) {
            match core.census.member(id.as_str()).map(|member| member.region()) {
                Some(Some(syndic)) => behind.entry(syndic.clone()).or_default().push(id),
                Some(None) => _ = own.insert(id.clone(), vec![id]),
                None => {}
            }
        }
    });
    let ask = async |role, asked: BTreeMap<MinionId, Vec<MinionId>>| {
        let questions = asked.iter().map(|(id, ids)| (id.clone(), Question::Prove { challenge, ids: ids.clone() }));
        let answers = ask_as(master, role, questions.collect(), within).await;
        answers.into_iter().flat_map(|(id, answer)| proofs_in(answer, &asked[&id])).collect::<Vec<_>>()
    };
    let (own, behind) = tokio::join!(ask(Role::Minion, own), ask(Role::Syndic, behind));
    [own, behind].concat()
}

/// At most one for each minion that was asked.
fn proofs_in(answer: Option<(Answer, Option<Duration>)>, asked: &[MinionId]) -> Vec<Presence> {
    let Some((Answer::Proofs(mut proofs), _)) = answer else { return Vec::new() };
    let mut left: HashSet<_> = asked.iter().collect();
    proofs.retain(|it| it.is_small() && left.remove(&it.id));
    proofs
}
