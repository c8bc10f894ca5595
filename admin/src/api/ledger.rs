//! The ledger's balances.

use axum::Json;
use paidonce_shared::{config::Scope, db::transact, money::Currency, sql};
use serde::{Deserialize, Serialize};

use super::{App, Caller, Problem, State, paging::List};

/// Sums over all time, in minor units.
#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub struct Balance {
    pub account: String,
    pub currency: Currency,
    pub debits: i128,
    pub credits: i128,
}

pub async fn balances(app: &App, merchant: &str) -> anyhow::Result<Vec<Balance>> {
    let rows: Vec<(String, Currency, String, String)> = transact(|| async {
        let mut tx = app.db().begin().await?;
        Ok(sqlx::query_as(sql!("balances")).bind(merchant).fetch_all(&mut *tx).await?)
    })
    .await?;
    let balances = rows.into_iter().map(|(account, currency, debits, credits)| {
        Ok(Balance { account, currency, debits: debits.parse()?, credits: credits.parse()? })
    });
    balances.collect()
}

/// List each ledger account's debits and credits
#[utoipa::path(get, path = "/v1/ledger/balances", tag = "Books", responses((status = 200, body = List<Balance>)))]
pub async fn list_balances(app: State, caller: Caller) -> Result<Json<List<Balance>>, Problem> {
    caller.needs(Scope::Read)?;
    Ok(Json(List::whole(balances(&app, &caller.merchant).await?)))
}
