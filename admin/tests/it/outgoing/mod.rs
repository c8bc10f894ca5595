//! Money going out. Every count of transfers and refunds here is the simulated provider's own.

mod disputes;
mod interruptions;
mod payouts;
mod refunds;
mod safeguards;

use paidonce_sandbox::providers::{Call, Event, Id};
use paidonce_sandbox::stage::{Plan, Role};
use serde_json::{Value, json};

use crate::cases::*;
use crate::harness::*;

/// NGN 1,000.50: kobo show whether major units survive the trip.
const AMOUNT: i64 = 100_050;

fn two_workers() -> Plan {
    quick_lookups().processes(Role::Worker, 2)
}

fn payout_of(amount: i64) -> Value {
    let recipient = json!({"bank_code": "058", "account_number": "0123456789", "name": "Ada Example"});
    json!({"account": ACCOUNT, "amount": amount, "currency": "NGN", "recipient": recipient})
}

fn refund_of(paid: &Paid, amount: i64) -> Value {
    json!({"payment": paid.id, "amount": amount})
}

impl Scenario {
    /// The courier acts on every call, so a notification that is sent twice shows twice.
    fn with_notifications(self) -> Self {
        let topics = json!([
            "order.paid",
            "order.refunded",
            "refund.succeeded",
            "refund.failed",
            "dispute.opened",
            "dispute.won",
            "dispute.lost",
            "payout.succeeded",
            "payout.failed",
            "payout.reversed",
        ]);
        self.set("destinations.courier.notify", topics)
    }
}

impl Case<'_> {
    /// In alphabetical order.
    fn told(self) -> Vec<String> {
        let calls = self.merchant.courier.notifications();
        let mut topics: Vec<String> = calls.iter().map(|call| text(&call.body["type"]).to_owned()).collect();
        topics.sort();
        topics
    }
}

/// The two kinds of outgoing money, which make the same promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Payout,
    Refund,
}

impl Kind {
    /// One scenario per kind and row, for the providers that have that kind.
    fn scenarios<Row: Copy + std::fmt::Debug + 'static>(
        rows: &[Row],
        play: impl AsyncFn(Request, Row) + Copy + 'static,
    ) -> Vec<Scenario> {
        let kinds: [(Self, Needs); 2] = [(Self::Payout, |can| can.payouts), (Self::Refund, |can| can.refunds)];
        let scenario = |(kind, needs): (Self, _), row: Row| {
            Scenario::new(needs, async move |case| play(kind.prepare(case).await, row).await).about((kind, row))
        };
        rows.iter().flat_map(|row| kinds.map(|kind| scenario(kind, *row))).collect()
    }

    async fn prepare(self, case: Case<'_>) -> Request<'_> {
        match self {
            Self::Payout => Request {
                kind: self,
                case,
                path: "/payouts/k-1",
                body: payout_of(AMOUNT),
                books: Books::empty(),
                send: Call::Transfer,
                lookup: Call::TransferLookup,
                ledger_account: "payouts",
            },
            Self::Refund => {
                let body = refund_of(&case.open_and_pay(full_price(ORDER)).await, AMOUNT);
                case.expect(Books::sold(1)).await;
                Request {
                    kind: self,
                    case,
                    path: "/refunds/k-1",
                    body,
                    books: Books::sold(1),
                    send: Call::Refund,
                    lookup: Call::RefundLookup,
                    ledger_account: "refunds",
                }
            }
        }
    }
}

/// One payout or refund of [`AMOUNT`], ready to be asked for.
struct Request<'a> {
    kind: Kind,
    case: Case<'a>,
    path: &'static str,
    body: Value,
    /// As they stand before it, and should after.
    books: Books,
    send: Call,
    lookup: Call,
    ledger_account: &'static str,
}

impl Request<'_> {
    async fn ask(&self) {
        self.case.save(self.path, &self.body).await;
    }

    async fn reaches(&self, state: &str) {
        self.case.reaches(self.path, state).await;
    }

    /// Whether the provider would refuse or replay a second send.
    fn is_safe_to_repeat(&self) -> bool {
        self.kind == Kind::Payout || self.case.account.supports().idempotent_refunds
    }

    /// The ids and amounts at the provider.
    fn made(&self) -> Vec<(Id, i64)> {
        self.case.account.read(|book| match self.kind {
            Kind::Payout => book.transfers.values().map(|made| (made.id, made.amount)).collect(),
            Kind::Refund => book.refunds.values().map(|made| (made.id, made.amount)).collect(),
        })
    }

    /// Waits until the provider has it, and lets it succeed there.
    async fn complete(&self) -> Event {
        becomes("what the provider has made", async || self.made().len(), 1).await;
        let completed = match self.kind {
            Kind::Payout => self.case.account.complete_transfer(self.made()[0].0),
            Kind::Refund => self.case.account.complete_refund(self.made()[0].0),
        };
        completed.unwrap()
    }

    async fn has_happened_once(&self) {
        self.reaches("succeeded").await;
        self.case.expect(self.books.clone()).await;
        let amounts: Vec<i64> = self.made().iter().map(|(_, amount)| *amount).collect();
        assert_eq!(amounts, [AMOUNT], "at the provider");
        assert_eq!(self.case.balance(self.ledger_account).await, -AMOUNT);
        assert_eq!(self.case.balance("provider:main").await, AMOUNT - self.books.sales);
    }

    /// With no callback, so only by lookup.
    async fn ends_once(&self) {
        self.complete().await;
        self.has_happened_once().await;
    }

    /// Unknown, in front of a person, and not sent again however often it is looked up.
    async fn is_left_to_a_person(&self) {
        self.case.expect(self.books.clone().with_exception("unresolved")).await;
        let sends = self.case.account.calls(self.send);
        self.case.is_asked(self.lookup, 2).await;
        self.reaches("unknown").await;
        assert!(sends <= 1 && self.case.account.calls(self.send) == sends, "it was sent again");
        assert_eq!((self.made(), self.case.balance(self.ledger_account).await), (Vec::new(), 0));
    }

    /// The end of a request whose first send never took effect, though the worker cannot know that.
    async fn ends_once_or_with_a_person(&self) {
        if self.is_safe_to_repeat() { self.ends_once().await } else { self.is_left_to_a_person().await }
    }
}
