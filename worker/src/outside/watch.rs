//! Looks for what matching cannot see as it happens: payments that stay unsettled for too long, and lines that
//! were committed at the same moment as their payments.

use std::time::Duration;

use paidonce_shared::{
    calls::{self, Call, CallKind, Lane, NewCall, Next},
    config::{Account, zone_name},
    db::transact,
    money::{Currency, Money},
    records::{
        Subject, SubjectKind,
        exceptions::{self, Closing, Exception, ExceptionKind},
    },
    sql,
};
use serde::{Deserialize, Serialize};

use super::follow_up::{Case, Finding};
use crate::{
    books::Bookkeeper,
    rules::{Fact, Input, Source},
    statement::LINES_AT_ONCE,
};

/// A transaction that could not see a line is almost always over after the first wait, and surely after the second.
const RECHECK_AFTER: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(30)];
/// Older days are looked at only while they have an open exception, so the cost does not grow with the years.
const DAYS_WATCHED: i32 = 30;

/// Where the recheck of a batch has got to. It starts over when the batch gains lines.
#[derive(Default, Serialize, Deserialize)]
struct Recheck {
    lines: i64,
    passes: usize,
    after: i64,
}

/// The unsettled payments of one day, or else only the subject of an exception that no longer holds.
#[derive(sqlx::FromRow)]
struct Overdue {
    subject: Subject,
    day: Option<String>,
    currency: Option<Currency>,
    payments: Option<i64>,
    amount: Option<i64>,
    example: Option<String>,
}

impl Bookkeeper {
    pub(super) async fn recheck_lines(&self, call: &mut Call, case: &mut Case) -> anyhow::Result<Finding> {
        case.what = "The matching of a settlement";
        let id = call.subject.id()?;
        let batch: Option<(String, String, String, i64)> =
            self.read_row(sql!("settlement/read_settlement"), id).await?;
        let Some((account, provider, name, lines)) = batch else { return Ok(Finding::DONE) };
        case.reference = Some(name);
        let mut recheck: Recheck = call.progress.as_deref().map(serde_json::from_str).transpose()?.unwrap_or_default();
        let next = if recheck.lines == lines {
            let waiting: Vec<i64> = transact(|| async {
                let query = sqlx::query_scalar(sql!("settlement/waiting_lines")).bind(id).bind(recheck.after);
                Ok(query.bind(LINES_AT_ONCE as i64).fetch_all(&mut *self.context.db.begin().await?).await?)
            })
            .await?;
            if let Some(&last) = waiting.last() {
                let account = self.accounts.stored_as(&call.lane.merchant, &account, &provider)?.account.clone();
                self.record(&[Input { account, source: Source::Worker, fact: Fact::RematchLines(waiting) }]).await?;
                recheck.after = last;
                Next::After(Duration::ZERO)
            } else {
                (recheck.passes, recheck.after) = (recheck.passes + 1, 0);
                RECHECK_AFTER.get(recheck.passes).copied().map_or(Next::Done, Next::After)
            }
        } else {
            recheck = Recheck { lines, ..Recheck::default() };
            Next::After(RECHECK_AFTER[0])
        };
        call.progress = Some(serde_json::to_string(&recheck)?);
        Ok(Finding::Clear(next))
    }

    /// Looks for overdue payments after `wait` at the latest, and from then on at every `settle_every`.
    pub(crate) async fn watch_within(&self, account: &Account, wait: Duration) -> anyhow::Result<()> {
        let lane = Lane::new(CallKind::Unsettled, &account.merchant, &account.name);
        let subject = Subject::new(SubjectKind::Account, format_args!("{}/unsettled", account.name));
        let watch = [NewCall { lane, subject, wait }];
        transact(|| async {
            let mut tx = self.context.db.begin().await?;
            calls::schedule(&mut tx, &watch).await?;
            Ok(tx.commit().await?)
        })
        .await
    }

    /// One exception for each day and currency, so that a late batch raises one and not thousands.
    pub(super) async fn watch_unsettled(&self, call: &Call, case: &mut Case) -> anyhow::Result<Finding> {
        case.what = "The search for unsettled payments";
        let config = &self.context.config;
        let again = Finding::Clear(Next::After(config.timing.settle_every));
        let Some(connected) = self.accounts.named(&call.lane.merchant, &call.lane.target) else { return Ok(again) };
        let (account, merchant) = (&connected.account, &call.lane.merchant);
        let days: Vec<Overdue> = sqlx::query_as(sql!("settlement/overdue_days"))
            .bind(merchant)
            .bind(account.provider_name())
            .bind(self.other_accounts(account))
            .bind(format!("{}/", call.subject))
            .bind(zone_name(&config.merchants[merchant].time_zone))
            .bind(call.leased_at - account.settings.settlement.unsettled_after)
            .bind(DAYS_WATCHED)
            .fetch_all(&mut *self.context.db.begin_reading().await?)
            .await?;
        let (mut raised, mut closed, kind) = (Vec::new(), Vec::new(), ExceptionKind::Unsettled);
        for overdue in days {
            let (merchant, subject) = (merchant.clone(), overdue.subject.clone());
            match overdue.describe(&account.name) {
                Some((money, detail)) => {
                    raised.push(Exception {
                        merchant,
                        kind,
                        subject,
                        reference: overdue.example,
                        money: Some(money),
                        detail,
                    });
                }
                None => closed.push(Closing { merchant, kind, subject, resolution: "settled" }),
            }
        }
        transact(|| async {
            let mut tx = self.context.db.begin().await?;
            exceptions::close(&mut tx, &closed).await?;
            exceptions::open(&mut tx, config, &raised).await?;
            Ok(tx.commit().await?)
        })
        .await?;
        Ok(again)
    }

    pub(super) fn other_accounts(&self, account: &Account) -> Vec<&str> {
        let names = self.context.config.merchants[&account.merchant].accounts.keys();
        names.map(String::as_str).filter(|name| *name != account.name).collect()
    }
}

impl Overdue {
    fn describe(&self, account: &str) -> Option<(Money, String)> {
        let (money, day, example) =
            (Money::new(self.amount?, self.currency?), self.day.as_ref()?, self.example.as_ref()?);
        let which = match self.payments? {
            1 => format!("Payment {example} of {money}"),
            count => format!("{count} payments of {money} in all, such as {example},"),
        };
        Some((money, format!("{which} arrived at {account} on {day}, and no settlement has brought the money yet.")))
    }
}
