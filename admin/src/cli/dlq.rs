//! `paidonce dlq`

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use paidonce_shared::records::dead_letters::Cause;

use super::{
    Output,
    client::Api,
    listing::{Page, listed, one_of},
    table::{fields, one_line, table, when},
};
use crate::{
    paging::List,
    triage::{
        counted,
        dead_letters::{CauseCount, Letter, LetterFilter, LetterState, OpenedLetter},
        grouped,
        replay::{Fate, Outcome, Selection},
    },
};

const PROGRESS_EVERY: Duration = Duration::from_secs(1);
/// `--json` has them all.
const SKIPS_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Count the open dead letters by cause, and list them oldest first
    List {
        /// [default: open]
        #[arg(long, value_parser = one_of::<LetterState>())]
        state: Option<LetterState>,
        #[arg(long, value_parser = one_of::<Cause>())]
        cause: Option<Cause>,
        #[command(flatten)]
        page: Page,
    },
    /// Show one, with its stored callback or delivery
    Show { id: i64 },
    /// Put the work back in its queue. What was already applied is not applied again
    #[command(
        after_help = "Examples:\n  paidonce dlq replay --cause delivery_failed --dry-run\n  paidonce dlq replay 17 18"
    )]
    Replay {
        #[command(flatten)]
        which: Which,
        /// Show the money and parcels that a replay would lead to, and change nothing
        #[arg(long)]
        dry_run: bool,
        /// For the audit trail
        #[arg(long)]
        reason: Option<String>,
    },
    /// Give up on the work for good
    Discard {
        #[command(flatten)]
        which: Which,
        /// For the audit trail
        #[arg(long)]
        reason: String,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Which {
    /// Up to 500, as `list` shows them
    #[arg(value_name = "ID")]
    ids: Option<Vec<i64>>,
    /// Every open letter of this cause
    #[arg(long, value_parser = one_of::<Cause>())]
    cause: Option<Cause>,
}

pub async fn run(arguments: Arguments, output: Output) -> anyhow::Result<()> {
    let api = Api::from_env()?;
    let (fate, Which { ids, cause }, dry_run, reason) = match arguments.command {
        Command::List { state, cause, page } => {
            let list = page.read(&api, "dead-letters", &LetterFilter { state, cause }).await?;
            let causes = open_causes(&api).await?;
            return output
                .report(&list, |list| by_cause(&causes) + &listed(list, "There are no such dead letters.", rows));
        }
        Command::Show { id } => return output.report(&api.get(&["dead-letters", &id.to_string()]).await?, in_full),
        Command::Replay { which, dry_run, reason } => (Fate::Replay, which, dry_run, reason),
        Command::Discard { which, reason } => (Fate::Discard, which, false, Some(reason)),
    };
    let outcome = settle_all(&api, fate, Selection { ids, cause, after: None, dry_run, reason }).await?;
    output.report(&outcome, |outcome| summary(fate, outcome))?;
    let skipped = outcome.forecast.skipped.len();
    ensure!(skipped == 0 || dry_run, "{} could not be replayed", counted(skipped, "dead letter"));
    Ok(())
}

async fn open_causes(api: &Api) -> anyhow::Result<Vec<CauseCount>> {
    Ok(api.get::<List<CauseCount>>(&["dead-letters", "causes"]).await?.data)
}

async fn settle_all(api: &Api, fate: Fate, mut selection: Selection) -> anyhow::Result<Outcome> {
    let causes = open_causes(api).await?;
    let total = causes.iter().find(|open| Some(open.cause) == selection.cause).map_or(0, |open| open.count);
    let (mut all, mut last_said) = (Outcome::default(), None::<Instant>);
    loop {
        let batch = api.post(&["dead-letters", fate.as_str()], &selection).await;
        all.add(
            batch.with_context(|| {
                format!("stopped after {}; running it again is safe", counted(all.letters, "letter"))
            })?,
        );
        let is_waiting = all.next == selection.after;
        selection.after = all.next.clone();
        if selection.after.is_none() {
            return Ok(all);
        }
        if last_said.is_none_or(|said| said.elapsed() >= PROGRESS_EVERY) {
            let waiting = if is_waiting { "; waiting for the queues to clear" } else { "" };
            eprintln!("{} of {}{waiting}", grouped(all.seen()), grouped(total));
            last_said = Some(Instant::now());
        }
    }
}

fn summary(fate: Fate, outcome: &Outcome) -> String {
    let mut lines = vec![outcome.headline(fate)];
    lines.extend(outcome.effects(fate).iter().map(|effect| format!("  {effect}")));
    let skipped = &outcome.forecast.skipped;
    lines.extend(
        skipped
            .iter()
            .take(SKIPS_SHOWN)
            .map(|skipped| format!("Dead letter {} stays open: {}", skipped.id, one_line(&skipped.why))),
    );
    lines.extend(
        (skipped.len() > SKIPS_SHOWN).then(|| format!("{} more stay open.", grouped(skipped.len() - SKIPS_SHOWN))),
    );
    lines.join("\n")
}

fn by_cause(causes: &[CauseCount]) -> String {
    let row = |open: &CauseCount| {
        [open.cause.to_string(), grouped(open.count), when(open.oldest_at), open.last_error.clone()]
    };
    if causes.is_empty() {
        String::new()
    } else {
        table(["CAUSE", "OPEN", "OLDEST", "LAST ERROR"], causes.iter().map(row)) + "\n"
    }
}

fn rows(letters: &[Letter]) -> String {
    let row = |letter: &Letter| {
        [
            letter.id.to_string(),
            when(letter.created_at),
            letter.kind.to_string(),
            letter.cause.to_string(),
            letter.reference.clone().unwrap_or_default(),
            letter.tries.to_string(),
            letter.error.clone(),
        ]
    };
    table(["ID", "SINCE", "KIND", "CAUSE", "REFERENCE", "TRIES", "ERROR"], letters.iter().map(row))
}

fn in_full(OpenedLetter { letter, next_step, body }: &OpenedLetter) -> String {
    fields([
        ("Dead letter", Some(format!("{} ({}, {})", letter.id, letter.cause, letter.state))),
        ("About", Some(letter.subject.to_string())),
        ("Reference", letter.reference.clone()),
        ("Since", Some(when(letter.created_at))),
        ("Tries", Some(letter.tries.to_string())),
        ("Last error", Some(letter.error.clone())),
        ("Next", (letter.state == LetterState::Open).then(|| next_step.clone())),
        ("Body", body.clone()),
    ])
}
