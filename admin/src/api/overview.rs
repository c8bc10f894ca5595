//! How things stand, and who has done what.

use axum::Json;

use super::input::Query;
use crate::{
    app::State,
    auth::Caller,
    outgoing::PayoutView,
    paging::{List, Paging},
    problem::Problem,
    triage::{
        overview::{Charting, Overview, Span, Unfulfilled, overview, unfulfilled},
        payouts::{self, PayoutFilter},
        trail::{self, Deed, TrailFilter},
    },
};

/// See whether anything needs a person
#[utoipa::path(get, path = "/v1/overview", tag = "Triage", params(Charting), responses((status = 200, body = Overview)))]
pub async fn get_overview(
    app: State,
    caller: Caller,
    Query(chart): Query<Charting>,
) -> Result<Json<Overview>, Problem> {
    Ok(Json(overview(&app, &caller, chart.span.unwrap_or(Span::Day)).await?))
}

/// List up to 500 paid orders whose fulfilment is stuck or late
#[utoipa::path(get, path = "/v1/unfulfilled", tag = "Triage", responses((status = 200, body = List<Unfulfilled>)))]
pub async fn list_unfulfilled(app: State, caller: Caller) -> Result<Json<List<Unfulfilled>>, Problem> {
    Ok(Json(List::whole(unfulfilled(&app, &caller).await?)))
}

/// List payouts, newest first
#[utoipa::path(get, path = "/v1/payouts", tag = "Outgoing money", params(PayoutFilter, Paging),
    responses((status = 200, body = List<PayoutView>)))]
pub async fn list_payouts(
    app: State,
    caller: Caller,
    Query(filter): Query<PayoutFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<PayoutView>>, Problem> {
    Ok(Json(payouts::list(&app, &caller, filter, &paging).await?))
}

/// List who did what, when and why, newest first
#[utoipa::path(get, path = "/v1/audit-trail", tag = "Triage", params(TrailFilter, Paging),
    responses((status = 200, body = List<Deed>)))]
pub async fn list_audit_trail(
    app: State,
    caller: Caller,
    Query(filter): Query<TrailFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Deed>>, Problem> {
    Ok(Json(trail::list(&app, &caller, &filter, &paging).await?))
}
