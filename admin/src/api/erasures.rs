//! Erases a customer's details. They come in a body, never in a path, which proxies log.

use axum::Json;
use paidonce_shared::config::Scope;
use paidonce_worker::retention::{Customer, Erased};
use serde::{Deserialize, Serialize};

use super::input::Body;
use crate::{app::State, auth::Caller, checks::check_text, problem::Problem};

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Erasure {
    pub customer: Customer,
    /// Says what would be erased, and changes nothing.
    #[serde(default)]
    pub dry_run: bool,
}

fn check(Customer { id, email, orders, bank_account }: &Customer) -> Result<(), Problem> {
    let mut given: Vec<(&str, &String)> = orders.iter().map(|order| ("orders", order)).collect();
    given.extend(id.iter().map(|id| ("id", id)).chain(email.iter().map(|email| ("email", email))));
    if let Some(account) = bank_account {
        given.extend([
            ("bank_account.bank_code", &account.bank_code),
            ("bank_account.account_number", &account.account_number),
        ]);
    }
    (!given.is_empty())
        .ok_or_else(|| Problem::invalid("customer", "needs an id, an email, orders or a bank_account"))?;
    // Payloads are searched for it, and a word such as `success` would find everybody's.
    email.iter().all(|email| email.contains('@')).ok_or_else(|| Problem::invalid("customer.email", "has no @"))?;
    given.into_iter().try_for_each(|(field, text)| check_text(format_args!("customer.{field}"), text))
}

/// Erase a customer's details
///
/// The figures stay. What is still open is listed in `kept`: ask again once it is closed.
#[utoipa::path(post, path = "/v1/erasures", tag = "Retention", request_body = Erasure,
    responses((status = 200, body = Erased)))]
pub async fn erase_customer(app: State, caller: Caller, Body(erasure): Body<Erasure>) -> Result<Json<Erased>, Problem> {
    caller.needs(Scope::Triage)?;
    check(&erasure.customer)?;
    // In its own task, so that it finishes even if a proxy gives up waiting.
    let erasing = tokio::spawn(async move {
        app.books.erase(&caller.merchant, &caller.name, &erasure.customer, erasure.dry_run).await
    });
    Ok(Json(erasing.await.map_err(anyhow::Error::from).flatten()?))
}
