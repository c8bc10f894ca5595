//! Files as people save them give the same lines as a clean one, or a refusal that names the row and the cause.

mod fuzz;

use std::io::{Cursor, Write};

use paidonce_shared::config::Column;
use time::macros::date;
use zip::{ZipWriter, write::SimpleFileOptions};

use super::*;
use crate::statement::{LINES_AT_ONCE, LineKind};

const HEADER: &str = "settlement_id,settled_at,reference,amount,fee,net,currency\n";
const CLEAN: &str = "s1,2027-01-25,a,25000.00,475.00,24525.00,NGN\ns1,2027-01-25,b,-1200.50,0.00,-1200.50,NGN\n";
const CLEAN_LINES: [&str; 2] =
    ["s1 2027-01-25 NGN payment a 2500000 47500 2452500", "s1 2027-01-25 NGN return b -120050 0 -120050"];

fn read_with(bytes: impl AsRef<[u8]>, settings: &SettlementSettings, hints: Hints) -> Result<Report, BadFile> {
    read(Cursor::new(bytes.as_ref()), settings, &TimeZone::get("Africa/Lagos").unwrap(), hints)
}

fn read_plainly(bytes: impl AsRef<[u8]>) -> Result<Report, BadFile> {
    read_with(bytes, &SettlementSettings::default(), Hints::default())
}

