//! Sweeps a period on request, one page per call, so that the caller can show progress and stop at any point.

use axum::Json;
use paidonce_shared::config::Scope;
use paidonce_worker::{outside::SweptPage, providers::Period};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use tokio::time::Instant;
use utoipa::ToSchema;

use super::input::Body;
use crate::{app::State, auth::Caller, paging::List, problem::Problem};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AccountView {
    pub name: String,
    pub provider: String,
    /// Whether its payments can be looked up and swept.
    pub lookup: bool,
    pub checkout: bool,
    pub refunds: bool,
    pub payouts: bool,
}

/// List the provider accounts, and what each can do
#[utoipa::path(get, path = "/v1/accounts", tag = "Books", responses((status = 200, body = List<AccountView>)))]
pub async fn list_accounts(app: State, caller: Caller) -> Result<Json<List<AccountView>>, Problem> {
    caller.needs(Scope::Read)?;
    let accounts = app.merchant(&caller).accounts.iter().map(|(name, settings)| {
        let can = app.account(&caller, name)?.adapter.abilities();
        Ok(AccountView {
            name: name.clone(),
            provider: settings.provider_name().into(),
            lookup: can.lookup,
            checkout: can.checkout.is_some(),
            refunds: can.refunds.is_some(),
            payouts: can.payouts.is_some() && settings.payouts,
        })
    });
    Ok(Json(List::whole(accounts.collect::<Result<_, Problem>>()?)))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Sweep {
    pub account: String,
    #[serde(with = "time::serde::rfc3339")]
    pub from: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339")]
    pub to: OffsetDateTime,
    /// The last answer's `next`.
    pub cursor: Option<String>,
}

/// Sweep one page of a provider's payments
///
/// Repeat with `cursor` set to `next` until that is null. Sweeping again changes nothing more.
#[utoipa::path(post, path = "/v1/reconcile", tag = "Books", request_body = Sweep, responses((status = 200, body = SweptPage)))]
pub async fn reconcile(app: State, caller: Caller, Body(sweep): Body<Sweep>) -> Result<Json<SweptPage>, Problem> {
    caller.needs(Scope::Triage)?;
    let connected = app.account(&caller, &sweep.account)?;
    connected
        .adapter
        .abilities()
        .lookup
        .ok_or_else(|| Problem::invalid("account", "its provider has no list of payments"))?;
    (sweep.from < sweep.to).ok_or_else(|| Problem::invalid("to", "must be after from"))?;
    let (period, deadline) =
        (Period { from: sweep.from, to: sweep.to }, Instant::now() + app.config().timing.provider_timeout);
    Ok(Json(app.books.sweep_page(connected, period, sweep.cursor.as_deref(), deadline).await?))
}
