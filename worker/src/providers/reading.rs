//! The small rules that every adapter follows when it makes observations.

use super::json::{Field, Read};
use crate::observation::{Observation, PaymentReport, ReturnReport, UnpaidStatus};

/// The length of the references that we send with refunds.
const OUR_REFERENCE_LENGTH: usize = 39;

/// A payment of nothing, such as a card check, moves no money.
pub fn paid(payment: PaymentReport) -> Option<Observation> {
    (payment.received.amount > 0).then_some(Observation::Payment(payment))
}

pub fn returned(report: ReturnReport) -> Option<Observation> {
    (report.money.amount > 0).then_some(Observation::Return(report))
}

/// With no reference, nothing of ours is waiting for the news.
pub fn unpaid(reference: Option<String>, status: UnpaidStatus) -> Option<Observation> {
    Some(Observation::Unpaid { reference: reference?, status })
}

pub fn optional_id(field: Field) -> Read<Option<String>> {
    field.optional(Field::id)
}

/// Our reference travels in a note that people also write in, so only text of its shape is taken.
pub fn our_reference(note: Field) -> Option<String> {
    let in_alphabet = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    note.text().filter(|note| note.len() == OUR_REFERENCE_LENGTH && note.bytes().all(in_alphabet)).map(Into::into)
}
