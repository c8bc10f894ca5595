//! Bytes to rows of cells, one row at a time, from delimited text or from a workbook.

use std::{
    fmt::Write,
    io::{self, BufReader, Read, Seek},
};

use calamine::{DataRef, Reader as _, SheetType, Xlsx};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{BadFile, reader::Reader};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// Title rows, notes and empty rows may come before the header, but not without end.
const HEADER_WITHIN_ROWS: usize = 50;
/// Far above any provider's report. They bound what one row can cost.
const MAX_ROW_BYTES: u64 = 1 << 20;
const MAX_COLUMNS: usize = 1024;
/// A worksheet is streamed. A million lines unpack to about 400 MiB.
const MAX_UNPACKED_BYTES: u64 = 1 << 30;
/// The other parts of a workbook are held in memory. A million long references take 55 MiB.
const MAX_HELD_BYTES: u64 = 96 << 20;
/// Real sheets pack about ten to one.
const MAX_PACKING_RATIO: u64 = 200;
const MAX_PARTS: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct Cell {
    /// Trimmed.
    pub text: String,
    /// A workbook's number, written with a decimal point and no grouping.
    pub is_number: bool,
}

/// Its cells are reused from row to row.
#[derive(Debug, Default)]
pub struct Row {
    /// As a spreadsheet or an editor shows it.
    pub number: u64,
    cells: Vec<Cell>,
    width: usize,
}

impl Row {
    /// Up to the last that is not empty.
    pub fn cells(&self) -> &[Cell] {
        &self.cells[..self.width]
    }

    fn begin(&mut self, number: u64) {
        self.cells[..self.width].iter_mut().for_each(|cell| cell.text.clear());
        (self.number, self.width) = (number, 0);
    }

    fn set(&mut self, column: usize, text: &str, is_number: bool) -> Result<(), BadFile> {
        let text = text.trim_matches(|character: char| character.is_whitespace() || character == '\u{feff}');
        if text.is_empty() {
            return Ok(());
        }
        (column < MAX_COLUMNS)
            .ok_or_else(|| BadFile(format!("line {} has over {MAX_COLUMNS} columns", self.number)))?;
        self.width = self.width.max(column + 1);
        self.cells.resize_with(self.cells.len().max(self.width), Cell::default);
        text.clone_into(&mut self.cells[column].text);
        self.cells[column].is_number = is_number;
        Ok(())
    }
}

pub fn read(file: &mut (impl Read + Seek), reader: &mut Reader) -> Result<(), BadFile> {
    let mut start = Vec::new();
    file.rewind()?;
    file.take(4).read_to_end(&mut start)?;
    match &start[..] {
        b"PK\x03\x04" => read_workbook(file, reader),
        b"\xd0\xcf\x11\xe0" => {
            Err(BadFile("this is an old .xls file, or has a password: save it as xlsx or CSV".into()))
        }
        _ => {
            for separator in SEPARATORS {
                if read_text(file, separator, reader)? {
                    break;
                }
            }
            Ok(())
        }
    }
}

/// Says whether this separator led to a header.
fn read_text(file: &mut (impl Read + Seek), separator: u8, reader: &mut Reader) -> Result<bool, BadFile> {
    file.rewind()?;
    let text = DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(file);
    let mut records =
        csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.take(0));
    let (mut record, mut row, mut counter) = (csv::StringRecord::new(), Row::default(), LineCounter::default());
    reader.begin_sheet(None);
    for count in 0.. {
        if count == HEADER_WITHIN_ROWS && !reader.has_header() {
            break;
        }
        records.get_mut().set_limit(MAX_ROW_BYTES);
        if !records.read_record(&mut record).map_err(io::Error::from)? {
            break;
        }
        row.begin(counter.line_of(&record, records.position()));
        let line = row.number;
        (records.get_ref().limit() > 0).ok_or_else(|| BadFile(format!("line {line} is over 1 MiB long")))?;
        // A quote that is never closed takes the rows below into one cell, where they would be lost.
        let cells_in = |text: &str| text.bytes().filter(|byte| *byte == separator).count() + 1;
        let broken = record.iter().filter(|text| text.contains(['\n', '\r']));
        let cells_within = broken.clone().map(cells_in).max();
        let widest_line_within = broken.flat_map(|text| text.split(['\n', '\r']).skip(1)).map(cells_in).max();
        let check_quotes = |cells: Option<usize>, row_width: Option<usize>| {
            let holds_rows = cells.zip(row_width).is_some_and(|(cells, row_width)| cells >= row_width);
            (!holds_rows).ok_or_else(|| BadFile(format!("line {line} has a quote that is not closed")))
        };
        check_quotes(cells_within, reader.header_width())?;
        // A row may end at the last column that is read.
        check_quotes(widest_line_within, reader.width_read())?;
        for (column, text) in record.iter().enumerate() {
            let quoted = text.trim().strip_prefix('"').and_then(|text| text.strip_suffix('"'));
            row.set(column, quoted.unwrap_or(text), false)?;
        }
        let had_header = reader.has_header();
        reader.row(&row)?;
        // A header that has taken rows in may have taken some of their cells for its own, so its width is no guide.
        if !had_header {
            check_quotes(cells_within, reader.width_read())?;
        }
    }
    Ok(reader.has_header())
}

