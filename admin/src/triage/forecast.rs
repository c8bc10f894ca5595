//! Works out what replaying some dead letters would do, by running the real rules and rolling back.

use std::collections::HashSet;

use paidonce_shared::{
    db::{Trouble, column},
    errors::describe,
    money::Money,
    records::{
        Subject,
        dead_letters::DeadKind,
        deliveries::DeliveryState,
        orders::{Item, ItemKind, OrderState},
    },
    sql,
};
use paidonce_worker::{books::Bookkeeper, rules::Effects};
use serde::{Deserialize, Serialize};
use sqlx::{Connection, PgConnection};

use super::counted;

#[derive(sqlx::FromRow)]
pub(super) struct Locked {
    pub id: i64,
    pub kind: DeadKind,
    pub item: i64,
    pub subject: Subject,
}

#[derive(Clone, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Forecast {
    /// Ledger entries, summed by accounts and currency.
    pub money: Vec<Movement>,
    pub orders_paid: usize,
    pub parcels: usize,
    pub entitlements: usize,
    pub notifications: usize,
    pub exceptions: usize,
    /// Questions to providers, whose answers may move more money.
    pub lookups: usize,
    /// Letters that stay open, because a replay could not help them now.
    pub skipped: Vec<Skipped>,
}

#[derive(Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Movement {
    pub debit: String,
    pub credit: String,
    #[serde(flatten)]
    pub money: Money,
}

#[derive(Clone, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = SkippedLetter)]
pub struct Skipped {
    pub id: i64,
    pub why: String,
}

#[derive(sqlx::FromRow)]
struct DeadDelivery {
    id: i64,
    state: DeliveryState,
    has_body: bool,
    order_state: Option<OrderState>,
    kind: Option<ItemKind>,
}

pub(super) fn items(letters: &[&Locked], kind: DeadKind) -> Vec<i64> {
    letters.iter().filter(|letter| letter.kind == kind).map(|letter| letter.item).collect()
}

/// Leaves the transaction as it found it.
pub(super) async fn forecast(
    books: &Bookkeeper,
    tx: &mut PgConnection,
    letters: &[&Locked],
) -> anyhow::Result<Forecast> {
    let (mut rehearsal, mut forecast) = (tx.begin().await?, Forecast::default());
    // A part that fails is split until the letter at fault stands alone, so that it hides no other's effects.
    let mut parts = vec![letters];
    while let Some(part) = parts.pop() {
        let mut savepoint = rehearsal.begin().await?;
        match rehearse(books, &mut savepoint, part).await {
            Ok(found) => {
                savepoint.commit().await?;
                forecast.add(found);
            }
            Err(error) if Trouble::of(&error) == Trouble::Fault => {
                savepoint.rollback().await?;
                match part {
                    [letter] => forecast.skip(letter, format!("it would fail again: {}", describe(&error))),
                    _ => parts.extend(part.chunks(part.len().div_ceil(2).max(1)).rev()),
                }
            }
            Err(error) => return Err(error),
        }
    }
    rehearsal.rollback().await?;
    Ok(forecast)
}

async fn rehearse(books: &Bookkeeper, tx: &mut PgConnection, letters: &[&Locked]) -> anyhow::Result<Forecast> {
    let mut forecast = Forecast { lookups: items(letters, DeadKind::Review).len(), ..Forecast::default() };
    let events = items(letters, DeadKind::Event);
    let stored: Vec<i64> = sqlx::query_scalar(sql!("triage/stored_events")).bind(&events).fetch_all(&mut *tx).await?;
    let stored: HashSet<i64> = stored.into_iter().collect();
    let (mut inputs, unreadable) = books.read_events(tx, &events).await?;
    inputs.extend(books.rematches(tx, &items(letters, DeadKind::Attempt), &items(letters, DeadKind::Payment)).await?);
    let effects = books.apply(tx, &inputs).await?.effects;
    forecast.count_effects(&effects);

    let orders = [column(&effects.orders, |order| order.id), items(letters, DeadKind::Fulfilment)].concat();
    let query = sqlx::query_as::<_, (String, Vec<String>)>(sql!("triage/items_of_paid_orders")).bind(orders);
    for (items, claimed) in query.fetch_all(&mut *tx).await? {
        for item in serde_json::from_str::<Vec<Item>>(&items)?.iter().filter(|item| !claimed.contains(&item.key)) {
            forecast.count_item(Some(item.kind));
        }
    }

    let query = sqlx::query_as(sql!("triage/dead_deliveries")).bind(items(letters, DeadKind::Delivery));
    let deliveries: Vec<DeadDelivery> = query.fetch_all(tx).await?;
    for letter in letters {
        if letter.kind == DeadKind::Delivery {
            forecast.count_delivery(letter, deliveries.iter().find(|delivery| delivery.id == letter.item));
        } else if letter.kind == DeadKind::Event {
            if !stored.contains(&letter.item) {
                forecast.skip(letter, "its callback has been pruned");
            } else if let Some(again) = unreadable.iter().find(|again| again.item == letter.item) {
                forecast.skip(letter, format!("it is still unreadable: {}", again.error));
            }
        }
    }
    Ok(forecast)
}

