//! Erases one customer's details and leaves the figures.
//!
//! Payloads go first. An order or payout keeps its details while anything about it is open,
//! because they are also how a second request finds what the first had to leave.

use std::collections::HashMap;

use futures_util::TryStreamExt;
use paidonce_shared::{
    db::{Tx, column, transact},
    records::{
        Subject, SubjectKind,
        history::{self, Line},
        orders::Item,
    },
    sql,
};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::{
    BATCH,
    mentions::Search,
    removal::{Evidence, clear_bodies},
};
use crate::books::Bookkeeper;

/// Whatever matches any one of these is erased.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = CustomerToErase)]
pub struct Customer {
    /// As in an order's `customer`.
    pub id: Option<String>,
    /// In any case.
    pub email: Option<String>,
    /// For orders that were saved without a customer.
    #[serde(default)]
    pub orders: Vec<String>,
    /// As in a payout's `recipient`.
    pub bank_account: Option<BankAccount>,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BankAccount {
    pub bank_code: String,
    pub account_number: String,
}

/// How many of each lost their details.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Erased {
    pub orders: usize,
    pub payouts: usize,
    pub delivery_bodies: usize,
    pub events: usize,
    /// What cannot be erased yet. Ask again once it is closed.
    pub kept: Vec<Kept>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Kept {
    pub kind: SubjectKind,
    /// The order's name, the payout's key or the event's id.
    pub name: String,
    pub why: String,
}

/// An order or a payout of the customer's.
#[derive(sqlx::FromRow)]
struct Record {
    id: i64,
    name: String,
    contact: Option<String>,
    names: Vec<String>,
    deliveries: Vec<i64>,
}

type RecordId = (SubjectKind, i64);
/// The events that concern the customer, each with the records that lead to it.
type Mentions = Vec<(i64, Vec<RecordId>)>;

struct Erasure<'a> {
    books: &'a Bookkeeper,
    merchant: &'a str,
    actor: &'a str,
    dry_run: bool,
}

impl Bookkeeper {
    /// A dry run does the same work, and rolls it back.
    pub async fn erase(
        &self,
        merchant: &str,
        actor: &str,
        customer: &Customer,
        dry_run: bool,
    ) -> anyhow::Result<Erased> {
        Erasure { books: self, merchant, actor, dry_run }.run(customer).await
    }
}

