//! The first page, which says whether anything needs a person, and the orders that it counts as unfulfilled.

use maud::{Html, html};
use paidonce_shared::{
    money::{Currency, Money},
    records::deliveries::DeliveryState,
};

use super::{
    Session,
    chart::chart,
    parts::{Tone, badge, explained, filters, label, link, money, table},
};
use crate::{
    api::input::Query,
    app::State,
    problem::Problem,
    triage::{
        counted, grouped,
        overview::{self, Charting, MOST_UNFULFILLED, Overview, Span, Unfulfilled},
    },
};

pub async fn overview(app: State, session: Session, Query(charting): Query<Charting>) -> Result<Html, Problem> {
    let span = charting.span.unwrap_or(Span::Day);
    let overview = overview::overview(&app, &session, span).await?;
    let spans = [(Span::Day, "24 hours"), (Span::Month, "30 days")];
    Ok(session.page("/", "Overview", html! {
        (headline(&session, &overview))
        (tiles(&overview))
        section.card {
            div.heading {
                h2 { "Payments and duplicates" }
                (filters(spans.map(|(choice, text)| (text.into(), link("/", [("span", Some(choice))]), choice == span))))
            }
            (chart(&overview.activity, span))
        }
        div.columns {
            section.card { div.heading { h2 { "Waiting for a person" } p.quiet { "Longest wait" } } (queues(&session, &overview)) }
            section.card {
                h2 { "Last callback" }
                ul.lines { @for heard in &overview.accounts { li {
                    span { (heard.account) }
                    @if let Some(at) = heard.last_callback_at { (session.ago(at)) } @else { span.quiet { "none yet" } }
                } } }
            }
        }
    }))
}

fn headline(session: &Session, overview: &Overview) -> Html {
    html! {
        @if let Some(oldest) = overview.exceptions.first() {
            p.notice.waiting {
                strong { "Some things need a person. " }
                "The oldest exception has waited " (session.clock.age(oldest.oldest_at)) ". "
                a href="/exceptions" { "Work the queue" }
            }
        } @else if overview.needs_a_person {
            p.notice.waiting { strong { "Some things need a person. " } "Work is stuck or late." }
        } @else {
            p.notice.good { strong { "Nothing needs a person. " } "No exception is open, and no work is stuck." }
        }
        @if overview.outgoing_paused {
            p.notice.bad { strong { "Payouts and refunds are paused. " } a href="/payouts" { "See payouts" } }
        }
    }
}

fn tiles(overview: &Overview) -> Html {
    let exceptions: i64 = overview.exceptions.iter().map(|kind| kind.count).sum();
    let dead_letters: i64 = overview.dead_letters.iter().map(|cause| cause.count).sum();
    let counts = [
        ("/exceptions", "Open exceptions", exceptions, false),
        ("/dead-letters", "Dead letters", dead_letters, false),
        ("/unfulfilled", "Paid but unfulfilled", overview.unfulfilled as i64, overview.unfulfilled == MOST_UNFULFILLED),
        ("/payouts?state=unknown", "Unknown payouts", overview.unknown_payouts, false),
    ];
    html! {
        div.tiles {
            a.card.tile.wide.raised[!overview.held.is_empty()] href="/balances" {
                span { "Money held" }
                @for held in &overview.held { strong { (money(*held)) } }
                @if overview.held.is_empty() { strong { (money(Money::new(0, Currency::NGN))) } }
            }
            @for (address, name, count, is_capped) in counts {
                a.card.tile.raised[count > 0] href=(address) { span { (name) } strong { (grouped(count)) @if is_capped { "+" } } }
            }
        }
    }
}

fn queues(session: &Session, overview: &Overview) -> Html {
    let exceptions = overview
        .exceptions
        .iter()
        .map(|open| (link("/exceptions", [("kind", Some(open.kind))]), label(open.kind), open.count, open.oldest_at));
    let dead_letters = overview.dead_letters.iter().map(|open| {
        (link("/dead-letters", [("cause", Some(open.cause))]), label(open.cause), open.count, open.oldest_at)
    });
    html! {
        @if overview.exceptions.is_empty() && overview.dead_letters.is_empty() { p.quiet { "Nothing." } }
        ul.lines { @for (address, name, count, oldest_at) in exceptions.chain(dead_letters) { li {
            span { a href=(address) { (name) } " " (badge(Tone::Plain, grouped(count))) }
            span.quiet { (session.clock.age(oldest_at)) }
        } } }
    }
}

pub async fn unfulfilled(app: State, session: Session) -> Result<Html, Problem> {
    let orders = overview::unfulfilled(&app, &session).await?;
    let row = |order: &Unfulfilled| {
        let tone = if order.state == DeliveryState::Pending { Tone::Waiting } else { Tone::Bad };
        let answer = html! { (order.last_answer.as_deref().unwrap_or_default()) };
        [explained(Some(&order.order)), badge(tone, order.state), answer, session.ago(order.since), money(order.price)]
    };
    Ok(session.page("/unfulfilled", "Paid but unfulfilled", html! {
        p.lead { "Paid orders whose delivery is stuck, or more than a minute late. Open one to see what to do." }
        (table(["Order", "State", "Last answer", "Since", "#Amount"], orders.iter().map(row), "No paid order is stuck or late."))
        @if orders.len() == MOST_UNFULFILLED { p.quiet { "Only " (counted(MOST_UNFULFILLED, "order")) " are shown." } }
    }))
}
