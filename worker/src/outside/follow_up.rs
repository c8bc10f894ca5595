//! When to call again, and when to tell a person. What stays unclear is never dropped: it is asked about
//! at growing intervals, becomes an `unresolved` exception after `escalate_after`, and closes with the truth.

use std::time::Duration;

use paidonce_shared::{
    calls::{self, Call, Next},
    config::Timing,
    db::{Trouble, transact_patiently},
    errors::describe,
    money::Money,
    records::{
        exceptions::{self, Closing, Exception, ExceptionKind::Unresolved},
        history::{self, Line},
    },
};
use time::OffsetDateTime;

use crate::{books::Bookkeeper, providers::CallError};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Finding {
    /// Nothing is in doubt.
    Clear(Next),
    Unclear {
        cause: String,
        retry_after: Option<Duration>,
    },
}

impl Finding {
    pub const DONE: Self = Self::Clear(Next::Done);

    pub fn unclear(cause: impl Into<String>) -> Self {
        Self::Unclear { cause: cause.into(), retry_after: None }
    }
}

/// What a call is about, filled in as it is read, so that a failure at any point can be explained.
pub(super) struct Case {
    /// The start of a sentence: "The payout".
    pub what: &'static str,
    pub reference: Option<String>,
    pub money: Option<Money>,
    /// A clear answer that is worth a line of history.
    pub note: Option<String>,
}

impl Case {
    pub fn of(call: &Call) -> Self {
        Self { what: "The call", reference: Some(call.lane.target.clone()), money: None, note: None }
    }
}

pub(super) fn since(earlier: OffsetDateTime, now: OffsetDateTime) -> Duration {
    (now - earlier).try_into().unwrap_or_default()
}

/// The wait before the next try, and whether a person should know by now.
fn patience(timing: &Timing, unclear_for: Duration, retry_after: Option<Duration>) -> (Duration, bool) {
    let until_escalation = timing.escalate_after.checked_sub(unclear_for).filter(|left| !left.is_zero());
    let wait = timing.lookup_after.endless(unclear_for).max(retry_after.unwrap_or_default());
    (until_escalation.map_or(wait, |left| wait.min(left)), until_escalation.is_none())
}

impl Bookkeeper {
    pub(super) async fn conclude(
        &self,
        mut call: Call,
        case: Case,
        finding: anyhow::Result<Finding>,
    ) -> anyhow::Result<()> {
        let finding = match finding {
            Ok(finding) => finding,
            // Not this call's fault. Its lease lapses, and it is made again.
            Err(error) if Trouble::of(&error) == Trouble::Outage => return Err(error),
            Err(error) => match error.downcast_ref() {
                Some(CallError::NotSent { cause, retry_after }) => {
                    Finding::Unclear { cause: cause.clone(), retry_after: *retry_after }
                }
                _ => Finding::unclear(describe(&error)),
            },
        };
        let (merchant, subject) = (call.lane.merchant.clone(), call.subject.clone());
        let (mut raised, mut closed, mut note) = (None, None, case.note);
        let next = match finding {
            Finding::Clear(next) => {
                let closing = || Closing {
                    merchant: merchant.clone(),
                    kind: Unresolved,
                    subject: subject.clone(),
                    resolution: "answered",
                };
                closed = call.unclear_since.take().map(|_| closing());
                next
            }
            Finding::Unclear { cause, retry_after } => {
                let unclear_for = since(*call.unclear_since.get_or_insert(call.leased_at), call.leased_at);
                let (wait, escalate) = patience(&self.context.config.timing, unclear_for, retry_after);
                let detail = format!("{} is not settled: {cause}.", case.what);
                note = Some(detail.clone());
                raised = escalate.then(|| {
                    let (merchant, subject) = (merchant.clone(), subject.clone());
                    Exception {
                        merchant,
                        kind: Unresolved,
                        subject,
                        reference: case.reference,
                        money: case.money,
                        detail,
                    }
                });
                Next::After(wait)
            }
        };
        call.tries += 1;
        let line = note.map(|note| Line::new(&merchant, subject, "lookup", note));
        transact_patiently(|| async {
            let mut tx = self.context.db.begin().await?;
            if !calls::release(&mut tx, &[(&call, next)]).await?.is_empty() {
                history::add(&mut tx, line.as_slice()).await?;
                exceptions::close(&mut tx, closed.as_slice()).await?;
                exceptions::open(&mut tx, &self.context.config, raised.as_slice()).await?;
            }
            Ok(tx.commit().await?)
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_wait_never_delays_the_escalation() {
        let timing = Timing::default();
        let (wait, escalate) = patience(&timing, Duration::from_mins(50), Some(Duration::from_hours(5)));
        assert_eq!((wait, escalate), (Duration::from_mins(10), false));
        let (wait, escalate) = patience(&timing, Duration::from_hours(1), None);
        assert!(escalate && wait >= Duration::from_hours(1));
    }
}