impl Erasure<'_> {
    async fn run(&self, customer: &Customer) -> anyhow::Result<Erased> {
        let (records, mentions) = self.find(customer).await?;
        transact(|| self.note_the_request()).await?;
        let (mut erased, mut awaited) = (Erased::default(), HashMap::new());
        let evidence = Evidence::read(&self.books.context.db).await?;
        for batch in mentions.chunks(BATCH) {
            let ids = column(batch, |(id, _)| *id);
            let deleted = transact(|| self.delete_events(&evidence, &ids)).await?;
            erased.events += deleted.len();
            for (id, records) in batch.iter().filter(|(id, _)| !deleted.contains(id)) {
                let why = "It is waiting to be processed, or is behind an open dead letter or exception.".into();
                erased.kept.push(Kept { kind: SubjectKind::Event, name: id.to_string(), why });
                awaited.extend(records.iter().map(|record| (*record, *id)));
            }
        }
        for (kind, records) in &records {
            for batch in records.chunks(BATCH) {
                let part = transact(|| self.erase_records(*kind, batch, &awaited)).await?;
                erased.orders += part.orders;
                erased.payouts += part.payouts;
                erased.delivery_bodies += part.delivery_bodies;
                erased.kept.extend(part.kept);
            }
        }
        Ok(erased)
    }

    async fn find(&self, customer: &Customer) -> anyhow::Result<([(SubjectKind, Vec<Record>); 2], Mentions)> {
        let mut snapshot = self.books.context.db.begin_reading().await?;
        let query = sqlx::query_as(sql!("retention/customers_orders")).bind(self.merchant).bind(&customer.id);
        let orders: Vec<Record> = query.bind(&customer.email).bind(&customer.orders).fetch_all(&mut *snapshot).await?;
        let (mut payouts, mut search) = (Vec::new(), Search::new());
        if let Some(BankAccount { bank_code, account_number }) = &customer.bank_account {
            let query = sqlx::query_as(sql!("retention/customers_payouts")).bind(self.merchant).bind(bank_code);
            payouts = query.bind(account_number).fetch_all(&mut *snapshot).await?;
            search.add_contact(account_number, None);
        }
        if let Some(email) = &customer.email {
            search.add_contact(email, None);
        }
        let records = [(SubjectKind::Order, orders), (SubjectKind::Payout, payouts)];
        for (kind, records) in &records {
            for Record { id, contact, names, .. } in records {
                contact.iter().for_each(|contact| search.add_contact(contact, Some((*kind, *id))));
                names.iter().for_each(|name| search.add_name(name, (*kind, *id)));
            }
        }
        let mut mentions = Mentions::new();
        let query = sqlx::query_as::<_, (i64, String, String, Vec<u8>)>(sql!("retention/merchants_events"));
        let mut events = query.bind(self.merchant).fetch(&mut *snapshot);
        while let Some((id, account, provider, body)) = events.try_next().await? {
            let connected = || self.books.accounts.stored_as(self.merchant, &account, &provider).ok();
            let found = search.find(&body, || connected()?.adapter.read_callback(&body).ok());
            mentions.extend(found.map(|records| (id, records)));
            tokio::task::coop::consume_budget().await;
        }
        Ok((records, mentions))
    }

    /// Before anything goes, so that an erasure that is cut short is in the audit trail too.
    async fn note_the_request(&self) -> anyhow::Result<()> {
        let mut tx = self.books.context.db.begin().await?;
        let line =
            self.line(Subject::new(SubjectKind::Merchant, self.merchant), "Asked to erase a customer's details.");
        history::add(&mut tx, &[line]).await?;
        self.end(tx).await
    }

    async fn delete_events(&self, evidence: &Evidence, ids: &[i64]) -> anyhow::Result<Vec<i64>> {
        let mut tx = self.books.context.db.begin().await?;
        let deleted = evidence.delete_other_events(&mut tx, ids).await?;
        self.end(tx).await.map(|()| deleted)
    }

    /// `awaited` has the records that lead to an event which had to stay.
    async fn erase_records(
        &self,
        kind: SubjectKind,
        records: &[Record],
        awaited: &HashMap<RecordId, i64>,
    ) -> anyhow::Result<Erased> {
        let (mut tx, mut erased) = (self.books.context.db.begin().await?, Erased::default());
        let ids = column(records, |record| record.id);
        let names: HashMap<i64, &String> = records.iter().map(|record| (record.id, &record.name)).collect();
        let may_go = |id: i64, why: Option<String>| {
            let why = why.or_else(|| Some(format!("Event {} is still open.", awaited.get(&(kind, id))?)));
            why.map(|why| erased.kept.push(Kept { kind, name: names[&id].clone(), why })).is_none()
        };
        let gone = if kind == SubjectKind::Order {
            erase_orders(&mut tx, &ids, may_go).await?
        } else {
            erase_payouts(&mut tx, &ids, may_go).await?
        };
        *(if kind == SubjectKind::Order { &mut erased.orders } else { &mut erased.payouts }) = gone.len();
        let deliveries: Vec<i64> = records.iter().flat_map(|record| &record.deliveries).copied().collect();
        erased.delivery_bodies = clear_bodies(&mut tx, &deliveries).await?;
        let said = "Erased the customer's details, with the raw callbacks and delivery bodies.";
        history::add(&mut tx, &column(&gone, |id| self.line(Subject::new(kind, id), said))).await?;
        self.end(tx).await.map(|()| erased)
    }

    fn line(&self, subject: Subject, detail: &str) -> Line {
        Line::new(self.merchant, subject, "erasure", detail).by(self.actor)
    }

    async fn end(&self, tx: Tx) -> anyhow::Result<()> {
        Ok(if self.dry_run { tx.rollback().await } else { tx.commit().await }?)
    }
}

async fn erase_orders(
    tx: &mut PgConnection,
    ids: &[i64],
    mut may_go: impl FnMut(i64, Option<String>) -> bool,
) -> anyhow::Result<Vec<i64>> {
    // Judged by a second statement, which sees whatever the lock had to wait for.
    sqlx::query(sql!("retention/lock_orders")).bind(ids).execute(&mut *tx).await?;
    let judged: Vec<(i64, String, bool, Option<String>)> =
        sqlx::query_as(sql!("retention/judge_orders")).bind(ids).fetch_all(&mut *tx).await?;
    let (mut gone, mut bare_items) = (Vec::new(), Vec::new());
    for (id, items, has_customer, why) in judged {
        let items: Vec<Item> = serde_json::from_str(&items)?;
        if (has_customer || items.iter().any(|item| item.data.is_some())) && may_go(id, why) {
            let bare: Vec<Item> = items.into_iter().map(|item| Item { data: None, ..item }).collect();
            gone.push(id);
            bare_items.push(serde_json::to_string(&bare)?);
        }
    }
    sqlx::query(sql!("retention/erase_orders")).bind(&gone).bind(bare_items).execute(tx).await?;
    Ok(gone)
}

async fn erase_payouts(
    tx: &mut PgConnection,
    ids: &[i64],
    mut may_go: impl FnMut(i64, Option<String>) -> bool,
) -> anyhow::Result<Vec<i64>> {
    let judged: Vec<(i64, Option<String>)> =
        sqlx::query_as(sql!("retention/judge_payouts")).bind(ids).fetch_all(&mut *tx).await?;
    let gone: Vec<i64> = judged.into_iter().filter_map(|(id, why)| may_go(id, why).then_some(id)).collect();
    sqlx::query(sql!("retention/erase_payouts")).bind(&gone).execute(tx).await?;
    Ok(gone)
}
