//! Times as the merchant's people read them.

use jiff::{Timestamp, tz::TimeZone};
use paidonce_shared::config::zone_name;
use time::{Duration, OffsetDateTime, UtcOffset, macros::format_description};

use super::counted;
use crate::{app::App, auth::Caller};

#[derive(Clone)]
pub struct Clock {
    pub zone: TimeZone,
    pub now: OffsetDateTime,
}

impl Clock {
    pub fn of(app: &App, caller: &Caller) -> Self {
        Self { zone: app.merchant(caller).time_zone.clone(), now: OffsetDateTime::now_utc() }
    }

    pub fn zone_name(&self) -> &str {
        zone_name(&self.zone)
    }

    /// The same instant, with the offset that the merchant's clocks had then.
    pub fn local(&self, at: OffsetDateTime) -> OffsetDateTime {
        let seconds = Timestamp::from_second(at.unix_timestamp()).map_or(0, |at| self.zone.to_offset(at).seconds());
        UtcOffset::from_whole_seconds(seconds).ok().and_then(|offset| at.checked_to_offset(offset)).unwrap_or(at)
    }

    /// `14:02 on 5 Jan 2027`, for a sentence.
    pub fn said(&self, at: OffsetDateTime) -> String {
        let at = self.local(at);
        format!("{:02}:{:02} on {}", at.hour(), at.minute(), day(at))
    }

    /// `3 hours`, in the largest unit that fits.
    pub fn age(&self, at: OffsetDateTime) -> String {
        match self.now - at {
            age if age < Duration::MINUTE => "under a minute".into(),
            age if age < Duration::HOUR => counted(age.whole_minutes(), "minute"),
            age if age < Duration::days(2) => counted(age.whole_hours(), "hour"),
            age => counted(age.whole_days(), "day"),
        }
    }
}

/// `5 Jan 2027`, in the time's own offset.
pub fn day(at: OffsetDateTime) -> String {
    at.format(format_description!("[day padding:none] [month repr:short] [year]")).unwrap_or_default()
}

/// `14:02:07`, in the time's own offset.
pub fn time_of_day(at: OffsetDateTime) -> String {
    format!("{:02}:{:02}:{:02}", at.hour(), at.minute(), at.second())
}

#[cfg(test)]
mod tests {
    use time::macros::datetime;

    use super::*;

    #[test]
    fn times_follow_the_zone_across_midnight_and_summer() {
        for (zone, at, said) in [
            ("Africa/Lagos", datetime!(2027-01-05 23:30 UTC), "00:30 on 6 Jan 2027"),
            ("Europe/London", datetime!(2027-01-05 12:00 UTC), "12:00 on 5 Jan 2027"),
            ("Europe/London", datetime!(2027-07-05 12:00 UTC), "13:00 on 5 Jul 2027"),
        ] {
            assert_eq!(Clock { zone: TimeZone::get(zone).unwrap(), now: at }.said(at), said, "{zone}");
        }
    }
}
