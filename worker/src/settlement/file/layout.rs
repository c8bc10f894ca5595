//! Knows a header row: the account's own mapping, Paidonce's columns, or Stripe's report.

use paidonce_shared::{
    config::{Column, SettlementSettings},
    money::Currency,
};
use strum::VariantArray;

use super::{Hints, sheets::Cell};

/// Enough of a header to recognise the file by.
const HEADERS_QUOTED: usize = 30;
const LONGEST_HEADER: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Mapped,
    Own,
    Stripe,
}

#[derive(Clone, Debug)]
pub struct Layout {
    pub format: Format,
    pub headers: Vec<String>,
    /// By [`Column`], best first: a row's value is in the first of them that is not empty.
    positions: Vec<Vec<usize>>,
}

/// The row that came closest to being a header.
#[derive(Debug)]
pub struct Miss {
    /// How many of its cells we knew, then how many it has.
    pub closeness: (usize, usize),
    pub message: String,
}

impl Format {
    fn headers(self, column: Column, settings: &SettlementSettings) -> Vec<&str> {
        match (self, column) {
            (Self::Mapped, _) => vec![settings.columns.get(&column).map_or(column.as_str(), String::as_str)],
            (Self::Own, _) | (Self::Stripe, Column::Fee | Column::Net | Column::Currency) => vec![column.as_str()],
            (Self::Stripe, Column::SettlementId) => vec!["automatic_payout_id"],
            (Self::Stripe, Column::SettledAt) => {
                vec![
                    "automatic_payout_effective_at",
                    "automatic_payout_effective_at_utc",
                    "available_on",
                    "available_on_utc",
                ]
            }
            (Self::Stripe, Column::Reference) => {
                vec![
                    "source_id",
                    "charge_id",
                    "payment_intent_id",
                    "payment_metadata[reference]",
                    "balance_transaction_id",
                ]
            }
            (Self::Stripe, Column::ProviderId) => vec!["payment_intent_id"],
            (Self::Stripe, Column::Kind) => vec!["reporting_category"],
            (Self::Stripe, Column::Amount) => vec!["gross"],
        }
    }
}

impl Layout {
    pub fn of(cells: &[Cell], settings: &SettlementSettings, hints: &Hints) -> Result<Self, Miss> {
        let keys: Vec<String> = cells.iter().map(|cell| key(&cell.text)).collect();
        let mut closest: Option<(usize, Vec<String>)> = None;
        let formats = [Format::Mapped, Format::Own, Format::Stripe];
        for format in formats.into_iter().skip(usize::from(settings.columns.is_empty())) {
            let mut faults = Vec::new();
            let positions = Column::VARIANTS.iter().map(|column| {
                let found = format.headers(*column, settings).into_iter().filter_map(|header| {
                    let wanted = key(header);
                    let mut found = (0..keys.len()).filter(|position| keys[*position] == wanted);
                    let first = found.next();
                    faults.extend(found.next().map(|_| format!("only one column called {header}")));
                    first
                });
                found.collect()
            });
            let headers = cells.iter().map(|cell| cell.text.clone()).collect();
            let layout = Self { format, positions: positions.collect(), headers };
            faults.extend(layout.lacks(settings, hints));
            if faults.is_empty() {
                return Ok(layout);
            }
            let known = layout.positions.iter().filter(|found| !found.is_empty()).count();
            if closest.as_ref().is_none_or(|(most, _)| known > *most) {
                closest = Some((known, faults));
            }
        }
        let (known, needed) = closest.unwrap_or_default();
        let filled = cells.iter().filter(|cell| !cell.text.is_empty());
        let found: Vec<String> = filled.take(HEADERS_QUOTED).map(|cell| quote(&cell.text, LONGEST_HEADER)).collect();
        let message = format!("Found: {}. Still needed: {}", found.join(", "), needed.join(", "));
        Err(Miss { closeness: (known, found.len()), message })
    }

    fn lacks(&self, settings: &SettlementSettings, hints: &Hints) -> Vec<String> {
        let lacks = |column: &Column| {
            let is_mapped = self.format == Format::Mapped && settings.columns.contains_key(column);
            let can_do_without = match column {
                Column::SettlementId => hints.settlement_id.is_some(),
                Column::SettledAt => hints.settled_at.is_some(),
                Column::Currency => hints.currency.is_some(),
                Column::Reference => self.has(Column::ProviderId),
                Column::Fee => self.has(Column::Net),
                Column::Net => self.has(Column::Fee),
                Column::Kind => self.format != Format::Stripe,
                Column::ProviderId => true,
                Column::Amount => false,
            };
            !self.has(*column) && (is_mapped || !can_do_without)
        };
        let named = |column: &Column| {
            let header = self.format.headers(*column, settings)[0];
            match column {
                Column::SettlementId | Column::SettledAt | Column::Currency => {
                    format!("{header} (or the option --{})", column.as_str().replace('_', "-"))
                }
                _ => header.into(),
            }
        };
        let mut lacking: Vec<String> = Column::VARIANTS.iter().filter(|column| lacks(column)).map(named).collect();
        // Stripe's default columns name only the balance transaction, which no callback mentions.
        let names = &self.positions[Column::Reference as usize];
        if self.format == Format::Stripe
            && matches!(names[..], [only] if key(&self.headers[only]) == "balancetransactionid")
        {
            lacking.push("source_id".into());
        }
        lacking
    }

    pub fn has(&self, column: Column) -> bool {
        !self.positions[column as usize].is_empty()
    }

    /// Up to the last column that we read.
    pub fn width_read(&self) -> usize {
        self.positions.iter().flatten().max().map_or(0, |last| last + 1)
    }

    /// The column's cell in this row, unless it is empty, and the header above it.
    pub fn find<'a>(&self, column: Column, cells: &'a [Cell]) -> Option<(&'a Cell, &str)> {
        let mut filled =
            self.positions[column as usize].iter().filter_map(|at| Some((cells.get(*at)?, &*self.headers[*at])));
        filled.find(|(cell, _)| !cell.text.is_empty())
    }

    pub fn header(&self, column: Column) -> &str {
        self.positions[column as usize].first().map_or(column.as_str(), |at| &self.headers[*at])
    }
}

/// A header without its case, its spacing, or a currency in brackets after it.
pub fn key(header: &str) -> String {
    let bracketed = header.strip_suffix(')').and_then(|header| header.rsplit_once('('));
    let bare = bracketed.filter(|(_, unit)| unit.trim().parse::<Currency>().is_ok()).map_or(header, |(bare, _)| bare);
    bare.chars().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A cell's text for a message: short, and with nothing that could steer a terminal.
pub fn quote(text: &str, longest: usize) -> String {
    let shown = &text[..text.floor_char_boundary(longest)];
    format!("{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
}