/// The parser counts line feeds as it passes them. It skips empty lines unannounced, so a record's line is counted
/// back from its end; and it stops short of the line feed in a CRLF, which the first record shows.
#[derive(Default)]
struct LineCounter {
    last: u64,
    feeds_at_each_end: Option<u64>,
}

impl LineCounter {
    fn line_of(&mut self, record: &csv::StringRecord, end: &csv::Position) -> u64 {
        let start = record.position().map_or(1, csv::Position::line);
        let past = end.line() - record.as_slice().bytes().filter(|byte| *byte == b'\n').count() as u64;
        let at_its_end = *self.feeds_at_each_end.get_or_insert(u64::from(past > start));
        // An open quote takes the file's last line feed into the record.
        let is_cut_off = record.as_slice().ends_with('\n');
        self.last = (past - if is_cut_off { 0 } else { at_its_end }).max(self.last + 1);
        self.last
    }
}

fn read_workbook(file: &mut (impl Read + Seek), reader: &mut Reader) -> Result<(), BadFile> {
    check_unpacked_size(&mut *file)?;
    file.rewind()?;
    let mut workbook = Xlsx::new(BufReader::new(file)).map_err(damaged)?;
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let (mut row, mut written) = (Row::default(), String::new());
    for name in sheets.map(|sheet| sheet.name.clone()).collect::<Vec<_>>() {
        let mut cells = workbook.worksheet_cells_reader(&name).map_err(damaged)?;
        reader.begin_sheet(Some(name));
        row.begin(0);
        let mut rows = 0;
        while let Some(cell) = cells.next_cell().map_err(damaged)? {
            let (number, column) = (u64::from(cell.get_position().0) + 1, cell.get_position().1 as usize);
            if number != row.number {
                reader.row(&row)?;
                row.begin(number);
                rows += 1;
                if rows > HEADER_WITHIN_ROWS && !reader.has_header() {
                    break;
                }
            }
            written.clear();
            let is_number = write_cell(&mut written, cell.get_value());
            row.set(column, &written, is_number)?;
        }
        reader.row(&row)?;
        reader.end_sheet();
    }
    Ok(())
}

/// Says whether the cell is a number.
fn write_cell(text: &mut String, value: &DataRef) -> bool {
    _ = match value {
        DataRef::Empty => Ok(()),
        DataRef::Int(number) => write!(text, "{number}"),
        DataRef::Float(number) if number.fract() == 0.0 => write!(text, "{number}"),
        // A formula leaves binary noise far below the smallest coin.
        DataRef::Float(number) => write!(text, "{number:.6}"),
        DataRef::SharedString(shared) => text.write_str(shared),
        DataRef::String(own) | DataRef::DateTimeIso(own) | DataRef::DurationIso(own) => text.write_str(own),
        DataRef::Bool(flag) => write!(text, "{flag}"),
        DataRef::Error(error) => write!(text, "{error}"),
        DataRef::DateTime(time) => {
            let (year, month, day, ..) = time.to_ymd_hms_milli();
            write!(text, "{year}-{month:02}-{day:02}")
        }
    };
    matches!(value, DataRef::Int(_) | DataRef::Float(_))
}

/// Goes by the archive's own list. The zip library stops reading a part that is larger than the list says.
fn check_unpacked_size(file: impl Read + Seek) -> Result<(), BadFile> {
    let too_large = || BadFile("the workbook unpacks to more than a report can be: save it as CSV, or in parts".into());
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    (archive.len() <= MAX_PARTS).ok_or_else(too_large)?;
    let (mut unpacked, mut held) = (0_u64, 0_u64);
    for index in 0..archive.len() {
        let part = archive.by_index_raw(index).map_err(damaged)?;
        let name = part.name_raw().to_ascii_lowercase();
        let is_streamed = name.starts_with(b"xl/worksheets/sheet");
        unpacked = unpacked.saturating_add(part.size());
        held = held.saturating_add(if is_streamed { 0 } else { part.size() });
        let is_padded = part.size() > MAX_ROW_BYTES && part.size() / MAX_PACKING_RATIO > part.compressed_size();
        (unpacked <= MAX_UNPACKED_BYTES && held <= MAX_HELD_BYTES && !is_padded).ok_or_else(too_large)?;
    }
    Ok(())
}

fn damaged(error: impl std::fmt::Display) -> BadFile {
    BadFile(format!("the file is not an xlsx workbook that can be read: {error}"))
}
