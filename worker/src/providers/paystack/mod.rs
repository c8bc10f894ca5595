//! Paystack's API. A payment is claimed by its transaction id.

mod read;
mod settlement;

use std::time::Duration;

use async_trait::async_trait;
use paidonce_shared::config::{Account, Timing};
use reqwest::StatusCode;
use time::{OffsetDateTime, UtcOffset, macros::format_description};
use tokio::time::Instant;

use self::read::UNIT;
use super::{
    adapter::*,
    client::{Call, Client, Complaint, Dialect, Meaning, Paging, Service, before_sending},
    json::{Object, Read, is_digits},
    reading::{
        data, data_rows, line_page, needs_email, optional_id, page_rows, paid_batches, payment_page, report, returned,
        returns_report,
    },
};
use crate::{
    observation::{PaymentName, Report, ReturnReport, ReturnStatus, TransferReport},
    resend::Resend,
    statement::BatchReport,
};

/// Paystack says to repeat an unclear transfer under its reference, but not for how long that holds.
const REFERENCES_ARE_REFUSED: Resend = Resend::Within(Duration::from_hours(1));
const PAGE_SIZE: usize = 100;
/// What Paystack gives when it ignores the size that we ask for.
const DEFAULT_PAGE_SIZE: usize = 50;
const NUMBERED_PAGES: Paging = Paging { parameter: "page", next: next_page };

/// The limits are 600 and 100 a minute, which the shop's own calls share.
static DIALECT: Dialect = Dialect {
    live: Service { url: "https://api.paystack.co", requests_per_minute: 480 },
    test: Service { url: "https://api.paystack.co", requests_per_minute: 90 },
    complaint,
};

pub struct Paystack {
    client: Client,
}

impl Paystack {
    pub fn new(account: &Account, timing: &Timing) -> anyhow::Result<Self> {
        Ok(Self { client: Client::new(&DIALECT, account, timing)?.bearing(account.api_key()?) })
    }

    /// Only the numeric id filters these lists. A reference would give an empty one.
    async fn returns(&self, transaction_id: &str, deadline: Instant) -> Result<Vec<ReturnReport>, CallError> {
        let list = |path| {
            let call = Call::get(path).query("transaction", transaction_id).query("perPage", PAGE_SIZE);
            self.client.all_pages(call, NUMBERED_PAGES, deadline)
        };
        let (refunds, disputes) = tokio::try_join!(list("/refund"), list("/dispute"))?;
        Ok(read::returns(transaction_id, &data_rows(&refunds)?, &data_rows(&disputes)?)?)
    }

    /// Asking again for the same bank account returns the same recipient.
    async fn recipient_code(&self, payout: &PayoutRequest, deadline: Instant) -> Result<String, CallError> {
        let kind = match payout.money.currency.as_str() {
            "NGN" => "nuban",
            "GHS" => "ghipss",
            "KES" => "kepss",
            "ZAR" => "basa",
            other => return Err(CallError::Refused(format!("Paystack makes no bank transfers in {other}"))),
        };
        let Recipient { bank_code, account_number, name } = &payout.recipient;
        let call = Call::post("/transferrecipient")
            .json("type", kind)
            .json("name", &**name)
            .json("account_number", &**account_number)
            .json("bank_code", &**bank_code)
            .json("currency", payout.money.currency.as_str())
            .about(name);
        Ok(data(&self.client.send(call, deadline).await?)?.field("recipient_code").id()?)
    }
}

#[async_trait]
impl Adapter for Paystack {
    fn abilities(&self) -> Abilities {
        Abilities {
            lookup: true,
            checkout: Some(REFERENCES_ARE_REFUSED),
            refunds: Some(Resend::Never),
            payouts: Some(REFERENCES_ARE_REFUSED),
            settlements: Some(Settlements::Listed),
        }
    }

    fn read_callback(&self, body: &[u8]) -> Read<Report> {
        read::callback(body)
    }

