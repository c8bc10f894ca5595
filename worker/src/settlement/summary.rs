//! What an import came to, for programs and for people.

use std::collections::BTreeMap;

use paidonce_shared::{
    money::{Currency, Money},
    records::exceptions::ExceptionKind,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::file::Skipped;
use crate::rules::{Book, Effects, LineState};

/// Enough to see what is wrong. The counts say how many more there are.
const FINDINGS_SHOWN: usize = 20;

/// What an import did, or would do. Each line is counted under exactly one of the five outcomes.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Summary {
    pub dry_run: bool,
    pub settlements: usize,
    pub lines: usize,
    pub matched: usize,
    /// In suspense, each with an exception.
    pub held: usize,
    /// Another shop's, on a shared account.
    pub foreign: usize,
    pub already_imported: usize,
    /// Already imported, but with other figures.
    pub conflicting: usize,
    pub moved: Vec<Moved>,
    /// How many of each kind were raised.
    pub exceptions: BTreeMap<ExceptionKind, usize>,
    /// The first 20 of them.
    pub findings: Vec<Finding>,
    /// Rows that have something in them, but are not lines.
    pub skipped: Skipped,
}

/// What the ledger's accounts gained, in minor units.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Moved {
    pub currency: Currency,
    pub bank: i64,
    /// Those that nothing had told of before.
    pub fees: i64,
    pub suspense: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub kind: ExceptionKind,
    pub detail: String,
}

impl Summary {
    pub fn lines_done(&self) -> usize {
        self.matched + self.held + self.foreign + self.already_imported + self.conflicting
    }

    pub fn headline(&self) -> String {
        let count = |count: usize, what: &str| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
        let read = format!("{} in {}", count(self.lines, "line"), count(self.settlements, "settlement"));
        if self.dry_run { format!("Dry run of {read}. Nothing was booked.") } else { format!("Imported {read}.") }
    }

    /// The counts and sums that are not zero, each with its label, for people.
    pub fn figures(&self) -> Vec<(&'static str, String)> {
        let counts = [
            ("Matched", self.matched),
            ("Held in suspense", self.held),
            ("Another shop's", self.foreign),
            ("Already imported", self.already_imported),
            ("Imported differently", self.conflicting),
        ];
        let counts = counts.into_iter().filter(|(_, count)| *count > 0).map(|(what, count)| (what, count.to_string()));
        let sums = self.moved.iter().flat_map(|moved| {
            let sums =
                [("To the bank", moved.bank), ("Fees newly booked", moved.fees), ("To suspense", moved.suspense)];
            let sums = sums.into_iter().filter(|(_, sum)| *sum != 0);
            sums.map(|(what, sum)| (what, Money::new(sum, moved.currency).to_string()))
        });
        counts.chain(sums).collect()
    }

    /// The exceptions and the skipped rows, under a heading each, for people.
    pub fn remarks(&self) -> Vec<(&'static str, Vec<String>)> {
        let findings = self.findings.iter().map(|finding| format!("{}: {}", finding.kind, finding.detail));
        let skipped = self.skipped.rows.iter().map(|row| format!("{}: {}", row.place, row.why));
        let lists: [(_, Vec<String>, usize); 2] = [
            ("Exceptions", findings.collect(), self.exceptions.values().sum()),
            ("Rows that are not lines", skipped.collect(), self.skipped.count),
        ];
        let lists = lists.into_iter().filter(|(.., count)| *count > 0).map(|(heading, mut shown, count)| {
            shown.extend((count > shown.len()).then(|| format!("and {} more", count - shown.len())));
            (heading, shown)
        });
        lists.collect()
    }

    pub(super) fn add(&mut self, effects: Effects) {
        for line in &effects.settlement.new_lines {
            match line.state {
                LineState::Matched => self.matched += 1,
                LineState::Held | LineState::Void => self.held += 1,
                LineState::Foreign => self.foreign += 1,
            }
        }
        self.already_imported += effects.settlement.repeated;
        self.conflicting += effects.settlement.conflicting;
        let [bank, fees, suspense] = [Book::Bank, Book::Fees, Book::Suspense].map(|book| book.to_string());
        for entry in effects.entries {
            let debited = |book: &String| {
                entry.money.amount * (i64::from(entry.debit == *book) - i64::from(entry.credit == *book))
            };
            let currency = entry.money.currency;
            let position = self.moved.iter().position(|moved| moved.currency == currency).unwrap_or_else(|| {
                self.moved.push(Moved { currency, bank: 0, fees: 0, suspense: 0 });
                self.moved.len() - 1
            });
            let moved = &mut self.moved[position];
            moved.bank += debited(&bank);
            moved.fees += debited(&fees);
            moved.suspense -= debited(&suspense);
        }
        for exception in effects.exceptions {
            *self.exceptions.entry(exception.kind).or_default() += 1;
            if self.findings.len() < FINDINGS_SHOWN {
                self.findings.push(Finding { kind: exception.kind, detail: exception.detail });
            }
        }
    }
}
