//! Finds names from their first characters, for someone who has only part of one.

use paidonce_shared::{config::Scope, money::Currency, sql};
use serde::Serialize;
use time::OffsetDateTime;

use super::{explain::tidy_query, read};
use crate::{app::App, auth::Caller, problem::Problem};

const SHOWN: i64 = 20;
/// Rows read from each index, which lists every merchant's names together.
const READ: i64 = 200;

#[derive(Serialize, utoipa::ToSchema, sqlx::FromRow)]
pub struct Match {
    /// `explain` takes it.
    pub name: String,
    /// `order`, `payment`, `attempt`, `payout` or `refund`.
    pub kind: String,
    pub amount: Option<i64>,
    pub currency: Option<Currency>,
    #[serde(with = "time::serde::rfc3339")]
    pub created_at: OffsetDateTime,
}

pub async fn search(app: &App, caller: &Caller, prefix: &str) -> Result<Vec<Match>, Problem> {
    caller.needs(Scope::Read)?;
    let query = sqlx::query_as(sql!("triage/search")).bind(&caller.merchant).bind(tidy_query(prefix)?);
    Ok(read(app, query.bind(READ).bind(SHOWN)).await?)
}
