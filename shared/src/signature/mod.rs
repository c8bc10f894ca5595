//! Decides whether a callback came from its provider, from the raw bytes and in constant time.

mod mac;
mod standard;
#[cfg(test)]
mod tests;
mod velvpay;

use std::borrow::Cow;

use anyhow::Context;
use base64::{Engine, prelude::BASE64_STANDARD};
use http::HeaderMap;
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;

use self::mac::MacKey;
pub use self::{standard::StandardKey, velvpay::VelvpayKeys};
use crate::{
    config::{Account, GenericSignature, HmacAlgorithm, SignatureEncoding},
    names::fingerprint,
    provider::Provider,
};

/// Every supported scheme with a timestamp allows five minutes.
const REPLAY_WINDOW_SECONDS: u64 = 300;

#[derive(Debug, PartialEq, Eq)]
pub struct Authentic<'a> {
    /// Whether the proof covers the body. If not, the callback is only a reason to look up.
    pub body_is_signed: bool,
    /// The provider's own id for the event, where it has one.
    pub event_id: Option<Cow<'a, str>>,
}

/// Ordered by how near the callback came to passing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum NotAuthentic {
    #[error("the signature header is missing")]
    Missing,
    #[error("the signature matches no configured secret")]
    Mismatch,
    #[error("the signature's time is more than five minutes from ours")]
    Stale,
}

/// One account's ways of proving a callback: one per secret, so that secrets can rotate.
pub struct Verifier {
    schemes: Vec<Scheme>,
    event_id_is_in_body: bool,
}

enum Scheme {
    BodyHmac {
        header: String,
        prefix: String,
        encoding: SignatureEncoding,
        key: MacKey,
    },
    /// `t=<seconds>,v1=[<key id>:]<hex>,…`, over the time, a dot and the body.
    TimedHmac {
        header: &'static str,
        key: MacKey,
    },
    Standard(StandardKey),
    /// The header holds the secret itself. Comparing fingerprints hides its length too.
    Token {
        header: &'static str,
        expected: [u8; 16],
    },
    Velvpay(VelvpayKeys),
    /// Passes only a callback that lacks this header.
    Unsigned {
        header: &'static str,
    },
}

impl Verifier {
    pub fn new(account: &Account) -> anyhow::Result<Self> {
        let provider = account.settings.provider;
        let mut secrets = account.webhook_secrets()?;
        let mut schemes = Vec::new();
        if secrets.is_empty() {
            match provider {
                Provider::Velvpay => schemes.push(Scheme::Velvpay(VelvpayKeys::read(account)?)),
                _ => secrets.push(account.api_key()?),
            }
        }
        for secret in &secrets {
            schemes.push(Scheme::new(account, secret).with_context(|| account.path("webhook_secrets"))?);
        }
        if account.settings.unsigned_callbacks {
            schemes.push(Scheme::Unsigned { header: "monnify-signature" });
        }
        Ok(Self { schemes, event_id_is_in_body: provider == Provider::Stripe })
    }

    pub fn verify<'a>(&self, headers: &'a HeaderMap, body: &'a [u8], now: i64) -> Result<Authentic<'a>, NotAuthentic> {
        let mut nearest = NotAuthentic::Missing;
        for scheme in &self.schemes {
            match scheme.verify(headers, body, now) {
                Ok(authentic) if self.event_id_is_in_body => {
                    return Ok(Authentic { event_id: id_in(body), ..authentic });
                }
                Ok(authentic) => return Ok(authentic),
                Err(refusal) => nearest = nearest.max(refusal),
            }
        }
        Err(nearest)
    }
}

fn id_in(body: &[u8]) -> Option<Cow<'_, str>> {
    #[derive(serde::Deserialize)]
    struct Event<'a> {
        #[serde(borrow)]
        id: Cow<'a, str>,
    }
    serde_json::from_slice::<Event>(body).ok().map(|event| event.id).filter(|id| !id.is_empty())
}

