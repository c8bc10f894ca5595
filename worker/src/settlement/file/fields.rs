//! Reads the cells of one row as a settlement line. Every fault names its column and quotes the cell.

use jiff::tz::TimeZone;
use paidonce_shared::{
    config::{Column, DateOrder, DecimalMark, SettlementSettings},
    money::{Currency, Money, Unit},
    names::check_name,
};
use time::Date;

use super::{
    Evidence, Fault, Hints, amount, date,
    layout::{Format, Layout, key, quote},
    sheets::Cell,
};
use crate::statement::{LineKind, LineReport};

/// A spreadsheet keeps this many digits of a number, and turns the rest into zeros.
const SPREADSHEET_DIGITS: usize = 15;

pub struct RowFault {
    pub fault: Fault,
    pub message: String,
}

impl RowFault {
    pub fn bad(message: impl ToString) -> Self {
        Self { fault: Fault::Bad(String::new()), message: message.to_string() }
    }

    fn of(header: &str, text: &str, fault: Fault) -> Self {
        let cause = match &fault {
            Fault::Bad(_) if text.contains('\u{fffd}') => "has characters that were lost: save the file as UTF-8",
            Fault::Bad(cause) => cause,
            Fault::NeedsDateOrder => "could have the day or the month first: say which with --date-order",
            Fault::NeedsDecimalMark => {
                "could have a decimal mark or a thousands separator: say which with --decimal-mark"
            }
        };
        Self { message: format!("{header} {} {cause}", quote(text, 60)), fault }
    }
}

/// What carries over from row to row.
pub struct Memory {
    pub decimal_marks: Evidence<DecimalMark>,
    pub date_orders: Evidence<DateOrder>,
    last_day: Option<(String, Date)>,
}

impl Memory {
    pub fn new() -> Self {
        Self { decimal_marks: Evidence::new(), date_orders: Evidence::new(), last_day: None }
    }
}

pub struct Fields<'a, 'm> {
    pub layout: &'a Layout,
    pub cells: &'a [Cell],
    pub settings: &'a SettlementSettings,
    pub hints: &'a Hints,
    pub zone: &'a TimeZone,
    pub memory: &'m mut Memory,
}