    async fn check_key(&self, deadline: Instant) -> Result<(), CallError> {
        self.client.send(Call::get("/transaction").query("perPage", 1), deadline).await.map(drop)
    }

    fn check_checkout(&self, request: &CheckoutRequest) -> Result<(), String> {
        let allowed = request.reference.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.=".contains(&byte));
        allowed.ok_or("a Paystack reference can hold only letters, digits, -, _, . and =")?;
        needs_email("Paystack", request)
    }

    async fn checkout(&self, request: &CheckoutRequest, deadline: Instant) -> Result<Checkout, CallError> {
        let call = Call::post("/transaction/initialize")
            .json("reference", &*request.reference)
            .json("email", request.email.as_deref())
            .json_amount("amount", request.price, UNIT)?
            .json("currency", request.price.currency.as_str())
            .json("callback_url", &*request.return_url);
        let answer = self.client.send(call, deadline).await?;
        Ok(Checkout { id: None, instructions: payment_page(data(&answer)?.field("authorization_url"))? })
    }

    async fn look_up(&self, query: &PaymentQuery, deadline: Instant) -> Result<Report, CallError> {
        let call = match query {
            // A word here would name another endpoint, such as `export`.
            PaymentQuery::Id(id) if !is_digits(id) => return Ok(Report::default()),
            PaymentQuery::Id(id) => Call::get("/transaction").segment(id)?,
            PaymentQuery::Reference { reference, .. } => Call::get("/transaction/verify").segment(reference)?,
        };
        let Some(answer) = self.client.find(call, deadline).await? else { return Ok(Report::default()) };
        let transaction = data(&answer)?;
        let mut returns = Vec::new();
        if read::has_returns(&transaction) {
            returns = self.returns(&transaction.field("id").id()?, deadline).await?;
        }
        let status = transaction.field("status");
        if status.is("reversal-pending") && returns.is_empty() {
            return Err(CallError::Unclear("Paystack shows a reversal under way, but not yet its amount".into()));
        }
        let reversed = status.is("reversed") && returns.iter().all(|other| other.status == ReturnStatus::Kept);
        let payment = read::transaction(&transaction, reversed)?;
        let observations = payment.into_iter().chain(returns.into_iter().filter_map(returned));
        Ok(Report { mode: read::mode(&transaction)?, ..report(observations) })
    }

    /// No filter on status: it would hide payments that were since refunded.
    async fn list_payments(&self, period: Period, cursor: Option<&str>, deadline: Instant) -> Result<Page, CallError> {
        // Paystack's specification and its samples spell the page size differently.
        let call = Call::get("/transaction")
            .query("from", timestamp(period.from))
            .query("to", timestamp(period.to))
            .query("perPage", PAGE_SIZE)
            .query("per_page", PAGE_SIZE)
            .query("use_cursor", true)
            .page("next", cursor);
        let answer = self.client.send(call, deadline).await?;
        let page = Object::parse(&answer)?;
        let meta = page.field("meta").object()?;
        meta.has("next").ok_or_else(|| meta.field("next").expected("a cursor"))?;
        let row = |row: &Object| Ok(Report { mode: read::mode(row)?, ..report(read::transaction_or_question(row)?) });
        Ok(Page { rows: page_rows(page.field("data").rows()?, "id", row), next: optional_id(meta.field("next"))? })
    }

    async fn list_settlements(
        &self,
        period: Period,
        cursor: Option<&str>,
        deadline: Instant,
    ) -> Result<BatchPage, CallError> {
        let call = Call::get("/settlement")
            .query("from", timestamp(period.from))
            .query("to", timestamp(period.to))
            .query("perPage", PAGE_SIZE)
            .page(NUMBERED_PAGES.parameter, cursor);
        Ok(paid_batches(&self.client.send(call, deadline).await?, settlement::batch, next_page)?)
    }

