//! API keys: whose they are and what they may do.

use std::{collections::HashMap, ops::Deref, sync::Arc};

use anyhow::{Context, bail, ensure};
use http::StatusCode;
use paidonce_shared::{
    config::{Config, Scope},
    names::fingerprint,
};
use secrecy::ExposeSecret;

use crate::problem::Problem;

const SHORTEST_KEY: usize = 24;

pub struct Key {
    pub merchant: String,
    /// Goes into the audit trail.
    pub name: String,
    scopes: Vec<Scope>,
    fingerprint: [u8; 16],
}

/// By fingerprint, so that the time a search takes says nothing about any key.
pub struct Keys(HashMap<[u8; 16], Caller>);

impl Keys {
    pub fn read(config: &Config) -> anyhow::Result<Self> {
        let mut keys = HashMap::new();
        for (merchant, settings) in &config.merchants {
            for (name, key) in &settings.keys {
                let path = format!("merchants.{merchant}.keys.{name}.secret");
                let secret = key.secret.read().context(path.clone())?;
                let secret = secret.expose_secret();
                ensure!(
                    secret.len() >= SHORTEST_KEY,
                    "{path}: {} holds fewer than {SHORTEST_KEY} characters",
                    key.secret
                );
                let caller = Caller(Arc::new(Key {
                    merchant: merchant.clone(),
                    name: name.clone(),
                    scopes: key.scopes.clone(),
                    fingerprint: fingerprint(&[secret.as_bytes()]),
                }));
                if let Some(other) = keys.insert(caller.fingerprint, caller) {
                    bail!("{path} is the same as merchants.{}.keys.{}.secret", other.merchant, other.name);
                }
            }
        }
        Ok(Self(keys))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Caller> {
        self.0.values()
    }

    pub fn find(&self, secret: &[u8]) -> Option<Caller> {
        self.0.get(&fingerprint(&[secret.trim_ascii()])).cloned()
    }
}

#[derive(Clone)]
pub struct Caller(Arc<Key>);

impl Deref for Caller {
    type Target = Key;

    fn deref(&self) -> &Key {
        &self.0
    }
}

impl Caller {
    /// Ties a session's cookie to this key's present secret.
    pub fn seal(&self, cookie: &str) -> [u8; 16] {
        fingerprint(&[&self.fingerprint, cookie.as_bytes()])
    }

    /// Triage includes reading.
    pub fn has(&self, scope: Scope) -> bool {
        self.scopes.contains(&scope) || (scope == Scope::Read && self.scopes.contains(&Scope::Triage))
    }

    pub fn needs(&self, scope: Scope) -> Result<(), Problem> {
        self.needs_any(&[scope])
    }

    pub fn needs_any(&self, scopes: &[Scope]) -> Result<(), Problem> {
        scopes.iter().any(|scope| self.has(*scope)).ok_or_else(|| {
            let wanted: Vec<&str> = scopes.iter().map(|scope| scope.as_str()).collect();
            Problem::new(StatusCode::FORBIDDEN, format_args!("this needs a key with the scope {}", wanted.join(" or ")))
        })
    }
}
