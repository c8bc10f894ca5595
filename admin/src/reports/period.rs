//! Reads a period as people type it. What could mean two things is refused, never guessed at.

use jiff::{
    SignedDuration, Timestamp, ToSpan,
    civil::{Date, DateTime},
    fmt::strtime,
    tz::TimeZone,
};
use paidonce_shared::config::zone_name;
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use crate::problem::Problem;

/// An entry bears the time at which its transaction began, so it can appear this much later at the very most.
const CLOSES_AFTER: SignedDuration = SignedDuration::from_mins(5);
/// Rules out a slip of the finger.
const YEARS: std::ops::RangeInclusive<i16> = 1970..=2999;
/// The UTC midnight that follows the last of those years in every zone.
const END_OF_TIME: Timestamp = Timestamp::constant(32_503_766_400, 0);
const ADVICE: &str = "write a day as 2027-01-31 or 31 Jan 2027, a month as 2027-01, or a time as 2027-01-31T09:00";

#[derive(Clone, Default, Serialize, Deserialize, clap::Args, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Dates {
    /// One day, month or year: 2027-01-31, 2027-01, 2027, today, yesterday, this-month or last-month
    #[arg(long, conflicts_with_all = ["from", "to"])]
    #[param(example = "2027-01")]
    pub period: Option<String>,
    /// The first day, month or year, or a time, in the merchant's time zone
    #[arg(long)]
    pub from: Option<String>,
    /// The last day, month or year, which is included, or a time, which is not
    #[arg(long)]
    pub to: Option<String>,
}

/// From one moment up to, but not including, another.
#[derive(Clone, Debug)]
pub struct Period {
    pub from: Timestamp,
    pub until: Timestamp,
    pub zone: TimeZone,
}

/// A period as answers state it.
#[derive(Clone, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = ReportPeriod)]
pub struct Covered {
    /// Null for the beginning.
    pub from: Option<String>,
    /// The first moment that is left out; null for no end.
    pub until: Option<String>,
    pub time_zone: String,
    /// Whether its figures can no longer change.
    pub closed: bool,
}

impl Dates {
    /// For a report that should not cover all history unasked.
    pub fn or_this_month(self) -> Self {
        let is_empty = [&self.period, &self.from, &self.to].into_iter().all(|text| given(text).is_none());
        if is_empty { Self { period: Some("this-month".into()), ..self } } else { self }
    }

    pub fn in_zone(&self, zone: &TimeZone) -> Result<Period, Problem> {
        let today = zone.to_datetime(Timestamp::now()).date();
        let read = |field, text| {
            given(text).map(|text| span(text, today, zone).map_err(|cause| Problem::invalid(field, cause))).transpose()
        };
        let (whole, first, last) = (read("period", &self.period)?, read("from", &self.from)?, read("to", &self.to)?);
        (whole.is_none() || first.or(last).is_none())
            .ok_or_else(|| Problem::invalid("period", "cannot be given together with from or to"))?;
        let from = whole.or(first).map_or(Timestamp::UNIX_EPOCH, |(from, _)| from);
        let until = whole.or(last).map_or(END_OF_TIME, |(_, until)| until);
        (from < until).ok_or_else(|| match whole {
            Some(_) => Problem::invalid("period", "is a moment: give a day, a month or a year"),
            None => Problem::invalid("to", "is not later than from"),
        })?;
        Ok(Period { from, until, zone: zone.clone() })
    }
}

/// A form sends the fields that were left empty too.
fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

impl Period {
    pub fn covered(&self) -> Covered {
        Covered {
            from: (self.from != Timestamp::UNIX_EPOCH).then(|| self.local(self.from)),
            until: (self.until != END_OF_TIME).then(|| self.local(self.until)),
            time_zone: zone_name(&self.zone).into(),
            closed: self.until + CLOSES_AFTER < Timestamp::now(),
        }
    }

    /// As RFC 3339, with the merchant's offset.
    pub fn local(&self, moment: Timestamp) -> String {
        format!("{:.0}", moment.display_with_offset(self.zone.to_offset(moment)))
    }
}

/// A moment as the database driver takes it.
pub fn stored(moment: Timestamp) -> OffsetDateTime {
    OffsetDateTime::UNIX_EPOCH + time::Duration::microseconds(moment.as_microsecond())
}

/// Where the text begins and ends. A time does both at once.
fn span(text: &str, today: Date, zone: &TimeZone) -> Result<(Timestamp, Timestamp), String> {
    let check_year =
        |year| YEARS.contains(&year).ok_or_else(|| format!("needs a year from {} to {}", YEARS.start(), YEARS.end()));
    if text.contains(':') {
        let moment = moment(text, zone).ok_or_else(|| format!("is not a time: {ADVICE}"))?;
        return check_year(zone.to_datetime(moment).year()).map(|()| (moment, moment));
    }
    let words: Vec<&str> = text.split([' ', '-', '/', '.', ',']).filter(|word| !word.is_empty()).collect();
    let (first, length) = match words.join(" ").to_lowercase().as_str() {
        "today" => (today, 1.day()),
        "yesterday" => (today - 1.day(), 1.day()),
        "this month" => (today.first_of_month(), 1.month()),
        "last month" => (today.first_of_month() - 1.month(), 1.month()),
        text => calendar_span(text)?,
    };
    check_year(first.year())?;
    let start_of = |day: Date| day.to_zoned_datetime(zone.clone()).map(|start| start.timestamp());
    start_of(first).and_then(|from| Ok((from, start_of(first + length)?))).map_err(|error| error.to_string())
}

