//! The handle on one simulated account: its server, its settings, its callbacks and its faults.

use std::fmt::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Bytes;
use reqwest::StatusCode;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::book::Change;
use super::callbacks::Sender;
use super::dialects::{self, Desk, Dialect, Keys, Setting};
use super::faults::Faults;
use super::*;

/// Cheap to clone. The server stops when the last clone is dropped.
#[derive(Clone)]
pub struct Account {
    pub(super) inner: Arc<Inner>,
    /// Absent in the server's own clones, which must not keep it running.
    _running: Option<Arc<DropGuard>>,
}

pub(super) struct Inner {
    pub provider: Provider,
    pub dialect: &'static dyn Dialect,
    keys: Arc<Keys>,
    port: u16,
    state: Mutex<State>,
    sender: Sender,
    background: TaskTracker,
    stopped: CancellationToken,
}

pub(super) struct State {
    pub desk: Desk,
    pub faults: Faults,
    callback_url: Option<String>,
    sends_automatically: bool,
    completes_after: Option<Duration>,
}

impl Account {
    pub async fn start(provider: Provider, mode: Mode) -> anyhow::Result<Self> {
        Self::start_with(provider, mode, Signing::Usual, 0).await
    }

    /// Listens on that loopback port, or on any when it is 0.
    pub async fn start_with(provider: Provider, mode: Mode, signing: Signing, port: u16) -> anyhow::Result<Self> {
        let listener = TcpListener::bind(("127.0.0.1", port))
            .await
            .with_context(|| format!("the simulated {provider} cannot listen on port {port}"))?;
        let address = listener.local_addr()?;
        let dialect = dialects::of(provider);
        let keys = Arc::new(dialect.keys(mode, signing));
        let state = State {
            desk: Desk::new(Book::new(dialect, mode), keys.clone(), format!("http://{address}")),
            faults: Faults::new(),
            callback_url: None,
            sends_automatically: false,
            completes_after: None,
        };
        let stopped = CancellationToken::new();
        let inner = Arc::new(Inner {
            provider,
            dialect,
            keys,
            port: address.port(),
            state: Mutex::new(state),
            sender: Sender::new()?,
            background: TaskTracker::new(),
            stopped: stopped.clone(),
        });
        let router = server::router(Self { inner: inner.clone(), _running: None });
        tokio::spawn(
            axum::serve(listener, router).with_graceful_shutdown(stopped.clone().cancelled_owned()).into_future(),
        );
        Ok(Self { inner, _running: Some(Arc::new(stopped.drop_guard())) })
    }

    pub fn provider(&self) -> Provider {
        self.inner.provider
    }

    pub fn supports(&self) -> Supports {
        self.inner.dialect.supports()
    }

    /// Scheme, host and port of the API, the pay page and the control API.
    pub fn url(&self) -> String {
        self.state().desk.origin.clone()
    }

    /// The lines that go under `[merchants.M.accounts.A]`. Keys such as `payouts` may be added before or after them.
    pub fn toml(&self) -> String {
        let mut lines = format!("provider = \"{}\"\n", self.provider());
        if self.supports().api {
            _ = writeln!(lines, "api_url = \"{}\"", self.url());
        }
        for (key, setting) in self.inner.dialect.settings(&self.inner.keys) {
            let variable = self.variable(key);
            _ = match setting {
                Setting::Secret(_) => writeln!(lines, "{key} = {{ env = \"{variable}\" }}"),
                Setting::SecretList(_) => writeln!(lines, "{key} = [{{ env = \"{variable}\" }}]"),
                Setting::Toml(value) => writeln!(lines, "{key} = {value}"),
            };
        }
        lines
    }

    /// The variables that [`Self::toml`] names, with the account's secrets. No two running accounts share a name.
    pub fn env(&self) -> Vec<(String, String)> {
        let secret = |(key, setting)| match setting {
            Setting::Secret(secret) | Setting::SecretList(secret) => Some((self.variable(key), secret)),
            Setting::Toml(_) => None,
        };
        self.inner.dialect.settings(&self.inner.keys).into_iter().filter_map(secret).collect()
    }

    fn variable(&self, key: &str) -> String {
        format!("SANDBOX_{}_{}_{key}", self.provider(), self.inner.port).to_uppercase()
    }

    /// From now on the API refuses the keys in [`Self::env`], as after a rotation that the merchant missed.
    pub fn revoke_keys(&self) {
        let keys = &self.inner.keys;
        let mut state = self.state();
        state.desk.keys = Arc::new(self.inner.dialect.keys(keys.mode, keys.signing));
        state.desk.forget();
    }

    /// Forgets what a provider keeps only for a while: login tokens, idempotency keys and recent transfers.
    /// Checkouts expire.
    pub fn let_a_day_pass(&self) {
        let desk = &mut self.state().desk;
        desk.forget();
        for checkout in desk.book.payments.values_mut().filter_map(|payment| payment.checkout.as_mut()) {
            checkout.expired = true;
        }
    }

    /// Reads the record of what really happened.
    pub fn read<T>(&self, read: impl FnOnce(&Book) -> T) -> T {
        read(&self.state().desk.book)
    }

