//! The stop switch of payouts and refunds.

use axum::Json;
use paidonce_shared::{
    config::Scope,
    db::transact,
    records::{
        Subject, SubjectKind,
        history::{self, Line},
    },
    sql,
};
use serde::{Deserialize, Serialize};

use super::input::Body;
use crate::{
    app::{App, State},
    auth::Caller,
    checks::check_reason,
    outgoing::is_paused,
    problem::Problem,
};

#[derive(Serialize, utoipa::ToSchema)]
pub struct Switch {
    paused: bool,
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Why {
    reason: String,
}

/// See whether outgoing money is paused
#[utoipa::path(get, path = "/v1/outgoing", tag = "Outgoing money", responses((status = 200, body = Switch)))]
pub async fn get_outgoing(app: State, caller: Caller) -> Result<Json<Switch>, Problem> {
    caller.needs(Scope::Read)?;
    Ok(Json(Switch { paused: is_paused(&app, &caller).await? }))
}

/// Pause all payouts and refunds
///
/// No send begins after this answers. New requests are saved and wait, and those already sent are still followed.
#[utoipa::path(post, path = "/v1/outgoing/pause", tag = "Outgoing money", request_body = Why,
    responses((status = 200, body = Switch)))]
pub async fn pause_outgoing(app: State, caller: Caller, Body(why): Body<Why>) -> Result<Json<Switch>, Problem> {
    caller.needs_any(&[Scope::Triage, Scope::Payouts, Scope::Refunds])?;
    switch(&app, &caller, true, &why.reason).await
}

/// Resume payouts and refunds
#[utoipa::path(post, path = "/v1/outgoing/resume", tag = "Outgoing money", request_body = Why,
    responses((status = 200, body = Switch)))]
pub async fn resume_outgoing(app: State, caller: Caller, Body(why): Body<Why>) -> Result<Json<Switch>, Problem> {
    // A leaked shop key may be why it was paused.
    caller.needs(Scope::Triage)?;
    switch(&app, &caller, false, &why.reason).await
}

pub async fn switch(app: &App, caller: &Caller, paused: bool, reason: &str) -> Result<Json<Switch>, Problem> {
    check_reason(reason)?;
    let happened = if paused { "Paused outgoing money." } else { "Resumed outgoing money." };
    let subject = Subject::new(SubjectKind::Merchant, &caller.merchant);
    let line = [Line::new(&caller.merchant, subject, "decision", happened).by(&caller.name).because(reason)];
    transact(|| async {
        let mut tx = app.db().begin().await?;
        sqlx::query(sql!("pause_outgoing")).bind(&caller.merchant).bind(paused).execute(&mut *tx).await?;
        history::add(&mut tx, &line).await?;
        Ok(tx.commit().await?)
    })
    .await?;
    Ok(Json(Switch { paused }))
}
