//! Records destinations' answers, many to a commit.

use std::{collections::HashSet, sync::Arc};

use paidonce_shared::{
    batcher::Writer,
    calls::{self, Call, Next},
    db::column,
    records::{
        dead_letters::{self, Cause, DeadKind, DeadLetter},
        deliveries::DeliveryState,
        exceptions::{self, Closing, Exception, ExceptionKind::DeliveryUncertain},
        history::{self, Line},
    },
    role::Context,
    sql,
};

use crate::{outcome::Outcome, recall};

pub struct Receipt {
    pub call: Call,
    pub delivery: i64,
    /// The order, or a notification's key.
    pub reference: String,
    pub outcome: Outcome,
    pub state: DeliveryState,
    pub next: Next,
    pub said: String,
}

pub struct Receipts {
    pub context: Context,
}

impl Writer for Receipts {
    type Item = Arc<Receipt>;
    type Answer = ();

    async fn write(&self, all: &[Arc<Receipt>]) -> anyhow::Result<Vec<()>> {
        let mut tx = self.context.db.begin().await?;
        let leased = calls::release(&mut tx, &column(all, |receipt| (&receipt.call, receipt.next))).await?;
        let leased: HashSet<i64> = leased.into_iter().collect();
        // After its lease has passed to another pod, only a success still counts.
        let counts =
            |receipt: &&Arc<Receipt>| receipt.state == DeliveryState::Done || leased.contains(&receipt.call.id);
        let mut receipts: Vec<&Arc<Receipt>> = all.iter().filter(counts).collect();
        receipts.sort_by_key(|receipt| (receipt.delivery, receipt.state != DeliveryState::Done));
        receipts.dedup_by_key(|receipt| receipt.delivery);
        let changed: Vec<i64> = sqlx::query_scalar(sql!("record_answers"))
            .bind(column(&receipts, |receipt| receipt.delivery))
            .bind(column(&receipts, |receipt| receipt.state))
            .bind(column(&receipts, |receipt| &receipt.said))
            .fetch_all(&mut *tx)
            .await?;
        let changed: HashSet<i64> = changed.into_iter().collect();
        let unknown = receipts.iter().filter(|receipt| receipt.outcome == Outcome::Unknown);
        recall::doubt(&mut tx, &Vec::from_iter(unknown.map(|receipt| receipt.delivery))).await?;

        let (mut lines, mut uncertain, mut dead, mut late) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for receipt in receipts.into_iter().filter(|receipt| changed.contains(&receipt.delivery)) {
            match receipt.state {
                DeliveryState::Done if leased.contains(&receipt.call.id) => continue,
                DeliveryState::Done => late.push(receipt),
                DeliveryState::Uncertain => uncertain.push(receipt.exception()),
                DeliveryState::Dead => dead.push(receipt.dead_letter()),
                DeliveryState::Pending | DeliveryState::Cancelled => {}
            }
            lines.push(Line::new(&receipt.call.lane.merchant, receipt.call.subject.clone(), "delivery", &receipt.said));
        }
        history::add(&mut tx, &lines).await?;
        exceptions::open(&mut tx, &self.context.config, &uncertain).await?;
        dead_letters::add(&mut tx, &dead).await?;
        if !late.is_empty() {
            exceptions::close(&mut tx, &column(&late, |receipt| receipt.closing())).await?;
            let delivered = column(&late, |receipt| receipt.delivery);
            sqlx::query(sql!("withdraw_dead_letters")).bind(delivered).execute(&mut *tx).await?;
        }
        tx.commit().await?;
        Ok(vec![(); all.len()])
    }
}

impl Receipt {
    fn exception(&self) -> Exception {
        Exception {
            merchant: self.call.lane.merchant.clone(),
            kind: DeliveryUncertain,
            subject: self.call.subject.clone(),
            reference: Some(self.reference.clone()),
            money: None,
            detail: format!("{}. It may have acted, and it does not honour keys, so nothing more is sent.", self.said),
        }
    }

    fn closing(&self) -> Closing {
        let (merchant, subject) = (self.call.lane.merchant.clone(), self.call.subject.clone());
        Closing { merchant, kind: DeliveryUncertain, subject, resolution: "delivered" }
    }

    fn dead_letter(&self) -> DeadLetter {
        let (item, error, tries) = (self.delivery, self.said.clone(), self.call.tries);
        DeadLetter { kind: DeadKind::Delivery, item, cause: Cause::DeliveryFailed, error, tries }
    }
}
