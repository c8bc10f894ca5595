//! Replays or discards dead letters, a bounded batch at a time. A replay only puts the work back in its queue,
//! where the usual claims make sure that what was already applied is not applied again.

use std::{collections::HashSet, time::Duration};

use paidonce_shared::{
    config::Scope,
    db::{column, transact},
    queue::{self, MAX_WEIGHT, Ticket, WorkKind, weight_of},
    records::{
        dead_letters::{Cause, DeadKind},
        deliveries::{self, DeliveryState},
        history,
    },
    sql, words,
};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use strum::VariantArray;
use tokio::time::{Instant, sleep};

use super::{
    counted,
    dead_letters::LetterState,
    decided,
    forecast::{Forecast, Locked, forecast, items},
    read,
};
use crate::{app::App, auth::Caller, checks::check_reason, problem::Problem};

/// Letters per request. A live payment finds at most two such batches queued ahead of it.
pub const BATCH: i64 = 500;
/// How long a request waits for the last batch to clear, before it answers that it has done nothing yet.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(50);

#[derive(Clone, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    /// At most 500. Give these or a `cause`.
    pub ids: Option<Vec<i64>>,
    /// Every open letter of this cause, 500 to a request.
    pub cause: Option<Cause>,
    /// The last answer's `next`.
    pub after: Option<String>,
    /// Says what would happen, and changes nothing.
    #[serde(default)]
    pub dry_run: bool,
    /// For the audit trail. A discard needs one.
    pub reason: Option<String>,
}

#[derive(Default, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = ReplayOutcome)]
pub struct Outcome {
    pub dry_run: bool,
    /// Those replayed or discarded, or that would be.
    pub letters: usize,
    /// Those that somebody had already replayed or discarded.
    pub already_closed: usize,
    #[serde(flatten)]
    pub forecast: Forecast,
    /// Send it as `after`, until it is null.
    pub next: Option<String>,
}

impl Outcome {
    pub fn add(&mut self, later: Self) {
        self.letters += later.letters;
        self.already_closed += later.already_closed;
        self.forecast.add(later.forecast);
        (self.dry_run, self.next) = (later.dry_run, later.next);
    }

    /// How many letters it has looked at.
    pub fn seen(&self) -> usize {
        self.letters + self.already_closed + self.forecast.skipped.len()
    }

    pub fn headline(&self, fate: Fate) -> String {
        let verb = match (fate, self.dry_run) {
            (Fate::Replay, true) => "This would replay",
            (Fate::Replay, false) => "Replayed",
            (Fate::Discard, true) => "This would discard",
            (Fate::Discard, false) => "Discarded",
        };
        let closed = (self.already_closed > 0)
            .then(|| format!(" {} had already been closed.", counted(self.already_closed, "letter")));
        format!("{verb} {}.{}", counted(self.letters, "dead letter"), closed.unwrap_or_default())
    }

    /// What follows from it, in words.
    pub fn effects(&self, fate: Fate) -> Vec<String> {
        let effects = self.forecast.sentences();
        let is_idle = fate == Fate::Replay && self.letters > 0 && effects.is_empty();
        if is_idle { vec!["No money moves and nothing is sent".into()] } else { effects }
    }
}

words! {
    pub enum Fate { Replay, Discard }
}

impl Selection {
    /// Gives the cursor.
    fn check(&self, fate: Fate) -> Result<Option<i64>, Problem> {
        if self.reason.is_some() || fate == Fate::Discard {
            check_reason(self.reason.as_deref().unwrap_or_default())?;
        }
        match (&self.ids, self.cause, &self.after) {
            (Some(ids), None, None) if ids.len() as i64 <= BATCH => Ok(None),
            (Some(_), None, None) => Err(Problem::invalid("ids", format_args!("must be at most {BATCH}"))),
            (Some(_), None, Some(_)) => Err(Problem::invalid("after", "goes with a cause")),
            (None, Some(_), after) => {
                after.as_deref().map(str::parse).transpose().map_err(|_| Problem::invalid("after", "is not a cursor"))
            }
            _ => Err(Problem::invalid("ids", "give either ids or a cause")),
        }
    }
}

pub async fn replay_or_discard(
    app: &App,
    caller: &Caller,
    fate: Fate,
    selection: &Selection,
) -> Result<Outcome, Problem> {
    caller.needs(Scope::Triage)?;
    let after = selection.check(fate)?;
    let mut outcome = Outcome { dry_run: selection.dry_run, ..Outcome::default() };
    if fate == Fate::Replay && !selection.dry_run && after.is_some() && !backlog_clears(app, caller).await? {
        return Ok(Outcome { next: selection.after.clone(), ..outcome });
    }
    let query = sqlx::query_as(sql!("triage/choose_dead_letters")).bind(&caller.merchant).bind(&selection.ids);
    let chosen: Vec<(i64, Option<i32>)> = read(app, query.bind(selection.cause).bind(after).bind(BATCH)).await?;
    if let Some(missing) = selection.ids.iter().flatten().find(|id| chosen.iter().all(|(found, _)| found != *id)) {
        return Err(Problem::not_found(&format!("dead letter as {missing}")).about("ids"));
    }
    for ids in by_weight(&chosen) {
        outcome.add(transact(|| replay_or_discard_batch(app, caller, fate, selection, &ids)).await?);
    }
    let may_have_more = selection.cause.is_some() && chosen.len() as i64 == BATCH;
    Ok(Outcome { next: chosen.last().filter(|_| may_have_more).map(|(id, _)| id.to_string()), ..outcome })
}

