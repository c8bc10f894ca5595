//! Tells a person what a fetch of settlements had to leave out, so that it can go on and nothing is lost unseen.

use std::fmt::Display;

use paidonce_shared::{
    config::Account,
    db::transact,
    records::{
        Subject, SubjectKind,
        exceptions::{self, Closing, Exception, ExceptionKind::SweepIncomplete},
    },
    sql,
};

use crate::books::Bookkeeper;

#[derive(Clone, Copy)]
pub(super) enum Gap<'a> {
    /// Later rounds try it again.
    Batch(&'a str),
    /// The rest of the batch is booked, with its total. Deductions can hide from that what these were worth.
    LinesOf(&'a str),
    UnnamedBatch,
}

impl<'a> Gap<'a> {
    fn batch(self) -> Option<&'a str> {
        match self {
            Self::Batch(name) | Self::LinesOf(name) => Some(name),
            Self::UnnamedBatch => None,
        }
    }

    fn subject(self, account: &Account) -> Subject {
        let part = if let Self::LinesOf(_) = self { "lines" } else { "batch" };
        let (account, batch) = (&account.name, self.batch().unwrap_or_default());
        Subject::new(SubjectKind::Account, format_args!("{account}/{part}/{batch}"))
    }
}

impl Bookkeeper {
    pub(super) async fn report_gap(&self, account: &Account, gap: Gap<'_>, cause: impl Display) -> anyhow::Result<()> {
        let at = &account.name;
        let what = match gap {
            Gap::Batch(name) => format!("Settlement {name} at {at} could not be fetched"),
            Gap::LinesOf(name) => format!("Settlement {name} at {at} was booked without lines that cannot be read"),
            Gap::UnnamedBatch => format!("A settlement at {at} could not be fetched"),
        };
        let exception = Exception {
            merchant: account.merchant.clone(),
            kind: SweepIncomplete,
            subject: gap.subject(account),
            reference: gap.batch().map(Into::into),
            money: None,
            detail: format!("{what}: {cause}. Import its report."),
        };
        transact(|| async {
            let mut tx = self.context.db.begin().await?;
            let query = sqlx::query_scalar(sql!("settlement/is_gap_dismissed")).bind(&account.merchant);
            // Every round meets the same batch again. One with no name may be another.
            let is_known = gap.batch().is_some() && query.bind(&exception.subject).fetch_one(&mut *tx).await?;
            if !is_known {
                exceptions::open(&mut tx, &self.context.config, std::slice::from_ref(&exception)).await?;
            }
            Ok(tx.commit().await?)
        })
        .await
    }

    pub(super) async fn close_gap(&self, account: &Account, gap: Gap<'_>) -> anyhow::Result<()> {
        let (merchant, subject) = (account.merchant.clone(), gap.subject(account));
        let closing = [Closing { merchant, kind: SweepIncomplete, subject, resolution: "answered" }];
        transact(|| async {
            let mut tx = self.context.db.begin().await?;
            exceptions::close(&mut tx, &closing).await?;
            Ok(tx.commit().await?)
        })
        .await
    }
}
