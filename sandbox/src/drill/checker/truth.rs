//! What really happened, from the simulated providers' books and the warehouses' counters. Paidonce has no part in it.

use crate::providers::{Book, DisputeStatus, PaymentStatus, RefundStatus, TransferStatus};
use crate::stage::Merchant;

#[derive(Clone, Debug, Default)]
pub struct Truth {
    pub payments: Vec<Payment>,
    /// Those that were asked for through a provider's API.
    pub refunds: Vec<Refund>,
    pub transfers: Vec<Transfer>,
    pub parcels: Vec<Parcel>,
}

#[derive(Clone, Debug, Default)]
pub struct Payment {
    pub provider_id: String,
    pub reference: String,
    /// Without a fee that the payer bore.
    pub amount: i64,
    pub charged: i64,
    pub currency: String,
    pub fee: i64,
    /// By completed refunds and lost disputes.
    pub returned: i64,
}

#[derive(Clone, Debug)]
pub struct Refund {
    /// The payment's.
    pub reference: String,
    /// What Paidonce called it.
    pub note: String,
    pub status: RefundStatus,
}

#[derive(Clone, Debug)]
pub struct Transfer {
    pub account_number: String,
    pub amount: i64,
    pub status: TransferStatus,
}

/// Goods that left.
#[derive(Clone, Debug)]
pub struct Parcel {
    pub order: String,
    pub item: String,
    pub key: String,
}

impl Truth {
    pub fn of(merchant: &Merchant) -> Self {
        let mut truth = Self::default();
        for account in merchant.accounts.values() {
            account.read(|book| truth.add(book));
        }
        let calls = merchant.warehouse.parcels().into_iter().chain(merchant.courier.parcels());
        truth.parcels.extend(calls.map(|call| Parcel {
            order: call.order().to_owned(),
            item: call.item().to_owned(),
            key: call.key,
        }));
        truth
    }

    fn add(&mut self, book: &Book) {
        for payment in book.payments.values().filter(|payment| payment.status == PaymentStatus::Succeeded) {
            let lost = book.dispute_of(payment).filter(|dispute| dispute.status == DisputeStatus::Lost);
            self.payments.push(Payment {
                provider_id: payment.provider_id.clone(),
                reference: payment.reference.clone(),
                amount: payment.amount,
                charged: payment.charged(),
                currency: payment.currency.clone(),
                fee: payment.fee,
                returned: book.refunded(payment, RefundStatus::Completed) + lost.map_or(0, |dispute| dispute.amount),
            });
            self.refunds.extend(book.refunds_of(payment).filter_map(|refund| {
                Some(Refund { reference: payment.reference.clone(), note: refund.note.clone()?, status: refund.status })
            }));
        }
        self.transfers.extend(book.transfers.values().map(|transfer| Transfer {
            account_number: transfer.recipient.account_number.clone(),
            amount: transfer.amount,
            status: transfer.status,
        }));
    }
}
