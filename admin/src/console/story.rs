//! Search, and what it finds: a verdict and a timeline.

use maud::{Html, html};
use paidonce_shared::config::Scope;

use super::{
    Session,
    parts::{Tone, badge, explained, facts, label, money, payload, prose, table},
};
use crate::{
    api::{
        explain::Asking,
        input::{Id, Query},
    },
    app::State,
    problem::Problem,
    triage::{
        callbacks,
        exceptions::money_of,
        explain::{self, Explanation, Finding, OrderSummary, Standing},
        search::{Match, search},
    },
};

pub async fn search_page(app: State, session: Session, Query(Asking { q }): Query<Asking>) -> Result<Html, Problem> {
    let content = if let Some(explanation) = explain::find(&app, &session, &q).await? {
        html! { (findings(&explanation)) (orders(&explanation.orders)) (timeline(&session, &explanation)) }
    } else {
        let matches = search(&app, &session, &q).await?;
        let row = |found: &Match| {
            let amount = money(money_of(found.amount, found.currency));
            [explained(Some(&found.name)), badge(Tone::Plain, &found.kind), session.time(found.created_at), amount]
        };
        html! {
            @if !matches.is_empty() { p.lead { "Nothing has exactly this name. These begin with it." } }
            (table(["Name", "Kind", "Saved", "#Amount"], matches.iter().map(row), &explain::nothing_found(&session)))
        }
    };
    Ok(session.page("/search", q.trim(), content))
}

pub fn findings(explanation: &Explanation) -> Html {
    let main = &explanation.main;
    html! {
        section #verdict class={ "card verdict " (tone(main.standing)) } {
            (badge(tone(main.standing), main.standing))
            p.big { (prose(&main.verdict)) }
            p { strong { "Next: " } (main.next_step) }
            (way_out(main, "button primary"))
            @if !explanation.also.is_empty() {
                ul.also { @for finding in &explanation.also { li {
                    @if finding.standing != Standing::Concluded { (badge(tone(finding.standing), finding.standing)) " " }
                    (prose(&finding.verdict)) " " (way_out(finding, "more"))
                } } }
            }
        }
    }
}

fn tone(standing: Standing) -> Tone {
    match standing {
        Standing::Concluded => Tone::Plain,
        Standing::Waiting => Tone::Waiting,
        Standing::NeedsAPerson => Tone::Bad,
    }
}

fn way_out(finding: &Finding, class: &str) -> Html {
    html! {
        @if let Some(id) = finding.exception { a class=(class) href={ "/exceptions/" (id) } { "Open exception " (id) } }
        @if let Some(id) = finding.dead_letter { a class=(class) href={ "/dead-letters/" (id) } { "Open dead letter " (id) } }
    }
}

fn orders(orders: &[OrderSummary]) -> Html {
    let row = |order: &OrderSummary| {
        let customer = html! { (order.customer_email.as_deref().unwrap_or_default()) };
        [explained(Some(&order.id)), badge(Tone::Plain, order.state), customer, money(order.price)]
    };
    html! { @if !orders.is_empty() { (table(["Order", "State", "Customer", "#Price"], orders.iter().map(row), "")) } }
}

pub fn timeline(session: &Session, explanation: &Explanation) -> Html {
    html! {
        section.card {
            h2 { "Timeline" }
            ol.timeline { @for moment in &explanation.timeline { li data-what=(moment.what) {
                (session.time(moment.at))
                div {
                    strong { (label(&moment.what)) }
                    @if let Some(actor) = &moment.actor { " by " strong { (actor) } }
                    @if explanation.orders.len() > 1 { " " (explained(moment.about.as_deref())) }
                    p {
                        (prose(&moment.detail))
                        @if let Some(id) = moment.callback.filter(|_| session.has(Scope::Triage)) {
                            " " a href={ "/callbacks/" (id) } { "See it" }
                        }
                    }
                }
            } } }
        }
    }
}

pub async fn callback(app: State, session: Session, Id(id): Id) -> Result<Html, Problem> {
    let callback = callbacks::show(&app, &session, id).await?;
    Ok(session.page(
        "/search",
        &format!("Callback {id}"),
        html! {
            section.card { (facts([
                ("Account", html! { (callback.account) }),
                ("Provider", html! { (callback.provider) }),
                ("Received", session.time(callback.received_at)),
            ])) }
            (payload(&callback.body))
        },
    ))
}
