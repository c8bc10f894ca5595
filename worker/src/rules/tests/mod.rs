//! The rules against books kept in memory. The integration tests run the same cases on real servers.

mod incoming;
mod outgoing;
mod properties;
mod settlement;

use std::{collections::BTreeMap, sync::Arc};

use paidonce_shared::{
    config::Account,
    money::{Currency, Money},
    records::{Subject, exceptions::ExceptionKind, orders::OrderState},
};
use time::macros::datetime;

use super::*;
use crate::observation::*;

const PRICE: i64 = 2_500_000;
const NOW: OffsetDateTime = datetime!(2027-01-05 12:00 UTC);
const CONFIG: &str = "
    [merchants.acme]
    mode = 'live'
    accounts.main = { provider = 'paystack', api_key.env = 'KEY' }
    accounts.shared = { provider = 'paystack', api_key.env = 'KEY', reference_prefix = 'acme-' }
";

struct Shop {
    config: Config,
    books: Books,
    /// Credits less debits, without those that are zero.
    balances: BTreeMap<String, i64>,
    open: Vec<(Subject, ExceptionKind)>,
    /// Each time that an order became paid.
    released: Vec<i64>,
    last_id: i64,
}

fn naira(amount: i64) -> Money {
    Money::new(amount, Currency::NGN)
}

fn report(id: &str, reference: &str) -> PaymentReport {
    PaymentReport {
        provider_id: id.into(),
        reference: Some(reference.into()),
        alias: None,
        received: naira(PRICE),
        fee: None,
        payer_fee: None,
        paid_at: Some(NOW),
        reversed: false,
    }
}

fn paid(report: PaymentReport) -> Fact {
    Fact::Observed(Observation::Payment(report))
}

fn back(kind: ReturnKind, id: &str, payment: &str, amount: i64, status: ReturnStatus) -> ReturnReport {
    let payment = PaymentName::Id(payment.into());
    ReturnReport { kind, provider_id: id.into(), our_reference: None, payment, money: naira(amount), status }
}

fn returned(report: ReturnReport) -> Fact {
    Fact::Observed(Observation::Return(report))
}

fn transfer(status: TransferStatus) -> Fact {
    let (reference, provider_status) = ("payout-1".into(), format!("{status:?}"));
    let report = TransferReport { reference, provider_id: None, money: None, fee: Some(10), status, provider_status };
    Fact::Observed(Observation::Transfer(report))
}

impl Shop {
    /// With an order and an attempt for each reference, and one payout.
    fn with(references: &[&str]) -> Self {
        let payout = Payout {
            id: 1,
            merchant: "acme".into(),
            key: "p".into(),
            reference: "payout-1".into(),
            provider: "paystack".into(),
            account: "main".into(),
            provider_id: None,
            money: naira(1000),
            fee: None,
            conflicted: false,
            sending: Sending::at(Stage::Pending),
        };
        let books = Books { payouts: vec![payout], ..Books::default() };
        let (balances, open, released) = Default::default();
        let mut shop = Self { config: Config::parse(CONFIG).unwrap(), books, balances, open, released, last_id: 0 };
        references.iter().for_each(|reference| shop.save_attempt(reference, NOW));
        shop
    }

    fn save_attempt(&mut self, reference: &str, created_at: OffsetDateTime) {
        let id = self.books.orders.len() as i64 + 1;
        self.books.orders.push(Order { id, name: reference.into(), price: naira(PRICE), state: OrderState::Open });
        let [merchant, reference, account, provider] = ["acme", reference, "main", "paystack"].map(String::from);
        self.books.attempts.push(Attempt { id, order_id: id, merchant, reference, account, provider, created_at });
    }

    fn learns(&mut self, facts: impl IntoIterator<Item = Fact>) -> Effects {
        self.applies("main", Source::Callback { event_id: 1, received_at: NOW }, facts).unwrap()
    }

    fn asks(&mut self, fact: Fact) -> Result<Effects, Refusal> {
        self.applies("main", Source::Caller { name: "desk".into(), reason: None }, [fact])
    }

    fn applies(
        &mut self,
        account: &str,
        source: Source,
        facts: impl IntoIterator<Item = Fact>,
    ) -> Result<Effects, Refusal> {
        let account: Arc<Account> = self.config.accounts().find(|known| known.name == account).unwrap().into();
        let inputs: Vec<Input> =
            facts.into_iter().map(|fact| Input { account: account.clone(), source: source.clone(), fact }).collect();
        let records =
            |input: &Input| if let Fact::Settled(statement) = &input.fact { statement.lines.len() } else { 1 };
        let records: usize = inputs.iter().map(records).sum();
        self.books.unused_ids = (self.last_id + 1..).take(records).collect();
        self.last_id += records as i64;
        let effects = decide(&self.config, NOW, self.books.clone(), &inputs)?;
        self.store(effects.clone());
        Ok(effects)
    }

    /// Does what the writer does, so that a change which the effects leave out is lost here too.
    fn store(&mut self, effects: Effects) {
        fn upsert<T>(rows: &mut Vec<T>, changed: impl IntoIterator<Item = T>, id: impl Fn(&T) -> i64) {
            for row in changed {
                rows.retain(|known| id(known) != id(&row));
                rows.push(row);
            }
            rows.sort_by_key(id);
        }
        let books = &mut self.books;
        let mut returns: Vec<Return> = books.payments.iter().flat_map(|payment| payment.returns.clone()).collect();
        returns.append(&mut books.orphans);
        returns.retain(|back| !effects.merged_returns.contains(&back.id));
        upsert(&mut returns, effects.returns, |back| back.id);
        upsert(&mut books.payments, effects.new_payments.into_iter().chain(effects.changed_payments), |payment| {
            payment.id
        });
        for payment in &mut books.payments {
            payment.returns = returns.extract_if(.., |back| back.payment_id == Some(payment.id)).collect();
        }
        books.orphans = returns;
        self.released
            .extend(effects.orders.iter().filter(|order| order.state == OrderState::Paid).map(|order| order.id));
        upsert(&mut books.orders, effects.orders, |order| order.id);
        upsert(&mut books.payouts, effects.payouts, |payout| payout.id);
        let SettlementEffects { new_lines, changed_lines, settlements, .. } = effects.settlement;
        upsert(&mut books.lines, new_lines.into_iter().chain(changed_lines), |line| line.id);
        upsert(&mut books.settlements, settlements, |batch| batch.id);
        for entry in effects.entries {
            assert!(entry.money.amount > 0 && entry.debit != entry.credit, "{entry:?}");
            *self.balances.entry(entry.credit).or_default() += entry.money.amount;
            *self.balances.entry(entry.debit).or_default() -= entry.money.amount;
        }
        self.balances.retain(|_, balance| *balance != 0);
        let touched = effects.closings.iter().map(|closing| (closing.subject.clone(), closing.kind));
        let raised: Vec<_> =
            effects.exceptions.into_iter().map(|exception| (exception.subject, exception.kind)).collect();
        let touched: Vec<_> = touched.chain(raised.clone()).collect();
        self.open.retain(|open| !touched.contains(open));
        self.open.extend(raised);
    }

    #[track_caller]
    fn has(&self, balances: &[(&str, i64)], exceptions: &[ExceptionKind]) {
        let ours = self.balances.iter().filter(|(account, _)| !account.starts_with("provider:"));
        let ours: BTreeMap<&str, i64> = ours.map(|(account, balance)| (account.as_str(), *balance)).collect();
        assert_eq!(ours, balances.iter().copied().collect());
        assert_eq!(self.open.iter().map(|(_, kind)| *kind).collect::<Vec<_>>(), exceptions);
    }
}
