//! Sends a payout or a refund: the intent to send is committed first, under the lease and the stop switch.

use paidonce_shared::{
    calls::{Call, Next},
    db::{transact, transact_patiently},
    sql,
};
use tokio::time::Instant;

use super::follow_up::Finding;
use crate::{
    accounts::Connected,
    books::Bookkeeper,
    observation::Observation,
    providers::CallError,
    rules::{Fact, Input, Outgoing, Source, Stage, Step},
};

impl Bookkeeper {
    /// Money that is paused waits without asking the provider, and is not in doubt.
    pub(super) async fn while_paused(&self, merchant: &str) -> anyhow::Result<Option<Finding>> {
        let paused: bool = transact(|| async {
            let mut tx = self.context.db.begin().await?;
            Ok(sqlx::query_scalar(sql!("is_outgoing_paused")).bind(merchant).fetch_one(&mut *tx).await?)
        })
        .await?;
        Ok(paused.then(|| self.paused()))
    }

    fn paused(&self) -> Finding {
        Finding::Clear(Next::After(self.context.config.timing.republish_after))
    }

    pub(super) async fn send<F>(
        &self,
        call: &Call,
        connected: &Connected,
        what: Outgoing,
        request: impl FnOnce(Instant) -> F,
    ) -> anyhow::Result<Finding>
    where
        F: Future<Output = Result<Observation, CallError>>,
    {
        let input = |source, fact| [Input { account: connected.account.clone(), source, fact }];
        let step = |step| input(Source::Worker, Fact::Stepped(what.clone(), step));
        let cleared = transact(|| async {
            let mut tx = self.context.db.begin().await?;
            if sqlx::query_scalar(sql!("is_outgoing_paused")).bind(&call.lane.merchant).fetch_one(&mut *tx).await? {
                let is_in_doubt = call.unclear_since.is_some();
                return Ok(Err(if is_in_doubt { Finding::unclear("outgoing money is paused") } else { self.paused() }));
            }
            let applied = self.apply(&mut tx, &step(Step::Send)).await?;
            let deadline = self.renew_in(&mut tx, call).await?;
            tx.commit().await?;
            // The rules refuse a refund that no longer fits its payment.
            let refused = self.committed(applied).returns.iter().any(|refund| refund.sending.state == Stage::Refused);
            Ok(if refused { Err(Finding::DONE) } else { Ok(deadline) })
        });
        let deadline = match cleared.await? {
            Ok(deadline) => deadline,
            Err(finding) => return Ok(finding),
        };
        let soon = Finding::Clear(Next::After(self.context.config.timing.lookup_after.endless(Default::default())));
        let (learnt, outcome) = match request(deadline).await {
            Ok(observation) => (input(Source::Worker, Fact::Observed(observation)), Ok(soon)),
            Err(CallError::Refused(cause)) => (step(Step::Refused(cause.clone())), Ok(Finding::unclear(cause))),
            Err(error @ (CallError::NotSent { .. } | CallError::BadKey(_) | CallError::Unsupported)) => {
                (step(Step::NotSent(error.to_string())), Err(error.into()))
            }
            Err(error @ (CallError::Duplicate | CallError::Unclear(_))) => return Err(error.into()),
        };
        // The answer may be the only proof of what happened, so it is kept until the database takes it.
        // A step is not safe to repeat, since it counts requests; if it is lost, the state stays unknown.
        let effects = match learnt[0].fact {
            Fact::Observed(_) => transact_patiently(|| self.record(&learnt)).await?,
            _ => self.record(&learnt).await?,
        };
        let mut stages = effects
            .payouts
            .iter()
            .map(|payout| &payout.sending)
            .chain(effects.returns.iter().map(|refund| &refund.sending));
        if stages.any(|sending| sending.state.is_final()) { Ok(Finding::DONE) } else { outcome }
    }
}
