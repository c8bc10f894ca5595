//! Reads and locks what some facts concern: settlements, payments, orders, payouts, then settlement lines,
//! each in one order.

use std::collections::HashSet;

use paidonce_shared::{config::Account, db::column, sql};
use sqlx::{FromRow, PgConnection, postgres::PgRow};

use super::settlement;
use crate::{
    observation::{Observation, PaymentName, Question},
    rules::{Books, Decision, Fact, Input, Outgoing, Payment, Return},
};

#[derive(Default)]
struct Wanted<'a> {
    payments: Vec<(&'a Account, PaymentName)>,
    /// Merchant and reference.
    attempts: Vec<(&'a str, &'a str)>,
    /// Tagged names under which a return may wait.
    orphans: Vec<String>,
    orders: Vec<i64>,
    payouts: Vec<&'a str>,
    new_records: i64,
}

impl<'a> Wanted<'a> {
    fn add(&mut self, Input { account, fact, .. }: &'a Input) {
        let mut payment = |name: PaymentName| {
            self.orphans.push(name.tagged());
            self.payments.push((account, name));
        };
        let by_id = |id: &String| PaymentName::Id(id.clone());
        match fact {
            Fact::Observed(Observation::Payment(report)) => {
                payment(by_id(&report.provider_id));
                self.attempts.extend(report.reference.as_deref().map(|reference| (&*account.merchant, reference)));
                self.orphans.extend(other_names(&report.reference, &report.alias));
                self.new_records += 1;
            }
            Fact::Observed(Observation::Return(report)) => {
                payment(report.payment.clone());
                self.new_records += 1;
            }
            Fact::RefundRequested { payment: id, .. } => {
                payment(by_id(id));
                self.new_records += 1;
            }
            Fact::Decided { payment: id, decision } => {
                payment(by_id(id));
                if let Decision::Attach { order_id } = decision {
                    self.orders.push(*order_id);
                }
            }
            Fact::Rematch(name) | Fact::Observed(Observation::Question(Question::Payment(name))) => {
                payment(name.clone())
            }
            Fact::Stepped(Outgoing::Refund { payment: id, .. }, _) => payment(by_id(id)),
            Fact::Observed(Observation::Unpaid { reference, .. }) => self.attempts.push((&account.merchant, reference)),
            Fact::Observed(Observation::Transfer(report)) => self.payouts.push(&report.reference),
            Fact::Stepped(Outgoing::Payout { reference }, _) => self.payouts.push(reference),
            Fact::Settled(statement) => self.new_records += statement.lines.len() as i64,
            Fact::RematchLines(_) | Fact::LineDecided { .. } => {}
            Fact::Observed(Observation::Question(_)) | Fact::WrongMode(_) => {}
        }
    }
}

fn other_names(reference: &Option<String>, alias: &Option<String>) -> impl Iterator<Item = String> {
    let names = [reference.clone().map(PaymentName::Reference), alias.clone().map(PaymentName::Alias)];
    names.into_iter().flatten().map(|name| name.tagged())
}

pub(super) async fn books(tx: &mut PgConnection, inputs: &[Input]) -> sqlx::Result<Books> {
    let mut wanted = Wanted::default();
    inputs.iter().for_each(|input| wanted.add(input));
    let mut settling = settlement::Wanted::lock(tx, inputs).await?;
    let mut payments = lock_payments(tx, &wanted.payments).await?;
    let mut references: HashSet<(&str, &str)> = wanted.attempts.into_iter().collect();
    for payment in &payments {
        references.extend(payment.reference.as_deref().map(|reference| (&*payment.merchant, reference)));
        wanted.orphans.push(PaymentName::Id(payment.provider_id.clone()).tagged());
        wanted.orphans.extend(other_names(&payment.reference, &payment.alias));
        wanted.orders.extend(payment.order_id);
    }
    let mut books = Books::default();
    if !references.is_empty() {
        let (merchants, references): (Vec<&str>, Vec<&str>) = references.into_iter().unzip();
        books.attempts =
            sqlx::query_as(sql!("read_attempts")).bind(merchants).bind(references).fetch_all(&mut *tx).await?;
    }
    wanted.orders.extend(books.attempts.iter().map(|attempt| attempt.order_id));
    books.orders = any_of(tx, sql!("lock_orders"), wanted.orders).await?;
    books.orphans = any_of(tx, sql!("lock_orphans"), wanted.orphans).await?;
    books.payouts = any_of(tx, sql!("lock_payouts"), wanted.payouts).await?;
    // A settlement line changes no payment, so the payments that it names need no attempt or order.
    books.lines = settling.lock_lines(tx, inputs, &mut payments, &books.orphans).await?;
    books.settlements = settling.settlements;
    if wanted.new_records > 0 {
        books.unused_ids = sqlx::query_scalar(sql!("take_ids")).bind(wanted.new_records).fetch_one(tx).await?;
    }
    Ok(Books { payments, ..books })
}

pub(crate) async fn lock_payments(
    tx: &mut PgConnection,
    named: &[(&Account, PaymentName)],
) -> sqlx::Result<Vec<Payment>> {
    if named.is_empty() {
        return Ok(Vec::new());
    }
    let names = |is_kind: fn(&PaymentName) -> bool| column(named, |(_, name)| is_kind(name).then(|| name.as_str()));
    let payments = sqlx::query_as(sql!("lock_payments"))
        .bind(column(named, |(account, _)| &account.merchant))
        .bind(column(named, |(account, _)| account.provider_name()))
        .bind(names(|name| matches!(name, PaymentName::Id(_))))
        .bind(names(|name| matches!(name, PaymentName::Reference(_))))
        .bind(names(|name| matches!(name, PaymentName::Alias(_))))
        .fetch_all(&mut *tx)
        .await?;
    with_returns(tx, payments).await
}

/// The payments must be in the order of their ids.
pub(crate) async fn with_returns(tx: &mut PgConnection, mut payments: Vec<Payment>) -> sqlx::Result<Vec<Payment>> {
    let returns: Vec<Return> = any_of(tx, sql!("read_returns"), column(&payments, |payment| payment.id)).await?;
    for back in returns {
        if let Ok(position) = payments.binary_search_by_key(&back.payment_id, |payment| Some(payment.id)) {
            payments[position].returns.push(back);
        }
    }
    Ok(payments)
}

async fn any_of<Row, Key>(tx: &mut PgConnection, query: &'static str, keys: Vec<Key>) -> sqlx::Result<Vec<Row>>
where
    Row: for<'r> FromRow<'r, PgRow> + Send + Unpin,
    Vec<Key>: for<'q> sqlx::Encode<'q, sqlx::Postgres> + sqlx::Type<sqlx::Postgres>,
{
    if keys.is_empty() { Ok(Vec::new()) } else { sqlx::query_as(query).bind(keys).fetch_all(tx).await }
}
