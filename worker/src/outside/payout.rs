//! Sends a payout and follows it to its end. The provider is always asked before a request leaves,
//! even the first: a restored database cannot know what was sent after its backup.

use anyhow::Context;
use paidonce_shared::{
    calls::{Call, Next},
    sql,
};
use sqlx::types::Json;
use time::OffsetDateTime;
use tokio::time::Instant;

use super::follow_up::{Case, Finding};
use crate::{
    books::Bookkeeper,
    observation::{Observation, Report, TransferReport, TransferStatus},
    providers::{PayoutRequest, Recipient},
    rules::{Outgoing, Payout, Source, Stage},
};

#[derive(sqlx::FromRow)]
struct SavedPayout {
    #[sqlx(flatten)]
    payout: Payout,
    recipient: Option<Json<Recipient>>,
    narration: Option<String>,
}

impl Bookkeeper {
    pub(super) async fn follow_payout(
        &self,
        call: &Call,
        case: &mut Case,
        deadline: Instant,
    ) -> anyhow::Result<Finding> {
        let saved = self.read_row(sql!("read_payout"), call.subject.id()?).await?;
        let SavedPayout { payout, recipient, narration } = saved.context("the payout does not exist")?;
        (case.what, case.reference, case.money) = ("The payout", Some(payout.key.clone()), Some(payout.money));
        if payout.sending.state.is_final() {
            return Ok(Finding::DONE);
        }
        if payout.sending.state == Stage::Pending
            && let Some(paused) = self.while_paused(&payout.merchant).await?
        {
            return Ok(paused);
        }
        let connected = self.accounts.stored_as(&payout.merchant, &payout.account, &payout.provider)?;
        if let Some(transfer) = connected.adapter.find_payout(&payout.reference, deadline).await? {
            anyhow::ensure!(transfer.reference == payout.reference, "the provider answered about another transfer");
            let finding = match transfer.status {
                TransferStatus::Accepted => {
                    Finding::unclear(format!("the provider still says {}", transfer.provider_status))
                }
                TransferStatus::Succeeded | TransferStatus::Failed | TransferStatus::Reversed => {
                    Finding::Clear(Next::Done)
                }
            };
            let report = Report { observations: vec![Observation::Transfer(transfer)], ..Report::default() };
            self.learn(connected, &Source::Lookup, report).await?;
            return Ok(finding);
        }
        let resend = connected.adapter.abilities().payouts.filter(|_| connected.account.settings.payouts);
        if !payout
            .sending
            .may_send(resend.context("payouts are turned off for its account")?, OffsetDateTime::now_utc())
        {
            return Ok(Finding::unclear("the provider shows no trace of it, and sending it again would not be safe"));
        }
        let recipient = recipient.context("its recipient has been erased")?.0;
        let request = &PayoutRequest { reference: payout.reference.clone(), money: payout.money, recipient, narration };
        let send = |deadline| async move {
            let transfer = connected.adapter.send_payout(request, deadline).await?;
            Ok(Observation::Transfer(TransferReport { reference: request.reference.clone(), ..transfer }))
        };
        self.send(call, connected, Outgoing::Payout { reference: payout.reference }, send).await
    }
}