impl Scheme {
    fn new(account: &Account, secret: &SecretString) -> anyhow::Result<Self> {
        use HmacAlgorithm::{Sha256, Sha512};
        let text = secret.expose_secret();
        let key = |algorithm| MacKey::new(algorithm, text.as_bytes());
        let hex_sha512 = |header: &str| Self::BodyHmac {
            header: header.into(),
            prefix: String::new(),
            encoding: SignatureEncoding::Hex,
            key: key(Sha512),
        };
        let token =
            |header, prefix: &str| Self::Token { header, expected: fingerprint(&[[prefix, text].concat().as_bytes()]) };
        Ok(match account.settings.provider {
            Provider::Paystack if text.starts_with("whsec_") => {
                Self::TimedHmac { header: "paystack-signature", key: key(Sha512) }
            }
            Provider::Paystack => hex_sha512("x-paystack-signature"),
            Provider::Stripe => Self::TimedHmac { header: "stripe-signature", key: key(Sha256) },
            Provider::Flutterwave => token("verif-hash", ""),
            Provider::Monnify => hex_sha512("monnify-signature"),
            Provider::Velvpay => token("authorization", "Bearer "),
            Provider::Generic => match account.settings.generic.clone().context("generic is missing")?.signature {
                GenericSignature::StandardWebhooks => Self::Standard(StandardKey::new(secret)?),
                GenericSignature::Hmac { header, algorithm, encoding, prefix } => {
                    Self::BodyHmac { header, prefix, encoding, key: key(algorithm) }
                }
            },
        })
    }

    fn verify<'a>(&self, headers: &'a HeaderMap, body: &[u8], now: i64) -> Result<Authentic<'a>, NotAuthentic> {
        use NotAuthentic::{Mismatch, Missing, Stale};
        let read = |name: &str| headers.get(name).ok_or(Missing)?.to_str().map_err(|_| Mismatch);
        let fresh =
            |time: &str| time.parse().is_ok_and(|time| now.abs_diff(time) <= REPLAY_WINDOW_SECONDS).ok_or(Stale);
        let (body_is_signed, event_id) = match self {
            Self::BodyHmac { header, prefix, encoding, key } => {
                let written = read(header)?.strip_prefix(prefix).ok_or(Mismatch)?;
                let offered = match encoding {
                    SignatureEncoding::Hex => hex::decode(written).ok(),
                    SignatureEncoding::Base64 => BASE64_STANDARD.decode(written).ok(),
                };
                key.signed(&[body], offered.as_slice()).ok_or(Mismatch)?;
                (true, None)
            }
            Self::TimedHmac { header, key } => {
                let items = read(header)?.split(',').map(str::trim);
                let time = items.clone().find_map(|item| item.strip_prefix("t=")).ok_or(Mismatch)?;
                let offered = items.filter_map(|item| hex::decode(item.strip_prefix("v1=")?.rsplit(':').next()?).ok());
                key.signed(&[time.as_bytes(), b".", body], &offered.collect::<Vec<_>>()).ok_or(Mismatch)?;
                fresh(time)?;
                (true, None)
            }
            Self::Standard(key) => {
                let (id, time) = (read("webhook-id")?, read("webhook-timestamp")?);
                (!id.is_empty() && key.signed(id, time, body, read("webhook-signature")?)).ok_or(Mismatch)?;
                fresh(time)?;
                (true, Some(id.into()))
            }
            Self::Token { header, expected } => {
                bool::from(fingerprint(&[read(header)?.as_bytes()]).ct_eq(expected)).ok_or(Mismatch)?;
                (false, None)
            }
            Self::Velvpay(keys) => {
                keys.made(read("api-key")?, read("reference-id")?).ok_or(Mismatch)?;
                (false, None)
            }
            Self::Unsigned { header } => {
                (!headers.contains_key(*header)).ok_or(Mismatch)?;
                (false, None)
            }
        };
        Ok(Authentic { body_is_signed, event_id })
    }
}
