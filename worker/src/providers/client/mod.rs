//! The one HTTP client of every adapter. It keeps to the account's rate limit and the caller's deadline,
//! follows no redirect, retries nothing, and says of each failure whether the provider may have acted.

mod call;
mod complaint;
mod pace;

use std::{error::Error, iter::successors, sync::LazyLock, time::Duration};

use anyhow::anyhow;
use paidonce_shared::{
    calls::retry_after,
    config::{Account, Timing, is_loopback},
    provider::Mode,
    telemetry::{
        metrics::{METRICS, Party},
        trace::{self, Span, SpanKind},
    },
};
use reqwest::{Response, StatusCode};
use rustls_platform_verifier::ConfigVerifierExt;
use secrecy::SecretString;
use tokio::time::Instant;
use url::Url;

use self::pace::Pace;
pub use self::{
    call::Call,
    complaint::{Complaint, Meaning},
};
use super::{
    CallError,
    json::{Object, Read},
};
use crate::observation::Unreadable;

/// Many times a page of a hundred rows.
const MAX_ANSWER_BYTES: usize = 8 << 20;
/// Stops a list that never ends.
const MAX_PAGES: usize = 100;
/// Well under the default timeout, so that a host that is down reads as "not sent" rather than "unclear".
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// For a 429 that does not say how long to wait.
const DEFAULT_PAUSE: Duration = Duration::from_secs(1);
/// One mistaken header must not stop an account for days.
const LONGEST_PAUSE: Duration = Duration::from_mins(15);
/// Money is not sent with less time left than this, or than a quarter of the timeout: the answer would be lost.
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);

/// What the client must know of a provider.
pub struct Dialect {
    pub live: Service,
    pub test: Service,
    /// Recognises the provider's own error answers. Anything else with a bad status is unclear.
    pub complaint: fn(StatusCode, &Object) -> Option<(Complaint, Meaning)>,
}

/// The defaults of `api_url` and `requests_per_second`.
#[derive(Clone, Copy)]
pub struct Service {
    pub url: &'static str,
    pub requests_per_minute: u32,
}

/// How a list goes on: the name of its query parameter, and that parameter's next value.
#[derive(Clone, Copy)]
pub struct Paging {
    pub parameter: &'static str,
    pub next: fn(&Object) -> Read<Option<String>>,
}

pub struct Client {
    dialect: &'static Dialect,
    base: Url,
    connections: &'static Connections,
    timeout: Duration,
    pace: Pace,
    key: Option<SecretString>,
    labels: Party,
}

struct Connections {
    kept: reqwest::Client,
    /// A failure on a reused connection cannot be told from a lost answer, so money never goes on one.
    fresh: reqwest::Client,
}

/// Through the environment's proxy, and direct. All accounts share them, so the TLS roots load once.
static CONNECTIONS: LazyLock<anyhow::Result<[Connections; 2]>> = LazyLock::new(|| {
    let tls = rustls::ClientConfig::with_platform_verifier()?;
    let connections = |direct: bool| {
        let builder = || {
            let builder = reqwest::Client::builder()
                .tls_backend_preconfigured(tls.clone())
                .user_agent(concat!("paidonce/", env!("CARGO_PKG_VERSION")))
                .redirect(reqwest::redirect::Policy::none())
                .retry(reqwest::retry::never())
                .connect_timeout(CONNECT_TIMEOUT);
            if direct { builder.no_proxy() } else { builder }
        };
        anyhow::Ok(Connections { kept: builder().build()?, fresh: builder().pool_max_idle_per_host(0).build()? })
    };
    Ok([connections(false)?, connections(true)?])
});

