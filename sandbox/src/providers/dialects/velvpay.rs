//! Velvpay, as far as third parties describe it: an AES header on each request, temporary accounts, one unpaged list,
//! and callbacks that carry a static token.

use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{BlockModeDecrypt, KeyIvInit};
use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use serde_json::{Value, json};

use super::*;
use crate::providers::book::Listing;
use crate::providers::records::*;
use crate::providers::wire::{iso, major_number, number_in};

/// In kobo.
const SMALLEST_AMOUNT: i64 = 100;

pub struct Velvpay;

impl Dialect for Velvpay {
    fn supports(&self) -> Supports {
        Supports { api: true, failure_callbacks: true, ..Supports::default() }
    }

    fn keys(&self, mode: Mode, signing: Signing) -> Keys {
        let key = |kind| format!("{kind}_{}_{}", mode.to_string().to_uppercase(), secrets::random());
        let webhook_secret = secrets::random();
        Keys { mode, signing, api_key: key("SK"), public_key: key("PK"), encryption_key: key("EK"), webhook_secret }
    }

    fn settings(&self, keys: &Keys) -> Vec<(&'static str, Setting)> {
        let mut settings = keys.api_key_and_webhook_secret();
        settings.push(("api_user", Setting::Secret(keys.public_key.clone())));
        settings.push(("encryption_key", Setting::Secret(keys.encryption_key.clone())));
        settings
    }

    fn payment_id(&self, id: Id) -> String {
        format!("FR-{id}")
    }

    fn route(&self, request: &Request) -> Option<(Call, Handler)> {
        let path = request.path.strip_prefix("/api/v1/service/payment/collection/transaction")?;
        Some(match (request.method.as_str(), path, request.query.get("transaction_id")) {
            ("POST", "", _) => (Call::Checkout, create_account),
            ("GET", "/details", Some(_)) => (Call::Lookup, details),
            ("GET", "/details", None) => (Call::List, list),
            _ => return None,
        })
    }

    fn authenticate(&self, desk: &Desk, request: &Request, _: Call) -> Result<(), Reply> {
        let header = |name| request.header(name).ok_or_else(|| error(422, &format!("{name} header is required")));
        let Keys { api_key, public_key, encryption_key, .. } = &*desk.keys;
        let expected = format!("{api_key}{public_key}{}", header("reference-id")?);
        let is_genuine = decrypt(header("api-key")?, encryption_key).is_some_and(|text| text == expected.as_bytes());
        (is_genuine && header("public-key")? == public_key).ok_or_else(|| self.trouble(Trouble::WrongKey))
    }

    fn trouble(&self, trouble: Trouble) -> Reply {
        match trouble {
            Trouble::WrongKey => error(403, "Invalid credentials"),
            Trouble::NoSuchPath => error(404, "Route not found"),
            Trouble::RateLimited => Reply { status: 429, body: json!({"error": "Too many requests"}) },
            Trouble::Internal => error(500, "Internal server error"),
            Trouble::NoFunds(_) => error(400, "Insufficient balance"),
        }
    }

    fn announce(&self, desk: &Desk, change: Change) -> Vec<Value> {
        let Change::Payment(id) = change else { return Vec::new() };
        let payment = &desk.book.payments[&id];
        // One payment may be announced under both words for paid. The outer status is never the payment's.
        let statuses: &[_] = match payment.status {
            PaymentStatus::Succeeded if id.is_multiple_of(2) => &["successful", "confirmed"],
            PaymentStatus::Succeeded => &["successful"],
            PaymentStatus::Failed => &["failed"],
            PaymentStatus::Unpaid | PaymentStatus::Reversed => &[],
        };
        let body = |status| {
            let data = json!({"txId": payment.provider_id, "referenceId": payment.reference, "status": status, "amount": payment.amount});
            json!({"status": "success", "message": status, "data": data})
        };
        statuses.iter().map(body).collect()
    }

