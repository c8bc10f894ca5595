//! What a storm's actors share, and their two ways into Paidonce. Both behave as a patient caller behind a load
//! balancer does: any process may get the request, and it is repeated until one gives a definite answer.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use fastrand::Rng;
use futures_util::future::try_join_all;
use reqwest::Method;
use serde_json::Value;

use super::script::{chance, weighted};
use crate::drill::MERCHANT;
use crate::drill::journal::Journal;
use crate::providers::{Account, Callback, Event, Provider};
use crate::shop::{Answer, Shop};
use crate::stage::{Merchant, Node, Role, Stage};
use crate::wait::{PATIENCE, Patience};

/// How long a late callback may take, in milliseconds: enough for the next event, or a lookup, to overtake it.
const LATEST: u64 = 1500;

/// Counts by name.
#[derive(Default)]
pub struct Tally(RefCell<BTreeMap<&'static str, usize>>);

impl Tally {
    pub fn add(&self, what: &'static str, count: usize) {
        if count > 0 {
            *self.0.borrow_mut().entry(what).or_default() += count;
        }
    }

    pub fn counts(&self) -> BTreeMap<&'static str, usize> {
        self.0.borrow().clone()
    }
}

pub struct World<'a> {
    pub stage: &'a Stage,
    pub merchant: &'a Merchant,
    pub journal: RefCell<Journal>,
    /// Faults in processes, servers and connections that really struck.
    pub faults: Tally,
    /// Callbacks and answers that went astray.
    pub mishaps: Tally,
    /// What the shop, its operators and its accountant did.
    pub actions: Tally,
    pub payments_made: Cell<usize>,
    /// Callbacks to send once more at the very end, when their events have been pruned.
    pub echoes: RefCell<Vec<(Provider, Callback)>>,
    http: reqwest::Client,
    shops: Vec<Shop>,
    ingests: Vec<&'a Node>,
}

/// Whether Paidonce has another way to learn what a callback says.
#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    Recoverable,
    Final,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Plain,
    Lost,
    Late,
    Repeated,
    RepeatedAtOnce,
}

impl<'a> World<'a> {
    pub fn new(stage: &'a Stage) -> Result<Self> {
        let merchant = stage.merchant(MERCHANT);
        Ok(Self {
            stage,
            merchant,
            journal: RefCell::default(),
            faults: Tally::default(),
            mishaps: Tally::default(),
            actions: Tally::default(),
            payments_made: Cell::default(),
            echoes: RefCell::default(),
            http: crate::loopback::client()?,
            shops: stage.nodes_of(Role::Admin).map(|admin| merchant.shop.at(&admin.url())).collect(),
            ingests: stage.nodes_of(Role::Ingest).collect(),
        })
    }

    pub fn account(&self, provider: Provider) -> &'a Account {
        self.merchant.account(&provider.to_string())
    }

    /// Gives the first answer that is not a server's error.
    pub async fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Answer> {
        let once = async || {
            let answer = any(&self.shops).call(method.clone(), path, body).await?;
            ensure!(answer.status < 500, "it answered {}: {}", answer.status, answer.body);
            Ok(answer)
        };
        persist(once).await.with_context(|| format!("{method} {path}"))
    }

    /// As [`Self::call`], and fails unless that answer is a success.
    pub async fn ask(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value> {
        let Answer { status, body } = self.call(method.clone(), path, body).await?;
        ensure!(status < 300, "{method} {path} answered {status}: {body}");
        Ok(body)
    }

    pub async fn put(&self, path: &str, body: &Value) -> Result<()> {
        self.ask(Method::PUT, path, Some(body)).await.map(drop)
    }

    pub async fn list(&self, path: &str) -> Result<Vec<Value>> {
        persist(async || any(&self.shops).list(path).await).await
    }

    /// Sends a callback until it is answered 200, and then never again.
    pub async fn send(&self, provider: Provider, callback: &Callback) -> Result<()> {
        let once = async || {
            let url = any(&self.ingests).callback_url(MERCHANT, &provider.to_string());
            let status = callback.request(&self.http, &url).send().await?.status();
            (status == 200).ok_or_else(|| anyhow!("it was answered {status}"))
        };
        persist(once).await.with_context(|| format!("a {provider} callback"))
    }

    /// Sends an event's callbacks as a provider might: once, twice, late or never.
    pub async fn announce(&self, provider: Provider, event: Event, loss: Loss, dice: &mut Rng) -> Result<()> {
        let lost = if loss == Loss::Recoverable { 3 } else { 0 };
        let fates =
            [(82, Fate::Plain), (lost, Fate::Lost), (3, Fate::Late), (6, Fate::Repeated), (6, Fate::RepeatedAtOnce)];
        let (fate, delay) = (weighted(dice, &fates), Duration::from_millis(dice.u64(..LATEST)));
        if chance(dice, 2) {
            self.echoes.borrow_mut().extend(event.callbacks.iter().map(|callback| (provider, callback.clone())));
        }
        let (mishap, rounds, copies) = match fate {
            Fate::Plain => (None, 1, 1),
            Fate::Lost => (Some("callback never sent"), 0, 0),
            Fate::Late => (Some("callback sent late"), 1, 1),
            Fate::Repeated => (Some("callback repeated"), 2, 1),
            Fate::RepeatedAtOnce => (Some("callback repeated at once"), 1, 2),
        };
        mishap.inspect(|mishap| self.mishaps.add(mishap, event.callbacks.len()));
        if fate == Fate::Late {
            tokio::time::sleep(delay).await;
        }
        for _ in 0..rounds {
            let all = event.callbacks.iter().flat_map(|callback| std::iter::repeat_n(callback, copies));
            try_join_all(all.map(|callback| self.send(provider, callback))).await?;
        }
        Ok(())
    }
}

fn any<T>(choices: &[T]) -> &T {
    &choices[fastrand::usize(..choices.len())]
}

/// Tries until it works, and fails with the last error if no fault of a storm's could last so long.
pub async fn persist<T>(mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let mut patience = Patience::new(PATIENCE * 2);
    loop {
        match attempt().await {
            Err(_) if patience.pause().await => {}
            outcome => return outcome,
        }
    }
}