impl Forecast {
    pub fn add(&mut self, other: Self) {
        other.money.into_iter().for_each(|movement| self.count_movement(movement));
        self.orders_paid += other.orders_paid;
        self.parcels += other.parcels;
        self.entitlements += other.entitlements;
        self.notifications += other.notifications;
        self.exceptions += other.exceptions;
        self.lookups += other.lookups;
        self.skipped.extend(other.skipped);
    }

    /// Each effect in words, money first. With none, the replay changes nothing.
    pub fn sentences(&self) -> Vec<String> {
        let booked = self
            .money
            .iter()
            .map(|Movement { debit, credit, money }| format!("{money} booked: debit {debit}, credit {credit}"));
        let counts = [
            (self.orders_paid, "order", "paid"),
            (self.parcels, "parcel", "sent"),
            (self.entitlements, "entitlement", "granted"),
            (self.notifications, "notification", "sent"),
            (self.exceptions, "exception", "opened"),
            (self.lookups, "lookup", "made at a provider"),
        ];
        let counts = counts.into_iter().filter(|(count, ..)| *count > 0);
        booked.chain(counts.map(|(count, noun, verb)| format!("{} {verb}", counted(count, noun)))).collect()
    }

    fn skip(&mut self, letter: &Locked, why: impl Into<String>) {
        self.skipped.push(Skipped { id: letter.id, why: why.into() });
    }

    fn count_effects(&mut self, effects: &Effects) {
        for entry in &effects.entries {
            self.count_movement(Movement {
                debit: entry.debit.clone(),
                credit: entry.credit.clone(),
                money: entry.money,
            });
        }
        self.orders_paid += effects.orders.iter().filter(|order| order.state == OrderState::Paid).count();
        self.notifications += effects.notices.len();
        self.exceptions += effects.exceptions.len();
        self.lookups += effects.calls.len();
    }

    fn count_movement(&mut self, new: Movement) {
        let is_alike = |known: &&mut Movement| {
            (&known.debit, &known.credit, known.money.currency) == (&new.debit, &new.credit, new.money.currency)
        };
        match self.money.iter_mut().find(is_alike) {
            Some(known) => known.money.amount = known.money.amount.saturating_add(new.money.amount),
            None => self.money.push(new),
        }
    }

    fn count_item(&mut self, kind: Option<ItemKind>) {
        *match kind {
            Some(ItemKind::Parcel) => &mut self.parcels,
            Some(ItemKind::Entitlement) => &mut self.entitlements,
            None => &mut self.notifications,
        } += 1;
    }

    fn count_delivery(&mut self, letter: &Locked, delivery: Option<&DeadDelivery>) {
        match delivery {
            // It got through after all, so its letter closes with nothing sent.
            Some(delivery) if delivery.state != DeliveryState::Dead => {}
            Some(DeadDelivery { order_state: Some(OrderState::Refunding | OrderState::Refunded), .. }) => {
                self.skip(letter, "its order is refunded in full, or is about to be");
            }
            Some(DeadDelivery { has_body: true, kind, .. }) => self.count_item(*kind),
            Some(_) | None => self.skip(letter, "its body has been erased"),
        }
    }
}
