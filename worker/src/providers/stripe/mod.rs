//! Stripe's API. It has no payouts here, because Stripe pays only the merchant's own bank account.

mod read;
mod settlement;

use std::time::Duration;

use async_trait::async_trait;
use paidonce_shared::config::{Account, Timing};
use reqwest::StatusCode;
use tokio::time::Instant;

use super::{
    adapter::*,
    client::{Call, Client, Complaint, Dialect, Meaning, Paging, Service},
    json::{Field, Object, Read},
    reading::{
        ask_returns, data_rows, line_page, page_rows, paid_batches, payment_page, report, returned, returns_report,
        unpaid,
    },
};
use crate::{
    observation::{Observation, PaymentName, Report, ReturnReport, UnpaidStatus},
    resend::Resend,
    statement::BatchReport,
};

/// Pinned, so that an upgrade in the dashboard cannot change the shape of an answer.
const API_VERSION: &str = "2026-07-29.dahlia";
/// Half of the 24 hours for which Stripe keeps an idempotency key.
const KEYS_ARE_REPLAYED: Resend = Resend::Within(Duration::from_hours(12));
const PAGE_SIZE: usize = 100;
const AFTER_THE_LAST_ID: Paging = Paging { parameter: "starting_after", next: last_id };
const SEARCH_PAGES: Paging = Paging { parameter: "page", next: next_search_page };
/// The fee, and any sign of a refund or dispute, are on these.
const WITH_CHARGE: &str = "latest_charge.balance_transaction";
const ROWS_WITH_CHARGES: &str = "data.latest_charge.balance_transaction";

/// Under the 25 a second that any one endpoint allows.
static DIALECT: Dialect = Dialect {
    live: Service { url: "https://api.stripe.com", requests_per_minute: 1200 },
    test: Service { url: "https://api.stripe.com", requests_per_minute: 600 },
    complaint,
};

pub struct Stripe {
    client: Client,
}

impl Stripe {
    pub fn new(account: &Account, timing: &Timing) -> anyhow::Result<Self> {
        Ok(Self { client: Client::new(&DIALECT, account, timing)?.bearing(account.api_key()?) })
    }

    async fn by_checkout(&self, id: &str, deadline: Instant) -> Result<Report, CallError> {
        let call = get("/v1/checkout/sessions").segment(id)?;
        let Some(answer) = self.client.find(call, deadline).await? else { return Ok(Report::default()) };
        let session = Object::parse(&answer)?;
        let reference = read::reference(&session)?;
        // The intent is made only when the payer first tries.
        if let Some(intent) = session.field("payment_intent").optional(Field::related_id)? {
            return self.by_intent(&intent, reference, deadline).await;
        }
        let status = session.field("payment_status");
        (status.is("unpaid") || status.is("no_payment_required")).ok_or_else(|| status.unknown())?;
        Ok(Report { mode: read::mode(&session), ..report(unpaid(reference, UnpaidStatus::Abandoned)) })
    }

    async fn by_intent(&self, id: &str, known: Option<String>, deadline: Instant) -> Result<Report, CallError> {
        let call = get("/v1/payment_intents").segment(id)?.query("expand[]", WITH_CHARGE);
        let Some(answer) = self.client.find(call, deadline).await? else { return Ok(Report::default()) };
        let intent = Object::parse(&answer)?;
        let reference = match read::reference(&intent)?.or(known) {
            Some(reference) => Some(reference),
            None => self.reference_of_checkout(id, deadline).await?,
        };
        self.with_returns(Fetched::intent(&intent, reference)?, deadline).await
    }

    /// Stripe does not copy a checkout's reference to its intent.
    async fn reference_of_checkout(&self, intent: &str, deadline: Instant) -> Result<Option<String>, CallError> {
        let call = get("/v1/checkout/sessions").query("payment_intent", intent);
        let pages = [self.client.send(call, deadline).await?];
        let sessions = data_rows(&pages)?;
        let session = sessions.iter().find(|session| session.field("payment_intent").is(intent));
        Ok(session.map(read::reference).transpose()?.flatten())
    }

    async fn by_charge(&self, id: &str, deadline: Instant) -> Result<Report, CallError> {
        let call = get("/v1/charges").segment(id)?.query("expand[]", "balance_transaction");
        let Some(answer) = self.client.find(call, deadline).await? else { return Ok(Report::default()) };
        self.with_returns(Fetched::charge(&Object::parse(&answer)?)?, deadline).await
    }

