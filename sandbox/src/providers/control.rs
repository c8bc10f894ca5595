//! The actions and faults over HTTP, for trying a shop with curl. It has no authentication, and listens on loopback.

use std::collections::BTreeMap;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::*;

/// Enough to find an id by eye, however long the history is.
const ROWS_SHOWN: usize = 100;
/// Fifteen digits: the most that a JSON number in major units carries exactly.
const LARGEST_AMOUNT: i64 = 999_999_999_999_999;

pub fn router() -> Router<Account> {
    Router::new()
        .route("/book", get(book))
        .route("/payments", post(async |State(account): State<Account>, Json(pay)| payer(&account, pay, Account::pay)))
        .route(
            "/declines",
            post(async |State(account): State<Account>, Json(pay)| payer(&account, pay, Account::decline)),
        )
        .route("/refunds", post(refund))
        .route("/disputes", post(dispute))
        .route("/settlements", post(settle))
        .route("/{kind}/{id}/{action}", post(advance))
        .route("/faults", post(inject).delete(clear_faults))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PartOfPayment {
    payment: Id,
    amount: i64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Batch {
    currency: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Injection {
    api: Option<Fault>,
    call: Option<Call>,
    callback: Option<CallbackFault>,
    times: Option<Times>,
    seed: Option<u64>,
}

async fn book(State(account): State<Account>) -> Json<Value> {
    fn newest<T: Serialize>(records: &BTreeMap<Id, T>) -> Vec<&T> {
        records.values().rev().take(ROWS_SHOWN).collect()
    }
    Json(account.read(|book| {
        json!({
            "provider": account.provider(),
            "supports": account.supports(),
            "payments": newest(&book.payments),
            "refunds": newest(&book.refunds),
            "disputes": newest(&book.disputes),
            "transfers": newest(&book.transfers),
            "settlements": newest(&book.settlements),
            "calls": book.calls,
        })
    }))
}

fn payer(account: &Account, pay: Pay, act: fn(&Account, Pay) -> Event) -> Response {
    if !(1..=LARGEST_AMOUNT).contains(&pay.amount) || !(0..=pay.amount).contains(&pay.fee) {
        let message = format!("amount must be from 1 to {LARGEST_AMOUNT}, and fee from 0 to the amount");
        return error(StatusCode::UNPROCESSABLE_ENTITY, &message);
    }
    outcome(Ok(act(account, pay)))
}

async fn refund(State(account): State<Account>, Json(part): Json<PartOfPayment>) -> Response {
    outcome(account.refund_in_dashboard(part.payment, part.amount))
}

async fn dispute(State(account): State<Account>, Json(part): Json<PartOfPayment>) -> Response {
    outcome(account.open_dispute(part.payment, part.amount))
}

async fn settle(State(account): State<Account>, Json(batch): Json<Batch>) -> Response {
    outcome(account.settle(&batch.currency))
}

async fn advance(State(account): State<Account>, Path((kind, id, action)): Path<(String, Id, String)>) -> Response {
    outcome(match (kind.as_str(), action.as_str()) {
        ("payments", "reverse") => account.reverse_payment(id),
        ("refunds", "complete") => account.complete_refund(id),
        ("refunds", "fail") => account.fail_refund(id),
        ("disputes", "win") => account.win_dispute(id),
        ("disputes", "lose") => account.lose_dispute(id),
        ("transfers", "complete") => account.complete_transfer(id),
        ("transfers", "fail") => account.fail_transfer(id),
        ("transfers", "reverse") => account.reverse_transfer(id),
        ("payments" | "refunds" | "disputes" | "transfers" | "settlements", "resend") => account.announce_again(id),
        _ => Err(Refusal::NoSuch("action")),
    })
}

async fn inject(State(account): State<Account>, Json(injection): Json<Injection>) -> Response {
    let times = injection.times.unwrap_or(Times::ONCE);
    match (injection.api, injection.call, injection.callback) {
        (Some(fault), call, None) => account.inject(call, fault, times),
        (None, None, Some(fault)) => account.inject_into_callbacks(fault, times),
        _ => return error(StatusCode::UNPROCESSABLE_ENTITY, "give either api (and perhaps call), or callback"),
    }
    if let Some(seed) = injection.seed {
        account.seed_faults(seed);
    }
    StatusCode::NO_CONTENT.into_response()
}

async fn clear_faults(State(account): State<Account>) -> StatusCode {
    account.clear_faults();
    StatusCode::NO_CONTENT
}

fn outcome(outcome: Result<Event, Refusal>) -> Response {
    match outcome {
        Ok(event) => Json(json!({"id": event.id, "callbacks": event.callbacks.len()})).into_response(),
        Err(refusal @ Refusal::NoSuch(_)) => error(StatusCode::NOT_FOUND, &refusal.to_string()),
        Err(refusal) => error(StatusCode::CONFLICT, &refusal.to_string()),
    }
}

fn error(status: StatusCode, message: &str) -> Response {
    (status, Json(json!({"error": message}))).into_response()
}
