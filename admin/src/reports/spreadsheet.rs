//! Keeps a name as text when a spreadsheet opens a CSV file.

use paidonce_worker::settlement::file::month_named;

/// Spreadsheets show longer numbers as 1.23E+11, and round those past 15 digits.
const LONGEST_PLAIN_NUMBER: usize = 11;

/// Puts an apostrophe before whatever a spreadsheet would run as a formula, or turn into another number or a date.
pub fn as_text(name: &str) -> String {
    let name = name.replace(char::is_control, "\u{fffd}");
    let mut cell = String::from(if name.starts_with('\'') || would_be_converted(&name) { "'" } else { "" });
    // Where the list separator is a semicolon, one inside a name begins a new cell.
    for part in name.split_inclusive(';') {
        let is_formula = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"').starts_with(begins_a_formula);
        cell.extend(is_formula.then_some('\'').into_iter().chain(part.chars()));
    }
    cell
}

fn begins_a_formula(first: char) -> bool {
    "=+-@＝＋－＠".contains(first)
}

fn would_be_converted(name: &str) -> bool {
    if name.bytes().all(|byte| byte.is_ascii_digit()) {
        return name.len() > LONGEST_PLAIN_NUMBER || (name.len() > 1 && name.starts_with('0'));
    }
    let lower = name.to_ascii_lowercase();
    let is_part_of_a_value =
        |word: &str| word.is_empty() || (word == "e" && !lower.starts_with('e')) || month_named(word).is_some();
    !name.trim_start().starts_with(begins_a_formula)
        && name.contains(|c: char| c.is_ascii_digit())
        && lower.split(|c: char| !c.is_alphabetic()).all(is_part_of_a_value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_spreadsheet_would_change_is_marked() {
        for plain in ["o-1", "INV/2027/0001", "5000000001", "0", "pi_3Nx9", "e-1", "àṣẹ, 1", "a;b", "May"] {
            assert_eq!(as_text(plain), plain);
        }
        for risky in ["=1+1", " +A1", "-5", "@SUM(A1)", "＝1", "007", "1767225600001", "12E5", "2027-01", "MAR-1", "'a"]
        {
            assert_eq!(as_text(risky), format!("'{risky}"));
        }
        assert_eq!(as_text("a;=1+1"), "a;'=1+1");
        assert_eq!(as_text("\t=A1\n=B2"), "\u{fffd}=A1\u{fffd}=B2");
    }
}
