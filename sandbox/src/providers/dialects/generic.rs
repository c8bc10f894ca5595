//! An invented provider with callbacks and no API, for accounts that the product knows by configuration alone.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::*;
use crate::providers::wire::{hmac_sha256, iso, major_text};

const HMAC_HEADER: &str = "x-examplepay-signature";

pub struct Generic;

impl Dialect for Generic {
    fn supports(&self) -> Supports {
        Supports { signed_body: true, failure_callbacks: true, other_currencies: true, ..Supports::default() }
    }

    fn keys(&self, mode: Mode, signing: Signing) -> Keys {
        Keys { webhook_secret: secrets::random(), ..Keys::random(mode, signing) }
    }

    fn settings(&self, keys: &Keys) -> Vec<(&'static str, Setting)> {
        let (secret, signature) = match keys.signing {
            Signing::Usual => {
                (secrets::for_standard_webhooks(&keys.webhook_secret), r#"{ scheme = "standard-webhooks" }"#.to_owned())
            }
            Signing::Alternative => (
                keys.webhook_secret.clone(),
                format!(
                    r#"{{ scheme = "hmac", header = "{HMAC_HEADER}", algorithm = "sha256", encoding = "hex", prefix = "sha256=" }}"#
                ),
            ),
        };
        let text = |key, text: &str| (key, Setting::Toml(format!("{text:?}")));
        let word = |key, word: &str| (key, Setting::Toml(format!("[{word:?}]")));
        vec![
            ("webhook_secrets", Setting::SecretList(secret)),
            ("generic.signature", Setting::Toml(signature)),
            text("generic.name", "examplepay"),
            text("generic.id", "/data/id"),
            text("generic.reference", "/data/reference"),
            text("generic.amount", "/data/amount"),
            text("generic.unit", "major"),
            text("generic.currency", "/data/currency"),
            text("generic.fee", "/data/fee"),
            text("generic.paid_at", "/data/paid_at"),
            text("generic.status", "/data/state"),
            word("generic.succeeded", "paid"),
            word("generic.failed", "declined"),
        ]
    }

    fn payment_id(&self, id: Id) -> String {
        format!("pay_{id}")
    }

    fn route(&self, _: &Request) -> Option<(Call, Handler)> {
        None
    }

    fn trouble(&self, _: Trouble) -> Reply {
        Reply { status: 404, body: json!({"error": "this provider has no API"}) }
    }

    fn announce(&self, desk: &Desk, change: Change) -> Vec<Value> {
        let Change::Payment(id) = change else { return Vec::new() };
        let payment = &desk.book.payments[&id];
        let state = match payment.status {
            PaymentStatus::Succeeded => "paid",
            PaymentStatus::Failed => "declined",
            PaymentStatus::Unpaid | PaymentStatus::Reversed => return Vec::new(),
        };
        let data = json!({
            "id": payment.provider_id, "reference": payment.reference, "state": state, "currency": payment.currency,
            "amount": major_text(payment.amount, &payment.currency), "fee": major_text(payment.fee, &payment.currency),
            "paid_at": payment.paid_at.map(iso), "email": PAYER_EMAIL,
        });
        vec![json!({"type": format!("payment.{state}"), "timestamp": iso(payment.created_at), "data": data})]
    }

    fn sign(&self, keys: &Keys, message: &Message) -> Vec<(&'static str, String)> {
        let key = keys.webhook_secret.as_bytes();
        if keys.signing == Signing::Alternative {
            return vec![(HMAC_HEADER, format!("sha256={}", hex::encode(hmac_sha256(key, &[message.body]))))];
        }
        let signed = [message.id.as_bytes(), b".", message.timestamp.as_bytes(), b".", message.body];
        vec![
            ("webhook-id", message.id.to_owned()),
            ("webhook-timestamp", message.timestamp.to_owned()),
            ("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(hmac_sha256(key, &signed)))),
        ]
    }
}
