//! The small rules that every adapter follows when it makes observations.

use paidonce_shared::{money::Currency, names::is_derived_key};
use time::{Duration, OffsetDateTime};
use url::Url;

use super::{
    BatchPage, CheckoutRequest, Instructions, LinePage, Period, UnreadableRow,
    json::{Field, Object, Read},
};
use crate::{
    observation::{Observation, PaymentName, PaymentReport, Question, Report, ReturnReport, UnpaidStatus},
    statement::{BatchReport, LineReport, Stated},
};

/// Allows for a provider whose clock, or whose idea of its time zone, is off.
const PERIOD_SLACK: Duration = Duration::HOUR;

/// A payment of nothing, such as a card check, moves no money.
pub fn paid(payment: PaymentReport) -> Option<Observation> {
    (payment.received.amount > 0).then_some(Observation::Payment(payment))
}

pub fn returned(report: ReturnReport) -> Option<Observation> {
    (report.money.amount > 0).then_some(Observation::Return(report))
}

/// With no reference, nothing of ours is waiting for the news.
pub fn unpaid(reference: Option<String>, status: UnpaidStatus) -> Option<Observation> {
    Some(Observation::Unpaid { reference: reference?, status })
}

/// Reads a status by the words in the configuration. `None` means that money has arrived.
pub fn waiting_by_words(
    status: Field,
    succeeded: &[String],
    failed: &[String],
    pending: &[String],
) -> Read<Option<UnpaidStatus>> {
    let meanings = [(failed, Some(UnpaidStatus::Failed)), (pending, Some(UnpaidStatus::Pending)), (succeeded, None)];
    let meant = meanings.into_iter().find(|(words, _)| words.iter().any(|word| status.is(word)));
    meant.map(|(_, meaning)| meaning).ok_or_else(|| status.unknown())
}

pub fn optional_id(field: Field) -> Read<Option<String>> {
    field.optional(Field::id)
}

/// Our reference travels in a note that people also write in, so only text of its shape is taken.
pub fn our_reference(note: Field) -> Option<String> {
    note.text().filter(|note| is_derived_key("refund", note)).map(Into::into)
}

pub fn ask_payment(payment: PaymentName) -> Option<Observation> {
    Some(Observation::Question(Question::Payment(payment)))
}

pub fn ask_returns(payment: PaymentName) -> Option<Observation> {
    Some(Observation::Question(Question::Returns(payment)))
}

pub fn report(observations: impl IntoIterator<Item = Observation>) -> Report {
    Report { observations: Vec::from_iter(observations), ..Report::default() }
}

pub fn returns_report(returns: Vec<ReturnReport>) -> Report {
    report(returns.into_iter().filter_map(returned))
}

/// The `data` object in which most providers wrap an answer.
pub fn data(answer: &[u8]) -> Read<Object<'_>> {
    Object::parse(answer)?.field("data").object()
}

/// The `data` rows of all the pages of a list.
pub fn data_rows(pages: &[Vec<u8>]) -> Read<Vec<Object<'_>>> {
    let mut rows = Vec::new();
    for page in pages {
        rows.extend(Object::parse(page)?.field("data").rows()?);
    }
    rows.into_iter().collect()
}

/// Reads each row of a page by itself. `id` names the field that identifies an unreadable one.
pub fn page_rows<Row>(
    rows: Vec<Read<Object>>,
    id: &str,
    read: impl Fn(&Object) -> Read<Row>,
) -> Vec<Result<Row, UnreadableRow>> {
    let one = |row: Read<Object>| {
        let row = row.map_err(|cause| UnreadableRow { provider_id: None, cause })?;
        read(&row).map_err(|cause| UnreadableRow { provider_id: row.field(id).id().ok(), cause })
    };
    rows.into_iter().map(one).collect()
}

/// The batches in one page of a list. `read` gives `None` for one that has not been paid.
pub fn paid_batches(
    answer: &[u8],
    read: fn(&Object) -> Read<Option<BatchReport>>,
    next: fn(&Object) -> Read<Option<String>>,
) -> Read<BatchPage> {
    let page = Object::parse(answer)?;
    let rows = page_rows(page.field("data").rows()?, "id", read).into_iter().filter_map(Result::transpose);
    Ok(BatchPage { rows: rows.collect(), next: next(&page)? })
}

pub fn stated_batch(name: String, currency: Currency, at: OffsetDateTime, net: i64, deductions: i64) -> BatchReport {
    BatchReport { stated: Some(Stated { net, deductions }), ..BatchReport::new(name, currency, at.date()) }
}

/// Reads each row of a batch by itself, into any number of lines.
pub fn line_page<Lines: IntoIterator<Item = LineReport>>(
    rows: Field,
    next: Option<String>,
    read: impl Fn(&Object) -> Read<Lines>,
) -> Read<LinePage> {
    let mut page = LinePage { rows: Vec::new(), next };
    for row in rows.rows()? {
        match row.and_then(|row| read(&row)) {
            Ok(lines) => page.rows.extend(lines.into_iter().map(Ok)),
            Err(cause) => page.rows.push(Err(cause)),
        }
    }
    Ok(page)
}

/// A line is counted in its batch's currency, so it must be in it.
pub fn in_currency_of(batch: &BatchReport, currency: Field) -> Read<Currency> {
    (currency.currency()? == batch.currency)
        .then_some(batch.currency)
        .ok_or_else(|| currency.fault("is not the batch's"))
}

/// For lists that cannot be asked for an exact period. A row whose time cannot be read stays.
pub fn keep_within(period: Period, time: &str, rows: &mut Vec<Read<Object>>) {
    let near = period.from.saturating_sub(PERIOD_SLACK)..=period.to.saturating_add(PERIOD_SLACK);
    rows.retain(|row| {
        row.as_ref().ok().and_then(|row| row.field(time).time().ok()).is_none_or(|at| near.contains(&at))
    });
}

/// A shop sends its customer to this address, so it must be a web page's.
pub fn payment_page(link: Field) -> Read<Instructions> {
    let url = link.text().filter(|url| Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "https" | "http")));
    Ok(Instructions { url: Some(url.ok_or_else(|| link.expected("a web address"))?.into()), bank_transfer: None })
}

pub fn needs_email(provider: &str, request: &CheckoutRequest) -> Result<(), String> {
    request.email.is_some().ok_or_else(|| format!("{provider} needs the order's customer.email for a checkout"))
}
