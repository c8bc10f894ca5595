//! One account's record of what really happened. It enforces only what every provider does; duplicate handling, which
//! differs, is left to the dialects.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use time::OffsetDateTime;

use super::dialects::Dialect;
use super::records::*;
use super::wire::millis;
use super::{Call, Mode};

/// Starts from the clock, so that a restarted sandbox reuses no id that a kept database has already credited.
static NEXT_ID: LazyLock<AtomicU64> = LazyLock::new(|| millis(OffsetDateTime::now_utc()).unsigned_abs().into());

pub(super) fn next_id() -> Id {
    NEXT_ID.fetch_add(1, Ordering::Relaxed)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("no such {0}")]
    NoSuch(&'static str),
    #[error("the payment has not succeeded")]
    NotPaid,
    #[error("the amount must be positive")]
    NotPositive,
    #[error("only {left} of the payment is left")]
    MoreThanIsLeft { left: i64 },
    #[error("the payment already has a dispute")]
    AlreadyDisputed,
    #[error("that has already ended")]
    AlreadyEnded,
    #[error("there is nothing to settle")]
    NothingToSettle,
}

/// Something that a provider may announce.
#[derive(Clone, Copy, Debug)]
pub(super) enum Change {
    Payment(Id),
    Refund(Id),
    Dispute(Id),
    Transfer(Id),
    Settlement(Id),
}

/// The views of the payments that providers' lists offer. Each has its own index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Listing {
    All,
    Tried,
    Succeeded,
    Failed,
}

impl Listing {
    fn showing(status: PaymentStatus) -> &'static [Self] {
        match status {
            PaymentStatus::Unpaid => &[Self::All],
            PaymentStatus::Failed => &[Self::All, Self::Tried, Self::Failed],
            PaymentStatus::Succeeded => &[Self::All, Self::Tried, Self::Succeeded],
            PaymentStatus::Reversed => &[Self::All, Self::Tried],
        }
    }
}

/// A payment's place in an index: its creation in Unix milliseconds, then its id.
pub(super) type Place = (i64, Id);

/// Unix milliseconds.
pub(super) type Period = RangeInclusive<i64>;

pub(super) fn place(payment: &Payment) -> Place {
    (millis(payment.created_at), payment.id)
}

pub struct Book {
    pub payments: BTreeMap<Id, Payment>,
    pub refunds: BTreeMap<Id, Refund>,
    pub disputes: BTreeMap<Id, Dispute>,
    pub transfers: BTreeMap<Id, Transfer>,
    pub settlements: BTreeMap<Id, Settlement>,
    /// Every API request that arrived, whether or not it was carried out.
    pub calls: BTreeMap<Call, usize>,
    pub(super) transfer_fee: i64,
    /// For the length of one lagging lookup.
    pub(super) hides_transfers: bool,
    pub(super) unannounced: Vec<Change>,
    dialect: &'static dyn Dialect,
    mode: Mode,
    payments_by_reference: HashMap<String, Vec<Id>>,
    transfers_by_reference: HashMap<String, Id>,
    /// Sorted vectors, because providers page by offset.
    indexes: HashMap<Listing, Vec<Place>>,
}

impl Book {
    pub(super) fn new(dialect: &'static dyn Dialect, mode: Mode) -> Self {
        Self {
            payments: BTreeMap::new(),
            refunds: BTreeMap::new(),
            disputes: BTreeMap::new(),
            transfers: BTreeMap::new(),
            settlements: BTreeMap::new(),
            calls: BTreeMap::new(),
            transfer_fee: 0,
            hides_transfers: false,
            unannounced: Vec::new(),
            dialect,
            mode,
            payments_by_reference: HashMap::new(),
            transfers_by_reference: HashMap::new(),
            indexes: HashMap::new(),
        }
    }

