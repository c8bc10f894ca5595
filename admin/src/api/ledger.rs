//! The books for a period: balances, the settlement report and the export.

use axum::{Json, response::Response};
use paidonce_shared::config::Scope;

use super::input::Query;
use crate::{
    app::State,
    auth::Caller,
    problem::Problem,
    reports::{
        balances::Balances,
        export::{Export, Formatted},
        period::Dates,
        statement::Statement,
    },
};

/// List each ledger account's balance
///
/// With no period, the sums cover all time.
#[utoipa::path(get, path = "/v1/ledger/balances", tag = "Books", params(Dates),
    responses((status = 200, body = Balances)))]
pub async fn list_balances(app: State, caller: Caller, Query(dates): Query<Dates>) -> Result<Json<Balances>, Problem> {
    caller.needs(Scope::Read)?;
    let period = dates.in_zone(&app.merchant(&caller).time_zone)?;
    Ok(Json(Balances::read(app.db(), &caller.merchant, &period).await?))
}

/// Report what each provider holds, fees, and unsettled and held money by age
///
/// With no period, it covers this month.
#[utoipa::path(get, path = "/v1/reports/settlement", tag = "Books", params(Dates),
    responses((status = 200, body = Statement)))]
pub async fn get_report(app: State, caller: Caller, Query(dates): Query<Dates>) -> Result<Json<Statement>, Problem> {
    caller.needs(Scope::Read)?;
    let period = dates.or_this_month().in_zone(&app.merchant(&caller).time_zone)?;
    Ok(Json(Statement::read(app.db(), &caller.merchant, &period).await?))
}

/// Export the ledger's entries
///
/// One line for each entry, streamed. A closed period gives the same bytes every time.
#[utoipa::path(get, path = "/v1/ledger/export", tag = "Books", params(Dates, Formatted),
    responses((status = 200, content((String = "text/csv"), (String = "application/jsonl")), headers(
        ("paidonce-entries" = i64, description = "A file with fewer entries than this was cut short"),
        ("paidonce-closed" = bool, description = "Whether the period can no longer change"),
    ))))]
pub async fn export_ledger(
    app: State,
    caller: Caller,
    Query(dates): Query<Dates>,
    Query(Formatted { format }): Query<Formatted>,
) -> Result<Response, Problem> {
    caller.needs(Scope::Triage)?;
    let period = dates.in_zone(&app.merchant(&caller).time_zone)?;
    Ok(Export { db: app.db().clone(), merchant: caller.merchant.clone(), period, format }.respond().await?)
}
