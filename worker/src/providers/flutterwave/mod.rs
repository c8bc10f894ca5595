//! Flutterwave's v3 API. A payment is claimed by its transaction id, since one `tx_ref` can have several.

mod read;
mod settlement;

use std::time::Duration;

use async_trait::async_trait;
use paidonce_shared::{
    config::{Account, Timing},
    money::Unit::Major,
};
use reqwest::StatusCode;
use serde_json::json;
use time::OffsetDateTime;
use tokio::time::Instant;

use super::{
    adapter::*,
    client::{Call, Client, Complaint, Dialect, Meaning, Paging, Service},
    json::{Object, Read, is_digits},
    reading::{
        data, data_rows, keep_within, line_page, needs_email, page_rows, paid_batches, payment_page, report,
        returns_report,
    },
};
use crate::{
    observation::{Observation, Report, ReturnReport, TransferReport, TransferStatus},
    resend::Resend,
    statement::BatchReport,
};

/// A repeated payout reference is refused, for a time that Flutterwave does not state.
const REFERENCES_ARE_REFUSED: Resend = Resend::Within(Duration::from_hours(1));
/// For `tx_ref` and for a transfer's narration.
const MAX_TEXT_LENGTH: usize = 100;
const DAY: Duration = Duration::from_hours(24);
/// A list needs dates, and an attempt is looked up long before it is this old.
const LISTED_UNDER_A_REFERENCE: Duration = Duration::from_hours(90 * 24);
/// Spares two requests on the usual path: a callback this soon after its payment finds nothing given back yet.
const TOO_NEW_FOR_RETURNS: Duration = Duration::from_mins(15);
const PAGES: Paging = Paging { parameter: "page", next: next_page };

/// Flutterwave publishes no limit.
const SERVICE: Service = Service { url: "https://api.flutterwave.com", requests_per_minute: 600 };
static DIALECT: Dialect = Dialect { live: SERVICE, test: SERVICE, complaint };

pub struct Flutterwave {
    client: Client,
}

impl Flutterwave {
    pub fn new(account: &Account, timing: &Timing) -> anyhow::Result<Self> {
        Ok(Self { client: Client::new(&DIALECT, account, timing)?.bearing(account.api_key()?) })
    }

    async fn verify(&self, call: Call, deadline: Instant) -> Result<Option<Observation>, CallError> {
        let Some(answer) = self.client.find(call, deadline).await? else { return Ok(None) };
        Ok(read::transaction(&data(&answer)?)?)
    }

    /// Verifying by reference gives one transaction, and which one is not stated. The list has the others.
    async fn by_reference(&self, reference: &str, deadline: Instant) -> Result<Report, CallError> {
        let one = Call::get("/v3/transactions/verify_by_reference").query("tx_ref", reference);
        let recent = since(OffsetDateTime::now_utc() - LISTED_UNDER_A_REFERENCE);
        let all = dated("/v3/transactions", recent).query("tx_ref", reference);
        let (verified, pages) =
            tokio::try_join!(self.verify(one, deadline), self.client.all_pages(all, PAGES, deadline))?;
        let mut found = report(verified);
        for row in data_rows(&pages)?.iter().filter(|row| row.field("tx_ref").is(reference)) {
            let is_new = |listed: &Observation| !found.observations.iter().any(|seen| is_same(seen, listed));
            let new = read::transaction(row)?.filter(is_new);
            found.observations.extend(new);
        }
        Ok(found)
    }

    /// A transaction shows no sign of its refunds or chargebacks, so they are asked for once it is old enough.
    async fn with_returns(
        &self,
        mut found: Report,
        from_age: Duration,
        deadline: Instant,
    ) -> Result<Report, CallError> {
        let now = OffsetDateTime::now_utc();
        let mut returns = Vec::new();
        for observation in &found.observations {
            let Observation::Payment(payment) = observation else { continue };
            let paid_at = payment.paid_at.unwrap_or(now).min(now);
            if now - paid_at < from_age {
                continue;
            }
            let (provider_id, alias) = (payment.provider_id.clone(), payment.alias.clone());
            let currency = payment.received.currency;
            let known = KnownPayment { provider_id, alias, currency, paid_at, refund_references: Vec::new() };
            match self.returns_of(&known, deadline).await {
                Ok(report) => returns.extend(report.observations),
                Err(later @ (CallError::NotSent { .. } | CallError::Unclear(_))) => return Err(later),
                // A list that this account may not read must not keep all its payments from being credited.
                Err(error) => tracing::warn!(%error, "cannot list a Flutterwave payment's refunds and chargebacks"),
            }
        }
        found.observations.extend(returns);
        Ok(found)
    }
}

