//! Asks for refunds. The rules hold the payment's lock, so refunds that race cannot pass it together.

use axum::Json;
use http::StatusCode;
use paidonce_shared::{config::Scope, db::transact, money::Currency, sql};
use paidonce_worker::rules::{Fact, Input, Source, Stage};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use super::input::{Body, Name};
use crate::{
    app::{App, State},
    auth::Caller,
    checks::{amount_schema, check_amount, check_refundable},
    outgoing::OutgoingState,
    problem::Problem,
};

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRefund {
    /// The payment's `id`, from its order. The refund is in its currency.
    payment: String,
    #[schema(schema_with = amount_schema)]
    amount: i64,
}

#[derive(Serialize, utoipa::ToSchema, sqlx::FromRow)]
pub struct RefundView {
    key: String,
    payment: String,
    amount: i64,
    currency: Currency,
    #[sqlx(try_from = "Stage")]
    state: OutgoingState,
    cause: Option<String>,
    /// What the provider was given, derived from the merchant and the key.
    reference: String,
    provider_id: Option<String>,
    #[serde(with = "time::serde::rfc3339")]
    created_at: OffsetDateTime,
}

async fn read(app: &App, caller: &Caller, key: &str) -> Result<RefundView, Problem> {
    app.find(sql!("refund_view"), caller, key).await?.ok_or_else(|| Problem::not_found("refund"))
}

/// Refund all or part of a payment
#[utoipa::path(put, path = "/v1/refunds/{key}", tag = "Outgoing money", params(("key" = String, Path)),
    request_body = NewRefund, responses((status = 201, body = RefundView), (status = 200, body = RefundView)))]
pub async fn put_refund(
    app: State,
    caller: Caller,
    Name(key): Name,
    Body(refund): Body<NewRefund>,
) -> Result<(StatusCode, Json<RefundView>), Problem> {
    caller.needs(Scope::Refunds)?;
    check_amount(refund.amount)?;
    let no_payment = || Problem::not_found("payment").about("payment");
    let status = transact(|| async {
        let mut tx = app.db().begin().await?;
        let earlier = sqlx::query_as::<_, RefundView>(sql!("refund_view")).bind(&caller.merchant).bind(&key);
        if let Some(earlier) = earlier.fetch_optional(&mut *tx).await? {
            let is_same = (&earlier.payment, earlier.amount) == (&refund.payment, refund.amount);
            return Ok(is_same.then_some(StatusCode::OK).ok_or_else(|| Problem::changed("refund"))?);
        }
        let (provider, provider_id) =
            refund.payment.split_once(':').filter(|_| !refund.payment.contains('\0')).ok_or_else(no_payment)?;
        let account = sqlx::query_scalar::<_, String>(sql!("payment_account"))
            .bind(&caller.merchant)
            .bind(provider)
            .bind(provider_id);
        let account = account.fetch_optional(&mut *tx).await?.ok_or_else(no_payment)?;
        let connected =
            app.books.accounts.stored_as(&caller.merchant, &account, provider).map_err(Problem::conflict)?;
        check_refundable(connected, "payment")?;
        let input = Input {
            account: connected.account.clone(),
            source: Source::Caller { name: caller.name.clone(), reason: None },
            fact: Fact::RefundRequested { payment: provider_id.into(), key: key.clone(), amount: Some(refund.amount) },
        };
        let applied = app.books.apply(&mut tx, &[input]).await?;
        tx.commit().await?;
        Ok(if app.books.committed(applied).returns.is_empty() { StatusCode::OK } else { StatusCode::CREATED })
    })
    .await?;
    Ok((status, Json(read(&app, &caller, &key).await?)))
}

/// Read a refund
#[utoipa::path(get, path = "/v1/refunds/{key}", tag = "Outgoing money", params(("key" = String, Path)),
    responses((status = 200, body = RefundView)))]
pub async fn get_refund(app: State, caller: Caller, Name(key): Name) -> Result<Json<RefundView>, Problem> {
    caller.needs_any(&[Scope::Read, Scope::Refunds])?;
    Ok(Json(read(&app, &caller, &key).await?))
}
