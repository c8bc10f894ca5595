//! `paidonce outgoing`

use serde_json::{Value, json};

use super::{Output, client::Api};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Say whether outgoing money is paused
    Status,
    /// Stop sending payouts and refunds; requests are still saved
    Pause(Why),
    /// Send what has been waiting
    Resume(Why),
}

#[derive(clap::Args)]
struct Why {
    /// For the audit trail
    #[arg(long)]
    reason: String,
}

pub async fn run(arguments: Arguments, output: Output) -> anyhow::Result<()> {
    let api = Api::from_env()?;
    let switch: Value = match arguments.action {
        Action::Status => api.get(&["outgoing"]).await?,
        Action::Pause(Why { reason }) => api.post(&["outgoing", "pause"], &json!({"reason": reason})).await?,
        Action::Resume(Why { reason }) => api.post(&["outgoing", "resume"], &json!({"reason": reason})).await?,
    };
    output.report(&switch, |switch| {
        format!("Payouts and refunds are {}.", if switch["paused"] == true { "paused" } else { "being sent" })
    })
}
