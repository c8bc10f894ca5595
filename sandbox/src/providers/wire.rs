//! Requests, replies, and the spellings of amounts, times and signatures that several providers have in common.

use std::str::FromStr;

use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::{Sha256, Sha512};
use time::format_description::BorrowedFormatItem;
use time::format_description::well_known::Rfc3339;
use time::macros::format_description;
use time::{Date, OffsetDateTime};

use super::Id;
use super::book::Period;

pub struct Request {
    pub method: Method,
    /// As sent, still percent-encoded.
    pub path: String,
    pub query: Fields,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    pub fn segments(&self) -> Vec<&str> {
        self.path.trim_matches('/').split('/').collect()
    }

    /// The path's last segment, decoded.
    pub fn last_segment(&self) -> String {
        let segment = self.path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        percent_encoding::percent_decode_str(segment).decode_utf8_lossy().into_owned()
    }

    /// The record that the path names by its number.
    pub fn id_in_path(&self) -> Option<Id> {
        self.segments().into_iter().rev().find_map(|segment| segment.parse().ok())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn bearer(&self) -> Option<&str> {
        self.header("authorization")?.strip_prefix("Bearer ")
    }

    /// Null when the body is not JSON, so that every field reads as missing.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

/// A query string or a form.
#[derive(Default)]
pub struct Fields(pub Vec<(String, String)>);

impl Fields {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(url::form_urlencoded::parse(encoded).into_owned().collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.get(name)?.parse().ok()
    }

    /// `from` and `to` as instants or as whole UTC days. `None` when either is neither.
    pub fn period(&self) -> Option<Period> {
        let bound = |name, open: i64, within_day: i64| {
            let Some(text) = self.get(name) else { return Some(open) };
            let day = Date::parse(text, format_description!("[year]-[month]-[day]"));
            let day = day.map(|day| millis(day.midnight().assume_utc()) + within_day);
            OffsetDateTime::parse(text, &Rfc3339).map(millis).or(day).ok()
        };
        Some(bound("from", i64::MIN, 0)?..=bound("to", i64::MAX, 86_399_999)?)
    }
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub body: Value,
}

impl Reply {
    pub fn ok(body: Value) -> Self {
        Self { status: 200, body }
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        (StatusCode::from_u16(self.status).expect("dialects use real statuses"), axum::Json(self.body)).into_response()
    }
}

/// One page of an offset-paged list, counted from zero.
#[derive(Clone, Copy)]
pub struct Page {
    pub index: usize,
    pub size: usize,
}

impl Page {
    /// Providers list the newest first, so a row that arrives during paging pushes the others back.
    pub fn of<T>(self, oldest_first: &[T]) -> impl Iterator<Item = &T> {
        oldest_first.iter().rev().skip(self.index.saturating_mul(self.size)).take(self.size)
    }

    pub fn count(self, rows: usize) -> usize {
        rows.div_ceil(self.size)
    }
}

/// The number inside an id such as `pi_17` or `MNFY|10|17`.
pub fn number_in(id: &str) -> Option<Id> {
    id.rsplit(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

/// ISO 4217, for the currencies that these providers carry.
pub fn decimals(currency: &str) -> usize {
    match currency {
        "BIF" | "CLP" | "DJF" | "GNF" | "ISK" | "JPY" | "KMF" | "KRW" | "PYG" | "RWF" | "UGX" | "VND" | "VUV"
        | "XAF" | "XOF" | "XPF" => 0,
        "BHD" | "JOD" | "KWD" | "OMR" | "TND" => 3,
        _ => 2,
    }
}

/// Major units with every decimal: `2500.50`.
pub fn major_text(minor: i64, currency: &str) -> String {
    let decimals = decimals(currency);
    let digits = format!("{:0width$}", minor.unsigned_abs(), width = decimals + 1);
    let (whole, fraction) = digits.split_at(digits.len() - decimals);
    format!("{}{whole}{}{fraction}", if minor < 0 { "-" } else { "" }, if decimals == 0 { "" } else { "." })
}

/// Major units as the shortest JSON number: `2500` or `2500.5`. Exact up to fifteen digits.
pub fn major_number(minor: i64, currency: &str) -> Value {
    let text = major_text(minor, currency);
    let shortest = if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
    shortest.parse().expect("a decimal is JSON")
}

/// A field that providers take as either a number or a string.
pub fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// A positive amount in major units, with no more decimals than its currency has.
pub fn minor_from_major(value: &Value, currency: &str) -> Option<i64> {
    let text = text_of(value)?;
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let (fraction, decimals) = (fraction.trim_end_matches('0'), decimals(currency));
    let minor = format!("{whole}{fraction:0<decimals$}").parse().ok()?;
    (fraction.len() <= decimals && minor > 0).then_some(minor)
}

/// Converts a positive amount from a provider's unit, of which `scale` make one minor unit.
pub fn unscaled(text: &str, scale: i64) -> Option<i64> {
    text.parse::<i64>().ok().filter(|amount| *amount > 0 && amount % scale == 0).map(|amount| amount / scale)
}

pub fn millis(at: OffsetDateTime) -> i64 {
    at.unix_timestamp() * 1000 + i64::from(at.millisecond())
}

pub fn formatted(at: OffsetDateTime, format: &[BorrowedFormatItem]) -> String {
    at.format(format).expect("an instant has every component")
}

/// `2026-01-01T10:00:05.000Z`
pub fn iso(at: OffsetDateTime) -> String {
    let format = format_description!("[year]-[month]-[day]T[hour]:[minute]:[second].[subsecond digits:3]Z");
    formatted(at.to_offset(time::UtcOffset::UTC), format)
}

pub fn hmac_sha256(key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    authenticate::<Hmac<Sha256>>(key, parts)
}

pub fn hmac_sha512(key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    authenticate::<Hmac<Sha512>>(key, parts)
}

fn authenticate<M: Mac + KeyInit>(key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    let mut mac = M::new_from_slice(key).expect("HMAC takes a key of any length");
    parts.iter().for_each(|part| mac.update(part));
    mac.finalize().into_bytes().to_vec()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn major_amounts_are_spelled_exactly_and_read_back() {
        let cases = [
            (250_000, "NGN", "2500.00", "2500"),
            (250_050, "NGN", "2500.50", "2500.5"),
            (1999, "USD", "19.99", "19.99"),
            (5, "NGN", "0.05", "0.05"),
            (500, "XOF", "500", "500"),
            (1230, "KWD", "1.230", "1.23"),
        ];
        for (minor, currency, text, number) in cases {
            assert_eq!(major_text(minor, currency), text);
            assert_eq!(major_number(minor, currency).to_string(), number);
            assert_eq!(minor_from_major(&json!(text), currency), Some(minor));
            assert_eq!(minor_from_major(&major_number(minor, currency), currency), Some(minor));
        }
        for refused in [json!("1.001"), json!(0), json!(-5), json!("1,000"), json!(null)] {
            assert_eq!(minor_from_major(&refused, "NGN"), None, "{refused}");
        }
    }
}
