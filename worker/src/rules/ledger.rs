//! Double entry. A record's state fixes where its money stands, and the entries to book are the
//! difference from where it stood. So the same facts end in the same balances by any path.

use std::fmt;

use paidonce_shared::{money::Money, records::Subject, words};
use strum::VariantArray;

use super::{Disposition, Payment, Payout, Stage};
use crate::observation::ReturnKind;

words! {
    pub enum Purpose { Payment, Fee, Refund, Chargeback, Payout, Reversal, Settlement }
}

/// A ledger account.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Book<'a> {
    /// What a provider holds for the merchant, by the account's name.
    Provider(&'a str),
    Sales,
    Suspense,
    Fees,
    Refunds,
    Chargebacks,
    PayoutsInFlight,
    Payouts,
    Bank,
}

impl Book<'_> {
    pub const PROVIDER_PREFIX: &'static str = "provider:";

    /// Whether it is the account that the ledger stores under this name.
    pub fn is(self, name: &str) -> bool {
        self.to_string() == name
    }
}

impl fmt::Display for Book<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Provider(account) => return write!(f, "{}{account}", Self::PROVIDER_PREFIX),
            Self::Sales => "sales",
            Self::Suspense => "suspense",
            Self::Fees => "fees",
            Self::Refunds => "refunds",
            Self::Chargebacks => "chargebacks",
            Self::PayoutsInFlight => "payouts_in_flight",
            Self::Payouts => "payouts",
            Self::Bank => "bank",
        })
    }
}

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Entry {
    pub merchant: String,
    pub subject: Subject,
    pub purpose: Purpose,
    pub debit: String,
    pub credit: String,
    #[serde(flatten)]
    pub money: Money,
}

impl Entry {
    pub fn is_sale(&self) -> bool {
        Book::Sales.is(&self.credit)
    }
}

/// Its purpose, the account debited, the account credited, and the amount.
pub(super) type Leg<'a> = (Purpose, Book<'a>, Book<'a>, i64);

/// The fee on the line that settles a payment. It is what the provider really kept, so it outranks any other.
#[derive(Clone, Copy, Default)]
pub(super) struct SettledFee {
    pub stored: Option<i64>,
    pub now: Option<i64>,
}

pub(super) fn for_payment(stored: Option<&Payment>, now: &Payment, fee: SettledFee) -> Vec<Entry> {
    let before = stored.map_or_default(|stored| payment_position(stored, fee.stored));
    let moves = difference(&before, &payment_position(now, fee.now));
    entries(moves, &now.merchant, &now.subject(), now.money(0))
}

pub(super) fn for_payout(stored: Option<&Payout>, now: &Payout) -> Vec<Entry> {
    let moves = difference(&stored.map_or_default(payout_position), &payout_position(now));
    entries(moves, &now.merchant, &now.subject(), now.money)
}

fn payment_position(payment: &Payment, settled_fee: Option<i64>) -> Vec<Leg<'_>> {
    let provider = Book::Provider(&payment.account);
    let (mut legs, mut in_suspense) = match payment.disposition {
        Disposition::Foreign => return Vec::new(),
        Disposition::Held => (vec![(Purpose::Payment, provider, Book::Suspense, payment.amount)], payment.amount),
        Disposition::Credited => {
            let borne_by_the_payer = (Purpose::Payment, provider, Book::Fees, payment.amount - payment.credited);
            (vec![(Purpose::Payment, provider, Book::Sales, payment.credited), borne_by_the_payer], 0)
        }
    };
    legs.push((Purpose::Fee, Book::Fees, provider, settled_fee.or(payment.fee).or(payment.payer_fee).unwrap_or(0)));
    for (purpose, book, amount) in [
        (Purpose::Refund, Book::Refunds, payment.returned_by(ReturnKind::Refund)),
        (Purpose::Chargeback, Book::Chargebacks, payment.returned_by(ReturnKind::Dispute)),
        (Purpose::Reversal, Book::Refunds, payment.reversed_amount()),
    ] {
        // A payer can get back more than they paid, by a refund and then a chargeback. The excess is a loss.
        let from_suspense = amount.min(in_suspense);
        in_suspense -= from_suspense;
        legs.extend([
            (purpose, Book::Suspense, provider, from_suspense),
            (purpose, book, provider, amount - from_suspense),
        ]);
    }
    legs
}

fn payout_position(payout: &Payout) -> Vec<Leg<'_>> {
    let (provider, amount) = (Book::Provider(&payout.account), payout.money.amount);
    let paid = (Purpose::Payout, Book::Payouts, provider, amount);
    match payout.sending.state {
        Stage::Pending | Stage::Unknown | Stage::Refused | Stage::Failed => Vec::new(),
        Stage::Accepted => vec![(Purpose::Payout, Book::PayoutsInFlight, provider, amount)],
        Stage::Succeeded => vec![paid, (Purpose::Fee, Book::Fees, provider, payout.fee.unwrap_or(0))],
        Stage::Reversed => vec![paid, (Purpose::Reversal, provider, Book::Payouts, amount)],
    }
}

/// For each purpose, nets each account's change, and pairs those that rose with those that fell.
pub(super) fn difference<'a>(before: &[Leg<'a>], after: &[Leg<'a>]) -> Vec<Leg<'a>> {
    let mut moves = Vec::new();
    let mut net: Vec<(Book, i64)> = Vec::new();
    for &purpose in Purpose::VARIANTS {
        net.clear();
        let signed = before.iter().map(|leg| (leg, -1)).chain(after.iter().map(|leg| (leg, 1)));
        for (&(_, debit, credit, amount), sign) in signed.filter(|(leg, _)| leg.0 == purpose && leg.3 != 0) {
            for (book, change) in [(debit, sign * amount), (credit, -sign * amount)] {
                match net.iter_mut().find(|(known, _)| *known == book) {
                    Some((_, total)) => *total += change,
                    None => net.push((book, change)),
                }
            }
        }
        while let Some(debit) = net.iter().position(|(_, change)| *change > 0)
            && let Some(credit) = net.iter().position(|(_, change)| *change < 0)
        {
            let amount = net[debit].1.min(-net[credit].1);
            net[debit].1 -= amount;
            net[credit].1 += amount;
            moves.push((purpose, net[debit].0, net[credit].0, amount));
        }
    }
    moves
}

pub(super) fn entries(moves: Vec<Leg>, merchant: &str, subject: &Subject, money: Money) -> Vec<Entry> {
    let entry = |(purpose, debit, credit, amount): Leg| Entry {
        merchant: merchant.into(),
        subject: subject.clone(),
        purpose,
        debit: debit.to_string(),
        credit: credit.to_string(),
        money: Money { amount, ..money },
    };
    moves.into_iter().map(entry).collect()
}
