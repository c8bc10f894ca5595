//! `paidonce exceptions`

use anyhow::ensure;
use paidonce_shared::{errors::describe, records::exceptions::ExceptionKind};
use serde::Serialize;

use super::{
    Output,
    client::Api,
    listing::{Page, listed, one_of},
    table::{fields, table, when},
};
use crate::{
    paging::List,
    triage::{
        actions::Action,
        exceptions::{ExceptionFilter, ExceptionState, ExceptionView, money_of},
        resolve::Resolution,
    },
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List exceptions, oldest first
    List {
        /// [default: open]
        #[arg(long, value_parser = one_of::<ExceptionState>())]
        state: Option<ExceptionState>,
        #[arg(long, value_parser = one_of::<ExceptionKind>())]
        kind: Option<ExceptionKind>,
        #[command(flatten)]
        page: Page,
    },
    /// Show one, with the actions that it takes
    Show { id: i64 },
    /// Decide one or several. Doing the same again is harmless
    #[command(
        after_help = "Example:\n  paidonce exceptions resolve 17 --action attach --order o-42 --reason 'Paid by transfer'"
    )]
    Resolve {
        /// As `list` shows them
        #[arg(required = true, value_name = "ID")]
        ids: Vec<i64>,
        /// One of those that `show` lists
        #[arg(long, value_parser = one_of::<Action>())]
        action: Action,
        /// For the audit trail
        #[arg(long)]
        reason: String,
        /// The order to attach the payment to
        #[arg(long, required_if_eq("action", "attach"))]
        order: Option<String>,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Resolved {
    Done(ExceptionView),
    Refused { id: i64, error: String },
}

pub async fn run(arguments: Arguments, output: Output) -> anyhow::Result<()> {
    let api = Api::from_env()?;
    match arguments.command {
        Command::List { state, kind, page } => {
            let list = page.read(&api, "exceptions", &ExceptionFilter { state, kind }).await?;
            output.report(&list, |list| listed(list, "There are no such exceptions.", rows))
        }
        Command::Show { id } => output.report(&api.get(&["exceptions", &id.to_string()]).await?, in_full),
        Command::Resolve { ids, action, reason, order } => {
            let (resolution, mut outcomes) = (Resolution { action, reason, order }, Vec::new());
            for id in ids {
                let answer = api.post(&["exceptions", &id.to_string(), "resolve"], &resolution).await;
                outcomes.push(
                    answer.map_or_else(|error| Resolved::Refused { id, error: describe(&error) }, Resolved::Done),
                );
            }
            let refused = outcomes.iter().filter(|outcome| matches!(outcome, Resolved::Refused { .. })).count();
            output.report(&List::whole(outcomes), |outcomes| outcomes.data.iter().map(outcome_line).collect())?;
            ensure!(refused == 0, "{refused} could not be resolved");
            Ok(())
        }
    }
}

fn amount(exception: &ExceptionView) -> Option<String> {
    money_of(exception.amount, exception.currency).map(|money| money.to_string())
}

fn rows(exceptions: &[ExceptionView]) -> String {
    let row = |exception: &ExceptionView| {
        [
            exception.id.to_string(),
            when(exception.opened_at),
            exception.kind.to_string(),
            exception.reference.clone().unwrap_or_default(),
            amount(exception).unwrap_or_default(),
            exception.resolution.clone().unwrap_or_else(|| exception.detail.clone()),
        ]
    };
    table(["ID", "OPENED", "KIND", "REFERENCE", "AMOUNT", "DETAIL"], exceptions.iter().map(row))
}

fn in_full(exception: &ExceptionView) -> String {
    let actions: Vec<&str> = exception.actions.iter().map(|action| action.as_str()).collect();
    fields([
        ("Exception", Some(format!("{} ({}, {})", exception.id, exception.kind, exception.state))),
        ("Opened", Some(when(exception.opened_at))),
        ("Reference", exception.reference.clone()),
        ("Amount", amount(exception)),
        ("Detail", Some(exception.detail.clone())),
        ("Next", exception.next_step.clone()),
        ("Actions", (!actions.is_empty()).then(|| actions.join(", "))),
        ("Resolution", exception.resolution.clone()),
        ("Closed", exception.closed_at.map(when)),
    ])
}

fn outcome_line(outcome: &Resolved) -> String {
    match outcome {
        Resolved::Done(ExceptionView { id, resolution: Some(resolution), .. }) => {
            format!("{id}: resolved ({resolution})\n")
        }
        Resolved::Done(ExceptionView { id, detail, .. }) => format!("{id}: still open. {detail}\n"),
        Resolved::Refused { id, error } => format!("{id}: {error}\n"),
    }
}
