//! The hosted page that a checkout's link opens, with one button to pay and one to be declined.

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};

use super::wire::major_text;
use super::{Account, Id, Pay, Payment, PaymentStatus};

pub fn router() -> Router<Account> {
    Router::new()
        .route("/pay/{id}", get(show))
        .route("/pay/{id}/approve", post(approve))
        .route("/pay/{id}/decline", post(decline))
}

async fn show(State(account): State<Account>, Path(id): Path<Id>) -> Result<Html<String>, StatusCode> {
    let payment = checkout(&account, id)?;
    let buttons = format!(
        r#"<form method="post"><button formaction="/pay/{id}/approve">Pay</button>
<button formaction="/pay/{id}/decline">Be declined</button></form>"#
    );
    let outcome = match payment.status {
        _ if is_paid(&account, &payment) => "<p><strong>Paid.</strong></p>".to_owned(),
        PaymentStatus::Failed => format!("<p><strong>Declined.</strong> You can try again.</p>{buttons}"),
        _ => buttons,
    };
    Ok(Html(format!(
        r#"<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Simulated {provider}</title>
<style>body {{ font: 1.1rem system-ui; max-width: 28rem; margin: 4rem auto; padding: 0 1rem }}
button {{ font: inherit; padding: .5rem 1.5rem }}</style>
<main><p>Simulated {provider}. No real money moves.</p><h1>{currency} {amount}</h1>
<p>Reference <code>{reference}</code></p>{outcome}</main></html>"#,
        provider = account.provider(),
        currency = escaped(&payment.currency),
        amount = major_text(payment.asked(), &payment.currency),
        reference = escaped(&payment.reference),
    )))
}

async fn approve(State(account): State<Account>, Path(id): Path<Id>) -> Result<Response, StatusCode> {
    let payment = checkout(&account, id)?;
    if !is_paid(&account, &payment) {
        account.pay(in_full(&payment));
    }
    let return_url = payment.checkout.and_then(|checkout| url::Url::parse(&checkout.return_url?).ok());
    Ok(Redirect::to(&return_url.map_or_else(|| format!("/pay/{id}"), String::from)).into_response())
}

async fn decline(State(account): State<Account>, Path(id): Path<Id>) -> Result<Redirect, StatusCode> {
    let payment = checkout(&account, id)?;
    if !is_paid(&account, &payment) {
        account.decline(in_full(&payment));
    }
    Ok(Redirect::to(&format!("/pay/{id}")))
}

fn checkout(account: &Account, id: Id) -> Result<Payment, StatusCode> {
    let payment = account.read(|book| book.payments.get(&id).cloned());
    payment.filter(|payment| payment.checkout.is_some()).ok_or(StatusCode::NOT_FOUND)
}

/// By reference, because some providers give the try after a decline a record of its own.
fn is_paid(account: &Account, payment: &Payment) -> bool {
    account.read(|book| book.payments_for(&payment.reference).any(|payment| payment.paid_at.is_some()))
}

fn in_full(payment: &Payment) -> Pay {
    Pay::new(&payment.reference, payment.asked(), &payment.currency)
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
