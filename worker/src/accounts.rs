//! The configured provider accounts, each with its adapter.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, ensure};
use paidonce_shared::config::{Account, Config};
use secrecy::ExposeSecret;

use crate::providers::{Adapter, connect};

pub struct Connected {
    pub account: Arc<Account>,
    pub adapter: Box<dyn Adapter>,
}

pub struct Accounts {
    config: Arc<Config>,
    by_merchant: HashMap<String, HashMap<String, Connected>>,
}

impl Accounts {
    /// Reads the secrets that calls to providers need, and no others.
    pub fn read(config: &Arc<Config>) -> anyhow::Result<Self> {
        refuse_shared_references(config)?;
        let mut by_merchant: HashMap<String, HashMap<String, Connected>> = HashMap::new();
        for account in config.accounts().map(Arc::new) {
            let adapter = connect(&account, &config.timing)?;
            by_merchant
                .entry(account.merchant.clone())
                .or_default()
                .insert(account.name.clone(), Connected { account, adapter });
        }
        Ok(Self { config: config.clone(), by_merchant })
    }

    pub fn named(&self, merchant: &str, account: &str) -> Option<&Connected> {
        self.by_merchant.get(merchant)?.get(account)
    }

    /// The account that a record was stored under, which may have been renamed since.
    pub fn stored_as(&self, merchant: &str, account: &str, provider: &str) -> anyhow::Result<&Connected> {
        let current = self.config.current_account(merchant, account, provider);
        current
            .and_then(|name| self.named(merchant, name))
            .with_context(|| format!("the {provider} account {account} is not in the configuration"))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Connected> {
        self.by_merchant.values().flat_map(HashMap::values)
    }
}

/// Claims are per merchant, so two merchants that could both own a reference would both credit its payment.
fn refuse_shared_references(config: &Config) -> anyhow::Result<()> {
    let mut keyed = Vec::new();
    for account in config.accounts().filter(|account| account.settings.api_key.is_some()) {
        keyed.push((account.api_key()?, account));
    }
    for (key, account) in &keyed {
        let prefix = account.settings.reference_prefix.as_deref().unwrap_or_default();
        for (other_key, other) in keyed.iter().filter(|(_, other)| other.merchant != account.merchant) {
            let is_shared =
                other.provider_name() == account.provider_name() && other_key.expose_secret() == key.expose_secret();
            ensure!(
                !is_shared || !other.owns(prefix),
                "{} and {} are the same key: give each account a reference_prefix, neither the start of the other",
                account.path("api_key"),
                other.path("api_key"),
            );
        }
    }
    Ok(())
}
