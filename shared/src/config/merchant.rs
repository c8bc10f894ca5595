//! One merchant: its accounts, where its orders go, and who may call the API.

use std::{collections::BTreeMap, num::NonZeroUsize};

use anyhow::{Context, ensure};
use jiff::tz::TimeZone;
use serde::Deserialize;
use url::Url;

use super::{AccountSettings, SecretSource, check_label};
use crate::{provider::Mode, words};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Merchant {
    pub mode: Mode,
    /// For times that people read, and for where a report's day begins.
    #[serde(default = "lagos", with = "jiff::fmt::serde::tz::required")]
    pub time_zone: TimeZone,
    #[serde(default)]
    pub accounts: BTreeMap<String, AccountSettings>,
    #[serde(default)]
    pub destinations: BTreeMap<String, Destination>,
    #[serde(default)]
    pub keys: BTreeMap<String, ApiKey>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    pub url: Url,
    pub secret: SecretSource,
    /// Also signs each delivery, during a rotation.
    pub previous_secret: Option<SecretSource>,
    /// Whether a repeat of a key is harmless there. It has no default, because a wrong guess ships twice.
    pub idempotent: bool,
    /// Calls at once, per process.
    #[serde(default = "default_concurrency")]
    pub concurrency: NonZeroUsize,
    #[serde(default)]
    pub notify: Vec<Topic>,
    /// PEM certificates of the private authority that vouches for it, in place of the system's.
    pub ca_file: Option<std::path::PathBuf>,
}

/// The IANA name of a merchant's zone, for people and for the database.
pub fn zone_name(zone: &TimeZone) -> &str {
    zone.iana_name().expect("the configuration takes only zones that have names")
}

fn lagos() -> TimeZone {
    TimeZone::get("Africa/Lagos").expect("the time zone database is built in")
}

fn default_concurrency() -> NonZeroUsize {
    const { NonZeroUsize::new(32).unwrap() }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApiKey {
    pub secret: SecretSource,
    pub scopes: Vec<Scope>,
}

words! {
    pub enum Scope { Read, Orders, Refunds, Payouts, Triage }
}

words! {
    /// What a destination can ask to be told.
    pub enum Topic {
        OrderPaid = "order.paid",
        OrderRefunded = "order.refunded",
        RefundSucceeded = "refund.succeeded",
        RefundFailed = "refund.failed",
        DisputeOpened = "dispute.opened",
        DisputeWon = "dispute.won",
        DisputeLost = "dispute.lost",
        PayoutSucceeded = "payout.succeeded",
        PayoutFailed = "payout.failed",
        PayoutReversed = "payout.reversed",
        ExceptionOpened = "exception.opened",
    }
}

impl Merchant {
    pub(super) fn validate(&self) -> anyhow::Result<()> {
        ensure!(
            self.time_zone.iana_name().is_some(),
            "time_zone must be the name of a zone, such as Africa/Lagos or UTC, and not an offset or a rule"
        );
        for name in self.accounts.keys().chain(self.destinations.keys()).chain(self.keys.keys()) {
            check_label(name)?;
        }
        for (name, account) in &self.accounts {
            account.validate(self.mode).with_context(|| format!("accounts.{name}"))?;
        }
        for (name, destination) in &self.destinations {
            ensure!(
                matches!(destination.url.scheme(), "http" | "https"),
                "destinations.{name}.url must be http or https"
            );
        }
        for (name, key) in &self.keys {
            ensure!(!key.scopes.is_empty(), "keys.{name}.scopes is empty");
        }
        Ok(())
    }
}
