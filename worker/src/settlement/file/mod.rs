//! Reads a settlement report, as finance staff save it, before anything is booked.
//!
//! Every row is either a line, or is listed as skipped, or refuses the whole file with its number and the cause.
//! Where a spelling has two meanings, the rest of the file or the caller decides, and nothing is guessed.

mod amount;
mod date;
mod fields;
mod layout;
mod reader;
mod report;
mod sheets;
#[cfg(test)]
mod tests;

use std::io::{Read, Seek, SeekFrom};

use jiff::tz::TimeZone;
use paidonce_shared::{
    config::{DateOrder, DecimalMark, SettlementSettings},
    money::Currency,
};
use serde::{Deserialize, Serialize};

use self::reader::Reader;
pub use self::{
    date::month_named,
    report::{Report, Skipped, SkippedRow},
};

/// Twice the size of a million lines with long references and a few columns that we ignore.
pub const MAX_FILE_BYTES: u64 = 256 << 20;

/// The cause, for the person who gave us the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadFile(pub String);

impl BadFile {
    pub fn too_large() -> Self {
        Self(format!("the file is over {} MiB: import it in parts", MAX_FILE_BYTES >> 20))
    }
}

impl From<std::io::Error> for BadFile {
    fn from(error: std::io::Error) -> Self {
        Self(format!("the file cannot be read: {error}"))
    }
}

/// What the caller knows and the file may not say. Each outranks the account's settings.
#[derive(Clone, Debug, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Hints {
    /// The provider's id for the batch, if the file has no column for it.
    pub settlement_id: Option<String>,
    /// The day, as 2027-01-31, if the file has no column for it.
    pub settled_at: Option<String>,
    /// If the file has no column for it.
    #[param(value_type = Option<String>)]
    pub currency: Option<Currency>,
    /// For dates such as 03/04/2027.
    #[param(inline)]
    pub date_order: Option<DateOrder>,
    /// For amounts such as 1.250.
    #[param(inline)]
    pub decimal_mark: Option<DecimalMark>,
}

/// Reads CSV or xlsx, whichever the bytes are. Times are turned into days in `zone`.
pub fn read(
    mut file: impl Read + Seek,
    settings: &SettlementSettings,
    zone: &TimeZone,
    hints: Hints,
) -> Result<Report, BadFile> {
    (file.seek(SeekFrom::End(0))? <= MAX_FILE_BYTES).ok_or_else(BadFile::too_large)?;
    let mut hints = Hints {
        currency: hints.currency.or(settings.currency),
        date_order: hints.date_order.or(settings.date_order),
        decimal_mark: hints.decimal_mark.or(settings.decimal_mark),
        ..hints
    };
    // A second reading is needed only when a row could not be read until the other rows had shown how.
    loop {
        let mut reader = Reader::new(settings, zone, &hints);
        sheets::read(&mut file, &mut reader)?;
        match reader.finish()? {
            Ok(report) => return Ok(report),
            Err(better) => hints = better,
        }
    }
}

/// Why a cell cannot be read. The text follows the cell's own in a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Fault {
    Bad(String),
    NeedsDateOrder,
    NeedsDecimalMark,
}

impl Fault {
    fn bad(cause: impl ToString) -> Self {
        Self::Bad(cause.to_string())
    }
}

/// The ways of writing that the cells so far have shown beyond doubt.
#[derive(Debug)]
struct Evidence<T> {
    first: Option<T>,
    is_mixed: bool,
}

impl<T: Copy + PartialEq> Evidence<T> {
    fn new() -> Self {
        Self { first: None, is_mixed: false }
    }

    fn saw(&mut self, way: T) {
        self.is_mixed |= *self.first.get_or_insert(way) != way;
    }

    fn verdict(&self) -> Option<T> {
        self.first.filter(|_| !self.is_mixed)
    }
}
