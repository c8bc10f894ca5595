//! The accountant, who prunes whatever else is going on.

use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::world::{World, persist};

const ROUND_EVERY: Duration = Duration::from_secs(4);

pub struct Accountant<'a> {
    world: &'a World<'a>,
}

impl<'a> Accountant<'a> {
    pub fn new(world: &'a World<'a>) -> Self {
        Self { world }
    }

    pub async fn work_until(&self, over: &CancellationToken) -> Result<()> {
        while over.run_until_cancelled(sleep(ROUND_EVERY)).await.is_some() {
            self.prune().await?;
        }
        Ok(())
    }

    pub async fn close_the_books(&self) -> Result<()> {
        self.prune().await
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
