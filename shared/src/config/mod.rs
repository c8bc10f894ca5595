//! The configuration file: whose money it is. Where it runs comes from the environment.

mod account;
mod generic;
mod merchant;
mod secret;
mod settlement;
mod timing;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use serde::Deserialize;
use url::{Host, Url};

pub use self::{
    account::{Account, AccountSettings, PayoutLimits, Velvpay},
    generic::{Generic, GenericCurrency, GenericSignature, GenericUnit, HmacAlgorithm, SignatureEncoding},
    merchant::{ApiKey, Destination, Merchant, Scope, Topic, zone_name},
    secret::{SecretSource, Setting},
    settlement::{Column, DateOrder, DecimalMark, SettlementSettings},
    timing::{Ladder, Timing},
};
use crate::provider::Mode;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub merchants: BTreeMap<String, Merchant>,
    #[serde(default)]
    pub timing: Timing,
}

impl Config {
    /// Reads the file that `PAIDONCE_CONFIG` names.
    pub fn from_env() -> anyhow::Result<Self> {
        Self::read(&std::env::var_os("PAIDONCE_CONFIG").map_or("paidonce.toml".into(), PathBuf::from))
    }

    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read {}; PAIDONCE_CONFIG names the configuration file", path.display()))?;
        Self::parse(&text).with_context(|| path.display().to_string())
    }

    pub fn parse(text: &str) -> anyhow::Result<Self> {
        // The parser's own report quotes the line, which may hold a pasted secret.
        let located = |error: &toml::de::Error| {
            let before = &text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))];
            format!("{} (line {})", error.message().trim(), before.matches('\n').count() + 1)
        };
        let document = toml::Deserializer::parse(text).map_err(|error| anyhow!(located(&error)))?;
        let config: Self = serde_path_to_error::deserialize(document)
            .map_err(|error| anyhow!("{}: {}", error.path(), located(error.inner())))?;
        config.validate()?;
        Ok(config)
    }

    pub fn accounts(&self) -> impl Iterator<Item = Account> {
        self.merchants.iter().flat_map(|(merchant_name, merchant)| {
            merchant.accounts.iter().map(|(name, settings)| Account {
                merchant: merchant_name.clone(),
                name: name.clone(),
                mode: merchant.mode,
                settings: settings.clone(),
            })
        })
    }

    /// The destinations that asked to be told of a topic.
    pub fn subscribers(&self, merchant: &str, topic: Topic) -> impl Iterator<Item = &str> {
        let destinations = self.merchants.get(merchant).into_iter().flat_map(|merchant| &merchant.destinations);
        destinations.filter(move |(_, destination)| destination.notify.contains(&topic)).map(|(name, _)| name.as_str())
    }

    /// Today's name for the account that a record was stored under. A name is only a label:
    /// after a rename, it means the merchant's one account at that provider.
    pub fn current_account(&self, merchant: &str, account: &str, provider: &str) -> Option<&str> {
        let accounts = &self.merchants.get(merchant)?.accounts;
        let at_provider = accounts.iter().filter(|(_, settings)| settings.provider_name() == provider);
        let mut names = at_provider.map(|(name, _)| name.as_str());
        names.clone().find(|name| *name == account).or_else(|| names.next().filter(|_| names.next().is_none()))
    }

    /// Whether a record of its merchant's, stored under this name and provider, belongs to this account now.
    pub fn is_stored_as(&self, account: &Account, name: &str, provider: &str) -> bool {
        self.current_account(&account.merchant, name, provider) == Some(&account.name)
    }

    fn validate(&self) -> anyhow::Result<()> {
        ensure!(!self.merchants.is_empty(), "no merchant is configured");
        for (name, merchant) in &self.merchants {
            check_label(name).and_then(|()| merchant.validate()).with_context(|| format!("merchants.{name}"))?;
        }
        for account in self.accounts().filter(|account| account.mode == Mode::Live) {
            let window = account.settings.provider.resend_window();
            ensure!(
                self.timing.keep_events >= window,
                "timing.keep_events is shorter than the {} for which {} can send an event again",
                humantime::format_duration(window),
                account.provider_name(),
            );
        }
        self.timing.validate()
    }
}

