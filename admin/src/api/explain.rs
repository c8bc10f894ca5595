//! Finds a payment, and says what happened to it.

use axum::{
    Json,
    extract::{Path, rejection::PathRejection},
};
use serde::Deserialize;

use super::input::{Id, Query};
use crate::{
    app::State,
    auth::Caller,
    paging::List,
    problem::Problem,
    triage::{
        callbacks::{self, StoredCallback},
        explain::{Explanation, explain},
        search::{Match, search},
    },
};

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Asking {
    pub q: String,
}

/// Explain an order, reference, provider id, payout or refund key, or a customer's email or id
#[utoipa::path(get, path = "/v1/explain/{query}", tag = "Triage", params(("query" = String, Path)),
    responses((status = 200, body = Explanation)))]
pub async fn explain_path(
    app: State,
    caller: Caller,
    parts: Result<Path<Vec<String>>, PathRejection>,
) -> Result<Json<Explanation>, Problem> {
    // A name such as INV/2027/1 may come with its slashes unescaped.
    let Path(parts) = parts.map_err(|_| Problem::invalid("query", "is not UTF-8"))?;
    Ok(Json(explain(&app, &caller, &parts.join("/")).await?))
}

/// Explain a name that a path cannot carry, or that should stay out of one
#[utoipa::path(get, path = "/v1/explain", tag = "Triage", params(Asking), responses((status = 200, body = Explanation)))]
pub async fn explain_query(
    app: State,
    caller: Caller,
    Query(asking): Query<Asking>,
) -> Result<Json<Explanation>, Problem> {
    Ok(Json(explain(&app, &caller, &asking.q).await?))
}

/// Find up to 20 names that begin with some text
#[utoipa::path(get, path = "/v1/search", tag = "Triage", params(Asking), responses((status = 200, body = List<Match>)))]
pub async fn search_names(
    app: State,
    caller: Caller,
    Query(asking): Query<Asking>,
) -> Result<Json<List<Match>>, Problem> {
    Ok(Json(List::whole(search(&app, &caller, &asking.q).await?)))
}

/// Read a stored callback that a timeline names
#[utoipa::path(get, path = "/v1/callbacks/{id}", tag = "Triage", params(("id" = i64, Path)),
    responses((status = 200, body = StoredCallback)))]
pub async fn get_callback(app: State, caller: Caller, Id(id): Id) -> Result<Json<StoredCallback>, Problem> {
    Ok(Json(callbacks::show(&app, &caller, id).await?))
}