#[async_trait]
impl Adapter for Flutterwave {
    fn abilities(&self) -> Abilities {
        Abilities {
            lookup: true,
            checkout: Some(Resend::Never),
            refunds: Some(Resend::Never),
            payouts: Some(REFERENCES_ARE_REFUSED),
            settlements: Some(Settlements::Listed),
        }
    }

    fn read_callback(&self, body: &[u8]) -> Read<Report> {
        read::callback(body)
    }

    async fn check_key(&self, deadline: Instant) -> Result<(), CallError> {
        self.client.send(dated("/v3/transactions", since(OffsetDateTime::now_utc())), deadline).await.map(drop)
    }

    fn check_checkout(&self, request: &CheckoutRequest) -> Result<(), String> {
        let fits = request.reference.chars().count() <= MAX_TEXT_LENGTH;
        fits.ok_or_else(|| format!("a Flutterwave reference can have at most {MAX_TEXT_LENGTH} characters"))?;
        needs_email("Flutterwave", request)
    }

    async fn checkout(&self, request: &CheckoutRequest, deadline: Instant) -> Result<Checkout, CallError> {
        let call = Call::post("/v3/payments")
            .json("tx_ref", &*request.reference)
            .json_amount("amount", request.price, Major)?
            .json("currency", request.price.currency.as_str())
            .json("redirect_url", &*request.return_url)
            .json("customer", json!({ "email": request.email }));
        let answer = self.client.send(call, deadline).await?;
        Ok(Checkout { id: None, instructions: payment_page(data(&answer)?.field("link"))? })
    }

    async fn look_up(&self, query: &PaymentQuery, deadline: Instant) -> Result<Report, CallError> {
        let (found, from_age) = match query {
            PaymentQuery::Id(id) if !is_digits(id) => return Ok(Report::default()),
            PaymentQuery::Id(id) => {
                let call = Call::get("/v3/transactions").segment(id)?.segment("verify")?;
                (report(self.verify(call, deadline).await?), TOO_NEW_FOR_RETURNS)
            }
            PaymentQuery::Reference { reference, .. } => {
                (self.by_reference(reference, deadline).await?, Duration::ZERO)
            }
        };
        self.with_returns(found, from_age, deadline).await
    }

    async fn list_payments(&self, period: Period, cursor: Option<&str>, deadline: Instant) -> Result<Page, CallError> {
        let call = dated("/v3/transactions", period).page(PAGES.parameter, cursor);
        let answer = self.client.send(call, deadline).await?;
        let page = Object::parse(&answer)?;
        let mut rows = page.field("data").rows()?;
        keep_within(period, "created_at", &mut rows);
        Ok(Page { rows: page_rows(rows, "id", |row| read::transaction(row).map(report)), next: next_page(&page)? })
    }

    async fn list_settlements(
        &self,
        period: Period,
        cursor: Option<&str>,
        deadline: Instant,
    ) -> Result<BatchPage, CallError> {
        let answer = self.client.send(dated("/v3/settlements", period).page(PAGES.parameter, cursor), deadline).await?;
        let mut page = paid_batches(&answer, settlement::batch, next_page)?;
        // Nothing says that this list heeds its dates.
        page.rows.retain(|row| !row.as_ref().is_ok_and(|batch| batch.settled_on < period.from.to_utc().date()));
        Ok(page)
    }

    async fn settlement_lines(
        &self,
        batch: &BatchReport,
        _: Option<&str>,
        deadline: Instant,
    ) -> Result<LinePage, CallError> {
        let answer = self.client.send(Call::get("/v3/settlements").segment(&batch.name)?, deadline).await?;
        Ok(line_page(data(&answer)?.field("transactions"), None, |row| settlement::lines(batch, row))?)
    }

    fn rows_hide_returns(&self) -> bool {
        true
    }

