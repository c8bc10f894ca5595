//! Reads what needs a person.

use paidonce_shared::{
    config::Scope,
    money::{Currency, Money},
    records::{Subject, exceptions::ExceptionKind},
    sql, words,
};
use paidonce_worker::observation::ReturnKind;
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use super::{
    actions::{Action, Matter},
    clock::Clock,
    read,
};
use crate::{
    app::App,
    auth::Caller,
    paging::{List, Paging},
    problem::Problem,
};

words! {
    pub enum ExceptionState { Open, Resolved }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ExceptionFilter {
    /// `open` by default.
    #[param(inline)]
    pub state: Option<ExceptionState>,
    #[param(inline)]
    pub kind: Option<ExceptionKind>,
}

#[derive(Clone, sqlx::FromRow)]
pub struct Exception {
    pub id: i64,
    pub kind: ExceptionKind,
    pub state: ExceptionState,
    pub subject: Subject,
    return_kind: Option<ReturnKind>,
    pub reference: Option<String>,
    amount: Option<i64>,
    currency: Option<Currency>,
    pub detail: String,
    pub resolution: Option<String>,
    pub opened_at: OffsetDateTime,
    pub closed_at: Option<OffsetDateTime>,
}

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub struct ExceptionView {
    pub id: i64,
    pub kind: ExceptionKind,
    pub state: ExceptionState,
    /// A name that `explain` takes.
    pub reference: Option<String>,
    pub amount: Option<i64>,
    pub currency: Option<Currency>,
    pub detail: String,
    pub next_step: Option<String>,
    /// What `resolve` takes for it.
    pub actions: Vec<Action>,
    /// The action that a person took, or how it closed by itself.
    pub resolution: Option<String>,
    #[serde(with = "time::serde::rfc3339")]
    pub opened_at: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339::option")]
    pub closed_at: Option<OffsetDateTime>,
}

pub fn money_of(amount: Option<i64>, currency: Option<Currency>) -> Option<Money> {
    Some(Money::new(amount?, currency?))
}

impl Exception {
    pub fn is_open(&self) -> bool {
        self.state == ExceptionState::Open
    }

    pub fn money(&self) -> Option<Money> {
        money_of(self.amount, self.currency)
    }

    pub fn matter(&self) -> Matter {
        Matter::of(self.kind, self.subject.kind(), self.return_kind)
    }

    pub fn actions(&self) -> &'static [Action] {
        match (self.state, self.matter()) {
            (ExceptionState::Open, matter) => matter.actions(self.kind),
            // Money that was left in suspense must keep a way out. Dismissing a conflict leaves none there.
            (ExceptionState::Resolved, Matter::HeldPayment | Matter::SettlementLine)
                if self.was_resolved_by(Action::Dismiss) && self.kind != ExceptionKind::SettlementConflict =>
            {
                &[Action::Reopen]
            }
            (ExceptionState::Resolved, _) => &[],
        }
    }

    pub fn was_resolved_by(&self, action: Action) -> bool {
        self.resolution.as_deref() == Some(action.as_str())
    }

    pub fn advice(&self) -> &'static str {
        self.matter().advice(self.kind)
    }

    pub fn view(self, clock: &Clock) -> ExceptionView {
        ExceptionView {
            next_step: self.is_open().then(|| self.advice().into()),
            actions: self.actions().into(),
            id: self.id,
            kind: self.kind,
            state: self.state,
            reference: self.reference,
            amount: self.amount,
            currency: self.currency,
            detail: self.detail,
            resolution: self.resolution,
            opened_at: clock.local(self.opened_at),
            closed_at: self.closed_at.map(|at| clock.local(at)),
        }
    }
}

/// The open exceptions of one kind.
#[derive(Serialize, utoipa::ToSchema, sqlx::FromRow)]
pub struct KindCount {
    pub kind: ExceptionKind,
    pub count: i64,
    #[serde(with = "time::serde::rfc3339")]
    pub oldest_at: OffsetDateTime,
}

pub async fn list(
    app: &App,
    caller: &Caller,
    filter: ExceptionFilter,
    paging: &Paging,
) -> Result<List<Exception>, Problem> {
    caller.needs(Scope::Read)?;
    let query = sqlx::query_as(sql!("triage/list_exceptions"))
        .bind(&caller.merchant)
        .bind(filter.state.unwrap_or(ExceptionState::Open))
        .bind(paging.after())
        .bind(paging.rows_to_read()?)
        .bind(filter.kind);
    Ok(paging.page(read(app, query).await?, |exception: &Exception| exception.id))
}

pub async fn show(app: &App, caller: &Caller, id: i64) -> Result<Exception, Problem> {
    caller.needs(Scope::Read)?;
    let query = sqlx::query_as(sql!("triage/read_exception")).bind(&caller.merchant).bind(id);
    read(app, query).await?.pop().ok_or_else(|| Problem::not_found("exception"))
}

/// The kind that has waited longest comes first.
pub async fn by_kind(app: &App, caller: &Caller) -> Result<Vec<KindCount>, Problem> {
    caller.needs(Scope::Read)?;
    Ok(read(app, sqlx::query_as(sql!("triage/count_exceptions")).bind(&caller.merchant)).await?)
}
