//! Compares Paidonce's stored records with what really happened. It shares no code with the product.

mod compare;
mod records;
#[cfg(test)]
mod tests;
mod truth;

use std::cell::RefCell;
use std::fmt;

use anyhow::Result;
use serde::Serialize;
use tokio::time::{Instant, sleep};

pub use self::records::Item;
pub(super) use self::records::Records;
pub(super) use self::truth::Truth;
use super::MERCHANT;
use super::journal::Journal;
use crate::stage::Stage;
use crate::wait::{PATIENCE, Patience};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// It happened, or was booked, more than once.
    Doubled,
    /// It happened or was due, and the records lack it.
    Lost,
    /// It is unfinished, and nothing shows it to a person.
    Stuck,
    /// The records say something else than what happened.
    Wrong,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Difference {
    pub kind: Kind,
    /// An order, a reference or a key, where there is one.
    pub about: String,
    pub detail: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}: {}", self.kind, self.about, self.detail)
    }
}

pub(super) struct Verdict {
    pub truth: Truth,
    pub records: Records,
    /// The gravest first.
    pub differences: Vec<Difference>,
}

/// Waits until all work is done and the records agree with the truth, or until nothing has got better for a minute.
/// `others` does a round of whatever else is to finish, and tells how much of that there was.
pub(super) async fn verdict(
    stage: &Stage,
    journal: &RefCell<Journal>,
    mut others: impl AsyncFnMut() -> Result<usize>,
) -> Result<Verdict> {
    let (mut best, mut patience) = ((i64::MAX, usize::MAX), Patience::new(PATIENCE));
    loop {
        stage.check_alive().await?;
        let elsewhere = i64::try_from(others().await?)?;
        let work = elsewhere + records::unfinished(&stage.database).await?.iter().map(|(_, count)| count).sum::<i64>();
        let mut left = (work, usize::MAX);
        if work == 0 {
            let began = Instant::now();
            let verdict = judge(stage, journal).await?;
            if verdict.differences.is_empty() {
                return Ok(verdict);
            }
            left.1 = verdict.differences.len();
            // A sweep may yet mend them, and needs its share of the processor.
            sleep(began.elapsed()).await;
        }
        if left < best {
            (best, patience) = (left, patience.renewed(PATIENCE));
        }
        if !patience.pause().await {
            return judge(stage, journal).await;
        }
    }
}

async fn judge(stage: &Stage, journal: &RefCell<Journal>) -> Result<Verdict> {
    // In this order, so that whatever Paidonce did before it ran out of work is in the truth.
    let (records, truth) = (Records::read(&stage.database).await?, Truth::of(stage.merchant(MERCHANT)));
    let mut differences = compare::compare(&journal.borrow(), &truth, &records);
    let audit = if differences.is_empty() { Some(stage.run(&["audit"]).await?) } else { None };
    if let Some(failed) = audit.filter(|audit| audit.status != Some(0)) {
        let detail = failed.text().lines().filter(|line| !line.starts_with("ok")).collect::<Vec<_>>().join("\n");
        differences.push(Difference { kind: Kind::Wrong, about: "paidonce audit".to_owned(), detail });
    }
    differences.sort();
    Ok(Verdict { truth, records, differences })
}