impl Client {
    pub fn new(dialect: &'static Dialect, account: &Account, timing: &Timing) -> anyhow::Result<Self> {
        let service = match account.mode {
            Mode::Live => dialect.live,
            Mode::Test => dialect.test,
        };
        let base = account.settings.api_url.clone().map_or_else(|| service.url.parse(), Ok)?;
        let [proxied, direct] = CONNECTIONS.as_ref().map_err(|error| anyhow!("cannot set up HTTPS: {error:#}"))?;
        let interval = match account.settings.requests_per_second {
            Some(rate) => Duration::from_secs(1) / rate.get(),
            None => Duration::from_mins(1) / service.requests_per_minute,
        };
        let connections = if is_loopback(&base) { direct } else { proxied };
        let labels = Party::account(&account.merchant, &account.name);
        Ok(Self {
            dialect,
            base,
            connections,
            timeout: timing.provider_timeout,
            pace: Pace::new(interval),
            key: None,
            labels,
        })
    }

    /// Sends this key with every call, as a bearer token.
    pub fn bearing(self, key: SecretString) -> Self {
        Self { key: Some(key), ..self }
    }

    /// The body of a successful answer.
    pub async fn send(&self, call: Call, deadline: Instant) -> Result<Vec<u8>, CallError> {
        self.exchange(call, deadline).await?.map_err(CallError::Refused)
    }

    /// As [`Self::send`], but `None` when the provider says that there is no such thing.
    pub async fn find(&self, call: Call, deadline: Instant) -> Result<Option<Vec<u8>>, CallError> {
        Ok(self.exchange(call, deadline).await?.ok())
    }

    /// Every page of a list, or an error.
    pub async fn all_pages(&self, call: Call, paging: Paging, deadline: Instant) -> Result<Vec<Vec<u8>>, CallError> {
        let (mut pages, mut cursor) = (Vec::new(), None::<String>);
        while pages.len() < MAX_PAGES {
            let page = self.send(call.clone().page(paging.parameter, cursor.as_deref()), deadline).await?;
            cursor = (paging.next)(&Object::parse(&page)?)?;
            pages.push(page);
            if cursor.is_none() {
                return Ok(pages);
            }
        }
        Err(CallError::Unclear(format!("the provider's list goes on past {MAX_PAGES} pages")))
    }

    /// The inner error is the provider's way of saying "not found".
    async fn exchange(&self, call: Call, deadline: Instant) -> Result<Result<Vec<u8>, String>, CallError> {
        let call = self.key.iter().fold(call, Call::bearer);
        let time_allowed = self.wait_for_turn(&call, deadline).await?;
        let observed = async {
            let began = Instant::now();
            let answer = self.request(call, time_allowed).await;
            let labels = self.labels.with_outcome(outcome(&answer));
            METRICS.provider_duration.record(began.elapsed().as_secs_f64(), &labels);
            trace::note(|| labels);
            if answer.is_err() {
                // Not the error's text, which is partly the provider's.
                trace::fail(|| outcome(&answer).into());
            }
            answer
        };
        Span::start("provider request", SpanKind::Client).around(observed).await
    }

    async fn request(&self, call: Call, time_allowed: Duration) -> Result<Result<Vec<u8>, String>, CallError> {
        let http = if call.moves_money { &self.connections.fresh } else { &self.connections.kept };
        let response = call.prepare(http, &self.base).timeout(time_allowed).send().await.map_err(transport_failure)?;
        let status = response.status();
        let asked_pause =
            retry_after(response.headers()).filter(|_| !status.is_success()).map(|pause| pause.min(LONGEST_PAUSE));
        if status == StatusCode::TOO_MANY_REQUESTS {
            let pause = asked_pause.unwrap_or(DEFAULT_PAUSE);
            self.pace.pause(pause);
            return Err(not_sent("the provider asked us to slow down (HTTP 429)", Some(pause)));
        }
        self.pace.pause(asked_pause.unwrap_or_default());
        let body = read_capped(response).await?;

        let answer = Object::parse(&body);
        let complaint = answer.as_ref().ok().and_then(|answer| (self.dialect.complaint)(status, answer));
        let mut text = format!("HTTP {}", status.as_u16());
        if let Some((complaint, _)) = &complaint {
            text = format!("{} ({text})", complaint.summary(&call.personal)).trim_start().into();
        }
        let unclear = || CallError::Unclear(format!("the provider answered: {text}"));
        // A conflict or a timeout can be about an earlier request that is still running.
        let is_definite = status.is_success() || (status.is_client_error() && !matches!(status.as_u16(), 408 | 409));
        Err(match complaint.map(|(_, meaning)| meaning) {
            // A maintenance page or a proxy's can come with a 200 too.
            None if status.is_success() => match answer {
                Ok(_) => return Ok(Ok(body)),
                Err(fault) => fault.into(),
            },
            _ if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => CallError::BadKey(text),
            None => unclear(),
            Some(_) if !is_definite => unclear(),
            Some(Meaning::Vague) if call.moves_money => unclear(),
            Some(Meaning::Vague | Meaning::Refusal) => CallError::Refused(text),
            Some(Meaning::NotFound) => return Ok(Err(text)),
            Some(Meaning::Duplicate) => CallError::Duplicate,
            Some(Meaning::BadKey) => CallError::BadKey(text),
            Some(Meaning::Later(wait)) => not_sent(format!("the provider asked us to wait: {text}"), Some(wait)),
        })
    }

