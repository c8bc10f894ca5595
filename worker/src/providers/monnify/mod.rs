//! Monnify's API. A payment is claimed by its `transactionReference`.

mod read;
mod session;
mod settlement;

use std::time::Duration;

use async_trait::async_trait;
use paidonce_shared::{
    config::{Account, Setting, Timing},
    money::{Currency, Unit::Major},
};
use reqwest::StatusCode;
use secrecy::{ExposeSecret, SecretString};
use time::OffsetDateTime;
use tokio::time::Instant;

use self::session::Session;
use super::{
    adapter::*,
    client::{Call, Client, Complaint, Dialect, Meaning, Paging, Service},
    json::{Object, Read},
    reading::{line_page, needs_email, optional_id, page_rows, payment_page, report, returned, returns_report},
};
use crate::{
    observation::{Report, ReturnReport, ReturnStatus, TransferReport},
    resend::Resend,
    statement::BatchReport,
};

/// Payment, refund and payout references are each refused when repeated, for a time that is not stated.
const REFERENCES_ARE_REFUSED: Resend = Resend::Within(Duration::from_hours(1));
/// Monnify refuses a second payout of one amount to one account within two minutes, whatever its reference.
const SAME_PAYOUT_PAUSE: Duration = Duration::from_secs(125);
const PAGE_SIZE: usize = 100;
const PAGES: Paging = Paging { parameter: "page", next: next_page };

/// Monnify publishes no limit.
static DIALECT: Dialect = Dialect {
    live: Service { url: "https://api.monnify.com", requests_per_minute: 600 },
    test: Service { url: "https://sandbox.monnify.com", requests_per_minute: 600 },
    complaint,
};

pub struct Monnify {
    session: Session,
    contract_code: Option<SecretString>,
    wallet: Option<SecretString>,
}

impl Monnify {
    pub fn new(account: &Account, timing: &Timing) -> anyhow::Result<Self> {
        let read = |key, setting: &Option<Setting>| {
            setting.as_ref().map(Setting::read).transpose().map_err(|error| error.context(account.path(key)))
        };
        Ok(Self {
            session: Session::new(Client::new(&DIALECT, account, timing)?, account)?,
            contract_code: read("contract_code", &account.settings.contract_code)?,
            wallet: read("wallet", &account.settings.wallet)?,
        })
    }

    async fn send(&self, call: Call, deadline: Instant) -> Result<Vec<u8>, CallError> {
        self.session.ask(call, deadline, |call| self.session.client.send(call, deadline)).await
    }

    async fn find(&self, call: Call, deadline: Instant) -> Result<Option<Vec<u8>>, CallError> {
        self.session.ask(call, deadline, |call| self.session.client.find(call, deadline)).await
    }

    /// With no references to go by, the account's whole list is the only way to a payment's refunds.
    async fn listed_refunds(&self, payment_id: &str, deadline: Instant) -> Result<Vec<ReturnReport>, CallError> {
        let call = Call::get("/api/v1/refunds").query("size", PAGE_SIZE);
        let pages =
            self.session.ask(call, deadline, |call| self.session.client.all_pages(call, PAGES, deadline)).await?;
        let mut refunds = Vec::new();
        for page in &pages {
            for row in response_body(page)?.field("content").rows()? {
                let row = row?;
                if row.field("transactionReference").is(payment_id) {
                    refunds.push(read::refund(&row, Currency::NGN)?);
                }
            }
        }
        Ok(refunds)
    }
}

#[async_trait]
impl Adapter for Monnify {
    fn abilities(&self) -> Abilities {
        Abilities {
            lookup: true,
            checkout: self.contract_code.is_some().then_some(REFERENCES_ARE_REFUSED),
            refunds: Some(REFERENCES_ARE_REFUSED),
            payouts: self.wallet.is_some().then_some(REFERENCES_ARE_REFUSED),
            settlements: Some(Settlements::ByPayment),
        }
    }

    fn read_callback(&self, body: &[u8]) -> Read<Report> {
        read::callback(body)
    }

    async fn check_key(&self, deadline: Instant) -> Result<(), CallError> {
        self.send(Call::get("/api/v1/transactions/search").query("page", 0).query("size", 1), deadline).await.map(drop)
    }

