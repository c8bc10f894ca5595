//! A file's lines, packed so that a million fit in memory, and handed out a transaction's worth at a time.

use std::{collections::HashMap, ops::Range};

use paidonce_shared::money::{Currency, MAX_AMOUNT};
use serde::{Deserialize, Serialize};
use time::Date;
use utoipa::ToSchema;

use super::{BadFile, layout::quote};
use crate::statement::{BatchReport, LINES_AT_ONCE, LineKind, LineReport, Statement};

/// Twice what a spreadsheet can hold. It bounds the memory of one import.
const MAX_LINES: usize = 2_000_000;
/// Decades of daily batches. More means that the column holds something else.
const MAX_BATCHES: usize = 20_000;
/// A UUID.
const USUAL_NAME_BYTES: usize = 36;
const SKIPPED_ROWS_SHOWN: usize = 20;

#[derive(Debug, Default)]
pub struct Report {
    pub skipped: Skipped,
    batches: Vec<BatchReport>,
    batch_positions: HashMap<(String, Currency), u16>,
    lines: Vec<Packed>,
    /// Each line's name, then its provider's id.
    names: String,
    /// Of every figure, whatever its sign, so that no later sum can overflow.
    turnover: i64,
}

#[derive(Debug)]
struct Packed {
    figures: [i64; 3],
    names_at: u32,
    name_length: u8,
    id_length: u8,
    batch: u16,
    /// The earliest batch that has a line of this name.
    first_batch: u16,
    kind: LineKind,
    name_is_a_reference: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Skipped {
    pub count: usize,
    /// The first 20.
    pub rows: Vec<SkippedRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SkippedRow {
    /// Such as `line 3`.
    pub place: String,
    pub why: String,
}

impl Skipped {
    pub(super) fn add(&mut self, place: String, why: &str) {
        self.count += 1;
        self.rows.extend((self.rows.len() < SKIPPED_ROWS_SHOWN).then(|| SkippedRow { place, why: why.into() }));
    }
}

impl Packed {
    fn names<'a>(&self, names: &'a str) -> (&'a str, &'a str) {
        let length = usize::from(self.name_length) + usize::from(self.id_length);
        names[self.names_at as usize..][..length].split_at(self.name_length.into())
    }
}

impl Report {
    /// Room that is never written costs nothing, where growing would hold each list twice for a moment.
    pub(super) fn with_room() -> Self {
        let (lines, names) = (Vec::with_capacity(MAX_LINES), String::with_capacity(MAX_LINES * USUAL_NAME_BYTES));
        Self { lines, names, ..Self::default() }
    }

    pub fn line_count(&self) -> usize {
        self.lines.len()
    }

    pub fn batch_count(&self) -> usize {
        self.batches.len()
    }

    /// The position of the batch, which is added if it is new. Its day is the latest of its lines'.
    pub(super) fn batch(&mut self, name: &str, currency: Currency, day: Date) -> Result<usize, String> {
        let next = self.batches.len();
        let position = usize::from(*self.batch_positions.entry((name.into(), currency)).or_insert(next as u16));
        if position == next {
            (next < MAX_BATCHES)
                .ok_or_else(|| format!("the file has over {MAX_BATCHES} settlements: import it in parts"))?;
            self.batches.push(BatchReport::new(name.into(), currency, day));
        }
        self.batches[position].settled_on = day.max(self.batches[position].settled_on);
        Ok(position)
    }

    pub(super) fn batch_mut(&mut self, position: usize) -> &mut BatchReport {
        &mut self.batches[position]
    }

    pub(super) fn push(&mut self, batch: usize, line: &LineReport) -> Result<(), String> {
        (self.lines.len() < MAX_LINES)
            .ok_or_else(|| format!("the file has over {MAX_LINES} lines: import it in parts"))?;
        let figures = [line.amount, line.fee, line.net];
        self.turnover += figures.map(i64::abs).iter().sum::<i64>();
        (self.turnover <= 100 * MAX_AMOUNT).ok_or("the amounts add up to more than any settlement can be")?;
        let (id, too_long) = (line.provider_id.as_deref().unwrap_or_default(), |_| "the names are too long");
        self.lines.push(Packed {
            figures,
            names_at: self.names.len().try_into().map_err(too_long)?,
            name_length: line.name.len().try_into().map_err(too_long)?,
            id_length: id.len().try_into().map_err(too_long)?,
            batch: batch as u16,
            first_batch: 0,
            kind: line.kind,
            name_is_a_reference: line.name_is_a_reference,
        });
        self.names.extend([&line.name, id]);
        Ok(())
    }

    /// Puts lines of one name side by side, so that they are decided together, and otherwise keeps each batch
    /// together and in the order of the database's indexes.
    pub(super) fn sorted(mut self) -> Result<Self, BadFile> {
        let name = |line: &Packed| line.names(&self.names).0;
        self.lines.sort_unstable_by(|a, b| (name(a), a.batch, a.names_at).cmp(&(name(b), b.batch, b.names_at)));
        for namesakes in self.lines.chunk_by_mut(|a, b| name(a) == name(b)) {
            (namesakes.len() <= LINES_AT_ONCE).ok_or_else(|| {
                let name = quote(name(&namesakes[0]), 60);
                BadFile(format!("over {LINES_AT_ONCE} lines have the reference {name}: is that the right column?"))
            })?;
            let first_batch = namesakes[0].batch;
            namesakes.iter_mut().for_each(|line| line.first_batch = first_batch);
        }
        let place = |line: &Packed| (line.first_batch, name(line), line.batch, line.names_at);
        self.lines.sort_unstable_by(|a, b| a.first_batch.cmp(&b.first_batch).then_with(|| place(a).cmp(&place(b))));
        Ok(self)
    }

    /// Taken from the two halves of the report in turn, so that two in a row seldom share a batch.
    pub fn statements(&self) -> impl Iterator<Item = Statement> {
        let mut parts: Vec<Range<usize>> = Vec::new();
        for namesakes in self.lines.chunk_by(|a, b| a.names(&self.names).0 == b.names(&self.names).0) {
            let start = parts.last().map_or(0, |part| part.end);
            match parts.last_mut().filter(|part| part.end - part.start + namesakes.len() <= LINES_AT_ONCE) {
                Some(part) => part.end += namesakes.len(),
                None => parts.push(start..start + namesakes.len()),
            }
        }
        // A batch's totals row goes out once, however many statements share the batch.
        let mut totals: Vec<Option<i64>> = self.batches.iter().map(|batch| batch.totals_row_exceeds_by).collect();
        let half = parts.len().div_ceil(2);
        (0..parts.len()).map(move |turn| {
            let (mut statement, mut positions) = (Statement::default(), HashMap::new());
            for line in &self.lines[parts[turn / 2 + turn % 2 * half].clone()] {
                let batch = usize::from(line.batch);
                let position = *positions.entry(batch).or_insert_with(|| {
                    let totals_row_exceeds_by = totals[batch].take();
                    statement.batches.push(BatchReport { totals_row_exceeds_by, ..self.batches[batch].clone() });
                    statement.batches.len() - 1
                });
                statement.lines.push((position, self.unpack(line)));
            }
            statement
        })
    }

    fn unpack(&self, line: &Packed) -> LineReport {
        let ((name, id), [amount, fee, net]) = (line.names(&self.names), line.figures);
        LineReport {
            kind: line.kind,
            name: name.into(),
            name_is_a_reference: line.name_is_a_reference,
            provider_id: (!id.is_empty()).then(|| id.into()),
            amount,
            fee,
            net,
        }
    }
}
