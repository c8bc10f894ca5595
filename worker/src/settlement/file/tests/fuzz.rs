//! Mutates valid reports. The reader must refuse each, or give lines that hold together and lose no row.
//! `FUZZ_ROUNDS` makes a run longer.

use std::{sync::mpsc, thread, time::Duration};

use fastrand::Rng;
use paidonce_shared::{money::MAX_AMOUNT, names::check_name};

use super::*;
use crate::statement::LineReport;

/// Thousands of times what one of these files takes. It turns a hang into a failure that shows the file.
const GIVE_UP_AFTER: Duration = Duration::from_secs(30);

#[rustfmt::skip]
const ODD_CELLS: &[&str] = &[
    "", "0", "-", "-5", "(5)", "5-", "0.005", "1.250", "1,250", ".", "1e400", "1E-30", "5.00001E+09", "99999999999999999999",
    "-9223372036854775808", "₦", "٣", "é", "\0", "\u{feff}", "\"", "\"\"", "\n", "\r", ",", ";", "\t", "Total", "refund",
    "fee", "adjustment", "03/04/2027", "9999-99-99", "99999", "USD", "JPY",
];
#[rustfmt::skip]
const ODD_XML: &[&str] = &[
    "", "0", "-1", "1e400", "1e18", "NaN", "4294967295", "18446744073709551616", "A0", "XFD1048576", "ZZZZZZZZZ9", "s", "d",
    "e", "b", "str", "<", ">", "\"", "&", "&#0;", "<!--", "<c>", "</c>", "<row>", "</row>", "<f t=\"shared\" si=\"9\"/>", "é",
];

/// One has every figure. The others leave the reader to work out the fee or the net, and which way the money went.
const REPORTS: [&str; 3] = [
    "settlement_id,settled_at,reference,amount,fee,net,currency,remarks
     s1,2027-01-25,a1,25000.00,475.00,24525.00,NGN,first
     s1,25 Jan 2027,b2,-1200.50,0.00,-1200.50,NGN,second
     s2,46413,c3,80.00,1.20,78.80,NGN,third
     Total,,,23879.50,476.20,23403.30,,",
    "Payouts of January
     kind,settlement_id,settled_at,reference,provider_id,amount,net,currency
     payment,s1,25/01/2027,a1,7001,25000.00,24525.00,NGN
     refund,s1,25/01/2027,b2,7002,1200.50,1200.50,NGN
     stamp duty,s1,25/01/2027,c3,,50.00,50.00,NGN",
    "currency,kind,reference,fee,amount,settled_at,settlement_id
     NGN,payment,a1,-475.00,25000.00,2027-01-25T09:00:00Z,s1
     NGN,chargeback,b2,15.00,1200.50,2027-01-25T09:00:00Z,s1
     NGN,adjustment,c3,0.00,-3.00,2027-01-25T09:00:00Z,s1",
];

fn rounds() -> usize {
    std::env::var("FUZZ_ROUNDS").map_or(100, |rounds| rounds.parse().unwrap())
}

/// Half the time it replaces all that stands between two marks, so that the change reaches the code behind the parser.
fn mutated(rng: &mut Rng, original: &[u8], marks: &[u8], odd: &[&str]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..rng.usize(1..4) {
        let (at, odd) = (rng.usize(..=bytes.len()), odd[rng.usize(..odd.len())].bytes());
        let is_mark = |byte: &u8| marks.contains(byte);
        let start = bytes[..at].iter().rposition(is_mark).map_or(0, |mark| mark + 1);
        let end = bytes[at..].iter().position(is_mark).map_or(bytes.len(), |length| at + length);
        match rng.u8(..10) {
            0..5 => drop(bytes.splice(start..end, odd)),
            5 => bytes.truncate(at),
            6 => drop(bytes.drain(at..bytes.len().min(at + 2))),
            7 => bytes.insert(at, rng.u8(..)),
            _ => drop(bytes.splice(at..at, odd)),
        }
    }
    bytes
}

/// `None` for a refusal. `shown` is the file as a failure should show it.
fn lines_read(file: Vec<u8>, shown: &str) -> Option<(Vec<LineReport>, usize)> {
    let (answer, answered) = mpsc::channel();
    thread::spawn(move || _ = answer.send(read_plainly(file)));
    let read = answered.recv_timeout(GIVE_UP_AFTER).unwrap_or_else(|_| panic!("a panic or a hang on {shown:?}"));
    let report = read.ok()?;
    let lines: Vec<LineReport> = report.statements().flat_map(|statement| statement.lines).map(|line| line.1).collect();
    assert_eq!(lines.len(), report.line_count(), "{shown:?}");
    for line in &lines {
        let is_sane = line.names().all(|name| check_name(name).is_ok())
            && line.amount.abs() <= MAX_AMOUNT
            && (line.kind != LineKind::Payment || line.amount > 0);
        assert!(is_sane, "{line:?} from {shown:?}");
    }
    Some((lines, report.skipped.count))
}

