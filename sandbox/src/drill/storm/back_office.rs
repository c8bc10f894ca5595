//! The providers' own staff and banks: whatever refund, dispute or transfer appears, they bring it to some end.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::{interval, sleep};

use super::script::chance;
use super::world::{Loss, World};
use crate::providers::{Account, Book, Call, Fault, Id, Provider, Times};

const LOOK_EVERY: Duration = Duration::from_millis(50);

/// The longest that a case stays pending, in milliseconds.
const SLOWEST: u64 = 1000;

#[derive(Clone, Copy)]
enum Case {
    Refund { asked_by_paidonce: bool },
    Dispute,
    Transfer,
}

pub struct BackOffice<'a> {
    world: &'a World<'a>,
    seed: u64,
    /// For each provider, the first id not yet taken up.
    next: [Cell<Id>; Provider::ALL.len()],
    in_hand: Cell<usize>,
}

impl<'a> BackOffice<'a> {
    pub fn new(world: &'a World<'a>, seed: u64) -> Self {
        Self { world, seed, next: Default::default(), in_hand: Cell::default() }
    }

    /// Makes the providers' APIs unreliable, above all for requests that move money.
    pub fn spoil_answers(&self, longer_than_the_timeout: Duration) {
        let unclear = [Fault::LoseAnswer, Fault::ErrorAfterActing, Fault::ServerError, Fault::Cut, Fault::Garbage];
        for account in self.world.merchant.accounts.values() {
            account.seed_faults(self.seed);
            for call in [Call::Transfer, Call::Refund] {
                for fault in unclear.into_iter().chain([Fault::Slow(longer_than_the_timeout), Fault::NoFunds]) {
                    account.inject(call, fault, Times::Chance(0.04));
                }
            }
            account.inject(Call::TransferLookup, Fault::Lag, Times::Chance(0.2));
            unclear.into_iter().for_each(|fault| account.inject(None, fault, Times::Chance(0.004)));
            account.inject(None, Fault::RateLimit { retry_after_seconds: 1 }, Times::Chance(0.001));
        }
    }

    /// Cases that are not ended and announced yet.
    pub fn backlog(&self) -> usize {
        let waiting =
            Provider::ALL.into_iter().zip(&self.next).map(|(provider, next)| self.cases(provider, next).len());
        self.in_hand.get() + waiting.sum::<usize>()
    }

    pub async fn work(&self) -> Result<!> {
        let (mut in_hand, mut looks) = (FuturesUnordered::new(), interval(LOOK_EVERY));
        loop {
            tokio::select! {
                Some(ended) = in_hand.next() => ended?,
                _ = looks.tick() => for (provider, next) in Provider::ALL.into_iter().zip(&self.next) {
                    for (id, (case, amount)) in self.cases(provider, next) {
                        next.set(id + 1);
                        in_hand.push(self.end(provider, id, case, amount));
                    }
                },
            }
            self.in_hand.set(in_hand.len());
        }
    }

    fn cases(&self, provider: Provider, next: &Cell<Id>) -> BTreeMap<Id, (Case, i64)> {
        self.world.account(provider).read(|Book { refunds, disputes, transfers, .. }| {
            let refunds = refunds
                .range(next.get()..)
                .map(|(id, refund)| (*id, (Case::Refund { asked_by_paidonce: refund.note.is_some() }, refund.amount)));
            let disputes = disputes.range(next.get()..).map(|(id, dispute)| (*id, (Case::Dispute, dispute.amount)));
            let transfers = transfers.range(next.get()..).map(|(id, sent)| (*id, (Case::Transfer, sent.amount)));
            refunds.chain(disputes).chain(transfers).collect()
        })
    }

    async fn end(&self, provider: Provider, id: Id, case: Case, amount: i64) -> Result<()> {
        // Ids differ from run to run, and amounts do not.
        let (world, dice) = (self.world, &mut Rng::with_seed(self.seed ^ amount.unsigned_abs()));
        let (account, succeeds): (&Account, _) = (world.account(provider), chance(dice, 80));
        let pending = account.announce_again(id)?;
        sleep(Duration::from_millis(dice.u64(..SLOWEST))).await;
        // Paidonce follows up what it started, and can hear of the rest only by a callback.
        let (ended, loss) = match case {
            Case::Refund { asked_by_paidonce } => (
                if succeeds { account.complete_refund(id)? } else { account.fail_refund(id)? },
                if asked_by_paidonce { Loss::Recoverable } else { Loss::Final },
            ),
            Case::Dispute => {
                (if dice.bool() { account.lose_dispute(id)? } else { account.win_dispute(id)? }, Loss::Final)
            }
            Case::Transfer if succeeds => (account.complete_transfer(id)?, Loss::Recoverable),
            Case::Transfer => (account.fail_transfer(id)?, Loss::Recoverable),
        };
        if matches!(case, Case::Transfer) && succeeds && provider.supports().payout_reversals && chance(dice, 15) {
            world.announce(provider, account.reverse_transfer(id)?, Loss::Final, dice).await?;
        }
        // The older news comes last.
        world.announce(provider, ended, loss, dice).await?;
        world.announce(provider, pending, Loss::Recoverable, dice).await
    }
}
