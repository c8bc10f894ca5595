//! What happened to a subject beyond what its own row says. Append-only, and free of customers' details.

use sqlx::PgConnection;

use super::Subject;
use crate::{db::column, sql};

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub merchant: String,
    pub subject: Subject,
    /// One word for programs, such as `callback` or `lookup`.
    pub what: &'static str,
    /// A sentence for people.
    pub detail: String,
    pub event_id: Option<i64>,
    /// The API key's name, when a caller did it. Those lines are the audit trail.
    pub actor: Option<String>,
}

impl Line {
    pub fn new(merchant: &str, subject: Subject, what: &'static str, detail: impl Into<String>) -> Self {
        Self { merchant: merchant.into(), subject, what, detail: detail.into(), event_id: None, actor: None }
    }

    pub fn by(self, actor: &str) -> Self {
        Self { actor: Some(actor.into()), ..self }
    }

    /// Adds a person's reason for a decision.
    pub fn because(self, reason: &str) -> Self {
        Self { detail: format!("{} Reason: {reason}", self.detail), ..self }
    }
}

pub async fn add(tx: &mut PgConnection, lines: &[Line]) -> sqlx::Result<()> {
    if !lines.is_empty() {
        sqlx::query(sql!("add_history"))
            .bind(column(lines, |line| &line.merchant))
            .bind(column(lines, |line| &line.subject))
            .bind(column(lines, |line| line.what))
            .bind(column(lines, |line| &line.detail))
            .bind(column(lines, |line| line.event_id))
            .bind(column(lines, |line| line.actor.as_deref()))
            .execute(tx)
            .await?;
    }
    Ok(())
}
