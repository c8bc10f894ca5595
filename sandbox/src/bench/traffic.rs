//! The orders and callbacks that scenarios use.

use std::ops::Range;
use std::sync::LazyLock;

use md5::{Digest, Md5};
use serde_json::{Value, json};
use time::OffsetDateTime;

use super::load::Request;
use crate::providers::{Account, Callback, PAYER_EMAIL};

/// The merchant of [`super::Bench::plan`], and the name of its account.
pub const MERCHANT: &str = "acme";
pub const STRIPE: &str = "stripe";

/// NGN 25,000, in kobo.
pub const PRICE: i64 = 2_500_000;
pub const CURRENCY: &str = "NGN";

/// What an order is for.
#[derive(Clone, Copy, Debug)]
pub enum Item {
    Entitlement,
    /// For the destination `warehouse`.
    Parcel,
}

impl Item {
    /// An order's `items`.
    pub fn list(self) -> Value {
        match self {
            Self::Entitlement => json!([{"key": "course", "kind": "entitlement"}]),
            Self::Parcel => json!([{"key": "box", "kind": "parcel", "destination": "warehouse"}]),
        }
    }
}

/// Names an order and its attempt. Names in no order land all over an index, which is the costly case.
pub fn name(number: usize) -> String {
    hex::encode(&Md5::digest(number.to_string())[..12])
}

/// The callbacks that pay these orders of [`MERCHANT`] in full.
pub fn payments(stripe: &Account, numbers: Range<usize>) -> Vec<Request> {
    numbers.map(|number| Request::callback(MERCHANT, STRIPE, &stripe_payment(stripe, &name(number), PRICE))).collect()
}

/// A callback for a payment that the simulated account has no record of, which saves the time of keeping one.
pub fn stripe_payment(account: &Account, name: &str, amount: i64) -> Callback {
    account.callback(stripe_event(name, amount))
}

/// A `payment_intent.succeeded` with all of its fields, about 1.5 kB, where the simulated Stripe sends only those read.
pub fn stripe_event(name: &str, amount: i64) -> String {
    static TEMPLATE: LazyLock<String> = LazyLock::new(|| {
        let mut intent = json!({
            "id": "pi_NAME", "object": "payment_intent", "created": "NOW", "livemode": true, "status": "succeeded",
            "amount": "AMOUNT", "amount_received": "AMOUNT", "amount_capturable": 0, "amount_details": {"tip": {}},
            "currency": CURRENCY.to_lowercase(), "metadata": {"reference": "NAME"}, "receipt_email": PAYER_EMAIL,
            "description": "Bookkeeping for traders, online course", "client_secret": "pi_NAME_secret_sandbox",
            "capture_method": "automatic_async", "confirmation_method": "automatic", "payment_method": "pm_NAME",
            "payment_method_types": ["card"], "automatic_payment_methods": {"enabled": true, "allow_redirects": "never"},
        });
        intent["payment_method_options"]["card"] = json!({"request_three_d_secure": "automatic", "network": null, "installments": null, "mandate_options": null});
        let unset = "customer review shipping source processing next_action last_payment_error latest_charge \
            canceled_at cancellation_reason setup_future_usage statement_descriptor statement_descriptor_suffix \
            application application_fee_amount on_behalf_of transfer_data transfer_group";
        unset.split_whitespace().for_each(|field| intent[field] = Value::Null);
        let event = json!({
            "id": "evt_NAME", "object": "event", "type": "payment_intent.succeeded", "created": "NOW", "livemode": true,
            "api_version": "2026-07-29.dahlia", "pending_webhooks": 1, "data": {"object": intent},
            "request": {"id": "req_NAME", "idempotency_key": "NAME"},
        });
        event.to_string()
    });
    let now = OffsetDateTime::now_utc().unix_timestamp().to_string();
    TEMPLATE.replace("\"NOW\"", &now).replace("\"AMOUNT\"", &amount.to_string()).replace("NAME", name)
}