    /// Search can lag by a minute or more, which the ladder of lookups absorbs.
    async fn by_search(&self, reference: &str, deadline: Instant) -> Result<Report, CallError> {
        let escaped = reference.replace('\\', r"\\").replace('\'', r"\'");
        let call = get("/v1/payment_intents/search")
            .query("query", format!("metadata['reference']:'{escaped}'"))
            .query("limit", PAGE_SIZE)
            .query("expand[]", ROWS_WITH_CHARGES);
        let pages = self.client.all_pages(call, SEARCH_PAGES, deadline).await?;
        let mut found = Report::default();
        for intent in data_rows(&pages)? {
            // Search ignores case.
            if let Some(exact) = read::reference(&intent)?.filter(|theirs| theirs == reference) {
                let one = self.with_returns(Fetched::intent(&intent, Some(exact))?, deadline).await?;
                found.mode = one.mode;
                found.observations.extend(one.observations);
            }
        }
        Ok(found)
    }

    async fn with_returns(&self, fetched: Fetched, deadline: Instant) -> Result<Report, CallError> {
        let Fetched { mut report, with_returns } = fetched;
        if let Some(id) = with_returns {
            report.observations.extend(self.returns(&id, deadline).await?.into_iter().filter_map(returned));
        }
        Ok(report)
    }

    async fn returns(&self, payment_id: &str, deadline: Instant) -> Result<Vec<ReturnReport>, CallError> {
        let list = |path| {
            let call = get(path).query(parameter_for(payment_id), payment_id).query("limit", PAGE_SIZE);
            self.client.all_pages(call, AFTER_THE_LAST_ID, deadline)
        };
        let (refunds, disputes) = tokio::try_join!(list("/v1/refunds"), list("/v1/disputes"))?;
        let (refunds, disputes) = (data_rows(&refunds)?, data_rows(&disputes)?);
        Ok(refunds.iter().map(read::refund).chain(disputes.iter().map(read::dispute)).collect::<Read<_>>()?)
    }
}

#[async_trait]
impl Adapter for Stripe {
    fn abilities(&self) -> Abilities {
        Abilities {
            lookup: true,
            checkout: Some(KEYS_ARE_REPLAYED),
            refunds: Some(KEYS_ARE_REPLAYED),
            payouts: None,
            settlements: Some(Settlements::Listed),
        }
    }

    fn read_callback(&self, body: &[u8]) -> Read<Report> {
        read::callback(body)
    }

    async fn check_key(&self, deadline: Instant) -> Result<(), CallError> {
        self.client.send(get("/v1/payment_intents").query("limit", 1), deadline).await.map(drop)
    }

    fn check_checkout(&self, request: &CheckoutRequest) -> Result<(), String> {
        let price = request.price;
        price.written_in(read::unit(price.currency)).map(drop).map_err(|_| format!("Stripe cannot charge {price}"))
    }

    async fn checkout(&self, request: &CheckoutRequest, deadline: Instant) -> Result<Checkout, CallError> {
        let CheckoutRequest { reference, price, .. } = request;
        let call = post("/v1/checkout/sessions", &request.idempotency_key)
            .form("mode", "payment")
            .form("success_url", &request.return_url)
            .form("client_reference_id", reference)
            .form("metadata[reference]", reference)
            .form("payment_intent_data[metadata][reference]", reference)
            .form("line_items[0][quantity]", 1)
            .form("line_items[0][price_data][currency]", price.currency.as_str().to_ascii_lowercase())
            .form_amount("line_items[0][price_data][unit_amount]", *price, read::unit(price.currency))?
            .form("line_items[0][price_data][product_data][name]", format!("Order {}", request.order));
        let call = request.email.iter().fold(call, |call, email| call.form("customer_email", email));
        let answer = self.client.send(call, deadline).await?;
        let session = Object::parse(&answer)?;
        Ok(Checkout { id: Some(session.field("id").id()?), instructions: payment_page(session.field("url"))? })
    }

    async fn look_up(&self, query: &PaymentQuery, deadline: Instant) -> Result<Report, CallError> {
        match query {
            PaymentQuery::Id(id) if is_intent(id) => self.by_intent(id, None, deadline).await,
            PaymentQuery::Id(id) => self.by_charge(id, deadline).await,
            PaymentQuery::Reference { checkout_id: Some(id), .. } => self.by_checkout(id, deadline).await,
            PaymentQuery::Reference { reference, checkout_id: None } => self.by_search(reference, deadline).await,
        }
    }

    async fn list_payments(&self, period: Period, cursor: Option<&str>, deadline: Instant) -> Result<Page, CallError> {
        let call = get("/v1/payment_intents")
            .query("created[gte]", period.from.unix_timestamp())
            .query("created[lte]", period.to.unix_timestamp())
            .query("limit", PAGE_SIZE)
            .query("expand[]", ROWS_WITH_CHARGES)
            .page(AFTER_THE_LAST_ID.parameter, cursor);
        let answer = self.client.send(call, deadline).await?;
        let page = Object::parse(&answer)?;
        let row = |intent: &Object| {
            let Fetched { report: found, with_returns } = Fetched::intent(intent, read::reference(intent)?)?;
            let Some(id) = with_returns else { return Ok(found) };
            Ok(Report { mode: found.mode, ..report(ask_returns(PaymentName::Id(id))) })
        };
        Ok(Page { rows: page_rows(page.field("data").rows()?, "id", row), next: last_id(&page)? })
    }