    fn check_checkout(&self, request: &CheckoutRequest) -> Result<(), String> {
        self.contract_code.is_some().ok_or("Monnify needs the account's contract_code for a checkout")?;
        needs_email("Monnify", request)
    }

    async fn checkout(&self, request: &CheckoutRequest, deadline: Instant) -> Result<Checkout, CallError> {
        let call = Call::post("/api/v1/merchant/transactions/init-transaction")
            .json("contractCode", self.contract_code.as_ref().ok_or(CallError::Unsupported)?.expose_secret())
            .json("paymentReference", &*request.reference)
            .json("paymentDescription", format!("Order {}", request.order))
            .json_amount("amount", request.price, Major)?
            .json("currencyCode", request.price.currency.as_str())
            .json("customerEmail", request.email.as_deref())
            .json("customerName", request.email.as_deref())
            .json("redirectUrl", &*request.return_url);
        let answer = self.send(call, deadline).await?;
        let made = response_body(&answer)?;
        let id = optional_id(made.field("transactionReference"))?;
        Ok(Checkout { id, instructions: payment_page(made.field("checkoutUrl"))? })
    }

    async fn look_up(&self, query: &PaymentQuery, deadline: Instant) -> Result<Report, CallError> {
        let call = Call::get("/api/v2/merchant/transactions/query");
        let call = match query {
            PaymentQuery::Id(id) => call.query("transactionReference", id),
            PaymentQuery::Reference { reference, .. } => call.query("paymentReference", reference),
        };
        let Some(answer) = self.find(call, deadline).await? else { return Ok(Report::default()) };
        let transaction = response_body(&answer)?;
        let status = transaction.field("paymentStatus");
        let mut refunds = Vec::new();
        if status.is("REFUNDED") {
            refunds = self.listed_refunds(&transaction.field("transactionReference").id()?, deadline).await?;
        }
        let is_unexplained = refunds.iter().all(|refund| refund.status == ReturnStatus::Kept);
        let payment =
            read::transaction(&transaction, status.is("REVERSED") || (status.is("REFUNDED") && is_unexplained))?;
        Ok(report(payment.into_iter().chain(refunds.into_iter().filter_map(returned))))
    }

    async fn list_payments(&self, period: Period, cursor: Option<&str>, deadline: Instant) -> Result<Page, CallError> {
        let milliseconds = |time: OffsetDateTime| time.unix_timestamp_nanos() / 1_000_000;
        let call = Call::get("/api/v1/transactions/search")
            .query("from", milliseconds(period.from))
            .query("to", milliseconds(period.to))
            .query("size", PAGE_SIZE)
            .query(PAGES.parameter, cursor.unwrap_or("0"));
        let answer = self.send(call, deadline).await?;
        let rows = response_body(&answer)?.field("content").rows()?;
        Ok(Page {
            rows: page_rows(rows, "transactionReference", |row| read::transaction_or_question(row).map(report)),
            next: next_page(&Object::parse(&answer)?)?,
        })
    }

    /// Only our own refunds. Those made in the dashboard come by callback.
    async fn settlement_of(&self, provider_id: &str, deadline: Instant) -> Result<Option<BatchReport>, CallError> {
        let call = Call::get("/api/v1/settlement-detail").query("transactionReference", provider_id);
        let answer = match self.find(call, deadline).await {
            // How Monnify says "not settled yet" is not documented.
            Err(CallError::Refused(_)) => None,
            answer => answer?,
        };
        Ok(answer.map(|answer| settlement::batch(&response_body(&answer)?)).transpose()?)
    }

    async fn settlement_lines(
        &self,
        batch: &BatchReport,
        cursor: Option<&str>,
        deadline: Instant,
    ) -> Result<LinePage, CallError> {
        let call = Call::get("/api/v1/transactions/find-by-settlement-reference")
            .query("reference", &batch.name)
            .query("size", PAGE_SIZE)
            .query(PAGES.parameter, cursor.unwrap_or("0"));
        let answer = self.send(call, deadline).await?;
        let next = next_page(&Object::parse(&answer)?)?;
        Ok(line_page(response_body(&answer)?.field("content"), next, |row| settlement::line(batch, row).map(Some))?)
    }

