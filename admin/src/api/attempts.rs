//! Saves attempts, opens their checkouts, and looks them up on request.

use axum::Json;
use http::StatusCode;
use paidonce_shared::{
    batcher::Writer,
    config::Scope,
    db::{Trouble, column},
    errors::describe,
    money::{Currency, Money},
    queue::{Publisher, WorkKind, enqueue, enqueue_after},
    records::orders::OrderState,
    role::Context,
    sql,
};
use paidonce_worker::{
    accounts::Connected,
    providers::{CheckoutRequest, Instructions},
    rules::AttemptState,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Writing,
    creation::{self, Outcome, Put},
    input::{Body, Name},
};
use crate::{
    app::{App, State},
    auth::Caller,
    checks::check_text,
    problem::Problem,
};

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAttempt {
    order: String,
    account: String,
    /// Also asks the provider for payment instructions.
    checkout: Option<NewCheckout>,
}

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewCheckout {
    /// Where the provider sends the payer afterwards.
    return_url: String,
}

#[derive(Serialize, ToSchema, sqlx::FromRow)]
pub struct AttemptView {
    #[serde(skip)]
    id: i64,
    reference: String,
    order: String,
    account: String,
    state: AttemptState,
    #[sqlx(json(nullable))]
    checkout: Option<Instructions>,
    /// After a check: why the provider gave no clear answer, if it did not.
    #[sqlx(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    lookup_error: Option<String>,
}

impl AttemptView {
    async fn read(app: &App, caller: &Caller, reference: &str) -> Result<Self, Problem> {
        app.find(sql!("attempt_view"), caller, reference).await?.ok_or_else(|| Problem::not_found("attempt"))
    }
}

pub struct AttemptRow {
    order: String,
    account: String,
    provider: String,
}

pub struct AttemptWriter {
    pub context: Context,
    pub publisher: Publisher,
}

impl Writer for AttemptWriter {
    type Item = Put<AttemptRow>;
    type Answer = Outcome;

    async fn write(&self, puts: &[Put<AttemptRow>]) -> anyhow::Result<Vec<Outcome>> {
        let (new, timing) = (creation::distinct(puts), &self.context.config.timing);
        let mut tx = self.context.db.begin().await?;
        let inserted: Vec<(String, String, i64)> = sqlx::query_as(sql!("insert_attempts"))
            .bind(column(&new, |put| &put.merchant))
            .bind(column(&new, |put| &put.name))
            .bind(column(&new, |put| &put.body.account))
            .bind(column(&new, |put| &put.body.provider))
            .bind(column(&new, |put| &put.request[..]))
            .bind(column(&new, |put| &put.body.order))
            .fetch_all(&mut *tx)
            .await?;
        let outcomes = creation::outcomes(&mut tx, puts, &inserted, sql!("attempt_requests")).await?;
        let ids = column(&inserted, |(_, _, id)| *id);
        enqueue_after(&mut tx, timing.lookup_after.wait(0).unwrap_or_default(), WorkKind::Review, &ids).await?;
        let tickets = enqueue(&mut tx, timing, WorkKind::Attempt, &ids).await?;
        tx.commit().await?;
        self.publisher.publish(tickets);
        Ok(outcomes)
    }
}

/// Save an attempt to pay an order
///
/// The reference is the one that the provider will report. Repeating the call never opens a second checkout.
#[utoipa::path(put, path = "/v1/attempts/{reference}", tag = "Orders", params(("reference" = String, Path)),
    request_body = NewAttempt, responses((status = 201, body = AttemptView), (status = 200, body = AttemptView)))]
