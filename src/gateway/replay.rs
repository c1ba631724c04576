//! Answers a repeated call with the first one's result.

use serde_json::json;

use super::{Answer, Gateway};
use crate::model::{Executed, Failure};
use crate::store::Claim;
use crate::wire::bulk;

impl Gateway {
    /// It is read after the admission and in turn: a result may be large, and a repeat is cheap to ask for.
    pub(super) async fn replay(&self, claim: Claim) -> Answer {
        let _turn = bulk::turn(claim.answer.as_ref().map_or(0, |digest| digest.bytes)).await;
        let kept = self.store.scan(move |tx| tx.kept_answer(&claim)).await.ok().flatten();
        let opened = kept.and_then(|kept| bulk::run(kept.digest.bytes, || kept.open(self.key())));
        let Some(mut answer) = opened.filter(|answer| answer.is_object()) else {
            let message = "The same call has already run, and its result cannot be read now.";
            return Answer::Failed(Failure::unavailable(message).executed(Executed::Yes));
        };
        if !answer["_meta"].is_object() {
            answer["_meta"] = json!({});
        }
        answer["_meta"]["toolbound/replayed"] = true.into();
        Answer::Result(answer)
    }
}