/// Live payments share the queues, so a long replay goes only as fast as its work is being done.
async fn backlog_clears(app: &App, caller: &Caller) -> anyhow::Result<bool> {
    let deadline = Instant::now() + LONGEST_WAIT;
    while Instant::now() < deadline {
        let backlog: Vec<(i64,)> =
            read(app, sqlx::query_as(sql!("triage/backlog")).bind(&caller.merchant).bind(BATCH)).await?;
        if backlog.iter().all(|(waiting,)| *waiting < BATCH) {
            return Ok(true);
        }
        sleep(LOOK_EVERY).await;
    }
    Ok(false)
}

/// Splits letters, given with the sizes of their bodies, so that no transaction reads more than a worker's would.
fn by_weight(letters: &[(i64, Option<i32>)]) -> Vec<Vec<i64>> {
    let (mut batches, mut room) = (Vec::<Vec<i64>>::new(), 0);
    for (id, bytes) in letters {
        let weight = weight_of(bytes.unwrap_or(0).unsigned_abs() as usize);
        match batches.last_mut() {
            Some(batch) if weight <= room => {
                batch.push(*id);
                room -= weight;
            }
            _ => {
                batches.push(vec![*id]);
                room = MAX_WEIGHT - weight;
            }
        }
    }
    batches
}

async fn replay_or_discard_batch(
    app: &App,
    caller: &Caller,
    fate: Fate,
    selection: &Selection,
    ids: &[i64],
) -> anyhow::Result<Outcome> {
    let mut tx = app.db().begin().await?;
    let open: Vec<Locked> = sqlx::query_as(sql!("triage/lock_dead_letters")).bind(ids).fetch_all(&mut *tx).await?;
    let mut letters: Vec<&Locked> = open.iter().collect();
    let forecast = match fate {
        Fate::Replay => forecast(&app.books, &mut tx, &letters).await?,
        Fate::Discard => Forecast::default(),
    };
    let skipped: HashSet<i64> = forecast.skipped.iter().map(|skipped| skipped.id).collect();
    letters.retain(|letter| !skipped.contains(&letter.id));
    let (dry_run, already_closed) = (selection.dry_run, ids.len() - open.len());
    let outcome = Outcome { dry_run, letters: letters.len(), already_closed, forecast, next: None };
    if dry_run {
        return Ok(outcome);
    }

    let (state, verb, tickets) = match fate {
        Fate::Replay => (LetterState::Replayed, "Replayed", put_back(app, &mut tx, &letters).await?),
        Fate::Discard => (LetterState::Discarded, "Discarded", Vec::new()),
    };
    let closing = sqlx::query(sql!("triage/close_dead_letters")).bind(column(&letters, |letter| letter.id));
    closing.bind(state).execute(&mut *tx).await?;
    let lines = column(&letters, |letter| {
        decided(caller, &letter.subject, &format!("{verb} dead letter {}.", letter.id), selection.reason.as_deref())
    });
    history::add(&mut tx, &lines).await?;
    tx.commit().await?;
    app.books.publisher.publish(tickets);
    Ok(outcome)
}

async fn put_back(app: &App, tx: &mut PgConnection, letters: &[&Locked]) -> sqlx::Result<Vec<Ticket>> {
    let mut tickets = Vec::new();
    for &kind in WorkKind::VARIANTS {
        tickets.extend(queue::enqueue(tx, &app.config().timing, kind, &items(letters, kind.into())).await?);
    }
    let query = sqlx::query_as(sql!("triage/send_again")).bind(items(letters, DeadKind::Delivery));
    let pending = query.bind(DeliveryState::Dead).fetch_all(&mut *tx).await?;
    deliveries::send(tx, &pending).await?;
    Ok(tickets)
}

#[cfg(test)]
mod tests {
    #[test]
    fn large_bodies_make_small_batches() {
        let mebibyte = Some(1 << 20);
        let letters = [(1, mebibyte), (2, None), (3, mebibyte), (4, mebibyte), (5, mebibyte), (6, Some(10))];
        assert_eq!(super::by_weight(&letters), [vec![1, 2, 3, 4], vec![5, 6]]);
    }
}
