//! Work that could not finish.

use axum::Json;

use super::input::{Body, Id, Query};
use crate::{
    app::State,
    auth::Caller,
    paging::{List, Paging},
    problem::Problem,
    triage::{
        dead_letters::{self, CauseCount, Letter, LetterFilter, OpenedLetter},
        replay::{Fate, Outcome, Selection, replay_or_discard},
    },
};

/// List dead letters, oldest first
#[utoipa::path(get, path = "/v1/dead-letters", tag = "Triage", params(LetterFilter, Paging),
    responses((status = 200, body = List<Letter>)))]
pub async fn list_dead_letters(
    app: State,
    caller: Caller,
    Query(filter): Query<LetterFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Letter>>, Problem> {
    Ok(Json(dead_letters::list(&app, &caller, filter, &paging).await?))
}

/// Count open dead letters by cause
#[utoipa::path(get, path = "/v1/dead-letters/causes", tag = "Triage", responses((status = 200, body = List<CauseCount>)))]
pub async fn list_causes(app: State, caller: Caller) -> Result<Json<List<CauseCount>>, Problem> {
    Ok(Json(List::whole(dead_letters::by_cause(&app, &caller).await?)))
}

/// Read a dead letter, with its stored body
#[utoipa::path(get, path = "/v1/dead-letters/{id}", tag = "Triage", params(("id" = i64, Path)),
    responses((status = 200, body = OpenedLetter)))]
pub async fn get_dead_letter(app: State, caller: Caller, Id(id): Id) -> Result<Json<OpenedLetter>, Problem> {
    Ok(Json(dead_letters::show(&app, &caller, id).await?))
}

/// Replay dead letters, or see what that would do
#[utoipa::path(post, path = "/v1/dead-letters/replay", tag = "Triage", request_body = Selection,
    responses((status = 200, body = Outcome)))]
pub async fn replay(app: State, caller: Caller, Body(selection): Body<Selection>) -> Result<Json<Outcome>, Problem> {
    Ok(Json(replay_or_discard(&app, &caller, Fate::Replay, &selection).await?))
}

/// Give up on dead letters
#[utoipa::path(post, path = "/v1/dead-letters/discard", tag = "Triage", request_body = Selection,
    responses((status = 200, body = Outcome)))]
pub async fn discard(app: State, caller: Caller, Body(selection): Body<Selection>) -> Result<Json<Outcome>, Problem> {
    Ok(Json(replay_or_discard(&app, &caller, Fate::Discard, &selection).await?))
}
