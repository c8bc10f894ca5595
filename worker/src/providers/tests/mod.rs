//! Adapters are tested through their trait: callbacks as bytes, and calls against a scripted server.
//! Reports are compared as one short line each, so that a table's rows can be read.

mod callbacks;
mod calls;
mod manners;
mod server;

use std::time::Duration;

use paidonce_shared::{
    config::Config,
    money::{Currency, Money},
};
use time::OffsetDateTime;
use tokio::time::Instant;

use super::*;
use crate::observation::{Observation, Report};

const KEY: &str = "key_0123456789";
const REFUND: &str = "refund-0123456789abcdef0123456789abcdef";
const PAYOUT: &str = "payout-0123456789abcdef0123456789abcdef";

/// `extra` continues the account's table in the configuration.
fn adapter(provider: &str, extra: &str) -> Box<dyn Adapter> {
    let key = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&key, KEY).unwrap();
    let key = format!("{{ file = {:?} }}", key.path());
    let credentials = match provider {
        "generic" => String::new(),
        "monnify" => format!("api_key = {key}\napi_user = 'user'\ncontract_code = '77'\nwallet = '88'"),
        "velvpay" => format!("api_key = {key}\napi_user = 'public'\nencryption_key = {key}"),
        _ => format!("api_key = {key}"),
    };
    // The callback secret cannot be read, which shows that no adapter tries.
    let config = Config::parse(&format!(
        "[merchants.m]\nmode = 'live'\n[merchants.m.accounts.a]\nprovider = '{provider}'\n\
         webhook_secrets = [{{ file = '/nonexistent' }}]\n{credentials}\n{extra}"
    ))
    .unwrap();
    connect(&config.accounts().next().unwrap(), &config.timing).unwrap()
}

fn soon() -> Instant {
    Instant::now() + Duration::from_secs(30)
}

fn by_reference(reference: &str) -> PaymentQuery {
    PaymentQuery::Reference { reference: reference.into(), checkout_id: None }
}

fn known(provider_id: &str) -> KnownPayment {
    KnownPayment {
        provider_id: provider_id.into(),
        alias: Some("FLW-7".into()),
        currency: Currency::NGN,
        paid_at: OffsetDateTime::UNIX_EPOCH,
        refund_references: vec![REFUND.into()],
    }
}

fn payout() -> PayoutRequest {
    let recipient = Recipient { bank_code: "058".into(), account_number: "0123456789".into(), name: "Ada Obi".into() };
    PayoutRequest { reference: PAYOUT.into(), money: Money::new(102_409, Currency::NGN), recipient, narration: None }
}

fn describe(report: &Report) -> String {
    report.observations.iter().map(line).collect::<Vec<_>>().join("; ")
}

fn line(observation: &Observation) -> String {
    fn part(label: &str, value: Option<impl std::fmt::Display>) -> String {
        value.map_or_default(|value| format!(" {label}={value}"))
    }
    let text = match observation {
        Observation::Payment(it) => [
            format!("paid {} {}", it.provider_id, it.received),
            part("ref", it.reference.as_ref()),
            part("alias", it.alias.as_ref()),
            part("fee", it.fee),
            part("payer_fee", it.payer_fee),
            part("at", it.paid_at.map(OffsetDateTime::unix_timestamp)),
            part("reversed", it.reversed.then_some(true)),
        ]
        .concat(),
        Observation::Unpaid { reference, status } => format!("{status} {reference}"),
        Observation::Return(it) => {
            let ours = if it.our_reference.as_deref() == Some(REFUND) { " ours" } else { "" };
            format!("{} {} {:?} {} of {:?}{ours}", it.kind, it.provider_id, it.status, it.money, it.payment)
        }
        Observation::Transfer(it) => {
            format!("transfer {:?}{}{}", it.status, part("sum", it.money), part("fee", it.fee))
        }
        Observation::Question(question) => format!("ask {question:?}"),
    };
    text.replace('"', "")
}
