//! A whole installation to try things on: Paidonce's processes, simulated providers, shops and warehouses.
//!
//! It drives the product only from outside, and can reach only the private servers that it is given.
//!
//! ```no_run
//! # use paidonce_sandbox::{providers::{Pay, Provider}, servers::Servers, shop::parcel_order, stage::*};
//! # async fn example() -> anyhow::Result<()> {
//! let servers = Servers::temporary().await?;
//! let plan = Plan::new("target/debug/paidonce").merchant("acme", &[Provider::Paystack]).processes(Role::Worker, 2);
//! let stage = Stage::start(&servers, plan).await?;
//!
//! let acme = stage.merchant("acme");
//! acme.shop.open("o-1", &parcel_order(2_500_000, "NGN", "warehouse"), "paystack").await?;
//! let paystack = acme.account("paystack");
//! paystack.deliver(&paystack.pay(Pay::new("o-1", 2_500_000, "NGN"))).await?;
//! stage.node(Role::Worker).restart().await?;
//! # Ok(())
//! # }
//! ```

mod deployment;
mod node;
mod plan;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

pub use self::deployment::{Deployment, Layout, Output};
pub use self::node::{Node, Proxies, Role};
pub use self::plan::{AccountPlan, Plan};
use crate::providers::{Account, Mode};
use crate::secrets;
use crate::servers::Servers;
use crate::shop::{Shop, Warehouse};

/// A [`Deployment`], whose methods it has, with the world around it. Dropping it ends all but the servers.
pub struct Stage {
    deployment: Deployment,
    merchants: Vec<Merchant>,
    config_file: PathBuf,
}

/// One merchant's world. Payouts are on wherever the provider has them.
pub struct Merchant {
    pub name: String,
    /// Uses the API key called `shop`, which has every scope.
    pub shop: Shop,
    /// Each sends its callbacks to the first ingest process, when told to send.
    pub accounts: BTreeMap<String, Account>,
    /// The destination `warehouse`, which honours idempotency keys.
    pub warehouse: Warehouse,
    /// The destination `courier`, which does not.
    pub courier: Warehouse,
}

impl Stage {
    /// Writes the configuration, migrates, and starts every process.
    pub async fn start(servers: &Servers, plan: Plan) -> Result<Self> {
        let stage = Self::prepare(servers, plan).await?;
        stage.start_all().await?;
        Ok(stage)
    }

    /// As [`Self::start`], but with every process still stopped.
    pub async fn prepare(servers: &Servers, plan: Plan) -> Result<Self> {
        let Plan { mut layout, mode, accounts, settings } = plan;
        let folder = layout.folder(servers)?;
        let (mut config, mut merchants) = (json!({}), Vec::new());
        for (name, accounts) in accounts {
            let merchant = Merchant::start(name, mode, accounts, &folder).await?;
            config["merchants"][&merchant.name] = merchant.describe(mode, &mut layout.environment)?;
            merchants.push(merchant);
        }
        for (key, value) in settings {
            *key.split('.').fold(&mut config, |table, name| &mut table[name]) = value;
        }
        let config_file = folder.join("paidonce.toml");
        write_config(&config_file, &config)?;

        let first = merchants.first().context("the plan has no merchant")?;
        layout.environment.insert("PAIDONCE_KEY".to_owned(), first.shop.key().to_owned());
        let deployment = Deployment::prepare(servers, &layout, &config_file).await?;
        for merchant in &mut merchants {
            merchant.shop = merchant.shop.at(&deployment.node(Role::Admin).url());
            for (name, account) in &merchant.accounts {
                account.set_callback_url(deployment.node(Role::Ingest).callback_url(&merchant.name, name));
            }
        }
        Ok(Self { deployment, merchants, config_file })
    }

    /// In order of name. Commands use the key of the first.
    pub fn merchants(&self) -> &[Merchant] {
        &self.merchants
    }

    /// # Panics
    /// If the plan has no such merchant.
    pub fn merchant(&self, name: &str) -> &Merchant {
        self.merchants.iter().find(|merchant| merchant.name == name).expect("the plan has this merchant")
    }

    /// Changes the configuration file. Commands see that at once, and each process at its next start.
    pub fn edit_config(&self, edit: impl FnOnce(&mut Value)) -> Result<()> {
        let mut config = toml::from_str(&std::fs::read_to_string(&self.config_file)?)?;
        edit(&mut config);
        write_config(&self.config_file, &config)
    }
}

impl Deref for Stage {
    type Target = Deployment;

    fn deref(&self) -> &Deployment {
        &self.deployment
    }
}

impl Merchant {
    async fn start(name: String, mode: Mode, plans: BTreeMap<String, AccountPlan>, folder: &Path) -> Result<Self> {
        let mut accounts = BTreeMap::new();
        for (name, AccountPlan { provider, signing, port }) in plans {
            accounts.insert(name, Account::start_with(provider, mode, signing, port).await?);
        }
        // A stage that resumes its data keeps its secrets too, so a user's shop needs no new ones.
        let secret = |purpose: &str| secrets::kept(&folder.join(format!("{name}.{purpose}.secret")));
        Ok(Self {
            // Its address is known once the deployment has its ports.
            shop: Shop::new("", &secret("shop")?)?,
            warehouse: Warehouse::start(secret("warehouse")?, true).await?,
            courier: Warehouse::start(secret("courier")?, false).await?,
            accounts,
            name,
        })
    }

    /// This merchant's table of the configuration file. The secrets that it names are added to `environment`.
    fn describe(&self, mode: Mode, environment: &mut BTreeMap<String, String>) -> Result<Value> {
        let mut table = json!({"mode": mode});
        for (name, account) in &self.accounts {
            table["accounts"][name] = toml::from_str(&account.toml())?;
            table["accounts"][name]["payouts"] = account.supports().payouts.into();
            environment.extend(account.env());
        }
        let mut secret = |purpose: &str, value: String| {
            let variable = format!("SANDBOX_{}_{purpose}", self.name.replace('-', "_")).to_uppercase();
            environment.insert(variable.clone(), value);
            json!({"env": variable})
        };
        for (name, warehouse) in [("warehouse", &self.warehouse), ("courier", &self.courier)] {
            let (url, idempotent) = (warehouse.url(), warehouse.is_idempotent());
            table["destinations"][name] =
                json!({"url": url, "secret": secret(name, warehouse.secret()), "idempotent": idempotent});
        }
        let scopes = ["read", "orders", "refunds", "payouts", "triage"];
        table["keys"]["shop"] = json!({"secret": secret("shop", self.shop.key().to_owned()), "scopes": scopes});
        Ok(table)
    }

    /// # Panics
    /// If the plan has no such account.
    pub fn account(&self, name: &str) -> &Account {
        &self.accounts[name]
    }
}

fn write_config(file: &Path, config: &Value) -> Result<()> {
    secrets::write_private(file, &toml::to_string(config).context("the configuration cannot be written as TOML")?)
}
