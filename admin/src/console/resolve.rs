//! Takes decisions on exceptions: on one from its page, or on several after a look at their total.

use std::collections::BTreeMap;

use axum::response::{IntoResponse, Redirect, Response};
use http::StatusCode;
use maud::{Html, html};
use paidonce_shared::money::Money;

use super::{
    Session,
    exceptions::{SECTION, page},
    parts::{Tone, badge, explained, label, money, reason_field, table},
    session::{Form, Posted},
};
use crate::{
    api::input::Id,
    app::State,
    problem::Problem,
    triage::{
        actions::Action,
        counted,
        exceptions::{self, Exception},
        resolve::{Resolution, resolve},
    },
};

/// Each is a transaction of its own, and the page waits for them all.
const MOST_AT_ONCE: usize = 200;

fn resolution(form: &Form) -> Result<Resolution, Problem> {
    let action = form.word("action")?;
    let order = form.filled("order").filter(|_| action == Action::Attach);
    Ok(Resolution { action, reason: form.text("reason").into(), order })
}

pub async fn one(app: State, Id(id): Id, Posted(session, form): Posted) -> Result<Response, Problem> {
    match async { resolve(&app, &session, id, &resolution(&form)?).await }.await {
        Ok(_) => Ok(Redirect::to(&format!("/exceptions/{id}")).into_response()),
        Err(problem) => {
            let status = StatusCode::from_u16(problem.status).unwrap_or(StatusCode::CONFLICT);
            Ok((status, page(&app, &session, id, Some((&problem, &form))).await?).into_response())
        }
    }
}

/// The list's form has no reason, and leads to the review. The review's form has one.
pub async fn several(app: State, Posted(session, form): Posted) -> Result<Html, Problem> {
    let (ids, resolution) = (form.ids()?, resolution(&form)?);
    (ids.len() <= MOST_AT_ONCE).ok_or_else(|| Problem::invalid("rows", format_args!("tick at most {MOST_AT_ONCE}")))?;
    let mut chosen = Vec::new();
    for id in ids {
        chosen.push(exceptions::show(&app, &session, id).await?);
    }
    if resolution.reason.is_empty() {
        return Ok(review(&session, resolution.action, &chosen));
    }
    resolution.check(&session)?;
    let (mut rows, mut done) = (Vec::new(), 0);
    for exception in &chosen {
        let outcome = resolve(&app, &session, exception.id, &resolution).await;
        done += usize::from(outcome.is_ok());
        rows.push(row(
            exception,
            match outcome {
                Ok(_) => badge(Tone::Good, "resolved"),
                Err(problem) => html! { (badge(Tone::Bad, "refused")) " " (problem) },
            },
        ));
    }
    Ok(session.page(
        SECTION,
        &label(resolution.action),
        html! {
            p class={ "notice " (if done == chosen.len() { Tone::Good } else { Tone::Waiting }) } role="status" {
                strong { "Resolved " (done) " of " (counted(chosen.len(), "exception")) ". " }
                a href=(SECTION) { "Back to the open exceptions" }
            }
            (table(["Exception", "Reference", "Outcome", "#Amount"], rows, ""))
        },
    ))
}

fn row(exception: &Exception, outcome: Html) -> [Html; 4] {
    let name = html! { a.title href={ "/exceptions/" (exception.id) } { (label(exception.kind)) } };
    [name, explained(exception.reference.as_deref()), outcome, money(exception.money())]
}

fn review(session: &Session, action: Action, chosen: &[Exception]) -> Html {
    let takes_it = |exception: &&Exception| exception.actions().contains(&action);
    let fitting: Vec<&Exception> = chosen.iter().filter(takes_it).collect();
    let mut totals = BTreeMap::new();
    for Money { amount, currency } in fitting.iter().filter_map(|exception| exception.money()) {
        *totals.entry(currency).or_default() += amount;
    }
    let rows = chosen.iter().map(|exception| {
        row(exception, html! {
            @if takes_it(&exception) { (action.consequence(exception.matter())) } @else { span.quiet { "Left alone: it does not take this action." } }
        })
    });
    session.page(
        SECTION,
        &format!("{}: {}", label(action), counted(fitting.len(), "exception")),
        html! {
            (table(["Exception", "Reference", "What happens", "#Amount"], rows, ""))
            @if !fitting.is_empty() {
                form.card.stack #decision method="post" action=(SECTION) {
                    (session.token_field())
                    input type="hidden" name="action" value=(action);
                    @for exception in &fitting { input type="hidden" name="id" value=(exception.id); }
                    @for (currency, amount) in totals { p.big { "Total: " (money(Money::new(amount, currency))) } }
                    (reason_field("", true))
                    div.buttons { button.primary { (label(action)) } a.button href=(SECTION) { "Cancel" } }
                }
            }
        },
    )
}
