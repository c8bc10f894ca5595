//! Fetches settlements from providers' APIs on a schedule. One request is one step, so memory stays flat and a
//! round resumes wherever it stopped. A batch that has been fetched whole is never asked for again, and one
//! that cannot be fetched holds up no other.

use std::time::Duration;

use paidonce_shared::{
    calls::{Call, CallKind, Lane, NewCall, Next},
    db::{Trouble, transact},
    errors::describe,
    records::{Subject, SubjectKind},
    sql,
};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use tokio::time::Instant;

use super::{
    follow_up::{Case, Finding, since},
    gaps::Gap,
};
use crate::{
    accounts::Connected,
    books::Bookkeeper,
    providers::{CallError, Period, Settlements},
    rules::{Fact, Input, Source},
    statement::{BatchReport, LINES_AT_ONCE, LineReport, Statement},
};

/// A batch is listed by when it was made, and may stay pending over holidays before it is paid.
const LOOK_BACK: Duration = Duration::from_hours(14 * 24);

#[derive(Default, Serialize, Deserialize)]
struct Progress {
    last_round_began: Option<OffsetDateTime>,
    round: Option<Round>,
}

#[derive(Serialize, Deserialize)]
struct Round {
    from: OffsetDateTime,
    to: OffsetDateTime,
    /// Taken from the end.
    steps: Vec<Step>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Step {
    List { cursor: Option<String> },
    BatchOf { payment: String },
    Lines { batch: BatchReport, cursor: Option<String> },
}

impl Step {
    /// What is left out if the round goes on without it. With no list there is nothing to go on with.
    fn gap(&self) -> Option<Gap<'_>> {
        match self {
            Self::List { .. } => None,
            Self::BatchOf { .. } => Some(Gap::UnnamedBatch),
            Self::Lines { batch, .. } => Some(Gap::Batch(&batch.name)),
        }
    }
}

/// Whether the fault is this step's own, so that the others should not wait for it.
fn is_hopeless(error: &anyhow::Error, is_overdue: bool) -> bool {
    match error.downcast_ref() {
        Some(CallError::Refused(_) | CallError::Duplicate | CallError::Unsupported) => true,
        Some(CallError::NotSent { .. } | CallError::BadKey(_)) => false,
        Some(CallError::Unclear(_)) | None => is_overdue && Trouble::of(error) == Trouble::Fault,
    }
}

fn way_to_fetch(connected: &Connected) -> Option<Settlements> {
    connected.adapter.abilities().settlements.filter(|_| connected.account.settings.settlement.fetch)
}

impl Bookkeeper {
    /// Gives each account whose provider offers settlements its one standing call.
    pub(crate) async fn schedule_settlements(&self) -> anyhow::Result<()> {
        let fetched = self.accounts.iter().filter(|connected| way_to_fetch(connected).is_some());
        let fetches = fetched.map(|Connected { account, .. }| NewCall {
            lane: Lane::new(CallKind::Settlement, &account.merchant, &account.name),
            subject: Subject::new(SubjectKind::Account, format_args!("{}/settlements", account.name)),
            wait: self.context.config.timing.settle_every,
        });
        self.schedule_standing(&fetches.collect::<Vec<_>>()).await
    }

    pub(super) async fn fetch_settlements(
        &self,
        call: &mut Call,
        case: &mut Case,
        deadline: Instant,
    ) -> anyhow::Result<Finding> {
        case.what = "The fetch of settlements";
        let mut wait = self.context.config.timing.settle_every;
        let connected = self.accounts.named(&call.lane.merchant, &call.lane.target);
        // This pod may be older than the account's settings, during a rolling change of configuration.
        let Some((connected, way)) = connected.and_then(|connected| Some((connected, way_to_fetch(connected)?))) else {
            return Ok(Finding::Clear(Next::After(wait)));
        };
        let mut progress: Progress =
            call.progress.as_deref().map(serde_json::from_str).transpose()?.unwrap_or_default();
        let mut round = match progress.round.take() {
            Some(round) => round,
            None => self.begin_round(connected, way, progress.last_round_began, call.leased_at).await?,
        };
        if let Some(step) = round.steps.pop() {
            let period = Period { from: round.from, to: round.to };
            let escalate_after = self.context.config.timing.escalate_after;
            let is_overdue = call.unclear_since.is_some_and(|began| since(began, call.leased_at) >= escalate_after);
            match (self.take_step(connected, period, step.clone(), deadline).await, step.gap()) {
                (Err(error), Some(gap)) if is_hopeless(&error, is_overdue) => {
                    self.report_gap(&connected.account, gap, describe(&error)).await?;
                }
                (steps, _) => round.steps.extend(steps?),
            }
        }
        if round.steps.is_empty() {
            progress.last_round_began = Some(round.to);
            self.watch_within(&connected.account, Duration::ZERO).await?;
        } else {
            (progress.round, wait) = (Some(round), Duration::ZERO);
        }
        call.progress = Some(serde_json::to_string(&progress)?);
        Ok(Finding::Clear(Next::After(wait)))
    }