    /// Spends at most half of the time left on waiting, and returns the time that the request may take.
    async fn wait_for_turn(&self, call: &Call, deadline: Instant) -> Result<Duration, CallError> {
        let time_left = || deadline.duration_since(Instant::now());
        let turn = self.pace.turn(deadline - time_left() / 2).await;
        turn.map_err(|wait| not_sent("the account's rate limit leaves no turn in time", Some(wait)))?;
        let needed = if call.moves_money { TIME_TO_ANSWER.min(self.timeout / 4) } else { Duration::ZERO };
        (time_left() > needed).ok_or_else(|| not_sent("there was no time left to call the provider", None))?;
        Ok(time_left().min(self.timeout))
    }
}

fn outcome<T>(answer: &Result<T, CallError>) -> &'static str {
    match answer {
        Ok(_) => "answered",
        Err(CallError::Refused(_) | CallError::Duplicate | CallError::Unsupported) => "refused",
        Err(CallError::BadKey(_)) => "bad_key",
        Err(CallError::NotSent { .. }) => "not_sent",
        Err(CallError::Unclear(_)) => "unclear",
    }
}

pub fn not_sent(cause: impl Into<String>, retry_after: Option<Duration>) -> CallError {
    CallError::NotSent { cause: cause.into(), retry_after }
}

/// For a step before the request that moves money. However it failed, no money moved.
pub fn before_sending(step: &str, error: CallError) -> CallError {
    match error {
        CallError::Unclear(_) | CallError::Duplicate => not_sent(format!("{step} failed: {error}"), None),
        CallError::NotSent { .. } | CallError::BadKey(_) | CallError::Refused(_) | CallError::Unsupported => error,
    }
}

impl From<Unreadable> for CallError {
    fn from(fault: Unreadable) -> Self {
        Self::Unclear(format!("the provider's answer cannot be read: {fault}"))
    }
}

/// The error's own text holds the URL, so only its root cause is kept.
fn transport_failure(error: reqwest::Error) -> CallError {
    let cause = successors(error.source(), |&cause| cause.source()).last().map_or_default(ToString::to_string);
    if error.is_builder() {
        CallError::Refused(format!("the request cannot be written: {cause}"))
    } else if error.is_connect() {
        not_sent(format!("cannot connect to the provider: {cause}"), None)
    } else if error.is_timeout() {
        CallError::Unclear("the provider did not answer in time".into())
    } else {
        CallError::Unclear(format!("the connection to the provider broke: {cause}"))
    }
}

async fn read_capped(mut response: Response) -> Result<Vec<u8>, CallError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(transport_failure)? {
        if body.len() + chunk.len() > MAX_ANSWER_BYTES {
            return Err(CallError::Unclear(format!("the provider's answer is over {} MiB", MAX_ANSWER_BYTES >> 20)));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
