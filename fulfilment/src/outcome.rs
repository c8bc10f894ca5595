//! What a destination's answer proves, and what follows from it.

use std::time::Duration;

use http::StatusCode;
use paidonce_shared::{calls::Next, config::Ladder, records::deliveries::DeliveryState};

/// A destination cannot park a delivery for longer than this with `Retry-After`.
const LONGEST_PAUSE: Duration = Duration::from_hours(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Delivered,
    /// The destination certainly did not act.
    NotDelivered,
    /// It may have acted.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub outcome: Outcome,
    /// For people, with no URL and nothing of the destination's body.
    pub said: String,
    pub retry_after: Option<Duration>,
}

impl Answer {
    pub fn new(outcome: Outcome, said: impl Into<String>) -> Self {
        Self { outcome, said: said.into(), retry_after: None }
    }

    /// What becomes of the delivery after this answer to its try number `tries`.
    pub fn leads_to(&self, idempotent: bool, tries: i32, ladder: &Ladder) -> (DeliveryState, Next) {
        match (self.outcome, idempotent, ladder.jittered(tries - 1)) {
            (Outcome::Delivered, _, _) => (DeliveryState::Done, Next::Done),
            (Outcome::Unknown, false, _) => (DeliveryState::Uncertain, Next::Done),
            (Outcome::NotDelivered | Outcome::Unknown, _, None) => (DeliveryState::Dead, Next::Done),
            (Outcome::NotDelivered | Outcome::Unknown, _, Some(wait)) => {
                (DeliveryState::Pending, Next::After(wait.max(self.retry_after.unwrap_or_default().min(LONGEST_PAUSE))))
            }
        }
    }
}

impl From<StatusCode> for Outcome {
    fn from(status: StatusCode) -> Self {
        match status.as_u16() {
            200..300 => Self::Delivered,
            // A timeout or a conflict can follow the action; so can a redirect, or a proxy's 5xx.
            408 | 409 => Self::Unknown,
            400..500 => Self::NotDelivered,
            _ => Self::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use DeliveryState::*;
    use paidonce_shared::config::Timing;

    use super::*;

    #[test]
    fn an_unknown_outcome_is_repeated_only_where_that_is_safe() {
        let ladder = Timing::default().retry_after;
        for (status, idempotent, tries, want) in [
            (204, false, 1, Done),
            (503, true, 1, Pending),
            (503, false, 1, Uncertain),
            (303, false, 1, Uncertain),
            (409, false, 1, Uncertain),
            (429, false, 1, Pending),
            (401, false, 8, Pending),
            (401, false, 9, Dead),
            (503, true, 9, Dead),
            (503, false, 9, Uncertain),
        ] {
            let answer = Answer::new(StatusCode::from_u16(status).unwrap().into(), "");
            assert_eq!(answer.leads_to(idempotent, tries, &ladder).0, want, "{status} {idempotent} {tries}");
        }
    }
}
