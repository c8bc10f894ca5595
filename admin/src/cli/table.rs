//! Columns for a terminal.

use comfy_table::{Table, presets::NOTHING};
use time::OffsetDateTime;

use crate::triage::clock::{day, time_of_day};

/// A line for each row, whatever its cells hold.
pub fn table<const COLUMNS: usize>(
    heads: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(heads).add_rows(rows.into_iter().map(|row| row.map(|cell| one_line(&cell))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt() + "\n"
}

/// A value on each line, after its label. Those that are missing are left out.
pub fn fields<const FIELDS: usize>(fields: [(&str, Option<String>); FIELDS]) -> String {
    fields.into_iter().filter_map(|(label, value)| Some(format!("{label:<11} {}\n", one_line(&value?)))).collect()
}

/// Text from outside must not pass for a line of ours.
pub fn one_line(text: &str) -> String {
    text.replace('\n', " ")
}

/// The API gives times with the merchant's offset, and they are shown as they come.
pub fn when(at: OffsetDateTime) -> String {
    format!("{} {}", day(at), time_of_day(at))
}
