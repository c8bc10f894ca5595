//! What the ledger and the fulfilment records add up to, over all merchants.

use anyhow::Result;
use sqlx::PgPool;

use super::traffic::PRICE;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, sqlx::FromRow)]
pub struct Tally {
    /// Payments.
    pub credited: i64,
    pub held: i64,
    /// Balances, in minor units.
    pub sales: i64,
    pub suspense: i64,
    pub fulfilments: i64,
    /// Deliveries that are done.
    pub delivered: i64,
    /// Those that are open.
    pub exceptions: i64,
    pub dead_letters: i64,
}

impl Tally {
    /// So many orders of one item at [`PRICE`] are paid and fulfilled.
    pub fn sold(orders: usize) -> Self {
        let orders = orders as i64;
        Self { credited: orders, sales: orders * PRICE, fulfilments: orders, ..Self::default() }
    }

    pub fn delivering(self, parcels: usize) -> Self {
        Self { delivered: parcels as i64, ..self }
    }

    /// Adds a payment in suspense, with its exception.
    pub fn holding(self, amount: i64) -> Self {
        Self { held: self.held + 1, suspense: self.suspense + amount, exceptions: self.exceptions + 1, ..self }
    }

    pub async fn read(database: &PgPool) -> Result<Self> {
        Ok(sqlx::query_as(include_str!("../../sql/bench/tally.sql")).fetch_one(database).await?)
    }
}