    /// Every record under a reference, oldest first, unpaid checkouts included.
    pub fn payments_for(&self, reference: &str) -> Vec<Payment> {
        self.read(|book| book.payments_for(reference).cloned().collect())
    }

    pub fn refunds(&self) -> Vec<Refund> {
        self.read(|book| book.refunds.values().cloned().collect())
    }

    pub fn transfers(&self) -> Vec<Transfer> {
        self.read(|book| book.transfers.values().cloned().collect())
    }

    /// How many such requests have arrived, whether or not they were carried out.
    pub fn calls(&self, call: Call) -> usize {
        self.read(|book| book.calls.get(&call).copied().unwrap_or_default())
    }

    pub fn set_callback_url(&self, url: impl Into<String>) {
        self.state().callback_url = Some(url.into());
    }

    /// From now on every callback is sent as it arises, and retried until it is answered 200.
    pub fn send_automatically(&self, url: impl Into<String>) {
        self.set_callback_url(url);
        self.state().sends_automatically = true;
    }

    /// From now on each new transfer and refund succeeds by itself after this long, unless it has ended by then.
    pub fn complete_automatically(&self, after: Duration) {
        self.state().completes_after = Some(after);
    }

    /// Callbacks not yet acknowledged or given up, and transfers and refunds about to complete by themselves.
    pub fn work_in_progress(&self) -> usize {
        self.inner.background.len()
    }

    /// Any body, authenticated as this account's.
    pub fn callback(&self, body: impl Into<Bytes>) -> Callback {
        Callback::new(body, self.inner.dialect, self.inner.keys.clone())
    }

    /// Sends once to the callback URL.
    pub async fn send(&self, callback: &Callback) -> anyhow::Result<StatusCode> {
        let url = self.state().callback_url.clone().context("the account has no callback URL")?;
        Ok(self.inner.sender.send(callback, &url).await?)
    }

    /// Sends an event's callbacks once each, in order, and fails unless all are answered 200.
    pub async fn deliver(&self, event: &Event) -> anyhow::Result<()> {
        for callback in &event.callbacks {
            let status = self.send(callback).await?;
            ensure!(status == StatusCode::OK, "a {} callback was answered {status}", self.provider());
        }
        Ok(())
    }

    /// `None` for the call means every call.
    pub fn inject(&self, call: impl Into<Option<Call>>, fault: Fault, times: Times) {
        self.state().faults.on_calls.push((call.into(), fault, times));
    }

    pub fn inject_into_callbacks(&self, fault: CallbackFault, times: Times) {
        self.state().faults.on_callbacks.push((fault, times));
    }

    /// Keeps the next such request waiting.
    pub fn hold(&self, call: Call, moment: Moment) -> Hold {
        self.state().faults.hold(call, moment)
    }

    pub fn seed_faults(&self, seed: u64) {
        self.state().faults.dice.seed(seed);
    }

    pub fn clear_faults(&self) {
        let faults = &mut self.state().faults;
        faults.on_calls.clear();
        faults.on_callbacks.clear();
    }

    /// How many injected faults have really struck.
    pub fn faults_struck(&self) -> usize {
        self.state().faults.struck
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        // A test that panics while reading must not hide its message behind the server's panics.
        self.inner.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The one way in which the book changes: whatever changed is announced before anything else can.
    pub(super) fn change<T>(&self, act: impl FnOnce(&mut Desk) -> T) -> (T, Vec<Callback>) {
        let mut state = self.state();
        let outcome = act(&mut state.desk);
        let mut callbacks = Vec::new();
        for change in std::mem::take(&mut state.desk.book.unannounced) {
            let bodies = self.inner.dialect.announce(&state.desk, change);
            callbacks.extend(bodies.iter().map(|body| self.callback(body.to_string())));
            if let Some(wait) = state.completes_after {
                self.complete_later(&state.desk.book, change, wait);
            }
        }
        if let Some(url) = state.callback_url.clone().filter(|_| state.sends_automatically) {
            for callback in callbacks.iter().cloned() {
                let (inner, url, fault) = (self.inner.clone(), url.clone(), state.faults.for_callback());
                self.in_background(async move { inner.sender.announce(callback, url, fault).await });
            }
        }
        (outcome, callbacks)
    }

    fn complete_later(&self, book: &Book, change: Change, wait: Duration) {
        let (id, complete): (Id, fn(&Self, Id) -> _) = match change {
            Change::Refund(id) if book.refunds[&id].status == RefundStatus::Pending => (id, Self::complete_refund),
            Change::Transfer(id) if book.transfers[&id].status == TransferStatus::Pending => {
                (id, Self::complete_transfer)
            }
            _ => return,
        };
        let account = Self { inner: self.inner.clone(), _running: None };
        self.in_background(async move {
            tokio::time::sleep(wait).await;
            // A refusal means that somebody ended it first.
            _ = complete(&account, id);
        });
    }

    fn in_background(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.inner.background.spawn(self.inner.stopped.clone().run_until_cancelled_owned(work));
    }
}
