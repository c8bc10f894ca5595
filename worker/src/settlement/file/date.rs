//! Dates as people and spreadsheets write them. Only the day matters.

use jiff::{Timestamp, tz::TimeZone};
use paidonce_shared::config::DateOrder;
use time::{Date, Duration, Month, macros::date};

use super::{Evidence, Fault};

/// Outside these, a date has been mistyped or is not a date.
const YEARS: std::ops::RangeInclusive<i32> = 2000..=2099;
/// Day zero of a spreadsheet's serial numbers.
const SERIAL_EPOCH: Date = date!(1899 - 12 - 30);
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

pub fn day(
    text: &str,
    zone: &TimeZone,
    order: Option<DateOrder>,
    evidence: &mut Evidence<DateOrder>,
) -> Result<Date, Fault> {
    let day = match instant(text) {
        Some(instant) => {
            let local = zone.to_datetime(instant);
            calendar(local.year().into(), local.month().into(), local.day().into())
        }
        None => match serial(text) {
            Some(day) => Some(day),
            None => written(text, order, evidence)?,
        },
    };
    day.filter(|day| YEARS.contains(&day.year())).ok_or_else(|| Fault::bad("is not a date, such as 2027-01-31"))
}

/// A time that says its offset, or a Unix time.
fn instant(text: &str) -> Option<Timestamp> {
    let in_utc = [" UTC", " GMT"].iter().find_map(|suffix| text.strip_suffix(suffix)).map(|time| format!("{time}Z"));
    match (text.len(), text.parse()) {
        (10, Ok(seconds)) => Timestamp::from_second(seconds).ok(),
        (13, Ok(milliseconds)) => Timestamp::from_millisecond(milliseconds).ok(),
        _ => in_utc.unwrap_or_else(|| text.replace(" +", "+").replace(" -", "-")).parse().ok(),
    }
}

fn serial(text: &str) -> Option<Date> {
    let (days, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    let is_serial = days.len() == 5 && fraction.bytes().all(|byte| byte.is_ascii_digit());
    SERIAL_EPOCH.checked_add(Duration::days(days.parse().ok().filter(|_| is_serial)?))
}

fn written(text: &str, order: Option<DateOrder>, evidence: &mut Evidence<DateOrder>) -> Result<Option<Date>, Fault> {
    // The time of day begins at the number before the first colon.
    let text = text.split_once(':').map_or(text, |(date, _)| date.trim_end_matches(|c: char| c.is_ascii_digit()));
    let named = text.split(|character: char| !character.is_ascii_alphabetic()).find_map(month_named);
    let numbers = text.split(|character: char| !character.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let numbers: Vec<(usize, i32)> = numbers.map(|digits| (digits.len(), digits.parse().unwrap_or(0))).collect();
    let in_full = |(length, year): (usize, i32)| if length == 2 { 2000 + year } else { year };
    Ok(match (named, &numbers[..]) {
        (Some(month), &[(4, year), (_, day)]) => calendar(year, month, day),
        (Some(month), &[(_, day), year]) => calendar(in_full(year), month, day),
        (None, &[(8, all)]) => calendar(all / 10_000, all / 100 % 100, all % 100),
        (None, &[(4, year), (_, month), (_, day)]) => calendar(year, month, day),
        // 27-01-05 could also begin with its year.
        (None, &[(_, first), (_, second), year]) if year.0 == 4 || !text.contains('-') => {
            let year = in_full(year);
            let (day_first, month_first) = (calendar(year, second, first), calendar(year, first, second));
            // Nobody writes the month first with points.
            let month_first = month_first.filter(|_| !text.contains('.'));
            match (day_first, month_first) {
                (Some(_), None) => evidence.saw(DateOrder::DayFirst),
                (None, Some(_)) => evidence.saw(DateOrder::MonthFirst),
                (Some(_), Some(_)) if first != second => {
                    return Ok(match order.ok_or(Fault::NeedsDateOrder)? {
                        DateOrder::DayFirst => day_first,
                        DateOrder::MonthFirst => month_first,
                    });
                }
                (Some(_), Some(_)) | (None, None) => {}
            }
            day_first.or(month_first)
        }
        _ => None,
    })
}

/// From 1 to 12, for a month's English name or at least its first three letters.
pub fn month_named(word: &str) -> Option<i32> {
    let is_it =
        |name: &str| word.len() >= 3 && name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    (1..).zip(MONTHS).find_map(|(number, name)| is_it(name).then_some(number))
}

fn calendar(year: i32, month: i32, day: i32) -> Option<Date> {
    Date::from_calendar_date(year, Month::try_from(u8::try_from(month).ok()?).ok()?, day.try_into().ok()?).ok()
}