impl<'a> Fields<'a, '_> {
    pub fn missing(&self, column: Column) -> RowFault {
        RowFault::bad(format_args!("{} is empty", self.layout.header(column)))
    }

    fn read<T>(&self, column: Column, read: impl FnOnce(&'a Cell) -> Result<T, Fault>) -> Result<Option<T>, RowFault> {
        let found = self.layout.find(column, self.cells);
        found.map(|(cell, header)| read(cell).map_err(|fault| RowFault::of(header, &cell.text, fault))).transpose()
    }

    pub fn settlement_id(&self) -> Result<&'a str, RowFault> {
        let column = Column::SettlementId;
        match self.hints.settlement_id.as_deref().filter(|_| !self.layout.has(column)) {
            Some(given) => id(given, false).map_err(|fault| RowFault::of("--settlement-id", given, fault)),
            None => self.id(column)?.ok_or_else(|| self.missing(column)),
        }
    }

    fn id(&self, column: Column) -> Result<Option<&'a str>, RowFault> {
        self.read(column, |cell| id(&cell.text, cell.is_number))
    }

    pub fn currency(&self) -> Result<Currency, RowFault> {
        let written = self.read(Column::Currency, |cell| match cell.text.trim_end_matches('.') {
            "₦" => Ok(Currency::NGN),
            code => code.parse().map_err(|unknown| Fault::Bad(format!("is {unknown}"))),
        })?;
        written.or(self.hints.currency).ok_or_else(|| self.missing(Column::Currency))
    }

    pub fn day(&mut self) -> Result<Date, RowFault> {
        let written = self.layout.find(Column::SettledAt, self.cells).map(|(cell, header)| (&*cell.text, header));
        let given = self.hints.settled_at.as_deref().map(|text| (text, "--settled-at"));
        let (text, header) = written.or(given).ok_or_else(|| self.missing(Column::SettledAt))?;
        if let Some((_, day)) = self.memory.last_day.as_ref().filter(|(last, _)| last == text) {
            return Ok(*day);
        }
        let day = date::day(text, self.zone, self.hints.date_order, &mut self.memory.date_orders)
            .map_err(|fault| RowFault::of(header, text, fault))?;
        self.memory.last_day = Some((text.into(), day));
        Ok(day)
    }

    /// Amount, fee and net, each where the row has it.
    pub fn totals(&mut self, currency: Currency) -> Result<[Option<i64>; 3], RowFault> {
        let read = self.figures_with(currency, self.hints.decimal_mark);
        if read.as_ref().is_err_and(|fault| fault.fault == Fault::NeedsDecimalMark) {
            // 25,000 less 475 is 24,525 by one reading only.
            let adds_up = [DecimalMark::Point, DecimalMark::Comma].map(|mark| {
                let read = self.figures_with(currency, Some(mark));
                matches!(read, Ok([Some(amount), Some(fee), Some(net)]) if amount - fee == net).then_some(mark)
            });
            if let [Some(mark), None] | [None, Some(mark)] = adds_up {
                self.memory.decimal_marks.saw(mark);
            }
        }
        read
    }

    fn figures_with(&mut self, currency: Currency, mark: Option<DecimalMark>) -> Result<[Option<i64>; 3], RowFault> {
        let is_minor = self.settings.minor_units && self.layout.format == Format::Mapped;
        let unit = if is_minor { Unit::Minor { exponent: currency.exponent() } } else { Unit::Major };
        // All three are read before any fault is raised, since each can show which decimal mark the file uses.
        let [amount, fee, net] = [Column::Amount, Column::Fee, Column::Net].map(|column| {
            let Some((cell, header)) = self.layout.find(column, self.cells) else { return Ok(None) };
            let mut read = || {
                let Some(plain) = amount::plain(cell, currency, mark, &mut self.memory.decimal_marks)? else {
                    return Ok((0, false));
                };
                // Providers work out fees to fractions of a kobo.
                let parse = if column == Column::Amount { Money::parse } else { Money::parse_fee };
                let size = parse(&plain.digits, unit, currency).map_err(Fault::bad)?.amount;
                let is_rounded = column == Column::Net && Money::parse(&plain.digits, unit, currency).is_err();
                Ok(if plain.is_negative { (-size, is_rounded) } else { (size, is_rounded) })
            };
            read().map(Some).map_err(|fault| RowFault::of(header, &cell.text, fault))
        });
        let (amount, fee, net) = (amount?.map(|read| read.0), fee?.map(|read| read.0), net?);
        // Two halves of a kobo must not both be rounded up.
        let net = net.map(|(net, is_rounded)| match amount.zip(fee).map(|(amount, fee)| amount - fee) {
            Some(exact) if is_rounded && (exact - net).abs() <= 1 => exact,
            _ => net,
        });
        Ok([amount, fee, net])
    }

    pub fn line(&mut self, currency: Currency) -> Result<LineReport, RowFault> {
        let (mut amount, mut fee, mut net) = match self.totals(currency)? {
            [None, ..] => return Err(self.missing(Column::Amount)),
            [Some(amount), Some(fee), Some(net)] if fee < 0 && amount + fee == net => (amount, -fee, net),
            [Some(amount), Some(fee), Some(net)] => (amount, fee, net),
            [Some(amount), None, Some(net)] if !self.layout.has(Column::Fee) || amount == net => {
                (amount, amount - net, net)
            }
            [Some(_), None, _] => return Err(self.missing(Column::Fee)),
            [Some(_), Some(_), None] if self.layout.has(Column::Net) => return Err(self.missing(Column::Net)),
            [Some(amount), Some(fee), None] if fee < 0 && amount > 0 => (amount, -fee, amount + fee),
            [Some(amount), Some(fee), None] => (amount, fee, amount - fee),
        };
        let is_stripes = self.layout.format == Format::Stripe;
        let said = self.read(Column::Kind, |cell| {
            let category =
                || LineKind::of_stripe_category(&cell.text.to_ascii_lowercase()).unwrap_or(LineKind::Adjustment);
            if is_stripes { Ok((category(), false)) } else { kind(&cell.text) }
        })?;
        let (kind, goes_out) = said.unwrap_or(match amount.signum() {
            1 => (LineKind::Payment, false),
            -1 => (LineKind::Return, false),
            _ => (LineKind::Fee, false),
        });
        (kind != LineKind::Payment || amount > 0)
            .ok_or_else(|| RowFault::bad("a payment's amount must be above zero"))?;
        // Some reports leave it to the word to say which way the money went.
        if goes_out && amount > 0 {
            (amount, net) = (-amount, if self.layout.has(Column::Net) { -net.abs() } else { -amount - fee });
            if !self.layout.has(Column::Fee) {
                fee = amount - net;
            }
        }
        let (reference, provider_id) = (self.id(Column::Reference)?, self.id(Column::ProviderId)?);
        let is_nameless = matches!(kind, LineKind::Fee | LineKind::Adjustment).then_some(kind.as_str());
        let name = reference.or(provider_id).or(is_nameless).ok_or_else(|| self.missing(Column::Reference))?;
        Ok(LineReport {
            kind,
            name: name.into(),
            name_is_a_reference: reference.is_some() && !is_stripes,
            provider_id: provider_id.filter(|id| *id != name).map(Into::into),
            amount,
            fee,
            net,
        })
    }
}

/// The kind, and whether the word says that money went out.
fn kind(word: &str) -> Result<(LineKind, bool), Fault> {
    Ok(match &*key(word) {
        "payment" | "charge" | "sale" | "transaction" => (LineKind::Payment, false),
        "refund" | "chargeback" | "dispute" | "reversal" => (LineKind::Return, true),
        "refundfailure" | "chargebackreversal" | "disputereversal" => (LineKind::Return, false),
        "fee" | "stampduty" | "tax" => (LineKind::Fee, true),
        "adjustment" => (LineKind::Adjustment, false),
        _ => return Err(Fault::bad("is not one of payment, refund, chargeback, fee and adjustment")),
    })
}

/// A reference or an id, without what a spreadsheet adds to keep it text or to make it a number.
fn id(text: &str, is_number: bool) -> Result<&str, Fault> {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let guarded = text.strip_prefix("=\"").and_then(|text| text.strip_suffix('"')).or(text.strip_prefix('\''));
    let text = guarded.unwrap_or(text);
    let text = text.strip_suffix(".0").or(text.strip_suffix(".00")).filter(|whole| is_digits(whole)).unwrap_or(text);
    let is_scientific = text
        .split_once("E+")
        .or(text.split_once("e+"))
        .is_some_and(|(mantissa, exponent)| is_digits(exponent) && mantissa.split(['.', ',']).all(is_digits));
    if is_scientific || (is_number && (text.len() > SPREADSHEET_DIGITS || !is_digits(text))) {
        return Err(Fault::bad("was rounded by a spreadsheet: export the report again, with that column as text"));
    }
    check_name(text).map_err(Fault::bad)?;
    (!text.contains('\u{fffd}')).then_some(text).ok_or_else(|| Fault::bad("is not text"))
}