    async fn list_settlements(
        &self,
        period: Period,
        cursor: Option<&str>,
        deadline: Instant,
    ) -> Result<BatchPage, CallError> {
        let call = get("/v1/payouts")
            .query("created[gte]", period.from.unix_timestamp())
            .query("created[lte]", period.to.unix_timestamp())
            .query("limit", PAGE_SIZE)
            .page(AFTER_THE_LAST_ID.parameter, cursor);
        Ok(paid_batches(&self.client.send(call, deadline).await?, settlement::batch, last_id)?)
    }

    async fn settlement_lines(
        &self,
        batch: &BatchReport,
        cursor: Option<&str>,
        deadline: Instant,
    ) -> Result<LinePage, CallError> {
        let call = get("/v1/balance_transactions")
            .query("payout", &batch.name)
            .query("limit", PAGE_SIZE)
            .query("expand[]", "data.source")
            .page(AFTER_THE_LAST_ID.parameter, cursor);
        let answer = self.client.send(call, deadline).await?;
        let page = Object::parse(&answer)?;
        Ok(line_page(page.field("data"), last_id(&page)?, |row| settlement::line(batch, row))?)
    }

    async fn returns_of(&self, payment: &KnownPayment, deadline: Instant) -> Result<Report, CallError> {
        self.returns(&payment.provider_id, deadline).await.map(returns_report)
    }

    async fn send_refund(&self, refund: &RefundRequest, deadline: Instant) -> Result<ReturnReport, CallError> {
        let payment_id = &refund.payment.provider_id;
        let call = post("/v1/refunds", &refund.reference)
            .form(parameter_for(payment_id), payment_id)
            .form_amount("amount", refund.money, read::unit(refund.money.currency))?
            .form("metadata[reference]", &refund.reference)
            .moves_money();
        Ok(read::refund(&Object::parse(&self.client.send(call, deadline).await?)?)?)
    }
}

/// An intent or a charge as the API gives it, before its refunds and disputes are asked for.
struct Fetched {
    report: Report,
    /// The payment's id, if its charge shows that it has any.
    with_returns: Option<String>,
}

impl Fetched {
    fn intent(intent: &Object, reference: Option<String>) -> Read<Self> {
        let charge = intent.field("latest_charge").object().ok();
        let paid_at = charge.as_ref().unwrap_or(intent).field("created").optional(Field::time)?;
        Ok(Self::new(intent, read::intent(intent, reference, paid_at)?, charge.as_ref()))
    }

    fn charge(charge: &Object) -> Read<Self> {
        let paid_at = charge.field("created").optional(Field::time)?;
        Ok(Self::new(charge, read::charge(charge, paid_at)?, Some(charge)))
    }

    fn new(object: &Object, observation: Option<Observation>, charge: Option<&Object>) -> Self {
        let with_returns = match &observation {
            Some(Observation::Payment(paid)) if charge.is_some_and(read::has_returns) => Some(paid.provider_id.clone()),
            _ => None,
        };
        Self { report: Report { mode: read::mode(object), ..report(observation) }, with_returns }
    }
}

fn get(path: &str) -> Call {
    Call::get(path).header("stripe-version", API_VERSION)
}

fn post(path: &str, idempotency_key: &str) -> Call {
    Call::post(path).header("stripe-version", API_VERSION).header("idempotency-key", idempotency_key)
}

fn is_intent(payment_id: &str) -> bool {
    payment_id.starts_with("pi_")
}

fn parameter_for(payment_id: &str) -> &'static str {
    if is_intent(payment_id) { "payment_intent" } else { "charge" }
}

fn complaint(_: StatusCode, answer: &Object) -> Option<(Complaint, Meaning)> {
    let error = answer.field("error").object().ok()?;
    let kind = error.field("type");
    let complaint = Complaint::new(error.field("code").or(kind), error.field("message"));
    let meaning = match &*complaint.code {
        "resource_missing" => Meaning::NotFound,
        _ if kind.is("idempotency_error") => Meaning::Duplicate,
        _ if kind.is("api_error") => Meaning::Vague,
        _ => Meaning::Refusal,
    };
    complaint.meaning(meaning)
}

fn has_more(page: &Object) -> Read<bool> {
    let more = page.field("has_more");
    more.flag().ok_or_else(|| more.expected("true or false"))
}

fn last_id(page: &Object) -> Read<Option<String>> {
    let rows = page.field("data");
    let last = || rows.rows()?.pop().ok_or_else(|| rows.fault("is empty, though there is more"))??.field("id").id();
    has_more(page)?.then(last).transpose()
}

fn next_search_page(page: &Object) -> Read<Option<String>> {
    let next = page.field("next_page");
    has_more(page)?.then(|| next.text().map(String::from).ok_or_else(|| next.expected("a cursor"))).transpose()
}