    /// Oldest first, unpaid checkouts included.
    pub fn payments_for(&self, reference: &str) -> impl DoubleEndedIterator<Item = &Payment> + use<'_> {
        self.payments_by_reference.get(reference).into_iter().flatten().map(|id| &self.payments[id])
    }

    pub fn refunds_of<'a>(&'a self, payment: &'a Payment) -> impl DoubleEndedIterator<Item = &'a Refund> {
        payment.refunds.iter().map(|id| &self.refunds[id])
    }

    /// The sum of a payment's refunds that are in one state.
    pub fn refunded(&self, payment: &Payment, status: RefundStatus) -> i64 {
        self.refunds_of(payment).filter(|refund| refund.status == status).map(|refund| refund.amount).sum()
    }

    pub fn dispute_of(&self, payment: &Payment) -> Option<&Dispute> {
        payment.dispute.map(|id| &self.disputes[&id])
    }

    pub fn transfer_for(&self, reference: &str) -> Option<&Transfer> {
        self.transfers_by_reference.get(reference).filter(|_| !self.hides_transfers).map(|id| &self.transfers[id])
    }

    /// Oldest first.
    pub(super) fn listed(&self, listing: Listing, period: &Period) -> &[Place] {
        let index = self.indexes.get(&listing).map_or_default(Vec::as_slice);
        let index = &index[index.partition_point(|(at, _)| at < period.start())..];
        &index[..index.partition_point(|(at, _)| at <= period.end())]
    }

    pub(super) fn start_checkout(&mut self, reference: &str, currency: &str, checkout: Checkout) -> Id {
        let mut payment = self.unpaid(&Pay::new(reference, checkout.amount, currency));
        payment.checkout = Some(checkout);
        self.file(payment)
    }

    /// Records a payer's try, on the reference's open record if it has one.
    pub(super) fn try_paying(&mut self, pay: Pay, status: PaymentStatus) -> Id {
        let is_open = |payment: &&Payment| match payment.status {
            PaymentStatus::Unpaid => true,
            PaymentStatus::Failed => self.dialect.retries_keep_their_id(),
            PaymentStatus::Succeeded | PaymentStatus::Reversed => false,
        };
        let open = self.payments_for(&pay.reference).rfind(is_open).map(|payment| payment.id);
        let record = open.and_then(|id| self.unfile(id)).unwrap_or_else(|| self.unpaid(&pay));
        let at = pay.at.unwrap_or_else(OffsetDateTime::now_utc);
        let id = self.file(Payment {
            status,
            amount: pay.amount,
            currency: pay.currency,
            fee: pay.fee,
            payer_bears_fee: pay.payer_bears_fee,
            mode: pay.mode.unwrap_or(self.mode),
            created_at: record.created_at.min(at),
            paid_at: (status == PaymentStatus::Succeeded).then_some(at),
            ..record
        });
        self.unannounced.push(Change::Payment(id));
        id
    }

    pub(super) fn reverse_payment(&mut self, id: Id) -> Result<Id, Refusal> {
        let amount = self.paid(id)?.charged();
        self.ensure_left(id, amount)?;
        let payment = self.unfile(id).ok_or(Refusal::NoSuch("payment"))?;
        self.unannounced.push(Change::Payment(id));
        Ok(self.file(Payment { status: PaymentStatus::Reversed, ..payment }))
    }

    pub(super) fn start_refund(&mut self, payment: Id, amount: i64, note: Option<&str>) -> Result<Id, Refusal> {
        self.ensure_left(payment, amount)?;
        let id = next_id();
        let refund = Refund {
            id,
            payment,
            amount,
            status: RefundStatus::Pending,
            note: note.map(str::to_owned),
            created_at: OffsetDateTime::now_utc(),
            settlement: None,
            echoed: BTreeMap::new(),
        };
        self.refunds.insert(id, refund);
        self.payments.entry(payment).and_modify(|payment| payment.refunds.push(id));
        self.unannounced.push(Change::Refund(id));
        Ok(id)
    }

    pub(super) fn end_refund(&mut self, id: Id, status: RefundStatus) -> Result<Id, Refusal> {
        let refund = self.refunds.get_mut(&id).ok_or(Refusal::NoSuch("refund"))?;
        (refund.status == RefundStatus::Pending).ok_or(Refusal::AlreadyEnded)?;
        refund.status = status;
        self.unannounced.push(Change::Refund(id));
        Ok(id)
    }

    pub(super) fn open_dispute(&mut self, payment: Id, amount: i64) -> Result<Id, Refusal> {
        self.paid(payment)?.dispute.is_none().ok_or(Refusal::AlreadyDisputed)?;
        self.ensure_left(payment, amount)?;
        let (id, created_at) = (next_id(), OffsetDateTime::now_utc());
        let dispute = Dispute { id, payment, amount, status: DisputeStatus::Open, created_at, settlement: None };
        self.disputes.insert(id, dispute);
        self.payments.entry(payment).and_modify(|payment| payment.dispute = Some(id));
        self.unannounced.push(Change::Dispute(id));
        Ok(id)
    }

    pub(super) fn end_dispute(&mut self, id: Id, status: DisputeStatus) -> Result<Id, Refusal> {
        let dispute = self.disputes.get_mut(&id).ok_or(Refusal::NoSuch("dispute"))?;
        (dispute.status == DisputeStatus::Open).ok_or(Refusal::AlreadyEnded)?;
        dispute.status = status;
        self.unannounced.push(Change::Dispute(id));
        Ok(id)
    }

    pub(super) fn start_transfer(&mut self, reference: &str, amount: i64, currency: &str, recipient: Recipient) -> Id {
        let id = next_id();
        let transfer = Transfer {
            id,
            reference: reference.to_owned(),
            amount,
            fee: self.transfer_fee,
            currency: currency.to_owned(),
            recipient,
            status: TransferStatus::Pending,
            created_at: OffsetDateTime::now_utc(),
        };
        self.transfers.insert(id, transfer);
        self.transfers_by_reference.insert(reference.to_owned(), id);
        self.unannounced.push(Change::Transfer(id));
        id
    }

    pub(super) fn end_transfer(&mut self, id: Id, status: TransferStatus) -> Result<Id, Refusal> {
        let transfer = self.transfers.get_mut(&id).ok_or(Refusal::NoSuch("transfer"))?;
        let is_reversal = (transfer.status, status) == (TransferStatus::Succeeded, TransferStatus::Reversed);
        (transfer.status == TransferStatus::Pending || is_reversal).ok_or(Refusal::AlreadyEnded)?;
        transfer.status = status;
        self.unannounced.push(Change::Transfer(id));
        Ok(id)
    }

    /// Pays out every unsettled payment in a currency, less the refunds and chargebacks not yet deducted.
    pub(super) fn settle(&mut self, currency: &str) -> Result<Id, Refusal> {
        let id = next_id();
        let mut batch = Settlement {
            id,
            currency: currency.to_owned(),
            at: OffsetDateTime::now_utc(),
            payments: Vec::new(),
            refunds: Vec::new(),
            disputes: Vec::new(),
            gross: 0,
            fees: 0,
            refunded: 0,
            charged_back: 0,
        };
        let is_due = |payment: &Payment| {
            payment.status == PaymentStatus::Succeeded && payment.currency == currency && payment.mode == self.mode
        };
        for payment in self.payments.values_mut().filter(|payment| payment.settlement.is_none() && is_due(payment)) {
            payment.settlement = Some(id);
            batch.payments.push(payment.id);
            batch.gross += payment.charged();
            batch.fees += payment.fee;
        }
        (!batch.payments.is_empty()).ok_or(Refusal::NothingToSettle)?;
        for refund in self.refunds.values_mut().filter(|refund| refund.status == RefundStatus::Completed) {
            if refund.settlement.is_none() && is_due(&self.payments[&refund.payment]) {
                refund.settlement = Some(id);
                batch.refunds.push(refund.id);
                batch.refunded += refund.amount;
            }
        }
        for dispute in self.disputes.values_mut().filter(|dispute| dispute.status == DisputeStatus::Lost) {
            if dispute.settlement.is_none() && is_due(&self.payments[&dispute.payment]) {
                dispute.settlement = Some(id);
                batch.disputes.push(dispute.id);
                batch.charged_back += dispute.amount;
            }
        }
        self.settlements.insert(id, batch);
        self.unannounced.push(Change::Settlement(id));
        Ok(id)
    }

    /// What refunds and disputes have not taken, and are not about to take.
    pub fn left_of(&self, payment: &Payment) -> i64 {
        let disputed = self.dispute_of(payment).filter(|dispute| dispute.status != DisputeStatus::Won);
        payment.charged()
            - self.refunded(payment, RefundStatus::Pending)
            - self.refunded(payment, RefundStatus::Completed)
            - disputed.map_or(0, |dispute| dispute.amount)
    }

    fn paid(&self, id: Id) -> Result<&Payment, Refusal> {
        let payment = self.payments.get(&id).ok_or(Refusal::NoSuch("payment"))?;
        (payment.status == PaymentStatus::Succeeded).then_some(payment).ok_or(Refusal::NotPaid)
    }

    fn ensure_left(&self, payment: Id, amount: i64) -> Result<(), Refusal> {
        let left = self.left_of(self.paid(payment)?);
        (amount <= left && left > 0).ok_or(Refusal::MoreThanIsLeft { left })?;
        (amount > 0).ok_or(Refusal::NotPositive)
    }

    fn unpaid(&mut self, pay: &Pay) -> Payment {
        let id = next_id();
        self.payments_by_reference.entry(pay.reference.clone()).or_default().push(id);
        Payment {
            id,
            provider_id: self.dialect.payment_id(id),
            reference: pay.reference.clone(),
            status: PaymentStatus::Unpaid,
            amount: pay.amount,
            currency: pay.currency.clone(),
            fee: 0,
            payer_bears_fee: false,
            mode: self.mode,
            created_at: OffsetDateTime::now_utc(),
            paid_at: None,
            checkout: None,
            refunds: Vec::new(),
            dispute: None,
            settlement: None,
        }
    }

    fn file(&mut self, payment: Payment) -> Id {
        let (place, id) = (place(&payment), payment.id);
        for listing in Listing::showing(payment.status) {
            let index = self.indexes.entry(*listing).or_default();
            index.insert(index.partition_point(|other| *other < place), place);
        }
        self.payments.insert(id, payment);
        id
    }

    fn unfile(&mut self, id: Id) -> Option<Payment> {
        let payment = self.payments.remove(&id)?;
        for index in self.indexes.values_mut() {
            if let Ok(position) = index.binary_search(&place(&payment)) {
                index.remove(position);
            }
        }
        Some(payment)
    }
}