    async fn begin_round(
        &self,
        Connected { account, .. }: &Connected,
        way: Settlements,
        last_round_began: Option<OffsetDateTime>,
        now: OffsetDateTime,
    ) -> anyhow::Result<Round> {
        // Earlier batches belong to whatever came before Paidonce.
        let first_start = self.first_start(&account.merchant).await?;
        let from = last_round_began.map_or(first_start, |began| first_start.max(began - LOOK_BACK));
        let steps = match way {
            Settlements::Listed => vec![Step::List { cursor: None }],
            Settlements::ByPayment => {
                let payments: Vec<String> = sqlx::query_scalar(sql!("settlement/sample_unsettled"))
                    .bind(&account.merchant)
                    .bind(account.provider_name())
                    .bind(self.other_accounts(account))
                    .bind(from)
                    .fetch_all(&mut *self.context.db.begin_reading().await?)
                    .await?;
                payments.into_iter().map(|payment| Step::BatchOf { payment }).collect()
            }
        };
        Ok(Round { from, to: now, steps })
    }

    /// Gives the steps that follow from this one.
    async fn take_step(
        &self,
        connected: &Connected,
        period: Period,
        step: Step,
        deadline: Instant,
    ) -> anyhow::Result<Vec<Step>> {
        let advances = |cursor: &Option<String>, next: &Option<String>| {
            anyhow::ensure!(next.is_none() || next != cursor, "the provider's list does not advance");
            Ok(())
        };
        let (mut steps, batches) = match step {
            Step::List { cursor } => {
                let page = connected.adapter.list_settlements(period, cursor.as_deref(), deadline).await?;
                advances(&cursor, &page.next)?;
                for row in page.rows.iter().filter_map(|row| row.as_ref().err()) {
                    let gap = row.provider_id.as_deref().map_or(Gap::UnnamedBatch, Gap::Batch);
                    self.report_gap(&connected.account, gap, &row.cause).await?;
                }
                let next = page.next.map(|next| Step::List { cursor: Some(next) });
                (Vec::from_iter(next), page.rows.into_iter().flatten().collect())
            }
            Step::BatchOf { payment } => {
                (Vec::new(), Vec::from_iter(connected.adapter.settlement_of(&payment, deadline).await?))
            }
            Step::Lines { batch, cursor } => {
                let page = connected.adapter.settlement_lines(&batch, cursor.as_deref(), deadline).await?;
                advances(&cursor, &page.next)?;
                if let Some(cause) = page.rows.iter().find_map(|row| row.as_ref().err()) {
                    self.report_gap(&connected.account, Gap::LinesOf(&batch.name), cause).await?;
                }
                let lines: Vec<LineReport> = page.rows.into_iter().flatten().collect();
                self.book_page(connected, &batch, &lines, page.next.is_none()).await?;
                if page.next.is_none() {
                    self.close_gap(&connected.account, Gap::Batch(&batch.name)).await?;
                }
                (Vec::from_iter(page.next.map(|next| Step::Lines { batch, cursor: Some(next) })), Vec::new())
            }
        };
        for batch in batches {
            if !self.is_fetched(connected, &batch).await? {
                steps.push(Step::Lines { batch, cursor: None });
            }
        }
        Ok(steps)
    }

    async fn book_page(
        &self,
        Connected { account, .. }: &Connected,
        batch: &BatchReport,
        lines: &[LineReport],
        is_last: bool,
    ) -> anyhow::Result<()> {
        let parts = lines.chunks(LINES_AT_ONCE).map(|lines| (lines, None));
        for (lines, stated) in parts.chain(is_last.then_some((&[][..], batch.stated))) {
            let statement = Statement {
                batches: vec![BatchReport { stated, ..batch.clone() }],
                lines: lines.iter().map(|line| (0, line.clone())).collect(),
            };
            self.record(&[Input { account: account.clone(), source: Source::Lookup, fact: Fact::Settled(statement) }])
                .await?;
        }
        Ok(())
    }

    async fn is_fetched(&self, Connected { account, .. }: &Connected, batch: &BatchReport) -> anyhow::Result<bool> {
        transact(|| async {
            let query = sqlx::query_scalar(sql!("settlement/is_fetched"))
                .bind(&account.merchant)
                .bind(account.provider_name())
                .bind(&batch.name)
                .bind(batch.currency);
            Ok(query.fetch_one(&mut *self.context.db.begin().await?).await?)
        })
        .await
    }
}
