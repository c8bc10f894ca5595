//! The audit trail: who did what, when and why. The database refuses to change it.

use paidonce_shared::{config::Scope, sql};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use super::{clock::Clock, read};
use crate::{
    app::App,
    auth::Caller,
    checks::check_text,
    paging::{List, Paging},
    problem::Problem,
};

#[derive(Default, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TrailFilter {
    /// A key's name.
    pub actor: Option<String>,
}

#[derive(Serialize, Deserialize, utoipa::ToSchema, sqlx::FromRow)]
pub struct Deed {
    pub id: i64,
    #[serde(with = "time::serde::rfc3339")]
    pub at: OffsetDateTime,
    /// The key's name.
    pub actor: String,
    /// Such as `decision` or `request`.
    pub what: String,
    pub subject: String,
    /// A name that `explain` takes.
    pub reference: Option<String>,
    /// What was done, and the reason given.
    pub detail: String,
}

pub async fn list(app: &App, caller: &Caller, filter: &TrailFilter, paging: &Paging) -> Result<List<Deed>, Problem> {
    caller.needs(Scope::Triage)?;
    filter.actor.iter().try_for_each(|actor| check_text("actor", actor))?;
    let query = sqlx::query_as::<_, Deed>(sql!("triage/audit_trail")).bind(&caller.merchant).bind(paging.after());
    let deeds = read(app, query.bind(paging.rows_to_read()?).bind(&filter.actor)).await?;
    let clock = Clock::of(app, caller);
    Ok(paging.page(deeds, |deed| deed.id).map(|deed| Deed { at: clock.local(deed.at), ..deed }))
}
