//! What needs a person.

use axum::Json;

use super::input::{Body, Id, Query};
use crate::{
    app::State,
    auth::Caller,
    paging::{List, Paging},
    problem::Problem,
    triage::{
        clock::Clock,
        exceptions::{self, ExceptionFilter, ExceptionView},
        resolve::{Resolution, resolve},
    },
};

/// List exceptions, oldest first
#[utoipa::path(get, path = "/v1/exceptions", tag = "Triage", params(ExceptionFilter, Paging),
    responses((status = 200, body = List<ExceptionView>)))]
pub async fn list_exceptions(
    app: State,
    caller: Caller,
    Query(filter): Query<ExceptionFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<ExceptionView>>, Problem> {
    let clock = Clock::of(&app, &caller);
    Ok(Json(exceptions::list(&app, &caller, filter, &paging).await?.map(|exception| exception.view(&clock))))
}

/// Read an exception
#[utoipa::path(get, path = "/v1/exceptions/{id}", tag = "Triage", params(("id" = i64, Path)),
    responses((status = 200, body = ExceptionView)))]
pub async fn get_exception(app: State, caller: Caller, Id(id): Id) -> Result<Json<ExceptionView>, Problem> {
    Ok(Json(exceptions::show(&app, &caller, id).await?.view(&Clock::of(&app, &caller))))
}

/// Resolve an exception
///
/// The same action again is answered 200 and does nothing. Any other that it no longer takes is a 409.
#[utoipa::path(post, path = "/v1/exceptions/{id}/resolve", tag = "Triage", params(("id" = i64, Path)),
    request_body = Resolution, responses((status = 200, body = ExceptionView)))]
pub async fn resolve_exception(
    app: State,
    caller: Caller,
    Id(id): Id,
    Body(resolution): Body<Resolution>,
) -> Result<Json<ExceptionView>, Problem> {
    Ok(Json(resolve(&app, &caller, id, &resolution).await?.view(&Clock::of(&app, &caller))))
}
