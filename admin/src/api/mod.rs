//! The merchant API. The key decides the merchant, and every creation is a PUT to a name that the caller chose.

mod attempts;
mod creation;
mod dead_letters;
mod description;
mod entitlements;
pub mod erasures;
mod exceptions;
pub mod explain;
pub mod input;
pub mod ledger;
mod order_view;
mod orders;
pub mod outgoing;
mod overview;
mod payouts;
pub mod reconcile;
mod refunds;
pub mod settlements;

use std::sync::Arc;

use axum::{Json, Router, extract::FromRef, routing::get};
use http::StatusCode;
use paidonce_shared::batcher::Batcher;
use paidonce_worker::books::Bookkeeper;
use utoipa::OpenApi;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{app::App, problem::Problem};

/// Saves the orders and attempts of concurrent requests together.
pub struct Writers {
    orders: Batcher<orders::OrderWriter>,
    attempts: Batcher<attempts::AttemptWriter>,
}

impl Writers {
    fn start(Bookkeeper { context, publisher, .. }: &Bookkeeper) -> Self {
        Self {
            orders: Batcher::start(orders::OrderWriter { db: context.db.clone() }),
            attempts: Batcher::start(attempts::AttemptWriter {
                context: context.clone(),
                publisher: publisher.clone(),
            }),
        }
    }
}

type Writing = axum::extract::State<Arc<Writers>>;

/// A handler takes whichever parts it needs.
#[derive(Clone)]
struct RouterState {
    app: Arc<App>,
    writers: Arc<Writers>,
}

impl FromRef<RouterState> for Arc<App> {
    fn from_ref(state: &RouterState) -> Self {
        state.app.clone()
    }
}

impl FromRef<RouterState> for Arc<Writers> {
    fn from_ref(state: &RouterState) -> Self {
        state.writers.clone()
    }
}

pub fn router(app: Arc<App>) -> Router {
    let (router, generated) = OpenApiRouter::with_openapi(description::Description::openapi())
        .routes(routes!(orders::put_order, order_view::get_order))
        .routes(routes!(orders::cancel_order))
        .routes(routes!(attempts::put_attempt, attempts::get_attempt))
        .routes(routes!(attempts::check_attempt))
        .routes(routes!(entitlements::list_entitlements))
        .routes(routes!(refunds::put_refund, refunds::get_refund))
        .routes(routes!(payouts::put_payout, payouts::get_payout))
        .routes(routes!(outgoing::get_outgoing))
        .routes(routes!(outgoing::pause_outgoing))
        .routes(routes!(outgoing::resume_outgoing))
        .routes(routes!(exceptions::list_exceptions))
        .routes(routes!(exceptions::get_exception))
        .routes(routes!(exceptions::resolve_exception))
        .routes(routes!(dead_letters::list_dead_letters))
        .routes(routes!(dead_letters::list_causes))
        .routes(routes!(dead_letters::get_dead_letter))
        .routes(routes!(dead_letters::replay))
        .routes(routes!(dead_letters::discard))
        .routes(routes!(explain::explain_path))
        .routes(routes!(explain::explain_query))
        .routes(routes!(explain::search_names))
        .routes(routes!(explain::get_callback))
        .routes(routes!(overview::get_overview))
        .routes(routes!(overview::list_unfulfilled))
        .routes(routes!(overview::list_payouts))
        .routes(routes!(overview::list_audit_trail))
        .routes(routes!(ledger::list_balances))
        .routes(routes!(ledger::export_ledger))
        .routes(routes!(ledger::get_report))
        .routes(routes!(erasures::erase_customer))
        .routes(routes!(reconcile::list_accounts))
        .routes(routes!(reconcile::reconcile))
        .routes(routes!(settlements::list_settlements))
        .routes(routes!(settlements::import_settlement))
        .split_for_parts();
    let description = Arc::new(description::complete(generated));
    router
        .route("/v1/explain/{query}/{*rest}", get(explain::explain_path))
        .route("/openapi.json", get(async move || Json(description)))
        .fallback(async || Problem::not_found("path"))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this path does not take this method")
        })
        .with_state(RouterState { writers: Arc::new(Writers::start(&app.books)), app })
}
