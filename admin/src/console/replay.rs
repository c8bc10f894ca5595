//! Previews a replay, and then replays or discards. A long run goes a few seconds at a time, carrying its totals in
//! the form, so that it shows progress and no pod has to remember it.

use std::time::{Duration, Instant};

use maud::{Html, html};
use serde::{Deserialize, Serialize};

use super::{
    Session,
    dead_letters::SECTION,
    parts::{label, reason_field},
    session::Posted,
};
use crate::{
    app::State,
    problem::Problem,
    triage::{
        counted, dead_letters, grouped,
        replay::{Fate, Outcome, Selection, replay_or_discard},
    },
};

const WORK_PER_PAGE: Duration = Duration::from_secs(2);
const SKIPS_SHOWN: usize = 10;

#[derive(Default, Serialize, Deserialize)]
struct Run {
    outcome: Outcome,
    /// Letters that stay open, beyond those that `outcome` still lists.
    more_skipped: u32,
    /// How many letters the cause had at the start.
    total: i64,
}

/// With no `fate` in the form, this is the preview.
pub async fn step(app: State, Posted(session, form): Posted) -> Result<Html, Problem> {
    let chosen: Option<Fate> = form.filled("fate").map(|_| form.word("fate")).transpose()?;
    let cause = form.filled("cause").map(|_| form.word("cause")).transpose()?;
    let ids = cause.is_none().then(|| form.ids()).transpose()?;
    let mut selection = Selection { ids, cause, after: None, dry_run: chosen.is_none(), reason: form.filled("reason") };
    let mut run = match form.filled("run") {
        Some(run) => serde_json::from_str(&run).map_err(|error| Problem::invalid("run", error))?,
        None => {
            let causes = dead_letters::by_cause(&app, &session).await?;
            Run {
                total: causes.iter().find(|open| Some(open.cause) == cause).map_or(0, |open| open.count),
                ..Run::default()
            }
        }
    };
    let (fate, began) = (chosen.unwrap_or(Fate::Replay), Instant::now());
    loop {
        selection.after = run.outcome.next.clone();
        run.outcome.add(replay_or_discard(&app, &session, fate, &selection).await?);
        if run.outcome.next.is_none() || began.elapsed() > WORK_PER_PAGE {
            break;
        }
    }
    let skipped = &mut run.outcome.forecast.skipped;
    run.more_skipped += skipped.drain(SKIPS_SHOWN.min(skipped.len())..).count() as u32;

    let title = if chosen.is_some() { "Dead letters" } else { "What a replay would do" };
    Ok(session.page(
        SECTION,
        title,
        html! {
                @if run.outcome.next.is_some() { (progress(&session, &selection, chosen, &run)) } @else {
                (report(fate, &run))
                @if chosen.is_some() { p { a.button href=(SECTION) { "Back to the dead letters" } } }
                @else { (confirmation(&session, &selection, &run)) }
            }
        },
    ))
}

fn hidden_selection(session: &Session, selection: &Selection) -> Html {
    html! {
        (session.token_field())
        @if let Some(cause) = selection.cause { input type="hidden" name="cause" value=(cause); }
        @for id in selection.ids.iter().flatten() { input type="hidden" name="id" value=(id); }
    }
}

fn progress(session: &Session, selection: &Selection, chosen: Option<Fate>, run: &Run) -> Html {
    let seen = run.outcome.seen() + run.more_skipped as usize;
    html! {
        form.card.stack data-continues method="post" action=(SECTION) {
            (hidden_selection(session, selection))
            input type="hidden" name="fate" value=[chosen];
            input type="hidden" name="reason" value=[&selection.reason];
            input type="hidden" name="run" value=(serde_json::json!(run));
            p.big role="status" { (grouped(seen)) " of " (counted(run.total, "letter")) }
            progress value=(seen) max=(run.total) {}
            p.quiet { "It gives way to live payments. If you leave this page, it stops, and the rest stay open." }
            div.buttons { button.primary { "Continue" } a.button href=(SECTION) { "Stop" } }
        }
    }
}

fn report(fate: Fate, Run { outcome, more_skipped, .. }: &Run) -> Html {
    html! {
        section.card #outcome role="status" {
            p.big { (outcome.headline(fate)) }
            ul { @for effect in outcome.effects(fate) { li { (effect) } } }
            @for skipped in &outcome.forecast.skipped {
                p.quiet { a href={ "/dead-letters/" (skipped.id) } { "Letter " (skipped.id) } " stays open: " (skipped.why) "." }
            }
            @if *more_skipped > 0 { p.quiet { (grouped(*more_skipped)) " more stay open." } }
        }
    }
}

fn confirmation(session: &Session, selection: &Selection, run: &Run) -> Html {
    let form = |fate: Fate, class: &str| {
        html! {
            form.stack method="post" action=(SECTION) {
                (hidden_selection(session, selection))
                (reason_field("", fate == Fate::Discard))
                div.buttons {
                    button class=(class) name="fate" value=(fate) { (label(fate)) }
                    a.button href=(SECTION) { "Cancel" }
                }
            }
        }
    };
    html! {
        @if run.outcome.letters > 0 { section.card { p { "Nothing has changed yet." } (form(Fate::Replay, "primary")) } }
        details.card { summary { "Discard instead, and give the work up for good" } (form(Fate::Discard, "danger")) }
    }
}