    async fn returns_of(&self, payment: &KnownPayment, deadline: Instant) -> Result<Report, CallError> {
        let mut refunds = Vec::new();
        for reference in &payment.refund_references {
            if let Some(answer) = self.find(Call::get("/api/v1/refunds").segment(reference)?, deadline).await? {
                refunds.push(read::refund(&response_body(&answer)?, payment.currency)?);
            }
        }
        Ok(returns_report(refunds))
    }

    async fn send_refund(&self, refund: &RefundRequest, deadline: Instant) -> Result<ReturnReport, CallError> {
        let call = Call::post("/api/v1/refunds/initiate-refund")
            .json("transactionReference", &*refund.payment.provider_id)
            .json("refundReference", &*refund.reference)
            .json_amount("refundAmount", refund.money, Major)?
            .json("refundReason", "Refund")
            .json("customerNote", "Refund");
        let answer = self.session.send_money(call, deadline).await?;
        Ok(read::refund(&response_body(&answer)?, refund.money.currency)?)
    }

    async fn send_payout(&self, payout: &PayoutRequest, deadline: Instant) -> Result<TransferReport, CallError> {
        // Not every answer names its currency, so only one can be allowed.
        if payout.money.currency != Currency::NGN {
            return Err(CallError::Refused("Monnify pays out only in NGN".into()));
        }
        let Recipient { bank_code, account_number, name } = &payout.recipient;
        let call = Call::post("/api/v2/disbursements/single")
            .json("sourceAccountNumber", self.wallet.as_ref().ok_or(CallError::Unsupported)?.expose_secret())
            .json("reference", &*payout.reference)
            .json_amount("amount", payout.money, Major)?
            .json("currency", payout.money.currency.as_str())
            .json("narration", payout.narration.as_deref().unwrap_or("Payout"))
            .json("destinationBankCode", &**bank_code)
            .json("destinationAccountNumber", &**account_number)
            .json("destinationAccountName", &**name)
            .about(name);
        Ok(read::transfer(&response_body(&self.session.send_money(call, deadline).await?)?)?)
    }

    async fn find_payout(&self, reference: &str, deadline: Instant) -> Result<Option<TransferReport>, CallError> {
        let call = Call::get("/api/v2/disbursements/single/summary").query("reference", reference);
        let answer = self.find(call, deadline).await?;
        Ok(answer.map(|answer| read::transfer(&response_body(&answer)?)).transpose()?)
    }
}

fn response_body(answer: &[u8]) -> Read<Object<'_>> {
    Object::parse(answer)?.field("responseBody").object()
}

/// An error can come under HTTP 200, and without `requestSuccessful`.
fn complaint(status: StatusCode, answer: &Object) -> Option<(Complaint, Meaning)> {
    let complaint = Complaint::new(answer.field("responseCode"), answer.field("responseMessage"));
    let failed = answer.field("requestSuccessful").flag() == Some(false) || !matches!(&*complaint.code, "" | "0");
    let meaning = match &*complaint.code {
        _ if !failed => return None,
        "D05" | "R9" => Meaning::Duplicate,
        "D07" => Meaning::Later(SAME_PAYOUT_PAUSE),
        "D06" => Meaning::BadKey,
        "D02" | "R7" => Meaning::NotFound,
        "D01" | "D03" | "D04" | "R1" | "R2" | "R3" | "R4" | "R5" | "R6" | "R8" | "R12" => Meaning::Refusal,
        _ if complaint.says(&["duplicate payment reference", "already exists"]) => Meaning::Duplicate,
        _ if status == StatusCode::NOT_FOUND || complaint.says(&["could not find", "no transaction"]) => {
            Meaning::NotFound
        }
        // For the catch-all code 99, Monnify's advice is to ask again what happened.
        _ => Meaning::Vague,
    };
    complaint.meaning(meaning)
}

/// Pages count from 0.
fn next_page(answer: &Object) -> Read<Option<String>> {
    let page = answer.field("responseBody").object()?;
    if page.field("last").flag() == Some(true) || page.field("content").rows()?.is_empty() {
        return Ok(None);
    }
    let number = page.field("number");
    let next =
        number.count().and_then(|number| number.checked_add(1)).ok_or_else(|| number.expected("a page's number"))?;
    Ok(page.field("totalPages").count().is_none_or(|total| next < total).then(|| next.to_string()))
}
