//! Payouts, and the switch that stops outgoing money.

use axum::response::Redirect;
use maud::{Html, html};
use paidonce_shared::{config::Scope, money::Money};
use strum::VariantArray;

use super::{
    Session,
    parts::{Tone, badge, explained, filters, label, link, money, next_page, reason_field, table},
    session::Posted,
};
use crate::{
    api::{input::Query, outgoing::switch},
    app::State,
    outgoing::{OutgoingState, PayoutView, is_paused},
    paging::Paging,
    problem::Problem,
    triage::payouts::{self, PayoutFilter},
};

const SECTION: &str = "/payouts";

pub async fn list(
    app: State,
    session: Session,
    Query(filter): Query<PayoutFilter>,
    Query(paging): Query<Paging>,
) -> Result<Html, Problem> {
    let (list, paused) = (payouts::list(&app, &session, filter, &paging).await?, is_paused(&app, &session).await?);
    let row = |payout: &PayoutView| {
        let tone = match payout.state {
            OutgoingState::Succeeded => Tone::Good,
            OutgoingState::Pending | OutgoingState::Accepted => Tone::Waiting,
            OutgoingState::Unknown => Tone::Bad,
            OutgoingState::Failed | OutgoingState::Reversed => Tone::Plain,
        };
        let state = html! { (badge(tone, payout.state)) @if let Some(cause) = &payout.cause { p.quiet { (cause) } } };
        let amount = money(Money::new(payout.amount, payout.currency));
        [explained(Some(&payout.key)), state, html! { (payout.account) }, session.time(payout.created_at), amount]
    };
    let address = |state| link(SECTION, [("state", state)]);
    let states = [None].into_iter().chain(OutgoingState::VARIANTS.iter().copied().map(Some));
    Ok(session.page(SECTION, "Payouts", html! {
        @if paused { p.notice.bad { strong { "Payouts and refunds are paused. " } "New ones are saved, and wait." } }
        (filters(states.map(|state| (state.map_or("All".into(), label), address(state), state == filter.state))))
        (table(["Key", "State", "Account", "Asked for", "#Amount"], list.data.iter().map(row), "There are no such payouts."))
        (next_page(&address(filter.state), list.next.as_deref()))
        @if session.has(Scope::Triage) {
            details.card open[paused] {
                summary { (if paused { "Resume" } else { "Pause" }) " all payouts and refunds" }
                form.stack method="post" action=(SECTION) {
                    (session.token_field())
                    (reason_field("", true))
                    @if paused { button.primary name="switch" value="resume" { "Resume" } }
                    @else { button.danger name="switch" value="pause" { "Pause" } }
                }
            }
        }
    }))
}

pub async fn pause_or_resume(app: State, Posted(session, form): Posted) -> Result<Redirect, Problem> {
    session.needs(Scope::Triage)?;
    _ = switch(&app, &session, form.text("switch") != "resume", form.text("reason")).await?;
    Ok(Redirect::to(SECTION))
}