fn moment(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    // In a URL, the plus of an offset that was not encoded arrives as a space.
    let with_plus = text.rsplit_once(' ').map(|(time, offset)| format!("{time}+{offset}"));
    let local = || zone.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    text.parse().ok().or_else(local).or_else(|| with_plus?.parse().ok())
}

/// Takes words that single spaces separate.
fn calendar_span(text: &str) -> Result<(Date, jiff::Span), String> {
    let read = |formats: &[&str]| {
        let parsed = formats.iter().filter_map(|format| strtime::parse(format, text).ok());
        parsed.filter_map(|fields| Some((fields.year()?, fields.month(), fields.day()))).collect::<Vec<_>>()
    };
    let digits: Vec<usize> = text
        .split(' ')
        .map(|word| if word.bytes().all(|byte| byte.is_ascii_digit()) { word.len() } else { 0 })
        .collect();
    let mut readings = match digits[..] {
        [4] => read(&["%Y"]),
        [8] => read(&["%Y%m%d"]),
        [4, 1 | 2] => read(&["%Y %m"]),
        [1 | 2, 4] => read(&["%m %Y"]),
        [0, 4] => read(&["%B %Y", "%b %Y"]),
        [4, 1 | 2, 1 | 2] => read(&["%Y %m %d"]),
        [1 | 2, 1 | 2, 4] => read(&["%d %m %Y", "%m %d %Y"]),
        [1 | 2, 0, 4] => read(&["%d %B %Y", "%d %b %Y"]),
        [0, 1 | 2, 4] => read(&["%B %d %Y", "%b %d %Y"]),
        [1 | 2, _, 2] => return Err(format!("needs a year of four digits: {ADVICE}")),
        _ => Vec::new(),
    };
    readings.dedup();
    let first_day = |(year, month, day): (i16, Option<i8>, Option<i8>)| {
        Date::new(year, month.unwrap_or(1), day.unwrap_or(1)).map_err(|_| "is not a day of that month".to_owned())
    };
    match readings[..] {
        [only @ (_, None, _)] => Ok((first_day(only)?, 1.year())),
        [only @ (_, _, None)] => Ok((first_day(only)?, 1.month())),
        [only] => Ok((first_day(only)?, 1.day())),
        [one, other] => Err(format!("could be {} or {}: write it as one of those", first_day(one)?, first_day(other)?)),
        _ => Err(format!("is not a date: {ADVICE}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, zone: &str) -> Result<String, String> {
        let (from, until) = span(text, Date::constant(2027, 3, 1), &TimeZone::get(zone).unwrap())?;
        Ok(format!("{} {}", from.strftime("%F %R"), until.strftime("%F %R")))
    }

    #[test]
    fn dates_are_read_as_people_type_them() {
        let day = ["2027-01-31", "2027/1/31", "20270131", "31/01/2027", "1/31/2027", "31-JAN-2027", "January 31, 2027"];
        let times = ["2027-01-31 09:00", "2027-01-31T08:00Z", "2027-01-31T10:00+02:00", "2027-01-31T10:00:00 02:00"];
        let cases: [(&[&str], &str); 6] = [
            (&day, "2027-01-30 23:00 2027-01-31 23:00"),
            (&["2027-02", "02/2027", "Feb 2027", "february 2027", "last-month"], "2027-01-31 23:00 2027-02-28 23:00"),
            (&["2027"], "2026-12-31 23:00 2027-12-31 23:00"),
            (&["Yesterday"], "2027-02-27 23:00 2027-02-28 23:00"),
            (&["05.05.2027", "5 May 2027"], "2027-05-04 23:00 2027-05-05 23:00"),
            (&times, "2027-01-31 08:00 2027-01-31 08:00"),
        ];
        for (texts, want) in cases {
            for text in texts {
                assert_eq!(read(text, "Africa/Lagos").as_deref(), Ok(want), "{text}");
            }
        }
        let clocks_go_forward = read("2027-03-28", "Europe/London");
        assert_eq!(clocks_go_forward.unwrap(), "2027-03-28 00:00 2027-03-28 23:00");
    }

    #[test]
    fn a_refusal_names_its_cause() {
        for (text, cause) in [
            ("03/04/2027", "could be 2027-04-03 or 2027-03-04"),
            ("2027-02-30", "not a day of that month"),
            ("31/01/27", "four digits"),
            ("9999-12-31", "from 1970 to 2999"),
            ("2027-13", "not a date"),
            ("46053", "not a date"),
            ("soon", "not a date"),
            ("2027-01-31T25:00", "not a time"),
        ] {
            let refusal = read(text, "Africa/Lagos").expect_err(text);
            assert!(refusal.contains(cause), "{text}: {refusal}");
        }
    }
}
