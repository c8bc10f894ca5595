//! A stored callback, as the provider sent it. It holds the payer's details, so it needs the scope `triage`.

use paidonce_shared::{config::Scope, sql};
use serde::Serialize;
use time::OffsetDateTime;

use super::read;
use crate::{app::App, auth::Caller, problem::Problem};

#[derive(Serialize, utoipa::ToSchema)]
pub struct StoredCallback {
    pub id: i64,
    pub account: String,
    pub provider: String,
    #[serde(with = "time::serde::rfc3339")]
    pub received_at: OffsetDateTime,
    /// Bytes that are not UTF-8 are replaced.
    pub body: String,
}

pub async fn show(app: &App, caller: &Caller, id: i64) -> Result<StoredCallback, Problem> {
    caller.needs(Scope::Triage)?;
    let query = sqlx::query_as(sql!("triage/read_callback")).bind(&caller.merchant).bind(id);
    let (id, account, provider, received_at, body) =
        read(app, query).await?.pop().ok_or_else(|| Problem::not_found("callback, or it has been pruned"))?;
    Ok(StoredCallback { id, account, provider, received_at, body: String::from_utf8_lossy_owned(body) })
}
