//! One module per provider, each translating between the book and that provider's wire format.

mod flutterwave;
mod generic;
mod monnify;
mod paystack;
mod stripe;
mod velvpay;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use serde_json::Value;

use super::book::Change;
use super::wire::{Reply, Request};
use super::{Book, Call, Checkout, Id, Mode, Payment, PaymentStatus, Provider, Recipient, Signing, Supports};
use crate::secrets;

pub fn of(provider: Provider) -> &'static dyn Dialect {
    match provider {
        Provider::Paystack => &paystack::Paystack,
        Provider::Stripe => &stripe::Stripe,
        Provider::Flutterwave => &flutterwave::Flutterwave,
        Provider::Monnify => &monnify::Monnify,
        Provider::Velvpay => &velvpay::Velvpay,
        Provider::Generic => &generic::Generic,
    }
}

/// The payer on every payment, so that a test can search logs and messages for customer details.
pub const PAYER_EMAIL: &str = "ada.payer@example.com";

/// An error is a reply too; the split lets handlers refuse with `?`.
pub type Answer = Result<Reply, Reply>;
pub type Handler = fn(&mut Desk, &Request) -> Answer;

pub trait Dialect: Sync {
    fn supports(&self) -> Supports;

    /// Fresh secrets in the provider's formats.
    fn keys(&self, mode: Mode, signing: Signing) -> Keys;

    /// The product's configuration keys for such an account, besides `provider` and `api_url`.
    fn settings(&self, keys: &Keys) -> Vec<(&'static str, Setting)>;

    fn payment_id(&self, id: Id) -> String {
        id.to_string()
    }

    /// Whether a try after a decline updates the declined record, rather than making its own.
    fn retries_keep_their_id(&self) -> bool {
        true
    }

    fn route(&self, request: &Request) -> Option<(Call, Handler)>;

    fn authenticate(&self, desk: &Desk, request: &Request, _call: Call) -> Result<(), Reply> {
        (request.bearer() == Some(&desk.keys.api_key)).ok_or_else(|| self.trouble(Trouble::WrongKey))
    }

    fn carry_out(&self, desk: &mut Desk, request: &Request, handler: Handler, then_fail: bool) -> Answer {
        let answer = handler(desk, request);
        if then_fail { Err(self.trouble(Trouble::Internal)) } else { answer }
    }

    fn trouble(&self, trouble: Trouble) -> Reply;

    /// The bodies of the callbacks that a change causes.
    fn announce(&self, desk: &Desk, change: Change) -> Vec<Value>;

    fn sign(&self, keys: &Keys, message: &Message) -> Vec<(&'static str, String)>;
}

/// Errors that every provider has, each in its own words.
#[derive(Clone, Copy)]
pub enum Trouble {
    WrongKey,
    NoSuchPath,
    RateLimited,
    Internal,
    NoFunds(Call),
}

/// One send of a callback.
pub struct Message<'a> {
    pub id: &'a str,
    /// Unix seconds.
    pub timestamp: &'a str,
    pub body: &'a [u8],
}

pub enum Setting {
    Secret(String),
    SecretList(String),
    Toml(String),
}

/// Each provider uses some of these.
pub struct Keys {
    pub mode: Mode,
    pub signing: Signing,
    pub api_key: String,
    pub public_key: String,
    pub encryption_key: String,
    pub webhook_secret: String,
}

impl Keys {
    fn random(mode: Mode, signing: Signing) -> Self {
        let (api_key, webhook_secret) =
            (format!("sk_{mode}_{}", secrets::random()), format!("whsec_{}", secrets::random()));
        Self {
            mode,
            signing,
            api_key,
            webhook_secret,
            public_key: secrets::random(),
            encryption_key: secrets::random(),
        }
    }

    fn api_key_and_webhook_secret(&self) -> Vec<(&'static str, Setting)> {
        vec![
            ("api_key", Setting::Secret(self.api_key.clone())),
            ("webhook_secrets", Setting::SecretList(self.webhook_secret.clone())),
        ]
    }
}

/// Everything that a dialect works on.
pub struct Desk {
    pub book: Book,
    pub keys: Arc<Keys>,
    pub origin: String,
    recipients: Vec<Recipient>,
    tokens: HashMap<String, Instant>,
    /// By idempotency key: the path and body of the first request, and its reply.
    replays: HashMap<String, ((String, Bytes), Reply)>,
    /// By account number and amount.
    recent_transfers: HashMap<(String, i64), Instant>,
}

impl Desk {
    pub fn new(book: Book, keys: Arc<Keys>, origin: String) -> Self {
        let (tokens, replays, recent_transfers) = Default::default();
        Self { book, keys, origin, recipients: Vec::new(), tokens, replays, recent_transfers }
    }

    pub fn forget(&mut self) {
        self.tokens.clear();
        self.replays.clear();
        self.recent_transfers.clear();
    }

    fn pay_page(&self, payment: Id) -> String {
        format!("{}/pay/{payment}", self.origin)
    }
}

fn checkout(amount: i64, return_url: Option<&str>) -> Checkout {
    Checkout { amount, return_url: return_url.map(str::to_owned), expired: false, echoed: BTreeMap::new() }
}

/// A string that a JSON request must have.
fn required<'a>(body: &'a Value, name: &str, refuse: fn(&str) -> Reply) -> Result<&'a str, Reply> {
    body[name].as_str().filter(|text| !text.is_empty()).ok_or_else(|| refuse(&format!("{name} is required")))
}

/// The account that a transfer request names, under a provider's names for the bank, the number and the holder.
/// Nigerian account numbers have ten digits.
fn recipient(body: &Value, [bank, number, holder]: [&str; 3]) -> Option<Recipient> {
    let is_valid = |number: &&str| number.len() == 10 && number.bytes().all(|byte| byte.is_ascii_digit());
    Some(Recipient {
        bank_code: body[bank].as_str()?.to_owned(),
        account_number: body[number].as_str().filter(is_valid)?.to_owned(),
        name: body[holder].as_str().unwrap_or_default().to_owned(),
    })
}

/// Adds to an object the fields of another.
fn with(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

/// Some providers show no payment until its payer tries.
fn is_tried(payment: &&Payment) -> bool {
    payment.status != PaymentStatus::Unpaid
}