/// Labels appear in URLs, ledger accounts and metrics, so they are kept plain.
pub fn check_label(label: &str) -> anyhow::Result<()> {
    let plain = label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    ensure!(plain && (1..=64).contains(&label.len()), "the name {label:?} must be 1 to 64 letters, digits, - or _");
    Ok(())
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAYSTACK: &str = "[merchants.acme]\nmode = 'live'\n[merchants.acme.accounts.main]\nprovider = 'paystack'\n";

    fn refusal(rest: &str) -> String {
        format!("{:#}", Config::parse(&format!("{PAYSTACK}{rest}")).unwrap_err())
    }

    #[test]
    fn a_refusal_names_its_cause() {
        let key = "api_key = { env = 'KEY' }\n";
        for (rest, cause) in [
            (String::new(), "accounts.main: paystack needs api_key"),
            (format!("{key}payout = true"), "unknown field `payout`"),
            (format!("{key}wallet = '1'"), "paystack does not support wallet"),
            (format!("{key}api_url = 'http://api.example'"), "api_url must be https"),
            (format!("{key}api_url = 'https://api.example/v1'"), "only a scheme, host and port"),
            (format!("{key}[timing]\nkeep_events = '1d'"), "keep_events is shorter than the 3days"),
            (format!("{key}[timing]\nprovider_timeout = '0s'"), "timing.provider_timeout: must be between"),
            (
                format!("{key}[merchants.acme.destinations.w]\nurl = 'https://w.example'\nsecret.env = 'W'"),
                "`idempotent`",
            ),
        ] {
            assert!(refusal(&rest).contains(cause), "{}", refusal(&rest));
        }
    }

    #[test]
    fn a_time_zone_must_have_a_name() {
        let read = |zone| Config::parse(&format!("[merchants.acme]\nmode = 'live'\ntime_zone = '{zone}'"));
        for zone in ["UTC", "Asia/Kolkata", "Etc/GMT-1"] {
            assert_eq!(zone_name(&read(zone).unwrap().merchants["acme"].time_zone), zone);
        }
        for zone in ["+01:00", "EST5EDT,M3.2.0,M11.1.0"] {
            let refusal = format!("{:#}", read(zone).unwrap_err());
            assert!(refusal.contains("merchants.acme: time_zone must be the name of a zone"), "{refusal}");
        }
    }

    #[test]
    fn a_secret_written_inline_is_not_repeated() {
        for line in ["api_key = 'sk_live_pasted'", "api_key = sk_live_pasted", "webhook_secrets = 'sk_live_pasted'"] {
            let message = refusal(line);
            assert!(message.contains("line 5") && !message.contains("pasted"), "{message}");
        }
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let text = format!("\u{feff}{PAYSTACK}api_key = {{ env = 'KEY' }}\n").replace('\n', "\r\n");
        assert_eq!(Config::parse(&text).unwrap().accounts().count(), 1);
    }

    #[test]
    fn secrets_are_trimmed_and_must_suit_the_mode() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let config = Config::parse(&format!("{PAYSTACK}api_key = {{ file = {:?} }}", file.path())).unwrap();
        let read = |text: &str| {
            std::fs::write(&file, text).unwrap();
            let key = config.accounts().next().unwrap().api_key().map_err(|error| format!("{error:#}"))?;
            Ok::<_, String>(secrecy::ExposeSecret::expose_secret(&key).to_owned())
        };
        assert_eq!(read(" sk_live_1\r\n").unwrap(), "sk_live_1");
        assert!(read("\n").unwrap_err().contains("is blank"));
        assert!(read("sk_test_1").unwrap_err().contains("is a test key"));
    }
}
