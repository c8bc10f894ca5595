//! What the API and the console both work with, and the parts of it that are one caller's.

use std::sync::Arc;

use paidonce_shared::{
    config::{Config, Merchant},
    db::{Database, transact},
};
use paidonce_worker::{accounts::Connected, books::Bookkeeper};
use sqlx::{FromRow, postgres::PgRow};

use crate::{
    auth::{Caller, Keys},
    problem::Problem,
};

pub struct App {
    pub keys: Keys,
    pub books: Bookkeeper,
}

pub type State = axum::extract::State<Arc<App>>;

impl App {
    pub fn db(&self) -> &Database {
        &self.books.context.db
    }

    pub fn config(&self) -> &Config {
        &self.books.context.config
    }

    pub fn merchant(&self, caller: &Caller) -> &Merchant {
        &self.config().merchants[&caller.merchant]
    }

    pub fn account(&self, caller: &Caller, name: &str) -> Result<&Connected, Problem> {
        self.books
            .accounts
            .named(&caller.merchant, name)
            .ok_or_else(|| Problem::not_one_of("account", self.merchant(caller).accounts.keys()))
    }

    /// One of the caller's rows, by a query that takes the merchant and a name.
    pub async fn find<Row>(&self, query: &'static str, caller: &Caller, name: &str) -> anyhow::Result<Option<Row>>
    where
        Row: for<'r> FromRow<'r, PgRow> + Send + Unpin,
    {
        transact(|| async {
            let mut tx = self.db().begin().await?;
            Ok(sqlx::query_as(query).bind(&caller.merchant).bind(name).fetch_optional(&mut *tx).await?)
        })
        .await
    }
}
