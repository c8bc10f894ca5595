//! Sorts a file's rows into its header, lines, totals and notes.

use jiff::tz::TimeZone;
use paidonce_shared::config::{Column, SettlementSettings};

use super::{
    BadFile, Fault, Hints, Report,
    fields::{Fields, Memory, RowFault},
    layout::{Format, Layout, Miss, key, quote},
    sheets::Row,
};

const TOTAL_LABELS: [&str; 7] = ["total", "totals", "subtotal", "subtotals", "grandtotal", "nettotal", "sum"];

pub struct Reader<'a> {
    settings: &'a SettlementSettings,
    zone: &'a TimeZone,
    hints: &'a Hints,
    sheet: Option<String>,
    layout: Option<Layout>,
    rows_above_header: Vec<u64>,
    closest_miss: Option<Miss>,
    has_found_a_header: bool,
    memory: Memory,
    /// The first row that had two readings, for each kind of doubt.
    doubts: Vec<(Fault, BadFile)>,
    sums: Sums,
    report: Report,
}

/// Amount, fee and net of the lines that a totals row could mean.
#[derive(Default)]
struct Sums {
    since_last_total: [i64; 3],
    of_sheet: [i64; 3],
    of_file: [i64; 3],
    last_batch: Option<usize>,
}

impl<'a> Reader<'a> {
    pub fn new(settings: &'a SettlementSettings, zone: &'a TimeZone, hints: &'a Hints) -> Self {
        Self {
            settings,
            zone,
            hints,
            sheet: None,
            layout: None,
            rows_above_header: Vec::new(),
            closest_miss: None,
            has_found_a_header: false,
            memory: Memory::new(),
            doubts: Vec::new(),
            sums: Sums::default(),
            report: Report::with_room(),
        }
    }

    pub fn begin_sheet(&mut self, name: Option<String>) {
        (self.sheet, self.layout) = (name, None);
        (self.sums.of_sheet, self.sums.since_last_total) = Default::default();
        self.rows_above_header.clear();
    }

    pub fn end_sheet(&mut self) {
        if let Some(name) = self.sheet.as_ref().filter(|_| !self.rows_above_header.is_empty()) {
            self.report.skipped.add(format!("sheet {}", quote(name, 40)), "it has no header that is known");
        }
    }

    pub fn has_header(&self) -> bool {
        self.layout.is_some()
    }

    pub fn header_width(&self) -> Option<usize> {
        self.layout.as_ref().map(|layout| layout.headers.len())
    }

    pub fn width_read(&self) -> Option<usize> {
        self.layout.as_ref().map(Layout::width_read)
    }

    pub fn row(&mut self, row: &Row) -> Result<(), BadFile> {
        if row.cells().is_empty() {
            return Ok(());
        }
        let Some(layout) = self.layout.take() else {
            self.try_as_header(row);
            return Ok(());
        };
        let read = self.read(&layout, row);
        self.layout = Some(layout);
        match read {
            Ok(None) => {}
            Ok(Some(why)) => self.report.skipped.add(self.place(row.number), why),
            Err(RowFault { fault, message }) => {
                let refusal = BadFile(format!("{}: {message}", self.place(row.number)));
                if let Fault::Bad(_) = fault {
                    return Err(refusal);
                } else if self.doubts.iter().all(|(known, _)| *known != fault) {
                    self.doubts.push((fault, refusal));
                }
            }
        }
        Ok(())
    }

    /// The report, or else hints with which a second reading will have no doubts.
    pub fn finish(self) -> Result<Result<Report, Hints>, BadFile> {
        if !self.has_found_a_header {
            let Some(miss) = self.closest_miss else { return Err(BadFile("the file is empty".into())) };
            return Err(BadFile(format!(
                "no row is a header that is known. {}. For other headers, set the account's settlement.columns",
                miss.message
            )));
        }
        if self.doubts.is_empty() {
            return self.report.sorted().map(Ok);
        }
        let better = Hints {
            date_order: self.hints.date_order.or(self.memory.date_orders.verdict()),
            decimal_mark: self.hints.decimal_mark.or(self.memory.decimal_marks.verdict()),
            ..self.hints.clone()
        };
        // One doubt can hide the evidence for another, so any news is worth a further reading.
        let is_news = (better.date_order, better.decimal_mark) != (self.hints.date_order, self.hints.decimal_mark);
        match self.doubts.into_iter().next() {
            Some((_, refusal)) if !is_news => Err(refusal),
            _ => Ok(Err(better)),
        }
    }

    fn place(&self, line: u64) -> String {
        match &self.sheet {
            Some(name) => format!("sheet {}, row {line}", quote(name, 40)),
            None => format!("line {line}"),
        }
    }

