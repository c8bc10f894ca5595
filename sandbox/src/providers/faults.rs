//! What an account can be asked to get wrong, and how often.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

/// The kinds of API request, whatever a provider calls them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Login,
    Checkout,
    /// One payment, by id or by reference.
    Lookup,
    /// A page of payments.
    List,
    Recipient,
    Transfer,
    TransferLookup,
    Refund,
    RefundLookup,
    DisputeLookup,
    Settlements,
    Balance,
    /// A path that the provider does not have.
    Unknown,
}

/// What happens to an API request instead of a plain answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Fault {
    /// 429 with `Retry-After`. Nothing is done.
    RateLimit { retry_after_seconds: u64 },
    /// 500. Nothing is done.
    ServerError,
    /// 200 with a page that is not JSON. Nothing is done.
    Garbage,
    /// The connection is closed. Nothing is done.
    Cut,
    /// The provider's refusal for lack of funds. Nothing is done.
    NoFunds,
    /// A lookup of a transfer finds nothing, as when the provider's reads are behind its writes.
    Lag,
    /// The request is carried out at once, and answered after a wait.
    Slow(#[serde(with = "humantime_serde")] Duration),
    /// The request is carried out, and the connection is closed.
    LoseAnswer,
    /// The request is carried out, and answered 500.
    ErrorAfterActing,
}

/// What happens to a callback that is sent automatically.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallbackFault {
    Drop,
    /// Sent twice at once.
    Repeat,
    /// Sent after the next callback.
    Reorder,
    Delay(#[serde(with = "humantime_serde")] Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Times {
    Count(usize),
    Always,
    /// From 0 to 1, drawn from the account's seed.
    Chance(f64),
}

impl Times {
    pub const ONCE: Self = Self::Count(1);

    fn strikes(&mut self, dice: &mut fastrand::Rng) -> bool {
        match self {
            Self::Count(left) => left.checked_sub(1).map(|fewer| *left = fewer).is_some(),
            Self::Always => true,
            Self::Chance(chance) => dice.f64() < *chance,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    BeforeActing,
    AfterActing,
}

/// One request, kept waiting. It stays alive when its caller dies, as a request inside a provider would.
/// Dropping this cuts the connection; a request held before acting is then never carried out.
pub struct Hold {
    arrival: oneshot::Receiver<()>,
    release: oneshot::Sender<()>,
}

impl Hold {
    /// Waits until a request is being held.
    pub async fn reached(&mut self) {
        (&mut self.arrival).await.expect("the account outlives its holds");
    }

    /// Lets the request carry on, and be answered.
    pub fn release(self) {
        // An error means that the account has stopped, and nothing is left to release.
        let _ = self.release.send(());
    }
}

/// The server's end of a [`Hold`].
pub(super) struct Gate {
    call: Call,
    pub moment: Moment,
    arrival: oneshot::Sender<()>,
    release: oneshot::Receiver<()>,
}

impl Gate {
    /// Whether the request may carry on.
    pub async fn pass(self) -> bool {
        let _ = self.arrival.send(());
        self.release.await.is_ok()
    }
}

/// Rules apply in the order given, and the first that strikes wins.
pub(super) struct Faults {
    pub dice: fastrand::Rng,
    /// No call means every call.
    pub on_calls: Vec<(Option<Call>, Fault, Times)>,
    pub on_callbacks: Vec<(CallbackFault, Times)>,
    pub struck: usize,
    gates: Vec<Gate>,
}

impl Faults {
    pub fn new() -> Self {
        let dice = fastrand::Rng::with_seed(0);
        Self { dice, on_calls: Vec::new(), on_callbacks: Vec::new(), struck: 0, gates: Vec::new() }
    }

    pub fn for_call(&mut self, call: Call) -> Option<Fault> {
        let mut rules = self.on_calls.iter_mut().filter(|(target, ..)| target.is_none_or(|target| target == call));
        rules
            .find_map(|(_, fault, times)| times.strikes(&mut self.dice).then_some(*fault))
            .inspect(|_| self.struck += 1)
    }

    pub fn for_callback(&mut self) -> Option<CallbackFault> {
        let mut rules = self.on_callbacks.iter_mut();
        rules.find_map(|(fault, times)| times.strikes(&mut self.dice).then_some(*fault)).inspect(|_| self.struck += 1)
    }

    pub fn hold(&mut self, call: Call, moment: Moment) -> Hold {
        let (arrived, arrival) = oneshot::channel();
        let (release, released) = oneshot::channel();
        self.gates.push(Gate { call, moment, arrival: arrived, release: released });
        Hold { arrival, release }
    }

    pub fn gate_for(&mut self, call: Call) -> Option<Gate> {
        self.gates.extract_if(.., |gate| gate.call == call && !gate.arrival.is_closed()).next()
    }
}
