//! Reads the few fields that we need from a provider's JSON, borrowing from its bytes.
//!
//! Only the levels that an adapter opens are parsed. The rest is skipped without recursion, so neither
//! its depth nor its types matter. Numbers stay text until they become money, and every fault names its field.

use std::{borrow::Cow, fmt};

use paidonce_shared::money::{Currency, Money, Unit};
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;
use time::{OffsetDateTime, UtcOffset, format_description::well_known::Rfc3339};

use crate::observation::Unreadable;

/// Stripe's limit, and the longest of any provider. It also keeps ids well within an index entry.
const MAX_ID_BYTES: usize = 255;
/// Longer than any provider's word for a status or a kind of event.
const MAX_WORD_BYTES: usize = 80;

pub type Read<T> = Result<T, Unreadable>;

pub struct Object<'a> {
    /// Empty at the top, else such as `data.transaction.`
    path: String,
    members: Vec<(Text<'a>, &'a RawValue)>,
}

/// One member of an object. One that is null counts as absent.
#[derive(Clone, Copy)]
pub struct Field<'a, 'name> {
    path: &'name str,
    name: &'name str,
    raw: Option<&'a str>,
}

impl<'a> Object<'a> {
    pub fn parse(body: &'a [u8]) -> Read<Self> {
        // The parser's own message can quote the body.
        let Members(members) = serde_json::from_slice(body).map_err(|error| {
            Unreadable(format!("the body is not a JSON object (line {}, column {})", error.line(), error.column()))
        })?;
        Ok(Self { path: String::new(), members })
    }

    pub fn field<'name>(&'name self, name: &'name str) -> Field<'a, 'name> {
        let member = self.members.iter().rfind(|(key, _)| key.0 == name);
        Field { path: &self.path, name, raw: member.map(|(_, raw)| raw.get()).filter(|raw| *raw != "null") }
    }

    /// Whether the member is there at all, even as null.
    pub fn has(&self, name: &str) -> bool {
        self.members.iter().any(|(key, _)| key.0 == name)
    }

    /// Follows an RFC 6901 pointer. A step that leads nowhere gives an absent field.
    pub fn pointer<'name>(&self, pointer: &'name str) -> Field<'a, 'name> {
        let mut steps = pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"));
        let first = steps.next().and_then(|name| self.field(&name).raw);
        let raw = steps.fold(first, |raw, step| {
            let parent = Field { path: "", name: "", raw };
            match parent.items() {
                Some(items) => items.get(step.parse::<usize>().ok()?).map(|item| item.get()),
                None => parent.object().ok()?.field(&step).raw,
            }
        });
        Field { path: "", name: pointer, raw: raw.filter(|raw| *raw != "null") }
    }
}

