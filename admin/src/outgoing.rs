//! Outgoing money as callers see it: its states, a payout, and whether it is paused.

use paidonce_shared::{db::transact, money::Currency, sql, words};
use paidonce_worker::rules::Stage;
use serde::Serialize;
use time::OffsetDateTime;

use crate::{app::App, auth::Caller};

words! {
    pub enum OutgoingState { Pending, Unknown, Accepted, Succeeded, Failed, Reversed }
}

impl From<Stage> for OutgoingState {
    fn from(stage: Stage) -> Self {
        match stage {
            Stage::Pending => Self::Pending,
            Stage::Unknown => Self::Unknown,
            Stage::Accepted => Self::Accepted,
            Stage::Succeeded => Self::Succeeded,
            Stage::Refused | Stage::Failed => Self::Failed,
            Stage::Reversed => Self::Reversed,
        }
    }
}

/// It leaves out the recipient, whose details are a customer's.
#[derive(Serialize, utoipa::ToSchema, sqlx::FromRow)]
pub struct PayoutView {
    pub key: String,
    pub account: String,
    pub amount: i64,
    pub currency: Currency,
    pub fee: Option<i64>,
    #[sqlx(try_from = "Stage")]
    pub state: OutgoingState,
    pub cause: Option<String>,
    /// What the provider was given, derived from the merchant and the key.
    pub reference: String,
    pub provider_id: Option<String>,
    #[serde(with = "time::serde::rfc3339")]
    pub created_at: OffsetDateTime,
    #[serde(skip)]
    pub request: Vec<u8>,
}

pub async fn is_paused(app: &App, caller: &Caller) -> anyhow::Result<bool> {
    transact(|| async {
        let mut tx = app.db().begin().await?;
        Ok(sqlx::query_scalar(sql!("is_outgoing_paused")).bind(&caller.merchant).fetch_one(&mut *tx).await?)
    })
    .await
}
