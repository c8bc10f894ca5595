//! Commits the intent of a payout, within its account's limits. The worker sends it.

use axum::Json;
use http::StatusCode;
use paidonce_shared::{
    calls,
    config::{Account, Scope},
    db::transact,
    money::{Currency, Money},
    names::derived_key,
    records::history::{self, Line},
    sql,
};
use paidonce_worker::{
    accounts::Connected,
    providers::Recipient,
    rules::{Payout, check_payout_limits},
};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::{
    creation,
    input::{Body, Name},
};
use crate::{
    app::{App, State},
    auth::Caller,
    checks::{amount_schema, check_amount, check_text},
    outgoing::PayoutView,
    problem::Problem,
};

/// An IBAN's length, which no local bank code or account number passes.
const LONGEST_BANK_DETAIL: usize = 34;
/// The shortest limit among the providers.
const LONGEST_NARRATION: usize = 100;

#[derive(Deserialize, Serialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPayout {
    account: String,
    #[schema(schema_with = amount_schema)]
    amount: i64,
    currency: Currency,
    recipient: Recipient,
    /// Shown on the recipient's statement.
    narration: Option<String>,
}

impl NewPayout {
    fn check(&self) -> Result<(), Problem> {
        check_amount(self.amount)?;
        let Recipient { bank_code, account_number, name } = &self.recipient;
        for (field, text) in [("recipient.bank_code", bank_code), ("recipient.account_number", account_number)] {
            let is_plain = (1..=LONGEST_BANK_DETAIL).contains(&text.len())
                && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
            is_plain.ok_or_else(|| {
                Problem::invalid(field, format_args!("must be 1 to {LONGEST_BANK_DETAIL} letters or digits"))
            })?;
        }
        if let Some(narration) = &self.narration {
            check_text("narration", narration)?;
            let fits = narration.chars().count() <= LONGEST_NARRATION;
            fits.ok_or_else(|| {
                Problem::invalid("narration", format_args!("must be at most {LONGEST_NARRATION} characters"))
            })?;
        }
        check_text("recipient.name", name)
    }

    fn check_account(&self, Connected { account, adapter }: &Connected) -> Result<(), Problem> {
        if adapter.abilities().payouts.is_none() {
            return Err(Problem::invalid(
                "account",
                format_args!("{} has no payouts that Paidonce can use", account.provider_name()),
            ));
        }
        let is_on = account.settings.payouts;
        is_on.ok_or_else(|| {
            Problem::invalid("account", format_args!("payouts are off; set {} = true", account.path("payouts")))
        })
    }

    async fn check_limits(&self, tx: &mut PgConnection, app: &App, account: &Account) -> anyhow::Result<()> {
        let limits = &account.settings.payout_limits;
        let paid_out = if limits.get(&self.currency).is_some_and(|limits| limits.daily.is_some()) {
            let configured: Vec<&String> = app.config().merchants[&account.merchant].accounts.keys().collect();
            let query = sqlx::query_scalar(sql!("paid_out_in_last_day")).bind(&account.merchant).bind(self.currency);
            query.bind(&account.name).bind(configured).fetch_one(tx).await?
        } else {
            0
        };
        Ok(check_payout_limits(limits, Money::new(self.amount, self.currency), paid_out).map_err(Problem::from)?)
    }
}

async fn read(app: &App, caller: &Caller, key: &str) -> Result<PayoutView, Problem> {
    app.find(sql!("payout_view"), caller, key).await?.ok_or_else(|| Problem::not_found("payout"))
}

/// Pay money out to a bank account
#[utoipa::path(put, path = "/v1/payouts/{key}", tag = "Outgoing money", params(("key" = String, Path)),
    request_body = NewPayout, responses((status = 201, body = PayoutView), (status = 200, body = PayoutView)))]
pub async fn put_payout(
    app: State,
    caller: Caller,
    Name(key): Name,
    Body(new): Body<NewPayout>,
) -> Result<(StatusCode, Json<PayoutView>), Problem> {
    caller.needs(Scope::Payouts)?;
    new.check()?;
    let (request, connected) = (creation::fingerprint_of(&new)?, app.account(&caller, &new.account));
    let status = transact(|| async {
        let mut tx = app.db().begin().await?;
        // Requests that share a daily limit take turns, so each sees what the last one used of it.
        if connected.as_ref().is_ok_and(|connected| {
            connected.account.settings.payout_limits.values().any(|limits| limits.daily.is_some())
        }) {
            sqlx::query(sql!("lock_payout_limit")).bind(&caller.merchant).execute(&mut *tx).await?;
        }
        // A repeat is answered whatever has changed since, or its caller might conclude that it was never made.
        let earlier = sqlx::query_as::<_, PayoutView>(sql!("payout_view")).bind(&caller.merchant).bind(&key);
        if let Some(earlier) = earlier.fetch_optional(&mut *tx).await? {
            return Ok((earlier.request == request)
                .then_some(StatusCode::OK)
                .ok_or_else(|| Problem::changed("payout"))?);
        }
        let connected = connected.clone()?;
        new.check_account(connected)?;
        new.check_limits(&mut tx, &app, &connected.account).await?;
        let payout: Payout = sqlx::query_as(sql!("insert_payout"))
            .bind(&caller.merchant)
            .bind(&key)
            .bind(derived_key("payout", &[&caller.merchant, &key]))
            .bind(connected.account.provider_name())
            .bind(&new.account)
            .bind(new.amount)
            .bind(new.currency)
            .bind(sqlx::types::Json(&new.recipient))
            .bind(&new.narration)
            .bind(&request[..])
            .fetch_one(&mut *tx)
            .await?;
        calls::schedule(&mut tx, &[payout.call_now()]).await?;
        let line = Line::new(
            &caller.merchant,
            payout.subject(),
            "request",
            format!("Asked for payout {key} of {}.", payout.money),
        );
        history::add(&mut tx, &[line.by(&caller.name)]).await?;
        tx.commit().await?;
        Ok(StatusCode::CREATED)
    })
    .await?;
    Ok((status, Json(read(&app, &caller, &key).await?)))
}

/// Read a payout
#[utoipa::path(get, path = "/v1/payouts/{key}", tag = "Outgoing money", params(("key" = String, Path)),
    responses((status = 200, body = PayoutView)))]
pub async fn get_payout(app: State, caller: Caller, Name(key): Name) -> Result<Json<PayoutView>, Problem> {
    caller.needs_any(&[Scope::Read, Scope::Payouts])?;
    Ok(Json(read(&app, &caller, &key).await?))
}
