//! What a provider says that it paid into the bank, in words that are the same for files and APIs.

use paidonce_shared::{money::Currency, words};
use serde::{Deserialize, Serialize};
use time::Date;

/// One transaction's worth: a live report of one of these payments waits a tenth of a second at most.
pub(crate) const LINES_AT_ONCE: usize = 2000;

/// Some lines, each with the position of its batch. Lines of one batch that look alike must come together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statement {
    pub batches: Vec<BatchReport>,
    pub lines: Vec<(usize, LineReport)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BatchReport {
    /// The provider's id for it. With the currency, it is the claim.
    pub name: String,
    pub currency: Currency,
    pub settled_on: Date,
    /// Given only with the last of the batch's lines.
    pub stated: Option<Stated>,
    /// How a file's totals row compares with the lines above it, where it has one.
    pub totals_row_exceeds_by: Option<i64>,
}

impl BatchReport {
    pub fn new(name: String, currency: Currency, settled_on: Date) -> Self {
        Self { name, currency, settled_on, stated: None, totals_row_exceeds_by: None }
    }
}

/// The provider's own figures for a whole batch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stated {
    /// What it paid into the bank.
    pub net: i64,
    /// Refunds and chargebacks that it took off without giving them lines.
    pub deductions: i64,
}

words! {
    pub enum LineKind {
        Payment,
        /// A refund or chargeback going out, or coming back because it failed or was won.
        Return,
        /// A charge that belongs to no payment's fee, such as stamp duty.
        Fee,
        /// Anything else, which only a person can explain.
        Adjustment,
    }
}

/// Amounts are in the batch's currency, and positive towards the merchant. A fee is positive when charged.
#[derive(Clone, Debug, PartialEq)]
pub struct LineReport {
    pub kind: LineKind,
    /// A reference, or else one of the provider's ids.
    pub name: String,
    /// Only a reference can show, by its prefix, that the line is another shop's.
    pub name_is_a_reference: bool,
    pub provider_id: Option<String>,
    pub amount: i64,
    pub fee: i64,
    pub net: i64,
}

impl LineReport {
    /// A payment's line, for providers that give both its names.
    pub fn payment(reference: Option<String>, provider_id: String, amount: i64, fee: i64) -> Self {
        let name_is_a_reference = reference.is_some();
        let (name, provider_id) = match reference {
            Some(reference) => (reference, Some(provider_id)),
            None => (provider_id, None),
        };
        Self { kind: LineKind::Payment, name, name_is_a_reference, provider_id, amount, fee, net: amount - fee }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        [Some(&*self.name), self.provider_id.as_deref()].into_iter().flatten()
    }
}

impl LineKind {
    /// By Stripe's `reporting_category`. `None` for the payout itself, which is the batch and not a line of it.
    pub fn of_stripe_category(category: &str) -> Option<Self> {
        Some(match category {
            "payout" => return None,
            "charge" => Self::Payment,
            "refund" | "refund_failure" | "dispute" | "dispute_reversal" => Self::Return,
            "fee" | "network_cost" | "tax" => Self::Fee,
            _ => Self::Adjustment,
        })
    }
}