    async fn returns_of(&self, payment: &KnownPayment, deadline: Instant) -> Result<Report, CallError> {
        let since_payment = |path| dated(path, since(payment.paid_at - DAY));
        let chargebacks = match &payment.alias {
            Some(alias) => Call::get("/v3/chargebacks").query("flw_ref", alias),
            None => since_payment("/v3/chargebacks"),
        };
        // Accounts of the refund list's filters disagree, and a wrong one would hide a refund. Dates are safe.
        let (refunds, chargebacks) = tokio::try_join!(
            self.client.all_pages(since_payment("/v3/refunds"), PAGES, deadline),
            self.client.all_pages(chargebacks, PAGES, deadline),
        )?;
        let (refunds, chargebacks) = (data_rows(&refunds)?, data_rows(&chargebacks)?);
        let belongs = |row: &&Object| read::belongs_to(payment, row);
        let refunds = refunds.iter().filter(belongs).map(|row| read::refund(payment, row));
        let chargebacks = chargebacks.iter().filter(belongs).map(|row| read::chargeback(payment, row));
        Ok(returns_report(refunds.chain(chargebacks).collect::<Read<_>>()?))
    }

    async fn send_refund(&self, refund: &RefundRequest, deadline: Instant) -> Result<ReturnReport, CallError> {
        let call = Call::post("/v3/transactions")
            .segment(&refund.payment.provider_id)?
            .segment("refund")?
            .json_amount("amount", refund.money, Major)?
            .json("comments", &*refund.reference)
            .moves_money();
        Ok(read::refund(&refund.payment, &data(&self.client.send(call, deadline).await?)?)?)
    }

    async fn send_payout(&self, payout: &PayoutRequest, deadline: Instant) -> Result<TransferReport, CallError> {
        let Recipient { bank_code, account_number, name } = &payout.recipient;
        let narration = payout.narration.as_ref().map(|text| text.chars().take(MAX_TEXT_LENGTH).collect::<String>());
        let call = Call::post("/v3/transfers")
            .json("reference", &*payout.reference)
            .json("account_bank", &**bank_code)
            .json("account_number", &**account_number)
            .json("beneficiary_name", &**name)
            .json_amount("amount", payout.money, Major)?
            .json("currency", payout.money.currency.as_str())
            .json("narration", narration)
            .about(name)
            .moves_money();
        Ok(read::transfer(&data(&self.client.send(call, deadline).await?)?)?)
    }

    async fn find_payout(&self, reference: &str, deadline: Instant) -> Result<Option<TransferReport>, CallError> {
        let call = Call::get("/v3/transfers").query("reference", reference);
        let pages = self.client.all_pages(call, PAGES, deadline).await?;
        // A retry in the dashboard is a new transfer whose reference only begins with ours.
        let rows = data_rows(&pages)?.into_iter().filter(|row| row.field("reference").is(reference));
        let transfers = rows.map(|row| read::transfer(&row)).collect::<Read<Vec<_>>>()?;
        // Should a refused repeat be listed as failed, it must not hide the transfer that went.
        Ok(transfers.into_iter().min_by_key(|transfer| transfer.status == TransferStatus::Failed))
    }
}

/// Lists take whole days, in a zone that is not stated, and may leave out the last.
fn dated(path: &str, Period { from, to }: Period) -> Call {
    let last = to.to_utc().date();
    Call::get(path).query("from", from.to_utc().date()).query("to", last.next_day().unwrap_or(last))
}

fn since(from: OffsetDateTime) -> Period {
    Period { from, to: OffsetDateTime::now_utc() }
}

fn is_same(one: &Observation, other: &Observation) -> bool {
    match (one, other) {
        (Observation::Payment(one), Observation::Payment(other)) => one.provider_id == other.provider_id,
        _ => one == other,
    }
}

/// Errors have no codes, only sentences.
fn complaint(_: StatusCode, answer: &Object) -> Option<(Complaint, Meaning)> {
    answer.field("status").is("error").then_some(())?;
    let complaint = Complaint::new(answer.field("code"), answer.field("message"));
    let meaning = if complaint.says(&["already exists", "duplicate"]) {
        Meaning::Duplicate
    } else if answer.field("data").object().is_ok_and(|made| made.has("id")) {
        // It made a transfer all the same, whose own status decides.
        Meaning::Vague
    } else if complaint.says(&["no transaction was found", "transaction not found"]) {
        Meaning::NotFound
    } else if complaint.says(&["authorization key", "secret key", "whitelist"]) {
        Meaning::BadKey
    } else {
        Meaning::Refusal
    };
    complaint.meaning(meaning)
}

fn next_page(page: &Object) -> Read<Option<String>> {
    if page.field("data").rows()?.is_empty() {
        return Ok(None);
    }
    let pages = page.field("meta").object()?.field("page_info").object()?;
    let count = |name| pages.field(name).count().ok_or_else(|| pages.field(name).expected("a whole number"));
    let current = count("current_page")?;
    Ok((current < count("total_pages")?).then(|| (current + 1).to_string()))
}
