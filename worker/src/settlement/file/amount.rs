//! Amounts as people and spreadsheets write them, turned into plain decimals.

use paidonce_shared::{config::DecimalMark, money::Currency};

use super::{Evidence, Fault, sheets::Cell};

/// The currencies that each sign can stand for. A sign that does not fit the line's currency is a fault.
const SIGNS: &[(&str, &[&str])] = &[
    ("₦", &["NGN"]),
    ("N", &["NGN"]),
    ("$", &["USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN"]),
    ("US$", &["USD"]),
    ("€", &["EUR"]),
    ("£", &["GBP", "EGP"]),
    ("¥", &["JPY", "CNY"]),
    ("₹", &["INR"]),
    ("₵", &["GHS"]),
    ("GH₵", &["GHS"]),
    ("GH¢", &["GHS"]),
    ("R", &["ZAR"]),
    ("KSh", &["KES"]),
    ("CFA", &["XOF", "XAF"]),
    ("FCFA", &["XOF", "XAF"]),
];

/// What `Money::parse` takes, and its sign.
#[derive(Debug, PartialEq, Eq)]
pub struct Plain {
    pub digits: String,
    pub is_negative: bool,
}

/// `None` for the dash that accounting formats show in place of nothing.
pub fn plain(
    cell: &Cell,
    currency: Currency,
    mark: Option<DecimalMark>,
    evidence: &mut Evidence<DecimalMark>,
) -> Result<Option<Plain>, Fault> {
    let not_an_amount = || Fault::bad("is not an amount");
    let text = &*cell.text;
    let is_minus = |character: char| matches!(character, '-' | '\u{2212}' | '\u{2013}' | '\u{2014}');
    let is_trimming = |character: char| is_minus(character) || character.is_whitespace() || "()+'".contains(character);
    let fits = |around: &str| {
        let sign = around.trim_matches(is_trimming);
        sign.is_empty()
            || sign.eq_ignore_ascii_case(currency.as_str())
            || SIGNS.iter().any(|(known, codes)| known.eq_ignore_ascii_case(sign) && codes.contains(&currency.as_str()))
    };
    let Some(last) = text.rfind(|character: char| character.is_ascii_digit()) else {
        return (text.contains(is_minus) && fits(text)).then_some(None).ok_or_else(not_an_amount);
    };
    let first = text.find(|character: char| character.is_ascii_digit() || ".,".contains(character)).unwrap_or(last);
    let (before, number, after) = (&text[..first], &text[first..=last], &text[last + 1..]);
    (fits(before) && fits(after)).ok_or_else(|| Fault::Bad(format!("is not an amount in {currency}")))?;
    let minuses = before.chars().chain(after.chars()).filter(|character| is_minus(*character)).count();
    let is_bracketed = before.contains('(');
    (minuses + usize::from(is_bracketed) <= 1 && is_bracketed == after.contains(')')).ok_or_else(not_an_amount)?;
    let digits = if cell.is_number { number.into() } else { ungroup(number, mark, evidence)? };
    Ok(Some(Plain { digits, is_negative: minuses == 1 || is_bracketed }))
}

fn ungroup(number: &str, given: Option<DecimalMark>, evidence: &mut Evidence<DecimalMark>) -> Result<String, Fault> {
    if number.contains(['e', 'E']) {
        return Ok(number.replace(',', "."));
    }
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let Some(at) = number.rfind(['.', ',']) else { return whole(number, '.') };
    let (head, tail, symbol) = (&number[..at], &number[at + 1..], char::from(number.as_bytes()[at]));
    let (it, the_other) = match symbol {
        '.' => (DecimalMark::Point, DecimalMark::Comma),
        _ => (DecimalMark::Comma, DecimalMark::Point),
    };
    let could_be_a_group =
        tail.len() == 3 && (1..=3).contains(&head.len()) && is_digits(head) && !head.starts_with('0');
    let mark = if could_be_a_group {
        given.ok_or(Fault::NeedsDecimalMark)?
    } else {
        let shown = if head.contains(symbol) { the_other } else { it };
        evidence.saw(shown);
        shown
    };
    if mark == the_other {
        return whole(number, if symbol == '.' { ',' } else { '.' });
    }
    is_digits(tail).ok_or_else(|| Fault::bad("is not an amount"))?;
    let mut digits = if head.is_empty() { "0".into() } else { whole(head, symbol)? };
    digits.extend([".", tail]);
    Ok(digits)
}

/// Digits in groups of three, or of two and a last of three as in India, with anything but the decimal mark between.
fn whole(text: &str, decimal: char) -> Result<String, Fault> {
    let is_separator =
        |character: char| character != decimal && (character.is_whitespace() || ".,'’".contains(character));
    let (mut digits, mut groups) = (String::with_capacity(text.len() + 4), text.split(is_separator).peekable());
    while let Some(group) = groups.next() {
        let sizes = match (digits.is_empty(), groups.peek().is_none()) {
            (true, true) => 1..=usize::MAX,
            (true, false) => 1..=3,
            (false, false) => 2..=3,
            (false, true) => 3..=3,
        };
        let is_a_group = sizes.contains(&group.len()) && group.bytes().all(|byte| byte.is_ascii_digit());
        is_a_group.ok_or_else(|| Fault::bad("is not an amount"))?;
        digits += group;
    }
    Ok(digits)
}
