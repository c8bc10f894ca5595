//! How a provider with no adapter of its own signs and words its callbacks.

use anyhow::ensure;
use serde::Deserialize;

use crate::{money::Currency, words};

/// Fields are named by JSON pointers, such as `/data/id`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Generic {
    /// Part of every claim, so it must never change.
    pub name: String,
    pub signature: GenericSignature,
    pub id: String,
    pub reference: String,
    pub amount: String,
    pub unit: GenericUnit,
    /// The provider's decimal places for minor units, where they differ from ISO 4217's.
    pub exponent: Option<u32>,
    pub currency: GenericCurrency,
    pub fee: Option<String>,
    pub paid_at: Option<String>,
    pub status: String,
    pub succeeded: Vec<String>,
    #[serde(default)]
    pub failed: Vec<String>,
    #[serde(default)]
    pub pending: Vec<String>,
    /// With `payment_events`, tells payments from the provider's other events.
    pub event_type: Option<String>,
    #[serde(default)]
    pub payment_events: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "scheme", rename_all = "kebab-case", deny_unknown_fields)]
pub enum GenericSignature {
    StandardWebhooks,
    /// An HMAC of the raw body, in one header.
    Hmac {
        header: String,
        algorithm: HmacAlgorithm,
        encoding: SignatureEncoding,
        #[serde(default)]
        prefix: String,
    },
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = r#"write a currency code, such as "NGN", or a pointer, such as "/data/currency""#)]
pub enum GenericCurrency {
    Always(Currency),
    At(String),
}

words! {
    pub enum GenericUnit { Minor, Major }
}

words! {
    pub enum HmacAlgorithm { Sha256, Sha512 }
}

words! {
    pub enum SignatureEncoding { Hex, Base64 }
}

impl Generic {
    pub(super) fn validate(&self) -> anyhow::Result<()> {
        super::check_label(&self.name)?;
        let currency = match &self.currency {
            GenericCurrency::At(pointer) => Some(pointer),
            GenericCurrency::Always(_) => None,
        };
        let optional = [currency, self.fee.as_ref(), self.paid_at.as_ref(), self.event_type.as_ref()];
        for pointer in
            [&self.id, &self.reference, &self.amount, &self.status].into_iter().chain(optional.into_iter().flatten())
        {
            ensure!(pointer.starts_with('/'), "{pointer:?} is not a JSON pointer, such as \"/data/id\"");
        }
        ensure!(!self.succeeded.is_empty(), "succeeded needs at least one word");
        for word in self.failed.iter().chain(&self.pending) {
            ensure!(!self.succeeded.contains(word), "the status {word:?} is listed with two meanings");
        }
        ensure!(
            self.event_type.is_some() != self.payment_events.is_empty(),
            "event_type and payment_events go together"
        );
        ensure!(self.exponent.is_none_or(|places| places <= 8), "exponent must be 8 or less");
        if let GenericSignature::Hmac { header, .. } = &self.signature {
            ensure!(http::HeaderName::try_from(header).is_ok(), "{header:?} is not a header's name");
        }
        Ok(())
    }
}
