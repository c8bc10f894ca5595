//! What payers, banks and the provider's own staff do. Each action changes the book at once, and hands back the
//! callbacks that the provider would send, to be sent now, later, twice or never.

use super::book::Change;
use super::*;

#[derive(Clone)]
pub struct Event {
    /// The payment, refund, dispute, transfer or settlement that changed.
    pub id: Id,
    /// Empty where the provider announces nothing.
    pub callbacks: Vec<Callback>,
}

impl Account {
    /// Pays the reference's open checkout if it has one, and otherwise makes a payment of its own.
    pub fn pay(&self, pay: Pay) -> Event {
        self.try_paying(pay, PaymentStatus::Succeeded)
    }

    /// The payer tries, and is declined.
    pub fn decline(&self, pay: Pay) -> Event {
        self.try_paying(pay, PaymentStatus::Failed)
    }

    /// Payments whose callbacks are never made: a quick way to give an account a long history.
    pub fn add_history(&self, payments: impl IntoIterator<Item = Pay>) {
        let book = &mut self.state().desk.book;
        for pay in payments {
            book.try_paying(pay, PaymentStatus::Succeeded);
        }
        book.unannounced.clear();
    }

    /// The provider takes a whole payment back, and tells nobody.
    pub fn reverse_payment(&self, payment: Id) -> Result<Event, Refusal> {
        self.act(|book| book.reverse_payment(payment))
    }

    /// Starts a refund that the merchant's software never asked for.
    pub fn refund_in_dashboard(&self, payment: Id, amount: i64) -> Result<Event, Refusal> {
        self.act(|book| book.start_refund(payment, amount, None))
    }

    pub fn complete_refund(&self, refund: Id) -> Result<Event, Refusal> {
        self.act(|book| book.end_refund(refund, RefundStatus::Completed))
    }

    pub fn fail_refund(&self, refund: Id) -> Result<Event, Refusal> {
        self.act(|book| book.end_refund(refund, RefundStatus::Failed))
    }

    pub fn open_dispute(&self, payment: Id, amount: i64) -> Result<Event, Refusal> {
        self.act(|book| book.open_dispute(payment, amount))
    }

    pub fn win_dispute(&self, dispute: Id) -> Result<Event, Refusal> {
        self.act(|book| book.end_dispute(dispute, DisputeStatus::Won))
    }

    pub fn lose_dispute(&self, dispute: Id) -> Result<Event, Refusal> {
        self.act(|book| book.end_dispute(dispute, DisputeStatus::Lost))
    }

    pub fn complete_transfer(&self, transfer: Id) -> Result<Event, Refusal> {
        self.act(|book| book.end_transfer(transfer, TransferStatus::Succeeded))
    }

    pub fn fail_transfer(&self, transfer: Id) -> Result<Event, Refusal> {
        self.act(|book| book.end_transfer(transfer, TransferStatus::Failed))
    }

    /// The money comes back, whether or not the transfer had succeeded.
    pub fn reverse_transfer(&self, transfer: Id) -> Result<Event, Refusal> {
        self.act(|book| book.end_transfer(transfer, TransferStatus::Reversed))
    }

    /// What each later transfer costs the merchant, on top of its amount. Nothing, until this is called.
    pub fn set_transfer_fee(&self, fee: i64) {
        self.state().desk.book.transfer_fee = fee;
    }

    /// Pays the merchant's bank for everything unsettled in a currency.
    pub fn settle(&self, currency: &str) -> Result<Event, Refusal> {
        self.act(|book| book.settle(currency))
    }

    /// Announces a record's present state again, as the resend button of a dashboard does.
    pub fn announce_again(&self, id: Id) -> Result<Event, Refusal> {
        self.act(|book| {
            let kinds = [
                book.payments.contains_key(&id).then_some(Change::Payment(id)),
                book.refunds.contains_key(&id).then_some(Change::Refund(id)),
                book.disputes.contains_key(&id).then_some(Change::Dispute(id)),
                book.transfers.contains_key(&id).then_some(Change::Transfer(id)),
                book.settlements.contains_key(&id).then_some(Change::Settlement(id)),
            ];
            book.unannounced.push(kinds.into_iter().flatten().next().ok_or(Refusal::NoSuch("record"))?);
            Ok(id)
        })
    }

    fn try_paying(&self, pay: Pay, status: PaymentStatus) -> Event {
        let (id, callbacks) = self.change(|desk| desk.book.try_paying(pay, status));
        Event { id, callbacks }
    }

    fn act(&self, act: impl FnOnce(&mut Book) -> Result<Id, Refusal>) -> Result<Event, Refusal> {
        let (id, callbacks) = self.change(|desk| act(&mut desk.book));
        Ok(Event { id: id?, callbacks })
    }
}