impl<'a> Field<'a, '_> {
    pub fn is_absent(self) -> bool {
        self.raw.is_none_or(|raw| raw == r#""""#)
    }

    /// For a field that a provider spells in two ways.
    pub fn or(self, other: Self) -> Self {
        if self.is_absent() && !other.is_absent() { other } else { self }
    }

    /// Reads the field unless it is missing, null or empty.
    pub fn optional<T>(self, read: impl FnOnce(Self) -> Read<T>) -> Read<Option<T>> {
        (!self.is_absent()).then(|| read(self)).transpose()
    }

    pub fn object(self) -> Read<Object<'a>> {
        let members = self.raw.and_then(|raw| serde_json::from_str::<Members>(raw).ok());
        let Members(members) = members.ok_or_else(|| self.expected("an object"))?;
        Ok(Object { path: [self.path, self.name, "."].concat(), members })
    }

    /// A list whose items are objects. An item that is not one spoils only itself.
    pub fn rows(self) -> Read<Vec<Read<Object<'a>>>> {
        let items = self.items().ok_or_else(|| self.expected("a list"))?;
        Ok(items.into_iter().map(|item| Self { raw: Some(item.get()), ..self }.object()).collect())
    }

    /// A string's text, or a number or boolean as it is written.
    pub fn text(self) -> Option<Cow<'a, str>> {
        let raw = self.raw?;
        match raw.as_bytes().first()? {
            b'"' => serde_json::from_str::<Text>(raw).ok().map(|text| text.0),
            b'{' | b'[' => None,
            _ => Some(raw.into()),
        }
    }

    pub fn is(self, word: &str) -> bool {
        self.text().is_some_and(|text| text == word)
    }

    pub fn flag(self) -> Option<bool> {
        self.raw?.parse().ok()
    }

    pub fn count(self) -> Option<u64> {
        self.text()?.parse().ok()
    }

    /// An id or a reference: the same text whether it came as a string or as a whole number.
    pub fn id(self) -> Read<String> {
        let plain = self.raw.is_some_and(|raw| raw.starts_with('"') || is_digits(raw));
        let text = self.text().filter(|_| plain).ok_or_else(|| self.expected("text or a whole number"))?;
        let fits = (1..=MAX_ID_BYTES).contains(&text.len()) && !text.contains(char::is_control);
        fits.ok_or_else(|| self.fault(format_args!("must be 1 to {MAX_ID_BYTES} bytes with no control characters")))?;
        Ok(text.into_owned())
    }

    /// The id of a related object, which may stand here whole or by its id alone.
    pub fn related_id(self) -> Read<String> {
        if self.raw.is_some_and(|raw| raw.starts_with('{')) { self.object()?.field("id").id() } else { self.id() }
    }

    /// A status or a kind of event: short, and safe to store and show.
    pub fn word(self) -> Read<Cow<'a, str>> {
        let fits = |text: &Cow<str>| (1..=MAX_WORD_BYTES).contains(&text.len()) && !text.contains(char::is_control);
        self.text().filter(fits).ok_or_else(|| self.expected("a word"))
    }

    pub fn currency(self) -> Read<Currency> {
        self.text().and_then(|code| code.parse().ok()).ok_or_else(|| self.expected("an ISO 4217 currency code"))
    }

    pub fn money(self, unit: Unit, currency: Currency) -> Read<Money> {
        let text = self.text().ok_or_else(|| self.expected("an amount"))?;
        Money::parse(&text, unit, currency).map_err(|bad| self.fault(bad))
    }

    /// Minor units that may be below zero, rounded as a fee is.
    pub fn signed(self, unit: Unit, currency: Currency) -> Read<i64> {
        let text = self.text().ok_or_else(|| self.expected("an amount"))?;
        let (sign, size) = text.strip_prefix('-').map_or((1, &*text), |size| (-1, size));
        Money::parse_fee(size, unit, currency).map(|money| sign * money.amount).map_err(|bad| self.fault(bad))
    }

    /// A fee in minor units, if the provider gives one.
    pub fn fee(self, unit: Unit, currency: Currency) -> Read<Option<i64>> {
        self.optional(|field| {
            let text = field.text().ok_or_else(|| field.expected("an amount"))?;
            Money::parse_fee(&text, unit, currency).map(|fee| fee.amount).map_err(|bad| field.fault(bad))
        })
    }

    /// RFC 3339, or Unix time in seconds or milliseconds.
    pub fn time(self) -> Read<OffsetDateTime> {
        /// As seconds this is the year 5138, and as milliseconds 1973.
        const FIRST_IN_MILLISECONDS: u64 = 100_000_000_000;
        let time = match self.count() {
            Some(count) => {
                let nanoseconds_each = if count < FIRST_IN_MILLISECONDS { 1_000_000_000 } else { 1_000_000 };
                OffsetDateTime::from_unix_timestamp_nanos(i128::from(count) * nanoseconds_each).ok()
            }
            None => self
                .text()
                .and_then(|text| OffsetDateTime::parse(&text, &Rfc3339).ok()?.checked_to_offset(UtcOffset::UTC)),
        };
        time.ok_or_else(|| self.expected("a time"))
    }

    pub fn fault(self, fault: impl fmt::Display) -> Unreadable {
        Unreadable(format!("{}{} {fault}", self.path, self.name))
    }

    pub fn expected(self, what: &str) -> Unreadable {
        if self.raw.is_none() { self.fault("is missing") } else { self.fault(format_args!("is not {what}")) }
    }

    /// For a status that we do not know. It is quoted only if it cannot be free text.
    pub fn unknown(self) -> Unreadable {
        let is_plain = |word: &str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        match self.word() {
            Ok(word) if is_plain(&word) => self.fault(format_args!("has the unknown value {word:?}")),
            Ok(_) => self.fault("has an unknown value"),
            Err(fault) => fault,
        }
    }

    fn items(self) -> Option<Vec<&'a RawValue>> {
        serde_json::from_str(self.raw.filter(|raw| raw.starts_with('['))?).ok()
    }
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Borrowed unless it holds escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Members<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        /// Enough for a provider's transaction, so that the list is allocated once.
        const USUAL_MEMBERS: usize = 32;
        deserializer.deserialize_map(Members(Vec::with_capacity(USUAL_MEMBERS)))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
