//! The queue of dead letters, grouped by cause, and each letter's page.

use maud::{Html, html};
use paidonce_shared::config::Scope;
use strum::VariantArray;

use super::{
    Session,
    parts::{Tone, badge, explained, facts, filters, label, link, next_page, payload, table, tick},
    story,
};
use crate::{
    api::input::{Id, Query},
    app::State,
    paging::Paging,
    problem::Problem,
    triage::{
        dead_letters::{self, CauseCount, Letter, LetterFilter, LetterState, OpenedLetter, advice},
        explain, grouped,
    },
};

pub const SECTION: &str = "/dead-letters";

pub async fn list(
    app: State,
    session: Session,
    Query(filter): Query<LetterFilter>,
    Query(paging): Query<Paging>,
) -> Result<Html, Problem> {
    let (list, causes) =
        tokio::try_join!(dead_letters::list(&app, &session, filter, &paging), dead_letters::by_cause(&app, &session))?;
    let state = filter.state.unwrap_or(LetterState::Open);
    let can_act = state == LetterState::Open && session.has(Scope::Triage);
    let row = |letter: &Letter| {
        let what = html! {
            a.title href={ "/dead-letters/" (letter.id) } { (label(letter.cause)) }
            p.quiet { (letter.error) }
        };
        let reference = explained(letter.reference.as_deref());
        [tick(letter.id, can_act), what, reference, session.ago(letter.created_at), html! { (letter.tries) }]
    };
    let states =
        LetterState::VARIANTS.iter().map(|each| (label(each), link(SECTION, [("state", Some(each))]), *each == state));
    let shown =
        causes.iter().filter(|open| state == LetterState::Open && filter.cause.is_none_or(|cause| cause == open.cause));
    let address = link(SECTION, [("state", Some(state.as_str())), ("cause", filter.cause.map(Into::into))]);
    Ok(session.page(SECTION, "Dead letters", html! {
        (filters(states))
        div.columns { @for open in shown { (cause_card(&session, open)) } }
        form method="post" action=(SECTION) {
            (session.token_field())
            (table(["", "Cause", "Reference", "Since", "#Tries"], list.data.iter().map(row), "No work is stuck here."))
            @if can_act && !list.data.is_empty() {
                div.bulk {
                    span { "With " span data-ticked { "those" } " selected" }
                    button data-needs-ticks { "Preview a replay" }
                }
            }
        }
        (next_page(&address, list.next.as_deref()))
    }))
}

fn cause_card(session: &Session, open: &CauseCount) -> Html {
    html! {
        section.card.stack {
            h2 {
                a href=(link(SECTION, [("cause", Some(open.cause))])) { (label(open.cause)) }
                " " (badge(Tone::Bad, grouped(open.count)))
            }
            p { (advice(open.cause)) }
            p.quiet { "The oldest has waited " (session.clock.age(open.oldest_at)) ". The last error: " (open.last_error) }
            (preview_button(session, "cause", open.cause.as_str(), "Preview a replay of all"))
        }
    }
}

fn preview_button(session: &Session, name: &str, value: &str, text: &str) -> Html {
    html! {
        @if session.has(Scope::Triage) {
            form method="post" action=(SECTION) { (session.token_field()) button.primary name=(name) value=(value) { (text) } }
        }
    }
}

pub async fn show(app: State, session: Session, Id(id): Id) -> Result<Html, Problem> {
    let OpenedLetter { letter, next_step, body } = dead_letters::show(&app, &session, id).await?;
    let explanation = explain::find_if_named(&app, &session, letter.reference.as_deref()).await?;
    let is_open = letter.state == LetterState::Open;
    Ok(session.page(
        SECTION,
        &label(letter.cause),
        html! {
            section.card.stack {
                p.big { (letter.error) }
                (facts([
                    ("State", badge(if is_open { Tone::Bad } else { Tone::Plain }, letter.state)),
                    ("Work", html! { (label(letter.kind)) }),
                    ("Reference", explained(letter.reference.as_deref())),
                    ("Tries", html! { (letter.tries) }),
                    ("Since", session.time(letter.created_at)),
                ]))
                @if is_open {
                    p { strong { "Next: " } (next_step) }
                    (preview_button(&session, "id", &id.to_string(), "Preview a replay"))
                }
            }
            @if let Some(body) = &body { h2 { "As stored" } (payload(body)) }
            @if let Some(explanation) = &explanation { (story::timeline(&session, explanation)) }
        },
    ))
}