    fn sign(&self, keys: &Keys, _: &Message) -> Vec<(&'static str, String)> {
        vec![("authorization", format!("Bearer {}", keys.webhook_secret))]
    }
}

/// No rule against a repeated reference is known, so each call opens another account.
fn create_account(desk: &mut Desk, request: &Request) -> Answer {
    let body = request.json();
    let kobo_per_unit = if body["isNaira"] == true { 100 } else { 1 };
    let amount = body["amount"].as_i64().and_then(|amount| amount.checked_mul(kobo_per_unit));
    let amount =
        amount.filter(|kobo| *kobo >= SMALLEST_AMOUNT).ok_or_else(|| error(422, "amount must be 100 or more"))?;
    let id =
        desk.book.start_checkout(request.header("reference-id").unwrap_or_default(), "NGN", checkout(amount, None));
    done(json!({
        "transactionId": desk.book.payments[&id].provider_id, "accountNumber": format!("{:010}", id % 10_000_000_000),
        "accountName": "VELVPAY SANDBOX", "bank": "Sandbox Bank", "amount": amount,
        "validityTime": body["validityTime"].as_u64().unwrap_or(30),
    }))
}

fn details(desk: &mut Desk, request: &Request) -> Answer {
    let (book, name) = (&desk.book, request.query.get("transaction_id").unwrap_or_default());
    let by_id = number_in(name).and_then(|id| book.payments.get(&id)).filter(|payment| payment.provider_id == name);
    let found = by_id.or_else(|| book.payments_for(name).next_back());
    done(transaction(found.ok_or_else(|| error(404, "Transaction not found"))?))
}

fn list(desk: &mut Desk, _: &Request) -> Answer {
    let places = desk.book.listed(Listing::All, &(i64::MIN..=i64::MAX));
    done(places.iter().rev().map(|(_, id)| transaction(&desk.book.payments[id])).collect())
}

fn transaction(payment: &Payment) -> Value {
    let status = match payment.status {
        PaymentStatus::Unpaid => "pending",
        PaymentStatus::Failed => "failed",
        PaymentStatus::Succeeded => "successful",
        PaymentStatus::Reversed => "reversed",
    };
    json!({
        "txId": payment.provider_id, "referenceId": payment.reference, "status": status, "amount": payment.amount,
        "amountInNaira": major_number(payment.amount, "NGN"), "fee": payment.fee,
        "feeInNaira": major_number(payment.fee, "NGN"), "channel": "api", "method": "bank_transfer",
        "date": iso(payment.paid_at.unwrap_or(payment.created_at)),
    })
}

/// OpenSSL's old salted format: AES-256-CBC, with the key and IV from three chained MD5 digests.
fn decrypt(header: &str, passphrase: &str) -> Option<Vec<u8>> {
    let bytes = BASE64_STANDARD.decode(header).ok()?;
    let (salt, ciphertext) = bytes.strip_prefix(b"Salted__")?.split_at_checked(8)?;
    let digest =
        |previous: &[u8]| Md5::new().chain_update(previous).chain_update(passphrase).chain_update(salt).finalize();
    let first = digest(&[]);
    let second = digest(&first);
    let cipher = cbc::Decryptor::<aes::Aes256>::new_from_slices(&[first, second].concat(), &digest(&second)).ok()?;
    cipher.decrypt_padded_vec::<Pkcs7>(ciphertext).ok()
}

fn done(data: Value) -> Answer {
    Ok(Reply::ok(json!({"status": "success", "data": data})))
}

fn error(status: u16, reason: &str) -> Reply {
    Reply { status, body: json!({"status": "error", "reason": reason}) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_header_made_by_openssl_decrypts_under_its_passphrase_only() {
        let header = "U2FsdGVkX19VI53r1YPZSg/an/xd74YSWgXcE0gTCBo6Zl8ltHVITIbmdizAKYJu";
        assert_eq!(super::decrypt(header, "passphrase").as_deref(), Some(&b"secret public reference"[..]));
        assert_eq!(super::decrypt(header, "another"), None);
    }
}
