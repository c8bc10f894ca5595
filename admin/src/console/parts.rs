//! The pieces that pages are made of. Maud escapes every value, and nothing here or in a page opts out of that.

use std::fmt::Display;

use maud::{Html, html};
use paidonce_shared::money::{Currency, Money};
use time::OffsetDateTime;

use super::Session;
use crate::triage::clock::{day, time_of_day};

/// The colour of a badge or a notice. Words always say the same as the colour.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Tone {
    Good,
    Waiting,
    Bad,
    Plain,
}

/// A path with those of the parameters that have a value.
pub fn link<'a, Value: Display>(path: &str, parameters: impl IntoIterator<Item = (&'a str, Option<Value>)>) -> String {
    let given = parameters.into_iter().filter_map(|(name, value)| Some((name, value?.to_string())));
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    let separator = if path.contains('?') { '&' } else { '?' };
    if query.is_empty() { path.into() } else { format!("{path}{separator}{query}") }
}

/// `amount_mismatch` as `Amount mismatch`.
pub fn label(word: impl Display) -> String {
    capitalised(&word.to_string().replace('_', " "))
}

fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().map_or_default(|first| first.to_uppercase().chain(letters).collect())
}

/// `NGN 25,000.00`
pub fn money(money: impl Into<Option<Money>>) -> Html {
    html! { @if let Some(money) = money.into() { span.money { (money) } } }
}

/// A sentence in which no line breaks between a currency and its amount.
pub fn prose(text: &str) -> Html {
    let (mut words, mut pieces) = (text.split(' ').peekable(), Vec::new());
    while let Some(word) = words.next() {
        let is_amount =
            |next: &&str| word.parse::<Currency>().is_ok() && next.starts_with(|first: char| first.is_ascii_digit());
        pieces.push(match words.next_if(is_amount) {
            Some(amount) => html! { span.money { (word) " " (amount) } },
            None => html! { (word) },
        });
    }
    html! { @for (place, piece) in pieces.iter().enumerate() { @if place > 0 { " " } (piece) } }
}

pub fn badge(tone: Tone, word: impl Display) -> Html {
    html! { span class={ "badge " (tone) } { (label(word)) } }
}

pub fn alert(problem: impl Display) -> Html {
    html! { p.notice.bad role="alert" { (capitalised(&problem.to_string())) } }
}

/// A name, linked to its explanation.
pub fn explained(name: Option<&str>) -> Html {
    html! { @if let Some(name) = name { a.name href=(link("/search", [("q", Some(name))])) { bdi { (name) } } } }
}

/// A table, which on a phone becomes a list of cards. A head that starts with `#` is aligned for numbers, and one that
/// is empty holds [`tick`]s.
pub fn table<const COLUMNS: usize>(
    heads: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [Html; COLUMNS]>,
    when_empty: &str,
) -> Html {
    table_of(&heads, rows.into_iter().map(Vec::from).collect(), when_empty)
}

/// As [`table`], where the number of columns is not known beforehand.
pub fn table_of(heads: &[impl AsRef<str>], rows: Vec<Vec<Html>>, when_empty: &str) -> Html {
    let columns = heads.iter().map(AsRef::as_ref).map(|head: &str| match head.strip_prefix('#') {
        Some(head) => (head, Some("number")),
        None => (head, head.is_empty().then_some("tick")),
    });
    html! {
        @if rows.is_empty() { p.card.empty { (when_empty) } } @else {
            div.card.rows { table {
                thead { tr { @for (head, class) in columns.clone() { th scope="col" class=[class] { (head) } } } }
                tbody { @for row in rows { tr {
                    @for (cell, (head, class)) in row.iter().zip(columns.clone()) { td data-head=(head) class=[class] { (cell) } }
                } } }
            } }
        }
    }
}

/// A row's box for a bulk action, if the row can take one.
pub fn tick(id: i64, is_offered: bool) -> Html {
    html! { @if is_offered { input type="checkbox" name="id" value=(id) aria-label={ "Select " (id) }; } }
}

/// Links that filter a list: each one's text, its address, and whether it is in force.
pub fn filters(filters: impl IntoIterator<Item = (String, String, bool)>) -> Html {
    html! {
        nav.filters aria-label="Filters" {
            @for (text, address, is_on) in filters { a href=(address) aria-current=[is_on.then_some("true")] { (text) } }
        }
    }
}

/// `address` is the list's own, with its filters.
pub fn next_page(address: &str, next: Option<&str>) -> Html {
    html! { @if next.is_some() { p.pager { a.button rel="next" href=(link(address, [("after", next)])) { "Next page" } } } }
}

pub fn facts<const FACTS: usize>(facts: [(&str, Html); FACTS]) -> Html {
    let known = facts.into_iter().filter(|(_, value)| !value.clone().into_string().is_empty());
    html! { dl.facts { @for (name, value) in known { div { dt { (name) } dd { (value) } } } } }
}

pub fn reason_field(typed: &str, is_required: bool) -> Html {
    html! {
        label {
            "Reason, for the audit trail" @if !is_required { " (optional)" }
            input type="text" name="reason" value=(typed) required[is_required] maxlength="500" autocomplete="off";
        }
    }
}

/// A stored body, exactly as it is: laying JSON out anew could change its numbers.
pub fn payload(body: &str) -> Html {
    html! { pre.card tabindex="0" { (body) } }
}

impl Session {
    /// `5 Jan 2027 14:02:07`, in the merchant's zone.
    pub fn time(&self, at: OffsetDateTime) -> Html {
        let at = self.clock.local(at);
        html! { span.time { (day(at)) " " span.quiet { (time_of_day(at)) } } }
    }

    /// `3 hours ago`
    pub fn ago(&self, at: OffsetDateTime) -> Html {
        html! { span.time title=(self.clock.said(at)) { (self.clock.age(at)) " ago" } }
    }
}
