//! Reads the work that could not finish.

use paidonce_shared::{
    config::Scope,
    records::{
        Subject,
        dead_letters::{Cause, DeadKind},
    },
    sql, words,
};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use super::{clock::Clock, read};
use crate::{
    app::App,
    auth::Caller,
    paging::{List, Paging},
    problem::Problem,
};

words! {
    pub enum LetterState { Open, Replayed, Discarded }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LetterFilter {
    /// `open` by default.
    #[param(inline)]
    pub state: Option<LetterState>,
    #[param(inline)]
    pub cause: Option<Cause>,
}

#[derive(Serialize, Deserialize, utoipa::ToSchema, sqlx::FromRow)]
#[schema(as = DeadLetter)]
pub struct Letter {
    pub id: i64,
    pub kind: DeadKind,
    pub cause: Cause,
    pub state: LetterState,
    /// What it is about, such as `delivery:17`.
    #[schema(value_type = String)]
    pub subject: Subject,
    /// A name that `explain` takes.
    pub reference: Option<String>,
    pub tries: i32,
    /// Of the last try.
    pub error: String,
    #[serde(with = "time::serde::rfc3339")]
    pub created_at: OffsetDateTime,
}

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub struct OpenedLetter {
    #[serde(flatten)]
    pub letter: Letter,
    pub next_step: String,
    /// The stored callback or delivery. It needs the scope `triage`, and is gone once it has been pruned.
    pub body: Option<String>,
}

/// The open dead letters of one cause.
#[derive(Serialize, Deserialize, utoipa::ToSchema, sqlx::FromRow)]
pub struct CauseCount {
    pub cause: Cause,
    pub count: i64,
    #[serde(with = "time::serde::rfc3339")]
    pub oldest_at: OffsetDateTime,
    pub last_error: String,
}

pub fn advice(cause: Cause) -> &'static str {
    match cause {
        Cause::Unreadable => {
            "Find the payment in the provider's dashboard. Replay this once an upgrade or the configuration lets it be read."
        }
        Cause::ProcessingFailed => "Mend what the error names, then replay it.",
        Cause::BrokerGaveUp => "See in the worker's log why it kept stopping, then replay it.",
        Cause::DeliveryFailed => "Get the destination working again, then replay it. It goes under the same key.",
    }
}

impl Letter {
    fn in_zone(self, clock: &Clock) -> Self {
        Self { created_at: clock.local(self.created_at), ..self }
    }
}

pub async fn list(app: &App, caller: &Caller, filter: LetterFilter, paging: &Paging) -> Result<List<Letter>, Problem> {
    caller.needs(Scope::Read)?;
    let query = sqlx::query_as::<_, Letter>(sql!("triage/list_dead_letters"))
        .bind(&caller.merchant)
        .bind(filter.state.unwrap_or(LetterState::Open))
        .bind(paging.after())
        .bind(paging.rows_to_read()?)
        .bind(filter.cause);
    let clock = Clock::of(app, caller);
    Ok(paging.page(read(app, query).await?, |letter| letter.id).map(|letter| letter.in_zone(&clock)))
}

pub async fn show(app: &App, caller: &Caller, id: i64) -> Result<OpenedLetter, Problem> {
    caller.needs(Scope::Read)?;
    let query = sqlx::query_as(sql!("triage/read_dead_letter")).bind(&caller.merchant).bind(id);
    let letter: Letter = read(app, query).await?.pop().ok_or_else(|| Problem::not_found("dead letter"))?;
    let mut body = None;
    if caller.has(Scope::Triage) {
        let query = sqlx::query_as(sql!("triage/dead_letter_body")).bind(letter.kind).bind(letter.subject.id()?);
        body = read(app, query).await?.pop().and_then(|(body,): (Option<Vec<u8>>,)| body);
    }
    Ok(OpenedLetter {
        next_step: advice(letter.cause).into(),
        letter: letter.in_zone(&Clock::of(app, caller)),
        body: body.map(String::from_utf8_lossy_owned),
    })
}

/// The cause that has waited longest comes first.
pub async fn by_cause(app: &App, caller: &Caller) -> Result<Vec<CauseCount>, Problem> {
    caller.needs(Scope::Read)?;
    let clock = Clock::of(app, caller);
    let causes = read(app, sqlx::query_as(sql!("triage/count_dead_letters")).bind(&caller.merchant)).await?;
    Ok(causes
        .into_iter()
        .map(|cause: CauseCount| CauseCount { oldest_at: clock.local(cause.oldest_at), ..cause })
        .collect())
}
