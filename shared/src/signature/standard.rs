//! Standard Webhooks signatures: for our deliveries, and for providers that use them.

use anyhow::{Context, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use secrecy::{ExposeSecret, SecretString};

use super::mac::MacKey;
use crate::config::HmacAlgorithm;

/// The specification asks for 24 bytes or more; some senders hand out 16.
const SHORTEST_KEY: usize = 16;

#[derive(Clone)]
pub struct StandardKey(MacKey);

impl StandardKey {
    pub fn new(secret: &SecretString) -> anyhow::Result<Self> {
        let text = secret.expose_secret();
        let key = BASE64_STANDARD.decode(text.strip_prefix("whsec_").unwrap_or(text));
        let key = key.ok().context("must be whsec_ followed by base64")?;
        ensure!(key.len() >= SHORTEST_KEY, "must hold at least {SHORTEST_KEY} bytes");
        Ok(Self(MacKey::new(HmacAlgorithm::Sha256, &key)))
    }

    /// One item of a `webhook-signature` header.
    pub fn sign(&self, id: &str, timestamp: &str, body: &[u8]) -> String {
        format!("v1,{}", BASE64_STANDARD.encode(self.0.sign(&signed_parts(id, timestamp, body))))
    }

    pub(super) fn signed(&self, id: &str, timestamp: &str, body: &[u8], header: &str) -> bool {
        let offered = header.split(' ').filter_map(|item| BASE64_STANDARD.decode(item.strip_prefix("v1,")?).ok());
        self.0.signed(&signed_parts(id, timestamp, body), &offered.collect::<Vec<_>>())
    }
}

fn signed_parts<'a>(id: &'a str, timestamp: &'a str, body: &'a [u8]) -> [&'a [u8]; 5] {
    [id.as_bytes(), b".", timestamp.as_bytes(), b".", body]
}
