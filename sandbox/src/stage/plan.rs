//! Describes a stage: its merchants, its processes, and settings beyond those that a stage writes by itself.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;

use super::{Layout, Role};
use crate::providers::{Mode, Provider, Signing};

#[derive(Clone, Debug)]
pub struct Plan {
    pub layout: Layout,
    /// Of every merchant.
    pub mode: Mode,
    /// By merchant, then by name.
    pub(super) accounts: BTreeMap<String, BTreeMap<String, AccountPlan>>,
    pub(super) settings: Vec<(String, Value)>,
}

/// A simulated account to start.
#[derive(Clone, Copy, Debug)]
pub struct AccountPlan {
    pub provider: Provider,
    pub signing: Signing,
    /// 0 takes any.
    pub port: u16,
}

impl From<Provider> for AccountPlan {
    fn from(provider: Provider) -> Self {
        Self { provider, signing: Signing::Usual, port: 0 }
    }
}

impl Plan {
    /// One process per role of the `paidonce` program at `binary`, in live mode, with production's timing.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        Self { layout: Layout::new(binary), mode: Mode::Live, accounts: BTreeMap::new(), settings: Vec::new() }
    }

    /// Gives a merchant, new or not, an account at each provider, named after it.
    pub fn merchant(self, merchant: &str, providers: &[Provider]) -> Self {
        providers.iter().fold(self, |plan, provider| plan.account(merchant, &provider.to_string(), *provider))
    }

    /// Gives a merchant, new or not, an account with a name of its own.
    pub fn account(mut self, merchant: &str, name: &str, account: impl Into<AccountPlan>) -> Self {
        self.accounts.entry(merchant.to_owned()).or_default().insert(name.to_owned(), account.into());
        self
    }

    /// Sets a key of the configuration file, such as `timing.delivery_timeout`. The last value for a key wins.
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.settings.push((key.to_owned(), value.into()));
        self
    }

    /// Sets a variable for every process and command.
    pub fn env(mut self, variable: &str, value: &str) -> Self {
        self.layout.environment.insert(variable.to_owned(), value.to_owned());
        self
    }

    pub fn processes(mut self, role: Role, count: usize) -> Self {
        self.layout.processes.insert(role, count);
        self
    }

    /// Gives each process its own proxies to the two servers.
    pub fn proxied(mut self) -> Self {
        self.layout.proxied = true;
        self
    }
}
