//! The merchant API. The key decides the merchant, and every creation is a PUT to a name that the caller chose.

mod attempts;
mod auth;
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
pub mod paging;
pub mod payouts;
pub mod problem;
pub mod reconcile;
pub mod refunds;
pub mod settlements;

use std::sync::Arc;

use axum::{Json, Router, routing::get};
use http::StatusCode;
use paidonce_shared::{
    batcher::Batcher,
    config::{Config, Merchant},
    db::{Database, transact},
};
use paidonce_worker::{accounts::Connected, books::Bookkeeper};
use sqlx::{FromRow, postgres::PgRow};
use utoipa::OpenApi;
use utoipa_axum::{router::OpenApiRouter, routes};

pub use self::auth::{Caller, Keys};
use self::problem::Problem;

pub struct App {
    pub keys: Keys,
    pub books: Bookkeeper,
    orders: Batcher<orders::OrderWriter>,
    attempts: Batcher<attempts::AttemptWriter>,
}

pub type State = axum::extract::State<Arc<App>>;

impl App {
    pub fn new(keys: Keys, books: Bookkeeper) -> Self {
        let orders = Batcher::start(orders::OrderWriter { db: books.context.db.clone() });
        let attempts = Batcher::start(attempts::AttemptWriter {
            context: books.context.clone(),
            publisher: books.publisher.clone(),
        });
        Self { keys, books, orders, attempts }
    }

    pub fn db(&self) -> &Database {
        &self.books.context.db
    }

    pub fn config(&self) -> &Config {
        &self.books.context.config
    }

    pub fn merchant(&self, caller: &Caller) -> &Merchant {
        &self.config().merchants[&caller.merchant]
    }

    fn account(&self, caller: &Caller, name: &str) -> Result<&Connected, Problem> {
        self.books
            .accounts
            .named(&caller.merchant, name)
            .ok_or_else(|| Problem::not_one_of("account", self.merchant(caller).accounts.keys()))
    }

    /// One of the caller's rows, by a query that takes the merchant and a name.
    async fn find<Row>(&self, query: &'static str, caller: &Caller, name: &str) -> anyhow::Result<Option<Row>>
    where
        Row: for<'r> FromRow<'r, PgRow> + Send + Unpin,
    {
        transact(|| async {
            let mut tx = self.db().begin().await?;
            Ok(sqlx::query_as(query).bind(&caller.merchant).bind(name).fetch_optional(&mut *tx).await?)
        })
        .await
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
        .with_state(app)
}