    fn try_as_header(&mut self, row: &Row) {
        match Layout::of(row.cells(), self.settings, self.hints) {
            Ok(layout) => {
                (self.layout, self.has_found_a_header) = (Some(layout), true);
                for line in std::mem::take(&mut self.rows_above_header) {
                    self.report.skipped.add(self.place(line), "above the header");
                }
            }
            Err(miss) => {
                self.rows_above_header.push(row.number);
                if self.closest_miss.as_ref().is_none_or(|closest| miss.closeness > closest.closeness) {
                    self.closest_miss = Some(miss);
                }
            }
        }
    }

    /// Gives the reason if the row is not a line.
    fn read(&mut self, layout: &Layout, row: &Row) -> Result<Option<&'static str>, RowFault> {
        let cells = row.cells();
        let text = |column| layout.find(column, cells).map(|(cell, _)| &*cell.text);
        let has_digits = |text: &str| text.contains(|character: char| character.is_numeric());
        let has_figures = [Column::Amount, Column::Fee, Column::Net].into_iter().filter_map(text).any(has_digits);
        let is_alone = cells.iter().filter(|cell| !cell.text.is_empty()).count() == 1;
        let is_named = text(Column::Reference).or(text(Column::ProviderId)).is_some();
        let is_dated = text(Column::SettledAt).is_some_and(has_digits);
        let is_label = |text: &str| {
            text.len() < 16 && text.starts_with(char::is_alphabetic) && TOTAL_LABELS.contains(&&*key(text))
        };
        let is_total = [Column::SettlementId, Column::Reference].into_iter().filter_map(text).any(is_label)
            || (!is_dated
                && cells.iter().any(|cell| cell.text.split_whitespace().any(is_label))
                && !(is_named && has_digits(text(Column::Reference).unwrap_or_default())));
        if !is_total && !has_figures && (is_alone || !cells.iter().any(|cell| has_digits(&cell.text))) {
            return Ok(Some("a note or a repeated header"));
        }
        if cells.len() > layout.headers.len() {
            return Err(RowFault::bad("it has more cells than the header: quote any value with a separator"));
        }
        let mut fields = Fields {
            layout,
            cells,
            settings: self.settings,
            hints: self.hints,
            zone: self.zone,
            memory: &mut self.memory,
        };
        let is_bare = !is_named && !is_dated && text(Column::Kind).is_none();
        if is_total || is_bare {
            let Some(batch) = self.sums.last_batch.map(|position| self.report.batch_mut(position)) else {
                return if is_total || !self.doubts.is_empty() {
                    Ok(Some("a totals row"))
                } else {
                    Err(fields.missing(Column::Reference))
                };
            };
            let excess = self.sums.close(fields.totals(batch.currency)?);
            // Figures with no label are a total only if they are the right one.
            (is_total || excess == 0 || !self.doubts.is_empty()).ok_or_else(|| fields.missing(Column::Reference))?;
            batch.totals_row_exceeds_by = batch.totals_row_exceeds_by.filter(|earlier| *earlier != 0).or(Some(excess));
            return Ok(Some("a totals row"));
        }
        if layout.format == Format::Stripe {
            if text(Column::Kind).is_some_and(|category| category.eq_ignore_ascii_case("payout")) {
                return Ok(Some("the payout itself"));
            } else if layout.has(Column::SettlementId) && text(Column::SettlementId).is_none() {
                return Ok(Some("in no payout yet"));
            }
        }
        let (name, currency) = (fields.settlement_id()?, fields.currency()?);
        let (line, day) = (fields.line(currency), fields.day());
        let (line, day) = (line?, day?);
        let batch = self.report.batch(name, currency, day).map_err(RowFault::bad)?;
        self.report.push(batch, &line).map_err(RowFault::bad)?;
        self.sums.add(batch, [line.amount, line.fee, line.net]);
        Ok(None)
    }
}

impl Sums {
    fn add(&mut self, batch: usize, figures: [i64; 3]) {
        self.last_batch = Some(batch);
        for sums in [&mut self.since_last_total, &mut self.of_sheet, &mut self.of_file] {
            sums.iter_mut().zip(figures).for_each(|(sum, figure)| *sum += figure);
        }
    }

    /// By how much a totals row exceeds the lines, taking it to mean whichever of them it fits best.
    fn close(&mut self, [amount, _, net]: [Option<i64>; 3]) -> i64 {
        let excess =
            |sums: [i64; 3]| net.map(|net| net - sums[2]).or(amount.map(|amount| amount - sums[0])).unwrap_or(0);
        let excesses = [std::mem::take(&mut self.since_last_total), self.of_sheet, self.of_file].map(excess);
        excesses.into_iter().min_by_key(|excess| excess.abs()).unwrap_or(0)
    }
}
