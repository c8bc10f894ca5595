//! Pages through a provider's own list for payments that we never heard of.
//! One page is one step, so memory stays flat and a sweep resumes wherever it stopped.

use std::time::Duration;

use paidonce_shared::{
    calls::{Call, CallKind, Lane, NewCall, Next},
    db::transact,
    records::{
        Subject, SubjectKind,
        exceptions::{self, Exception, ExceptionKind},
    },
    sql,
};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use tokio::time::Instant;

use super::follow_up::{Case, Finding};
use crate::{
    accounts::Connected,
    books::Bookkeeper,
    observation::{Observation, PaymentName, Question},
    providers::{Period, UnreadableRow},
    rules::{Disposition, Fact, Input, Source},
};

/// What one page of a sweep came to.
#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct SweptPage {
    /// Rows that the provider listed.
    pub listed: usize,
    /// Payments that we had not heard of, and that paid an order.
    pub credited: usize,
    /// Payments that we had not heard of, now held.
    pub held: usize,
    /// Rows that may have a refund or dispute, which the worker looks up one by one.
    pub looking_up: usize,
    pub unreadable: usize,
    /// The cursor of the next page.
    pub next: Option<String>,
}

/// Where a scheduled sweep has got to.
#[derive(Serialize, Deserialize)]
struct Progress {
    #[serde(with = "time::serde::rfc3339")]
    swept_until: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339::option")]
    sweeping_until: Option<OffsetDateTime>,
    cursor: Option<String>,
}

impl Bookkeeper {
    /// Gives each account that has a list its one standing sweep.
    pub(crate) async fn schedule_sweeps(&self) -> anyhow::Result<()> {
        let listed = self.accounts.iter().filter(|connected| connected.adapter.abilities().lookup);
        let sweeps = listed.map(|Connected { account, .. }| NewCall {
            lane: Lane::new(CallKind::Sweep, &account.merchant, &account.name),
            subject: Subject::new(SubjectKind::Account, &account.name),
            wait: self.context.config.timing.sweep_every,
        });
        self.schedule_standing(&sweeps.collect::<Vec<_>>()).await
    }

    pub(super) async fn sweep(&self, call: &mut Call, case: &mut Case, deadline: Instant) -> anyhow::Result<Finding> {
        case.what = "The sweep";
        let timing = &self.context.config.timing;
        // This pod may be older than the account, during a rolling change of configuration.
        let Some(connected) = self.accounts.named(&call.lane.merchant, &call.lane.target) else {
            return Ok(Finding::Clear(Next::After(timing.sweep_every)));
        };
        let progress = call.progress.as_deref().map(serde_json::from_str::<Progress>).transpose()?;
        let mut progress =
            progress.unwrap_or(Progress { swept_until: call.created_at, sweeping_until: None, cursor: None });
        let to = *progress.sweeping_until.get_or_insert(call.leased_at);
        let period = Period { from: progress.swept_until - timing.sweep_overlap, to };
        progress.cursor = self.sweep_page(connected, period, progress.cursor.as_deref(), deadline).await?.next;
        let wait = if progress.cursor.is_some() {
            Duration::ZERO
        } else {
            (progress.swept_until, progress.sweeping_until) = (to, None);
            timing.sweep_every
        };
        call.progress = Some(serde_json::to_string(&progress)?);
        Ok(Finding::Clear(Next::After(wait)))
    }

    pub async fn sweep_page(
        &self,
        connected: &Connected,
        period: Period,
        cursor: Option<&str>,
        deadline: Instant,
    ) -> anyhow::Result<SweptPage> {
        let page = connected.adapter.list_payments(period, cursor, deadline).await?;
        anyhow::ensure!(page.next.is_none() || page.next.as_deref() != cursor, "the provider's list does not advance");
        let source = self.sweep_source(&connected.account.merchant).await?;
        let mut swept = SweptPage { listed: page.rows.len(), next: page.next, ..SweptPage::default() };
        let (mut inputs, mut last_unreadable) = (Vec::new(), None);
        for row in page.rows {
            match row {
                Ok(mut report) => {
                    report.observations.retain(|observation| !matches!(observation, Observation::Unpaid { .. }));
                    inputs.extend(Input::from_report(&connected.account, &source, report));
                }
                Err(row) => (swept.unreadable, last_unreadable) = (swept.unreadable + 1, Some(row)),
            }
        }
        if connected.adapter.rows_hide_returns() {
            self.ask_before_shipping(connected, &mut inputs).await?;
        }
        let effects = self.record(&inputs).await?;
        let new =
            |disposition| effects.new_payments.iter().filter(|payment| payment.disposition == disposition).count();
        (swept.credited, swept.held) = (new(Disposition::Credited), new(Disposition::Held));
        swept.looking_up = effects.calls.len();
        if let Some(row) = last_unreadable {
            self.report_unreadable(connected, row).await?;
        }
        Ok(swept)
    }

    /// Turns each new payment that could pay an order into a lookup of it with its refunds. They are few.
    async fn ask_before_shipping(&self, connected: &Connected, inputs: &mut [Input]) -> anyhow::Result<()> {
        fn payment(input: &Input) -> Option<(&str, &str)> {
            let Fact::Observed(Observation::Payment(paid)) = &input.fact else { return None };
            Some((&paid.provider_id, paid.reference.as_deref()?))
        }
        let (ids, references): (Vec<&str>, Vec<&str>) = inputs.iter().filter_map(payment).unzip();
        let could_ship: Vec<String> = transact(|| async {
            let mut tx = self.context.db.begin().await?;
            let query = sqlx::query_scalar(sql!("new_payments_of_attempts")).bind(&connected.account.merchant);
            Ok(query.bind(connected.account.provider_name()).bind(&ids).bind(&references).fetch_all(&mut *tx).await?)
        })
        .await?;
        for input in inputs {
            if let Some(id) = payment(input).and_then(|(id, _)| could_ship.iter().find(|new| *new == id)) {
                input.fact = Fact::Observed(Observation::Question(Question::Returns(PaymentName::Id(id.clone()))));
            }
        }
        Ok(())
    }

    pub(super) async fn sweep_source(&self, merchant: &str) -> anyhow::Result<Source> {
        Ok(Source::Sweep { history_before: self.first_start(merchant).await? })
    }

    /// One exception per account, however many rows, so that a changed format floods nothing.
    async fn report_unreadable(&self, Connected { account, .. }: &Connected, row: UnreadableRow) -> anyhow::Result<()> {
        let exception = [Exception {
            merchant: account.merchant.clone(),
            kind: ExceptionKind::SweepIncomplete,
            subject: Subject::new(SubjectKind::Account, &account.name),
            reference: row.provider_id,
            money: None,
            detail: format!("A sweep of {} could not read some rows. The last: {}.", account.name, row.cause),
        }];
        transact(|| async {
            let mut tx = self.context.db.begin().await?;
            exceptions::open(&mut tx, &self.context.config, &exception).await?;
            Ok(tx.commit().await?)
        })
        .await
    }
}