pub async fn put_attempt(
    app: State,
    writers: Writing,
    caller: Caller,
    Name(reference): Name,
    Body(attempt): Body<NewAttempt>,
) -> Result<(StatusCode, Json<AttemptView>), Problem> {
    caller.needs(Scope::Orders)?;
    check_text("order", &attempt.order)?;
    let connected = app.account(&caller, &attempt.account)?;
    if let Some(prefix) =
        connected.account.settings.reference_prefix.as_ref().filter(|_| !connected.account.owns(&reference))
    {
        return Err(Problem::invalid(
            "reference",
            format_args!("must start with this account's reference_prefix, {prefix}"),
        ));
    }
    let request = creation::fingerprint_of(&attempt)?;
    let NewAttempt { order, account, checkout } = attempt;
    if let Some(checkout) = &checkout {
        check_checkout(&app, &caller, connected, &reference, &order, &checkout.return_url).await?;
    }
    let body = AttemptRow {
        order: order.clone(),
        account: account.clone(),
        provider: connected.account.provider_name().into(),
    };
    let (status, mut view) = match writers
        .attempts
        .submit(Put { merchant: caller.merchant.clone(), name: reference.clone(), request, body })
        .await?
    {
        Outcome::Created(id) => {
            let state = AttemptState::Pending;
            (
                StatusCode::CREATED,
                AttemptView { id, reference, order, account, state, checkout: None, lookup_error: None },
            )
        }
        Outcome::Repeated(_) => (StatusCode::OK, AttemptView::read(&app, &caller, &reference).await?),
        Outcome::Changed => return Err(Problem::changed("attempt")),
        Outcome::Orphaned => return Err(Problem::not_found("order").about("order")),
    };
    if let Some(NewCheckout { return_url }) = checkout {
        // In its own task, so that the provider's answer is stored even if our caller hangs up.
        let opening = tokio::spawn(async move { app.books.checkout(view.id, &return_url).await });
        view.checkout = Some(opening.await.map_err(anyhow::Error::from).flatten()?);
    }
    Ok((status, Json(view)))
}

async fn check_checkout(
    app: &App,
    caller: &Caller,
    connected: &Connected,
    reference: &str,
    order: &str,
    return_url: &str,
) -> Result<(), Problem> {
    const LONGEST_URL: usize = 2048;
    if connected.adapter.abilities().checkout.is_none() {
        return Err(Problem::invalid(
            "checkout",
            "this account's provider has no checkout: start the payment yourself",
        ));
    }
    let is_url = return_url.len() <= LONGEST_URL && url::Url::parse(return_url).is_ok();
    is_url.ok_or_else(|| {
        Problem::invalid("checkout.return_url", format_args!("must be a full URL of at most {LONGEST_URL} bytes"))
    })?;
    let saved: Option<(i64, Currency, OrderState, Option<String>)> =
        app.find(sql!("order_for_checkout"), caller, order).await?;
    let (amount, currency, state, email) = saved.ok_or_else(|| Problem::not_found("order").about("order"))?;
    if state != OrderState::Open {
        let earlier: Option<AttemptView> = app.find(sql!("attempt_view"), caller, reference).await?;
        let is_repeat = earlier.is_some_and(|attempt| attempt.checkout.is_some());
        return is_repeat
            .ok_or_else(|| Problem::conflict("the order is no longer open, so no checkout is made for it"));
    }
    let request = CheckoutRequest::for_attempt(
        &caller.merchant,
        reference,
        order.into(),
        Money::new(amount, currency),
        email,
        return_url,
    );
    connected.adapter.check_checkout(&request).map_err(|cause| Problem::invalid("checkout", cause))
}

/// Read an attempt
#[utoipa::path(get, path = "/v1/attempts/{reference}", tag = "Orders", params(("reference" = String, Path)),
    responses((status = 200, body = AttemptView)))]
pub async fn get_attempt(app: State, caller: Caller, Name(reference): Name) -> Result<Json<AttemptView>, Problem> {
    caller.needs(Scope::Read)?;
    Ok(Json(AttemptView::read(&app, &caller, &reference).await?))
}

/// Look an attempt up at its provider now
///
/// For a return page. If the provider gives no clear answer, the attempt is unchanged and `lookup_error` says why.
#[utoipa::path(post, path = "/v1/attempts/{reference}/check", tag = "Orders", params(("reference" = String, Path)),
    responses((status = 200, body = AttemptView)))]
pub async fn check_attempt(app: State, caller: Caller, Name(reference): Name) -> Result<Json<AttemptView>, Problem> {
    caller.needs_any(&[Scope::Orders, Scope::Triage])?;
    let lookup_error = match app.books.check_attempt(AttemptView::read(&app, &caller, &reference).await?.id).await {
        Ok(()) => None,
        Err(error) if Trouble::of(&error) == Trouble::Fault => Some(describe(&error)),
        Err(error) => return Err(error.into()),
    };
    Ok(Json(AttemptView { lookup_error, ..AttemptView::read(&app, &caller, &reference).await? }))
}
