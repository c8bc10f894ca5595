//! The accountant, who imports each settlement file twice and prunes, whatever else is going on.

use std::fmt::Write;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::world::{World, persist};
use crate::drill::CURRENCY;
use crate::providers::{Book, Id, Provider};

const ROUND_EVERY: Duration = Duration::from_secs(4);

pub struct Accountant<'a> {
    world: &'a World<'a>,
}

impl<'a> Accountant<'a> {
    pub fn new(world: &'a World<'a>) -> Self {
        Self { world }
    }

    /// Each round settles with the next provider.
    pub async fn work_until(&self, over: &CancellationToken) -> Result<()> {
        for provider in settling().cycle() {
            if over.run_until_cancelled(sleep(ROUND_EVERY)).await.is_none() {
                break;
            }
            self.settle(provider).await?;
            self.prune().await?;
        }
        Ok(())
    }

    pub async fn close_the_books(&self) -> Result<()> {
        for provider in settling() {
            self.settle(provider).await?;
        }
        self.prune().await
    }

    async fn settle(&self, provider: Provider) -> Result<()> {
        let (world, account) = (self.world, self.world.account(provider));
        // It refuses only when there is nothing to settle.
        let Ok(settled) = account.settle(CURRENCY) else { return Ok(()) };
        let (text, net) = account.read(|book| (report(book, settled.id), book.settlements[&settled.id].net()));
        let file = world.stage.folder().join(format!("settlement-{}.csv", settled.id));
        std::fs::write(&file, text)?;
        world.journal.borrow_mut().settled += net;
        let arguments = ["settlement", "import", &file.to_string_lossy(), "--account", &provider.to_string(), "--json"];
        for _ in 0..2 {
            self.run(&arguments).await?;
        }
        world.actions.add("settlement file imported twice", 1);
        Ok(())
    }

    async fn prune(&self) -> Result<()> {
        self.run(&["prune", "--json"]).await?;
        self.world.actions.add("pruning", 1);
        Ok(())
    }

    /// Repeats a command until it has reported. A finding, such as a line that is ahead of its callback, is a report.
    async fn run(&self, arguments: &[&str]) -> Result<()> {
        persist(async || {
            let output = self.world.stage.run(arguments).await?;
            ensure!(!output.stdout.is_empty(), "paidonce {}: {}", arguments.join(" "), output.stderr.trim());
            Ok(())
        })
        .await
    }
}

fn settling() -> impl Iterator<Item = Provider> + Clone {
    Provider::ALL.into_iter().filter(|provider| provider.supports().settlements)
}

/// One batch in Paidonce's own columns.
fn report(book: &Book, id: Id) -> String {
    let batch = &book.settlements[&id];
    let naira = |kobo: i64| format!("{}{}.{:02}", if kobo < 0 { "-" } else { "" }, kobo.abs() / 100, kobo.abs() % 100);
    let payments = batch.payments.iter().map(|id| &book.payments[id]).map(|paid| (paid.id, paid.charged(), paid.fee));
    let refunds = batch.refunds.iter().map(|id| &book.refunds[id]).map(|back| (back.payment, -back.amount, 0));
    let disputes = batch.disputes.iter().map(|id| &book.disputes[id]).map(|back| (back.payment, -back.amount, 0));
    let mut text = "settlement_id,settled_at,reference,amount,fee,net,currency\n".to_owned();
    for (payment, amount, fee) in payments.chain(refunds).chain(disputes) {
        let ([amount, fee, net], day) = ([amount, fee, amount - fee].map(naira), batch.at.date());
        _ = writeln!(text, "{id},{day},{},{amount},{fee},{net},{CURRENCY}", book.payments[&payment].provider_id);
    }
    text
}
