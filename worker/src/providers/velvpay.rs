//! Velvpay, as third parties describe it: naira collections into temporary bank accounts.
//! A payment is claimed by its `txId`, and is believed only from a lookup.

use async_trait::async_trait;
use paidonce_shared::{
    config::{self, Account, Timing},
    money::{Currency, Unit},
    signature::VelvpayKeys,
};
use reqwest::StatusCode;
use tokio::time::Instant;

use super::{
    adapter::*,
    client::{Call, Client, Complaint, Dialect, Meaning, Service},
    json::{Object, Read},
    reading::{ask_payment, data, keep_within, optional_id, page_rows, paid, report, unpaid, waiting_by_words},
};
use crate::{
    observation::{Observation, PaymentName, PaymentReport, Report, UnpaidStatus},
    resend::Resend,
};

const KOBO: Unit = Unit::Minor { exponent: 2 };
/// Velvpay's smallest collection.
const SMALLEST_PRICE: i64 = 100;

/// Velvpay publishes no limit. The key chooses the mode.
const SERVICE: Service = Service { url: "https://api.velvpay.com", requests_per_minute: 300 };
static DIALECT: Dialect = Dialect { live: SERVICE, test: SERVICE, complaint };

pub struct Velvpay {
    client: Client,
    keys: VelvpayKeys,
    settings: config::Velvpay,
}

impl Velvpay {
    pub fn new(account: &Account, timing: &Timing) -> anyhow::Result<Self> {
        let settings = account.settings.velvpay.clone();
        Ok(Self { client: Client::new(&DIALECT, account, timing)?, keys: VelvpayKeys::read(account)?, settings })
    }

    fn path(&self, rest: &str) -> String {
        format!("{}/payment/collection/transaction{rest}", self.settings.base_path.trim_end_matches('/'))
    }

    /// On the call that makes a collection, `reference_id` becomes the payment's reference.
    fn signed(&self, call: Call, reference_id: &str) -> Call {
        // The salt travels in the header, so it need only differ, not be secret.
        call.header("api-key", self.keys.header(reference_id, fastrand::u64(..).to_le_bytes()))
            .header("public-key", self.keys.public.clone())
            .header("reference-id", reference_id)
    }

    fn details(&self) -> Call {
        self.signed(Call::get(&self.path("/details")), &format!("lookup-{:032x}", fastrand::u128(..)))
    }

    async fn fetch(&self, id_or_reference: &str, deadline: Instant) -> Result<Option<Observation>, CallError> {
        let answer = self.client.find(self.details().query("transaction_id", id_or_reference), deadline).await?;
        Ok(answer.map(|answer| self.transaction(&data(&answer)?)).transpose()?.flatten())
    }

    fn transaction(&self, data: &Object) -> Read<Option<Observation>> {
        let reference = optional_id(data.field("referenceId"))?;
        let config::Velvpay { succeeded, failed, pending, untried, .. } = &self.settings;
        if untried.iter().any(|word| data.field("status").is(word)) {
            return Ok(unpaid(reference, UnpaidStatus::Abandoned));
        }
        if let Some(status) = waiting_by_words(data.field("status"), succeeded, failed, pending)? {
            return Ok(unpaid(reference, status));
        }
        Ok(paid(PaymentReport {
            provider_id: data.field("txId").id()?,
            reference,
            alias: None,
            received: data.field("amount").money(KOBO, Currency::NGN)?,
            fee: data.field("fee").fee(KOBO, Currency::NGN)?,
            payer_fee: None,
            // Its format is not known, and money must not wait on that.
            paid_at: data.field("date").time().ok(),
            reversed: false,
        }))
    }
}

#[async_trait]
impl Adapter for Velvpay {
    fn abilities(&self) -> Abilities {
        Abilities { lookup: true, checkout: Some(Resend::Never), ..Abilities::default() }
    }

    fn read_callback(&self, body: &[u8]) -> Read<Report> {
        let event = Object::parse(body)?;
        let data = event.field("data").object().unwrap_or(event);
        Ok(report(ask_payment(match optional_id(data.field("txId"))? {
            Some(id) => PaymentName::Id(id),
            None => PaymentName::Reference(data.field("referenceId").id()?),
        })))
    }

    async fn check_key(&self, deadline: Instant) -> Result<(), CallError> {
        self.client.find(self.details().query("transaction_id", "paidonce-key-check"), deadline).await.map(drop)
    }

    fn check_checkout(&self, request: &CheckoutRequest) -> Result<(), String> {
        let collects = request.price.currency == Currency::NGN && request.price.amount >= SMALLEST_PRICE;
        collects.ok_or("Velvpay collects only NGN, from one naira up")?;
        Ok(request.reference.is_ascii().ok_or("a Velvpay reference travels in a header, so it must be ASCII")?)
    }

    async fn checkout(&self, request: &CheckoutRequest, deadline: Instant) -> Result<Checkout, CallError> {
        let call = self
            .signed(Call::post(&self.path("")), &request.reference)
            .json_amount("amount", request.price, KOBO)?
            .json("isNaira", false)
            .json("email", request.email.as_deref());
        let answer = self.client.send(call, deadline).await?;
        let made = data(&answer)?;
        let transfer = BankTransfer {
            bank: made.field("bank").id()?,
            account_number: made.field("accountNumber").id()?,
            account_name: made.field("accountName").id()?,
            valid_for_minutes: made.field("validityTime").count().and_then(|minutes| minutes.try_into().ok()),
        };
        let id = optional_id(made.field("transactionId"))?;
        Ok(Checkout { id, instructions: Instructions { url: None, bank_transfer: Some(transfer) } })
    }

    async fn look_up(&self, query: &PaymentQuery, deadline: Instant) -> Result<Report, CallError> {
        match query {
            PaymentQuery::Id(name) | PaymentQuery::Reference { reference: name, checkout_id: None } => {
                self.fetch(name, deadline).await.map(report)
            }
            // Nothing says that a reference is unique, or which of its collections it would find.
            PaymentQuery::Reference { reference, checkout_id: Some(id) } => match self.fetch(id, deadline).await? {
                paid @ Some(Observation::Payment(_)) => Ok(report(paid)),
                ours => Ok(report(self.fetch(reference, deadline).await?.or(ours))),
            },
        }
    }

    /// The list has no pages and no dates: it is the account's whole history.
    async fn list_payments(&self, period: Period, _: Option<&str>, deadline: Instant) -> Result<Page, CallError> {
        let Some(answer) = self.client.find(self.details(), deadline).await? else { return Ok(Page::default()) };
        let mut rows = Object::parse(&answer)?.field("data").rows()?;
        keep_within(period, "date", &mut rows);
        Ok(Page { rows: page_rows(rows, "txId", |row| self.transaction(row).map(report)), next: None })
    }
}

fn complaint(status: StatusCode, answer: &Object) -> Option<(Complaint, Meaning)> {
    answer.field("status").is("error").then_some(())?;
    let message = answer.field("reason").or(answer.field("err")).or(answer.field("msg"));
    let complaint = Complaint::new(answer.field("code"), message);
    let meaning = match status {
        StatusCode::NOT_FOUND if complaint.says(&["business"]) => Meaning::BadKey,
        StatusCode::NOT_FOUND => Meaning::NotFound,
        _ => Meaning::Refusal,
    };
    complaint.meaning(meaning)
}
