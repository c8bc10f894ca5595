//! What a person can do about each exception, and the advice that goes with it. No I/O.

use paidonce_shared::{
    records::{SubjectKind, exceptions::ExceptionKind},
    words,
};
use paidonce_worker::observation::ReturnKind;

words! {
    pub enum Action { Accept, Attach, Refund, Dismiss, Reopen, SendAgain, MarkDelivered, MarkSucceeded, MarkFailed, Void }
}

/// What an exception is about, which decides what can be done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matter {
    HeldPayment,
    Payout,
    Refund,
    Delivery,
    SettlementLine,
    /// Something that we keep asking a provider about, and may stop asking about.
    Inquiry,
    /// Something to know of.
    Notice,
}

impl Matter {
    pub fn of(kind: ExceptionKind, subject: Option<SubjectKind>, return_kind: Option<ReturnKind>) -> Self {
        use ExceptionKind::*;
        match (kind, subject, return_kind) {
            (
                UnknownReference | AmountMismatch | CurrencyMismatch | SecondPayment | PredatesAttempt | OrderCancelled,
                ..,
            ) => Self::HeldPayment,
            (DeliveryUncertain, ..) => Self::Delivery,
            (_, Some(SubjectKind::Line), _) => Self::SettlementLine,
            (Unresolved | ConflictingReports, Some(SubjectKind::Payout), _) => Self::Payout,
            (Unresolved, _, Some(ReturnKind::Refund)) => Self::Refund,
            (Unresolved, Some(SubjectKind::Attempt | SubjectKind::Question | SubjectKind::Return), None) => {
                Self::Inquiry
            }
            (
                WrongMode
                | ConflictingReports
                | Dispute
                | Unresolved
                | SweepIncomplete
                | SettlementUnknown
                | SettlementAmountMismatch
                | SettlementFeeMismatch
                | SettlementTotalMismatch
                | SettlementConflict
                | SettledTwice
                | Unsettled,
                ..,
            ) => Self::Notice,
        }
    }

    pub fn actions(self, kind: ExceptionKind) -> &'static [Action] {
        use Action::*;
        match (self, kind) {
            (Self::HeldPayment, ExceptionKind::UnknownReference) => &[Attach, Refund, Dismiss],
            (Self::HeldPayment, ExceptionKind::SecondPayment) => &[Refund, Attach, Dismiss],
            (Self::HeldPayment, _) => &[Accept, Attach, Refund, Dismiss],
            (Self::Payout, ExceptionKind::ConflictingReports) => &[MarkSucceeded, MarkFailed, Dismiss],
            // Money that may have left is never merely dismissed.
            (Self::Payout, _) => &[SendAgain, MarkSucceeded, MarkFailed],
            (Self::Refund, _) => &[SendAgain, MarkSucceeded, MarkFailed],
            (Self::Delivery, _) => &[MarkDelivered, SendAgain],
            (Self::SettlementLine, ExceptionKind::SettlementAmountMismatch) => &[Accept, Dismiss, Void],
            (Self::SettlementLine, _) => &[Dismiss, Void],
            (Self::Inquiry | Self::Notice, _) => &[Dismiss],
        }
    }

    pub fn advice(self, kind: ExceptionKind) -> &'static str {
        use ExceptionKind::*;
        match (self, kind) {
            (Self::HeldPayment, UnknownReference) => "Find out which order it was for and attach it, or refund it.",
            (Self::HeldPayment, SecondPayment) => "Refund it, or attach it to another order of the same customer.",
            (Self::HeldPayment, OrderCancelled) => "Refund it, or accept it to fulfil the order after all.",
            (Self::HeldPayment, PredatesAttempt) => {
                "Check that no other system has shipped the order. If none has, accept the payment."
            }
            (Self::HeldPayment, _) => "Accept it if the difference does not matter. Otherwise refund it.",
            (Self::Payout, _) => {
                "Find the transfer in the provider's dashboard by its reference, and record what it shows. \
                 Do not pay under a new key meanwhile."
            }
            (Self::Refund, _) => {
                "Look at the payment's refunds in the provider's dashboard. Send it again only if it is not there."
            }
            (Self::Delivery, _) => {
                "Ask the destination whether it acted. Mark it delivered if it did, and send it again if it did not."
            }
            (Self::Inquiry, _) => {
                "Look it up in the provider's dashboard. It closes by itself once the provider gives an answer; \
                 dismiss it to stop asking."
            }
            (Self::SettlementLine, SettlementUnknown) => {
                "Look it up in the provider's dashboard. If it is yours, reconcile that day: \
                 this closes by itself once the payment or refund arrives."
            }
            (Self::SettlementLine, SettlementFeeMismatch) => "Check the fee against your rates, then dismiss this.",
            (Self::SettlementLine, SettlementConflict) => {
                "If the later report is right, void the line and import that report again. Otherwise dismiss this."
            }
            (Self::SettlementLine, _) => {
                "Compare the batch with your bank statement. Void the line if its money did not reach the bank."
            }
            (Self::Notice, SettlementTotalMismatch) => {
                "Import the batch's whole report. This closes by itself once the lines come to the total."
            }
            (Self::Notice, Unsettled) => {
                "Import any report that is missing, or ask the provider. This closes by itself once all are settled."
            }
            (Self::Notice, Dispute) => "Answer the dispute in the provider's dashboard before its deadline.",
            (Self::Notice, WrongMode) => "Check the callback address that is set at the provider, then dismiss this.",
            (Self::Notice, _) => "Compare it with the provider's dashboard, then dismiss this with what you found.",
        }
    }
}

impl Action {
    /// What taking it does, for the person who is about to.
    pub fn consequence(self, matter: Matter) -> &'static str {
        match (self, matter) {
            (Self::Accept, Matter::SettlementLine) => {
                "Settles the payment or refund with this line. The difference stays on the provider's account."
            }
            (Self::Void, _) => {
                "Takes the line out of the bank, with its fee. Importing it again will not bring it back."
            }
            (Self::Accept, _) => "Moves the money to sales, marks the order paid and fulfils it.",
            (Self::Attach, _) => "Judges the payment against another unpaid order, and pays that order if it matches.",
            (Self::Refund, _) => "Asks the provider to send all of it back to the payer.",
            (Self::Dismiss, Matter::HeldPayment) => "Closes the exception. The money stays in suspense.",
            (Self::Dismiss, Matter::Inquiry) => "Stops asking the provider. A later callback is still applied.",
            (Self::Dismiss, _) => "Closes the exception. Nothing else changes.",
            (Self::Reopen, Matter::SettlementLine) => {
                "Opens a new exception for the line, so that it can be decided again."
            }
            (Self::Reopen, _) => {
                "Opens a new exception for the money, so that it can be accepted, attached or refunded."
            }
            (Self::SendAgain, Matter::Delivery) => "Calls the destination once more. If it did act, it may ship twice.",
            (Self::SendAgain, _) => {
                "Asks the provider once more and, if it has no trace, sends under the same reference."
            }
            (Self::MarkDelivered, _) => "Records that the destination has it. Nothing is sent.",
            (Self::MarkSucceeded, Matter::Refund) => "Takes the provider's refund of the same amount to be this one.",
            (Self::MarkSucceeded, _) => "Books the payout as paid.",
            (Self::MarkFailed, _) => "Records that the money did not leave. Your shop is told, and may ask again.",
        }
    }
}
