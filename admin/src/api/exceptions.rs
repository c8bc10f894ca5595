//! What needs a person.

use axum::Json;
use paidonce_shared::{config::Scope, db::transact, money::Currency, records::exceptions::ExceptionKind, sql, words};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use super::{
    Caller, Problem, State,
    input::Query,
    paging::{List, Paging},
};

words! {
    pub enum ExceptionState { Open, Resolved }
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// `open` by default.
    #[param(inline)]
    state: Option<ExceptionState>,
    #[param(inline)]
    kind: Option<ExceptionKind>,
}

#[derive(Serialize, utoipa::ToSchema, sqlx::FromRow)]
pub struct ExceptionView {
    id: i64,
    kind: ExceptionKind,
    state: ExceptionState,
    reference: Option<String>,
    amount: Option<i64>,
    currency: Option<Currency>,
    detail: String,
    resolution: Option<String>,
    #[serde(with = "time::serde::rfc3339")]
    opened_at: OffsetDateTime,
}

/// List exceptions, oldest first
#[utoipa::path(get, path = "/v1/exceptions", tag = "Triage", params(Filter, Paging),
    responses((status = 200, body = List<ExceptionView>)))]
pub async fn list_exceptions(
    app: State,
    caller: Caller,
    Query(filter): Query<Filter>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<ExceptionView>>, Problem> {
    caller.needs(Scope::Read)?;
    let (state, rows) = (filter.state.unwrap_or(ExceptionState::Open), paging.rows_to_read()?);
    let exceptions: Vec<ExceptionView> = transact(|| async {
        let mut tx = app.db().begin().await?;
        let query = sqlx::query_as(sql!("list_exceptions")).bind(&caller.merchant).bind(state);
        Ok(query.bind(paging.after()).bind(rows).bind(filter.kind).fetch_all(&mut *tx).await?)
    })
    .await?;
    Ok(Json(paging.page(exceptions, |exception| exception.id)))
}