    async fn settlement_lines(
        &self,
        batch: &BatchReport,
        cursor: Option<&str>,
        deadline: Instant,
    ) -> Result<LinePage, CallError> {
        let call = Call::get("/settlement").segment(&batch.name)?.segment("transactions")?;
        let answer =
            self.client.send(call.query("perPage", PAGE_SIZE).page(NUMBERED_PAGES.parameter, cursor), deadline).await?;
        let page = Object::parse(&answer)?;
        Ok(line_page(page.field("data"), next_page(&page)?, |row| settlement::line(batch, row).map(Some))?)
    }

    async fn returns_of(&self, payment: &KnownPayment, deadline: Instant) -> Result<Report, CallError> {
        self.returns(&payment.provider_id, deadline).await.map(returns_report)
    }

    async fn send_refund(&self, refund: &RefundRequest, deadline: Instant) -> Result<ReturnReport, CallError> {
        let transaction_id = &refund.payment.provider_id;
        let call = Call::post("/refund")
            .json("transaction", &**transaction_id)
            .json_amount("amount", refund.money, UNIT)?
            .json("currency", refund.money.currency.as_str())
            .json("merchant_note", &*refund.reference)
            .moves_money();
        let answer = self.client.send(call, deadline).await?;
        Ok(read::refund(&data(&answer)?, PaymentName::Id(transaction_id.clone()))?)
    }

    async fn send_payout(&self, payout: &PayoutRequest, deadline: Instant) -> Result<TransferReport, CallError> {
        let recipient = self.recipient_code(payout, deadline).await;
        let call = Call::post("/transfer")
            .json("source", "balance")
            .json("recipient", recipient.map_err(|error| before_sending("saving the recipient", error))?)
            .json("reference", &*payout.reference)
            .json_amount("amount", payout.money, UNIT)?
            .json("currency", payout.money.currency.as_str())
            .json("reason", payout.narration.as_deref())
            .about(&payout.recipient.name)
            .moves_money();
        Ok(read::transfer(&data(&self.client.send(call, deadline).await?)?)?)
    }

    async fn find_payout(&self, reference: &str, deadline: Instant) -> Result<Option<TransferReport>, CallError> {
        let answer = self.client.find(Call::get("/transfer/verify").segment(reference)?, deadline).await?;
        Ok(answer.map(|answer| read::transfer(&data(&answer)?)).transpose()?)
    }
}

/// Paystack answers 400 to nearly everything, so the body decides.
fn complaint(_: StatusCode, answer: &Object) -> Option<(Complaint, Meaning)> {
    (answer.field("status").flag() == Some(false)).then_some(())?;
    let complaint = Complaint::new(answer.field("code"), answer.field("message"));
    let meaning = match &*complaint.code {
        "transaction_not_found" => Meaning::NotFound,
        "duplicate_reference" | "duplicate_transfer_reference" => Meaning::Duplicate,
        _ if complaint.says(&["not found"]) && complaint.says(&["transaction", "transfer"]) => Meaning::NotFound,
        _ if complaint.says(&["duplicate", "already exists"]) => Meaning::Duplicate,
        _ if complaint.says(&["invalid key"]) => Meaning::BadKey,
        _ if answer.field("type").is("processor_error") => Meaning::Vague,
        _ => Meaning::Refusal,
    };
    complaint.meaning(meaning)
}

fn next_page(page: &Object) -> Read<Option<String>> {
    let meta = page.field("meta").object().ok();
    match meta.and_then(|meta| meta.field("page").count().zip(meta.field("pageCount").count())) {
        Some((number, count)) => Ok((number < count).then(|| (number + 1).to_string())),
        None if page.field("data").rows()?.len() < DEFAULT_PAGE_SIZE => Ok(None),
        None => Err(page.field("meta").expected("a count of pages")),
    }
}

fn timestamp(time: OffsetDateTime) -> String {
    let format = format_description!("[year]-[month]-[day]T[hour]:[minute]:[second].[subsecond digits:3]Z");
    time.to_offset(UtcOffset::UTC).format(format).expect("a full time has every part of the format")
}