fn with_header(rows: &str) -> Result<Report, BadFile> {
    read_plainly(format!("{HEADER}{rows}"))
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn lines(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for statement in report.statements() {
        for (batch, line) in &statement.lines {
            let (batch, names) = (&statement.batches[*batch], line.names().collect::<Vec<_>>().join("/"));
            let figures = format!("{} {} {}", line.amount, line.fee, line.net);
            lines.push(format!(
                "{} {} {} {} {names} {figures}",
                batch.name, batch.settled_on, batch.currency, line.kind
            ));
        }
    }
    lines
}

#[test]
fn ordinary_spellings_give_the_same_lines() {
    let clean = format!("{HEADER}{CLEAN}");
    let texts = [
        clean.clone(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!(
            "sep=;\n{}",
            clean.replace(',', ";").replace('.', ",").replace("25000", "25.000").replace("1200", "1\u{a0}200")
        ),
        format!("Payouts, January\n\n{}\n,,,\nTotal,,,23799.50,475.00,23324.50,\nPrinted 26 January", clean),
        format!("{clean},,,23799.50,475.00,23324.50,\n{HEADER}"),
        "Currency, Net ,Fee,Amount (NGN),REFERENCE,Settled At,Settlement ID,Remarks\n\
         ngn,\"₦24,525\",-475,\"NGN 25,000\",a,25-Jan-27,s1,\"one,\ntwo\"\n\
         NGN,\"(1,200.50)\",-,\"1,200.50-\",'b,1/25/2027 3:04 PM,s1\n"
            .into(),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16(&clean.replace(',', "\t"))]) {
        let text = String::from_utf8_lossy(&bytes);
        let report = read_plainly(&bytes).unwrap_or_else(|bad| panic!("{bad}\n{text}"));
        assert_eq!(lines(&report), CLEAN_LINES, "{text}");
        assert_eq!(report.statements().next().unwrap().batches[0].totals_row_exceeds_by.unwrap_or(0), 0, "{text}");
    }
}

#[test]
fn dates_are_days_in_the_merchants_zone() {
    let spellings = [
        "2027-01-25",
        "2027/1/25",
        "20270125",
        "25/01/2027",
        "1/25/27",
        "25.01.2027",
        "25 January 2027",
        "Jan 25th, 2027",
        "Mon, 25 Jan 2027 09:00",
        "2027-01-25 23:30:00",
        "2027-01-24T23:30:00Z",
        "2027-01-24 23:30:00 UTC",
        "2027-01-24 18:30:00 -0500",
        "46412",
        "46412.75",
        "1800878400",
    ];
    for text in spellings {
        let report = with_header(&format!("s1,\"{text}\",a,1,0,1,NGN")).unwrap_or_else(|bad| panic!("{bad}"));
        assert_eq!(report.statements().next().unwrap().batches[0].settled_on, date!(2027 - 01 - 25), "{text}");
    }
}

#[test]
fn a_later_row_or_an_option_settles_a_doubt() {
    let doubtful = "s1,03/04/2027,a,1.250,0,1.250,NGN\n";
    let want = "s1 2027-04-03 NGN payment a 125000 0 125000";
    assert_eq!(lines(&with_header(&format!("{doubtful}s2,13/04/2027,b,\"2,50\",0,\"2,50\",NGN")).unwrap())[0], want);
    let hints =
        Hints { date_order: Some(DateOrder::DayFirst), decimal_mark: Some(DecimalMark::Comma), ..Hints::default() };
    assert_eq!(
        lines(&read_with(format!("{HEADER}{doubtful}"), &SettlementSettings::default(), hints).unwrap()),
        [want]
    );
    // Only one reading adds up.
    assert_eq!(lines(&with_header("s1,2027-01-25,a,\"25,000\",475,\"24,525\",NGN").unwrap()), CLEAN_LINES[..1]);
}

#[test]
fn what_cannot_be_read_is_refused_with_its_line_and_cause() {
    let cases = [
        ("s1,03/04/2027,c,1,0,1,NGN", "settled_at \"03/04/2027\" could have the day or the month first"),
        ("s1,2027-02-30,c,1,0,1,NGN", "is not a date"),
        ("s1,2027-01-25,5.00001E+09,1,0,1,NGN", "reference \"5.00001E+09\" was rounded by a spreadsheet"),
        ("s1,2027-01-25,c,1000.255,0,1000.255,NGN", "is not a whole number of minor units"),
        ("s1,2027-01-25,c,$5,0,5,NGN", "amount \"$5\" is not an amount in NGN"),
        ("s1,2027-01-25,c,5,n/a,5,NGN", "fee \"n/a\" is not an amount"),
        ("s1,2027-01-25,c,\"1,2,3\",0,5,NGN", "is not an amount"),
        ("s1,2027-01-25,c,,0,5,NGN", "amount is empty"),
        ("s1,2027-01-25,c,,,,NGN", "amount is empty"),
        ("s1,2027-01-25,,5,0,5,NGN", "reference is empty"),
        (",,,5,0,5,NGN", "reference is empty"),
        ("s1,2027-01-25,c,5,0,5,XYZ", "currency \"XYZ\" is not an ISO 4217"),
        ("s1,2027-01-25,c,25,000.00,0,25,000.00,NGN", "more cells than the header"),
        ("s1,2027-01-25,c,5,0,5,\"NGN\ns1,2027-01-25,d,5,0,5,NGN\n", "a quote that is not closed"),
    ];
    for (row, cause) in cases {
        for line_end in ["\n", "\r\n"] {
            let BadFile(refusal) =
                read_plainly(format!("{HEADER}{CLEAN}\n{row}\n").replace('\n', line_end)).unwrap_err();
            assert!(refusal.starts_with("line 5") && refusal.contains(cause), "{row} {line_end:?}: {refusal}");
        }
    }
}

#[test]
fn an_unknown_header_is_answered_with_what_was_found_and_what_is_needed() {
    let BadFile(refusal) = read_plainly("Report\nBatch;Reference;Amount;Fee;Currency\n1;a;5;0;NGN").unwrap_err();
    let found = "Found: \"Batch\", \"Reference\", \"Amount\", \"Fee\", \"Currency\". Still needed: settlement_id (or";
    assert!(refusal.contains(found), "{refusal}");
}

#[test]
fn rows_that_are_not_lines_are_listed_and_a_wrong_total_is_noticed() {
    let report = read_plainly(format!("Title\n{HEADER}{CLEAN}Grand total,,,,,23325.50,\n")).unwrap();
    let skipped: Vec<_> = report.skipped.rows.iter().map(|row| format!("{}: {}", row.place, row.why)).collect();
    assert_eq!(skipped, ["line 1: above the header", "line 5: a totals row"]);
    assert_eq!(report.statements().next().unwrap().batches[0].totals_row_exceeds_by, Some(100));
}

#[test]
fn an_accounts_mapping_reads_its_providers_report() {
    let columns = [(Column::Reference, "Ref"), (Column::Amount, "Paid"), (Column::Net, "Due"), (Column::Kind, "Type")];
    let columns = columns.map(|(column, header)| (column, header.into())).into();
    let settings =
        SettlementSettings { columns, minor_units: true, currency: Some(Currency::NGN), ..Default::default() };
    let hints = Hints { settlement_id: Some("s1".into()), settled_at: Some("2027-01-25".into()), ..Hints::default() };
    let file = "Type,Ref,Paid,Due\nPayment,a,2500000,2452500\nRefund,b,120050,120050\n";
    assert_eq!(lines(&read_with(file, &settings, hints).unwrap()), CLEAN_LINES);
    assert_eq!(lines(&read_with(format!("{HEADER}{CLEAN}"), &settings, Hints::default()).unwrap()), CLEAN_LINES);
}

#[test]
fn a_fee_that_is_worked_out_follows_the_way_that_the_money_went() {
    for net in ["115", "-115"] {
        let file = format!(
            "kind,settlement_id,settled_at,reference,amount,net,currency\nchargeback,s1,2027-01-25,a,100,{net},NGN"
        );
        assert_eq!(lines(&read_plainly(file).unwrap()), ["s1 2027-01-25 NGN return a -10000 1500 -11500"], "{net}");
    }
}

#[test]
fn a_quote_left_open_in_the_header_does_not_swallow_the_rows() {
    for rows in [CLEAN, "s1,2027-01-25,a,5,0,5,NGN\n\"s1\",2027-01-25,b,5,0,5,NGN\n"] {
        let BadFile(refusal) = read_plainly(format!("{},\"remarks\n{rows}", HEADER.trim())).unwrap_err();
        assert_eq!(refusal, "line 1 has a quote that is not closed", "{rows}");
    }
}

#[test]
fn a_remark_may_span_lines_but_not_swallow_a_short_row() {
    let with_remark =
        |remark| read_plainly(format!("{},remarks,branch\ns1,2027-01-25,a,5,0,5,NGN,{remark}", HEADER.trim()));
    assert_eq!(lines(&with_remark("\"12, Marina Road,\nIkeja, Lagos\"\n").unwrap()).len(), 1);
    let BadFile(refusal) = with_remark("\"late\ns1,2027-01-25,b,5,0,5,NGN\n").unwrap_err();
    assert_eq!(refusal, "line 2 has a quote that is not closed");
}

#[test]
fn stripes_report_is_known_by_its_headers() {
    let report = read_plainly(
        "balance_transaction_id,available_on,currency,gross,fee,net,reporting_category,source_id,payment_intent_id,automatic_payout_id\n\
         txn_1,2027-01-25 00:00:00,usd,20.00,0.88,19.12,charge,ch_1,pi_1,po_1\n\
         txn_2,2027-01-25 00:00:00,usd,-5.00,15.00,-20.00,dispute,du_1,pi_1,po_1\n\
         txn_3,2027-01-25 00:00:00,usd,-0.10,0.00,-0.10,fee,,,po_1\n\
         txn_4,2027-01-25 00:00:00,usd,0.98,0.00,0.98,payout,po_1,,po_1\n\
         txn_5,2027-01-27 00:00:00,usd,9.00,0.50,8.50,charge,ch_2,pi_2,\n",
    )
    .unwrap();
    let want = ["payment ch_1/pi_1 2000 88 1912", "return du_1/pi_1 -500 1500 -2000", "fee txn_3 -10 0 -10"];
    assert_eq!(lines(&report), want.map(|line| format!("po_1 2027-01-25 USD {line}")));
    assert_eq!(report.skipped.count, 2);
}

#[test]
fn lines_of_one_name_are_decided_together_wherever_they_stand() {
    let others: String = (0..LINES_AT_ONCE + 10).map(|number| format!("s1,2027-01-25,r{number},1,0,1,NGN\n")).collect();
    let report = with_header(&format!("s1,2027-01-25,a,1,0,1,NGN\n{others}s2,2027-01-26,a,1,0,1,NGN\n")).unwrap();
    let count = |statement: crate::statement::Statement| {
        assert!(statement.lines.iter().all(|(_, line)| line.kind == LineKind::Payment));
        (statement.lines.len(), statement.lines.iter().filter(|(_, line)| line.name == "a").count())
    };
    assert_eq!(report.statements().map(count).collect::<Vec<_>>(), [(LINES_AT_ONCE, 2), (12, 0)]);
}

/// One sheet of these rows, in which a cell that starts with a digit or a minus is a number.
fn workbook(rows: &[&[&str]], padding: usize) -> Vec<u8> {
    let cell = |text: &&str| match text.starts_with(|first: char| first.is_ascii_digit() || first == '-') {
        true => format!("<c><v>{text}</v></c>"),
        false => format!("<c t=\"inlineStr\"><is><t>{text}</t></is></c>"),
    };
    let rows: String =
        rows.iter().map(|row| format!("<row>{}</row>", row.iter().map(cell).collect::<String>())).collect();
    zipped(&workbook_parts(&(rows + &" ".repeat(padding))))
}

fn workbook_parts(rows: &str) -> Vec<(&'static str, String)> {
    let link = |kind, target| {
        let kind = format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!("<Relationships><Relationship Id=\"r1\" Type=\"{kind}\" Target=\"{target}\"/></Relationships>")
    };
    vec![
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", link("worksheet", "worksheets/sheet1.xml")),
        ("xl/workbook.xml", "<workbook><sheets><sheet name=\"Jan\" r:id=\"r1\"/></sheets></workbook>".into()),
        ("xl/worksheets/sheet1.xml", format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
    ]
}

fn zipped(parts: &[(&str, String)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in parts {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn a_workbooks_numbers_are_exact_and_its_rounded_ids_are_refused() {
    let header: Vec<&str> = HEADER.trim().split(',').collect();
    let first = ["s1", "46412", "a", "25000", "475", "24525.000000000004", "NGN"];
    let second = ["s1", "46412", "b", "-1200.5", "0", "-1200.5", "NGN"];
    assert_eq!(lines(&read_plainly(workbook(&[&header, &first, &second], 0)).unwrap()), CLEAN_LINES);

    let rounded = ["s1", "46412", "1.23456789012346E+17", "5", "0", "5", "NGN"];
    let BadFile(refusal) = read_plainly(workbook(&[&header, &rounded], 0)).unwrap_err();
    assert!(refusal.starts_with("sheet \"Jan\", row 2: reference") && refusal.contains("rounded"), "{refusal}");
}

#[test]
fn files_past_a_limit_are_refused() {
    let bomb = workbook(&[], 4 << 20);
    // The same, with a list that understates the sheet.
    let mut liar = bomb.clone();
    let listed_at = liar.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    liar[listed_at + 24..][..4].copy_from_slice(&100_u32.to_le_bytes());
    let long_row = format!("{HEADER}{}", "x".repeat(2 << 20)).into_bytes();
    for (bytes, cause) in [(bomb, "unpacks to more"), (liar, "workbook"), (long_row, "line 2 is over 1 MiB")] {
        let BadFile(refusal) = read_plainly(bytes).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
    let huge = tempfile::tempfile().unwrap();
    huge.set_len(MAX_FILE_BYTES + 1).unwrap();
    assert_eq!(
        read(huge, &SettlementSettings::default(), &TimeZone::UTC, Hints::default()).unwrap_err(),
        BadFile::too_large()
    );
}
