//! The merchant's side: a shop that calls the API, and a warehouse that receives deliveries.

mod warehouse;

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};

pub use self::warehouse::{Call, Reply, Warehouse};
use crate::loopback;

/// A client of the merchant API, with one key. Paths leave out `/v1`.
#[derive(Clone, Debug)]
pub struct Shop {
    http: reqwest::Client,
    url: String,
    key: String,
}

/// Whatever the API answered. `body` is null when there was none.
#[derive(Clone, Debug)]
pub struct Answer {
    pub status: u16,
    pub body: Value,
}

/// The body of an order for one parcel, whose item is called `box`.
pub fn parcel_order(amount: i64, currency: &str, destination: &str) -> Value {
    json!({"amount": amount, "currency": currency, "items": [{"key": "box", "kind": "parcel", "destination": destination}]})
}

impl Shop {
    pub fn new(url: &str, key: &str) -> Result<Self> {
        Ok(Self { http: loopback::client()?, url: url.to_owned(), key: key.to_owned() })
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    /// The same key, at the API served from `url`.
    pub fn at(&self, url: &str) -> Self {
        Self { url: url.to_owned(), ..self.clone() }
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self { key: key.to_owned(), ..self.clone() }
    }

    /// An authorised request, for a body or an answer that is not JSON.
    pub fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        self.http.request(method, format!("{}/v1{path}", self.url)).bearer_auth(&self.key)
    }

    /// Any call. Only a failure to get an answer is an error.
    pub async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Answer> {
        let mut request = self.request(method, path);
        if let Some(body) = body {
            request = request.json(body);
        }
        let response = request.send().await?;
        let (status, text) = (response.status().as_u16(), response.text().await?);
        let body = if text.is_empty() { Ok(Value::Null) } else { serde_json::from_str(&text) };
        Ok(Answer { status, body: body.with_context(|| format!("{path} answered {status}, not in JSON: {text}"))? })
    }

    async fn succeed(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value> {
        let Answer { status, body } = self.call(method.clone(), path, body).await?;
        ensure!((200..300).contains(&status), "{method} {path} answered {status}: {body}");
        Ok(body)
    }

    /// Like `put` and `post`, this fails unless the answer is a success.
    pub async fn get(&self, path: &str) -> Result<Value> {
        self.succeed(Method::GET, path, None).await
    }

    pub async fn put(&self, path: &str, body: &Value) -> Result<Value> {
        self.succeed(Method::PUT, path, Some(body)).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.succeed(Method::POST, path, Some(body)).await
    }

    /// The rows of every page of a list.
    pub async fn list(&self, path: &str) -> Result<Vec<Value>> {
        let (mut rows, mut page) = (Vec::new(), self.get(path).await?);
        loop {
            rows.append(page["data"].as_array_mut().with_context(|| format!("{path} is not a list"))?);
            let after = match page["next"].take() {
                Value::Null => return Ok(rows),
                Value::String(cursor) => serde_urlencoded::to_string([("after", cursor)])?,
                cursor => format!("after={cursor}"),
            };
            page = self.get(&format!("{path}{}{after}", if path.contains('?') { '&' } else { '?' })).await?;
        }
    }

    pub async fn save_order(&self, order: &str, body: &Value) -> Result<Value> {
        self.put(&format!("/orders/{order}"), body).await
    }

    pub async fn save_attempt(&self, reference: &str, order: &str, account: &str) -> Result<Value> {
        self.put(&format!("/attempts/{reference}"), &json!({"order": order, "account": account})).await
    }

    /// Saves an order and an attempt to pay it, both called `name`.
    pub async fn open(&self, name: &str, order: &Value, account: &str) -> Result<()> {
        self.save_order(name, order).await?;
        self.save_attempt(name, name, account).await?;
        Ok(())
    }

    pub async fn order(&self, order: &str) -> Result<Value> {
        self.get(&format!("/orders/{order}")).await
    }

    pub async fn open_exceptions(&self) -> Result<Vec<Value>> {
        self.list("/exceptions?state=open").await
    }

    pub async fn balances(&self) -> Result<Balances> {
        Ok(Balances(serde_json::from_value(self.list("/ledger/balances").await?.into())?))
    }
}

/// The ledger's accounts at one moment.
#[derive(Clone, Debug)]
pub struct Balances(pub Vec<Balance>);

#[derive(Clone, Debug, serde::Deserialize)]
pub struct Balance {
    pub account: String,
    pub currency: String,
    pub debits: i64,
    pub credits: i64,
}

impl Balances {
    /// Credits less debits: positive for `sales` and `suspense`, negative for what a provider owes.
    pub fn of(&self, account: &str, currency: &str) -> i64 {
        let rows = self.0.iter().filter(|row| row.account == account && row.currency == currency);
        rows.map(|row| row.credits - row.debits).sum()
    }
}
