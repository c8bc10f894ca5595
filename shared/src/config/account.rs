//! One account at one provider.

use std::{collections::BTreeMap, num::NonZeroU32};

use anyhow::{Context, ensure};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use super::{Generic, SecretSource, Setting, SettlementSettings, is_loopback};
use crate::{
    money::Currency,
    provider::{Mode, Provider},
};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AccountSettings {
    pub provider: Provider,
    pub api_key: Option<SecretSource>,
    #[serde(default, deserialize_with = "super::secret::list")]
    pub webhook_secrets: Vec<SecretSource>,
    pub api_url: Option<Url>,
    pub reference_prefix: Option<String>,
    #[serde(default)]
    pub payouts: bool,
    /// When any is given, payouts in other currencies are refused.
    #[serde(default)]
    pub payout_limits: BTreeMap<Currency, PayoutLimits>,
    /// Per process. The default depends on the provider.
    pub requests_per_second: Option<NonZeroU32>,
    /// Monnify's API key, or Velvpay's public key.
    pub api_user: Option<Setting>,
    pub contract_code: Option<Setting>,
    pub wallet: Option<Setting>,
    /// Monnify's sandbox signs nothing. Test mode only, and each callback is then only a reason to look up.
    #[serde(default)]
    pub unsigned_callbacks: bool,
    pub encryption_key: Option<SecretSource>,
    #[serde(default)]
    pub velvpay: Velvpay,
    pub generic: Option<Generic>,
    #[serde(default)]
    pub settlement: SettlementSettings,
}

/// In minor units.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PayoutLimits {
    pub each: Option<i64>,
    /// Over any 24 hours.
    pub daily: Option<i64>,
}

/// The parts of Velvpay's behaviour that are known only from third parties.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Velvpay {
    pub base_path: String,
    pub succeeded: Vec<String>,
    pub failed: Vec<String>,
    pub pending: Vec<String>,
    /// What a collection reads until its payer does something. Nothing says that this ever changes by itself.
    pub untried: Vec<String>,
}

impl Default for Velvpay {
    fn default() -> Self {
        Self {
            base_path: "/api/v1/service".into(),
            succeeded: vec!["successful".into(), "confirmed".into()],
            failed: vec!["failed".into()],
            pending: vec!["processing".into()],
            untried: vec!["pending".into()],
        }
    }
}

impl AccountSettings {
    /// The provider's name in claims and in payment ids.
    pub fn provider_name(&self) -> &str {
        self.generic.as_ref().map_or(self.provider.as_str(), |generic| &generic.name)
    }

    pub(super) fn validate(&self, mode: Mode) -> anyhow::Result<()> {
        let given = [
            ("api_key", self.api_key.is_some()),
            ("webhook_secrets", !self.webhook_secrets.is_empty()),
            ("api_user", self.api_user.is_some()),
            ("contract_code", self.contract_code.is_some()),
            ("wallet", self.wallet.is_some()),
            ("unsigned_callbacks", self.unsigned_callbacks),
            ("encryption_key", self.encryption_key.is_some()),
            ("generic", self.generic.is_some()),
            ("payouts", self.payouts),
        ];
        let (needed, optional): (&[&str], &[&str]) = match self.provider {
            Provider::Paystack => (&["api_key"], &["webhook_secrets", "payouts"]),
            Provider::Stripe => (&["api_key", "webhook_secrets"], &[]),
            Provider::Flutterwave => (&["api_key", "webhook_secrets"], &["payouts"]),
            Provider::Monnify => (
                &["api_key", "api_user"],
                &["webhook_secrets", "contract_code", "wallet", "unsigned_callbacks", "payouts"],
            ),
            Provider::Velvpay => (&["api_key", "api_user", "encryption_key"], &["webhook_secrets"]),
            Provider::Generic => (&["generic", "webhook_secrets"], &[]),
        };
        for (key, is_given) in given {
            let is_needed = needed.contains(&key);
            ensure!(is_given || !is_needed, "{} needs {key}", self.provider);
            ensure!(!is_given || is_needed || optional.contains(&key), "{} does not support {key}", self.provider);
        }
        let lacks_wallet = self.provider == Provider::Monnify && self.payouts && self.wallet.is_none();
        ensure!(!lacks_wallet, "monnify needs wallet for payouts");
        ensure!(!self.unsigned_callbacks || mode == Mode::Test, "unsigned_callbacks is for test mode only");
        ensure!(self.reference_prefix.as_deref() != Some(""), "reference_prefix is empty: leave it out instead");
        if let Some(url) = &self.api_url {
            let safe = url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url));
            ensure!(safe, "api_url must be https, or http on loopback");
            let bare = url.as_str().trim_end_matches('/') == url.origin().ascii_serialization();
            ensure!(bare, "api_url takes only a scheme, host and port");
        }
        let mut limits = self.payout_limits.values().flat_map(|limits| [limits.each, limits.daily]).flatten();
        ensure!(limits.all(|limit| limit > 0), "payout_limits must be positive");
        self.settlement.validate()?;
        self.generic.as_ref().map_or(Ok(()), Generic::validate).context("generic")
    }
}

/// An account, with where it stands in the configuration.
#[derive(Clone, Debug)]
pub struct Account {
    pub merchant: String,
    pub name: String,
    pub mode: Mode,
    pub settings: AccountSettings,
}

impl Account {
    pub fn provider_name(&self) -> &str {
        self.settings.provider_name()
    }

    /// Whether a reference could be ours, where another shop shares the account.
    pub fn owns(&self, reference: &str) -> bool {
        reference.starts_with(self.settings.reference_prefix.as_deref().unwrap_or_default())
    }

    pub fn api_key(&self) -> anyhow::Result<SecretString> {
        self.credential("api_key", self.settings.api_key.as_ref().map(SecretSource::read))
    }

    pub fn api_user(&self) -> anyhow::Result<SecretString> {
        self.credential("api_user", self.settings.api_user.as_ref().map(Setting::read))
    }

    pub fn encryption_key(&self) -> anyhow::Result<SecretString> {
        self.credential("encryption_key", self.settings.encryption_key.as_ref().map(SecretSource::read))
    }

    pub fn webhook_secrets(&self) -> anyhow::Result<Vec<SecretString>> {
        let sources = self.settings.webhook_secrets.iter();
        sources.map(|source| self.credential("webhook_secrets", Some(source.read()))).collect()
    }

    /// Where one of this account's keys stands in the file, for messages.
    pub fn path(&self, key: &str) -> String {
        format!("merchants.{}.accounts.{}.{key}", self.merchant, self.name)
    }

    fn credential(&self, key: &str, read: Option<anyhow::Result<SecretString>>) -> anyhow::Result<SecretString> {
        let secret = read.context("is missing").flatten().with_context(|| self.path(key))?;
        if let Some(marked) = self.settings.provider.mode_of_key(secret.expose_secret()) {
            ensure!(
                marked == self.mode,
                "{} is a {marked} key, but the merchant's mode is {}",
                self.path(key),
                self.mode
            );
        }
        Ok(secret)
    }
}
