//! The life of money that we send, the same for a payout and a refund. Silence means unknown, never failed.

use paidonce_shared::words;
use serde::Serialize;
use time::OffsetDateTime;

use super::Refusal;
use crate::resend::Resend;

words! {
    /// In rising order of authority: what the provider says of the transfer outranks what we inferred.
    pub enum Stage {
        /// The intent is committed, and nothing has reached the provider.
        Pending,
        /// A request may have reached the provider.
        Unknown,
        /// The provider refused the only request that it got, or a person says that it has none.
        Refused,
        Accepted,
        Failed,
        Succeeded,
        Reversed,
    }
}

impl Stage {
    pub fn has_failed(self) -> bool {
        matches!(self, Self::Refused | Self::Failed)
    }

    pub fn is_final(self) -> bool {
        match self {
            Self::Pending | Self::Unknown | Self::Accepted => false,
            Self::Refused | Self::Failed | Self::Succeeded | Self::Reversed => true,
        }
    }
}

#[derive(Clone, Debug, PartialEq, sqlx::FromRow, Serialize)]
pub struct Sending {
    pub state: Stage,
    /// The last thing that the provider or a person said of it.
    pub cause: Option<String>,
    /// Requests that may have reached the provider.
    pub sends: i32,
    #[serde(with = "time::serde::rfc3339::option")]
    pub first_sent_at: Option<OffsetDateTime>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outgoing {
    Refund { payment: String, id: i64 },
    Payout { reference: String },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Committed before each request leaves.
    Send,
    /// That request certainly did not reach the provider.
    NotSent(String),
    /// The provider turned that request down.
    Refused(String),
    /// A person has checked that the provider does not have it. The same reference is used.
    SendAgain,
    MarkFailed,
    MarkSucceeded,
}

impl Sending {
    pub fn at(state: Stage) -> Self {
        Self { state, cause: None, sends: 0, first_sent_at: None }
    }

    /// Whether a request may leave, given that the provider has just shown no trace of an earlier one.
    pub fn may_send(&self, resend: Resend, now: OffsetDateTime) -> bool {
        match self.state {
            Stage::Pending => true,
            Stage::Unknown => self.first_sent_at.is_some_and(|first| resend.allows(first, now)),
            Stage::Refused | Stage::Accepted | Stage::Failed | Stage::Succeeded | Stage::Reversed => false,
        }
    }

    /// Takes the step, and says what happened for the history.
    pub(super) fn take(&mut self, step: &Step, now: OffsetDateTime) -> Result<String, Refusal> {
        let unanswered = matches!(self.state, Stage::Pending | Stage::Unknown);
        let only_send = self.state == Stage::Unknown && self.sends == 1;
        Ok(match step {
            Step::Send | Step::SendAgain if !unanswered => return Err(Refusal::AlreadyAnswered),
            Step::Send => {
                (self.state, self.sends) = (Stage::Unknown, self.sends + 1);
                self.first_sent_at.get_or_insert(now);
                if self.sends == 1 { "Sending it." } else { "Sending it again, under the same reference." }.into()
            }
            Step::NotSent(cause) => {
                self.sends = (self.sends - 1).max(0);
                if only_send {
                    *self = Self { cause: Some(cause.clone()), ..Self::at(Stage::Pending) };
                }
                format!("It did not reach the provider: {cause}.")
            }
            Step::Refused(cause) if only_send => {
                (self.state, self.cause) = (Stage::Refused, Some(cause.clone()));
                format!("It failed: {cause}.")
            }
            // A second request can be refused for lack of funds because the first one took them.
            Step::Refused(cause) => format!("A repeat was refused, which proves nothing about the first: {cause}."),
            Step::SendAgain => {
                // The count stays: if the person is wrong, a refusal of the next send must not pass for failure.
                (self.state, self.cause, self.first_sent_at) = (Stage::Pending, None, None);
                "Cleared to be sent.".into()
            }
            Step::MarkFailed => {
                self.state = match self.state {
                    Stage::Pending | Stage::Unknown | Stage::Refused => Stage::Refused,
                    Stage::Accepted | Stage::Failed => Stage::Failed,
                    Stage::Succeeded | Stage::Reversed => Stage::Reversed,
                };
                self.cause = Some("marked as failed by a person".into());
                "Marked as failed.".into()
            }
            Step::MarkSucceeded if self.state == Stage::Reversed => return Err(Refusal::AlreadyAnswered),
            Step::MarkSucceeded => {
                (self.state, self.cause) = (Stage::Succeeded, None);
                "Marked as succeeded.".into()
            }
        })
    }
}
