//! One request to a provider, described before it is sent. Users' text enters only where it is escaped.

use std::collections::BTreeMap;

use paidonce_shared::money::{Money, Unit};
use reqwest::{Method, RequestBuilder};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, value::RawValue};
use url::{Url, form_urlencoded};

use crate::providers::CallError;

#[derive(Clone, Default)]
pub struct Call {
    method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    headers: Vec<(&'static str, SecretString)>,
    json: BTreeMap<&'static str, Box<RawValue>>,
    form: Vec<(&'static str, String)>,
    pub(super) moves_money: bool,
    /// What this call tells the provider about a person, which an error message may repeat.
    pub(super) personal: String,
}

impl Call {
    pub fn get(path: &str) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    pub fn post(path: &str) -> Self {
        Self { method: Method::POST, ..Self::get(path) }
    }

    /// Adds one step to the path.
    pub fn segment(mut self, text: &str) -> Result<Self, CallError> {
        // These would name another resource, however they were escaped.
        if matches!(text, "" | "." | "..") {
            return Err(CallError::Refused(format!("{text:?} cannot be part of an address")));
        }
        self.path.push('/');
        self.path += &form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20");
        Ok(self)
    }

    pub fn query(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.push((name, value.to_string()));
        self
    }

    /// Names a page, unless the first is wanted.
    pub fn page(self, name: &'static str, cursor: Option<&str>) -> Self {
        cursor.into_iter().fold(self, |call, cursor| call.query(name, cursor))
    }

    pub fn header(mut self, name: &'static str, value: impl Into<SecretString>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn bearer(self, key: &SecretString) -> Self {
        self.header("authorization", format!("Bearer {}", key.expose_secret()))
    }

    /// Adds a member to the JSON body, unless it is `None`.
    pub fn json(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        let value = value.into();
        if !value.is_null() {
            self.json.insert(name, serde_json::value::to_raw_value(&value).expect("a JSON value can be written"));
        }
        self
    }

    /// Adds an amount to the JSON body, as a number that never was a float.
    pub fn json_amount(mut self, name: &'static str, money: Money, unit: Unit) -> Result<Self, CallError> {
        let text = written(money, unit)?;
        // Some providers declare the field an integer, so a whole amount goes without decimals.
        let whole = text.split_once('.').filter(|(_, decimals)| decimals.bytes().all(|digit| digit == b'0'));
        let number = whole.map_or(&*text, |(whole, _)| whole).to_owned();
        self.json.insert(name, RawValue::from_string(number).expect("a decimal is a JSON number"));
        Ok(self)
    }

    pub fn form(mut self, name: &'static str, value: impl ToString) -> Self {
        self.form.push((name, value.to_string()));
        self
    }

    pub fn form_amount(self, name: &'static str, money: Money, unit: Unit) -> Result<Self, CallError> {
        Ok(self.form(name, written(money, unit)?))
    }

    pub fn moves_money(self) -> Self {
        Self { moves_money: true, ..self }
    }

    /// Keeps these words out of any error message.
    pub fn about(mut self, person: &str) -> Self {
        self.personal.extend([" ", person]);
        self
    }

    pub(super) fn prepare(&self, http: &reqwest::Client, base: &Url) -> RequestBuilder {
        let mut url = base.clone();
        url.set_path(&self.path);
        let mut request =
            http.request(self.method.clone(), url).header("accept", "application/json").query(&self.query);
        for (name, value) in &self.headers {
            request = request.header(*name, value.expose_secret());
        }
        match self.method {
            Method::GET => request,
            _ if self.form.is_empty() => request.json(&self.json),
            _ => request.form(&self.form),
        }
    }
}

fn written(money: Money, unit: Unit) -> Result<String, CallError> {
    money.written_in(unit).map_err(|bad| CallError::Refused(format!("in the provider's unit, the amount {bad}")))
}