/// Mutates the text of each report, written with this separator, and reads it as `saved` would save it.
fn check_mutations_of_rows(separator: char, saved: fn(&[u8]) -> Vec<u8>) {
    let mut rng = Rng::with_seed(20_270_105);
    for report in REPORTS {
        let written = |row: &str| match separator {
            ';' => row.trim().replace(',', ";").replace('.', ","),
            _ => row.trim().replace(',', &separator.to_string()),
        };
        let rows: Vec<String> = report.lines().map(written).collect();
        let (original, header) = (rows.join("\n"), rows.iter().position(|row| row.contains("amount")).unwrap());
        let (lines, _) = lines_read(saved(original.as_bytes()), &original).unwrap();
        assert_eq!(lines.len(), 3, "{original}");
        let gives_every_figure = rows[header].contains("fee") && rows[header].contains("net");
        for _ in 0..rounds() {
            let bytes = mutated(&mut rng, original.as_bytes(), &[separator as u8, b'\n'], ODD_CELLS);
            let text = String::from_utf8_lossy(&bytes);
            let Some((read, skipped)) = lines_read(saved(&bytes), &text) else { continue };
            let is_intact = |row: &str| text.lines().any(|mutated| mutated == row);
            let whole_rows =
                lines.iter().filter(|line| rows.iter().any(|row| row.contains(&line.name) && is_intact(row)));
            if is_intact(&rows[header]) {
                whole_rows.for_each(|line| assert!(read.contains(line), "{line:?} is lost from {text:?}"));
                // Figures that a file gives and that disagree are kept as they are, for the rules to hold.
                let adds_up = read.iter().all(|line| line.amount - line.fee == line.net);
                assert!(gives_every_figure || adds_up, "{read:?} from {text:?}");
            } else {
                assert!(read.len() >= whole_rows.count(), "rows are lost from {text:?}");
            }
            // Only within quotes can a row go on to a second line of the text.
            let filled = text.lines().filter(|row| row.contains(char::is_alphanumeric)).count();
            assert!(text.contains('"') || 1 + read.len() + skipped >= filled, "a row is not listed from {text:?}");
        }
    }
}

#[test]
fn mutated_text_is_refused_or_loses_no_row() {
    check_mutations_of_rows(',', <[u8]>::to_vec);
    check_mutations_of_rows(';', <[u8]>::to_vec);
    check_mutations_of_rows('\t', |text| utf16(&String::from_utf8_lossy(text).replace('\n', "\r\n")));
}

#[test]
fn a_workbook_with_mutated_cells_is_refused_or_loses_no_row() {
    check_mutations_of_rows(',', |text| {
        let text = String::from_utf8_lossy(text).replace('&', "&amp;").replace('<', "&lt;");
        let rows: Vec<Vec<&str>> = text.lines().map(|row| row.split(',').collect()).collect();
        workbook(&rows.iter().map(Vec::as_slice).collect::<Vec<_>>(), 0)
    });
}

/// As a spreadsheet saves one: with shared strings, cell addresses, a formula, and a date that is a styled number.
fn saved_workbook() -> Vec<(&'static str, String)> {
    let words: Vec<&str> = HEADER.trim().split(',').chain(["s1", "a1", "NGN"]).collect();
    let word = |address: &str, index: usize| format!("<c r=\"{address}\" t=\"s\"><v>{index}</v></c>");
    let header: String = ('A'..='G').zip(0..).map(|(column, index)| word(&format!("{column}1"), index)).collect();
    let mut parts = workbook_parts(&format!(
        "<row r=\"1\">{header}</row><row r=\"2\">{}<c r=\"B2\" s=\"1\"><v>46412</v></c>{}<c r=\"D2\"><v>25000</v></c>\
         <c r=\"E2\"><v>475</v></c><c r=\"F2\"><f>D2-E2</f><v>24525</v></c>{}</row>",
        word("A2", 7),
        word("C2", 8),
        word("G2", 9),
    ));
    let strings: String = words.iter().map(|word| format!("<si><t>{word}</t></si>")).collect();
    let styles = "<styleSheet><cellXfs><xf numFmtId=\"0\"/><xf numFmtId=\"14\"/></cellXfs></styleSheet>";
    parts.push(("xl/sharedStrings.xml", format!("<sst uniqueCount=\"10\">{strings}</sst>")));
    parts.push(("xl/styles.xml", styles.into()));
    parts
}

#[test]
fn a_damaged_workbook_neither_panics_nor_hangs_the_reader() {
    let (mut rng, original) = (Rng::with_seed(20_270_105), saved_workbook());
    let whole = zipped(&original);
    assert_eq!(lines(&read_plainly(&whole).unwrap()), ["s1 2027-01-25 NGN payment a1 2500000 47500 2452500"]);
    for _ in 0..rounds() {
        for (position, (_, xml)) in original.iter().enumerate() {
            let (mut parts, xml) = (original.clone(), mutated(&mut rng, xml.as_bytes(), b"<>\"", ODD_XML));
            parts[position].1 = String::from_utf8_lossy(&xml).into();
            lines_read(zipped(&parts), &parts[position].1);
        }
        let (mut archive, at, byte) = (whole.clone(), rng.usize(..whole.len()), rng.u8(..));
        archive[at] = byte;
        lines_read(archive, &format!("the archive with {byte} at {at}"));
    }
}
