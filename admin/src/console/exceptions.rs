//! The queue of exceptions, and the page on which one is decided.

use maud::{Html, html};
use strum::VariantArray;

use super::{
    Session,
    parts::{
        Tone, alert, badge, explained, facts, filters, label, link, money, next_page, prose, reason_field, table, tick,
    },
    session::Form,
    story,
};
use crate::{
    api::input::{Id, Query},
    app::{App, State},
    paging::Paging,
    problem::Problem,
    triage::{
        actions::Action,
        exceptions::{self, Exception, ExceptionFilter, ExceptionState, KindCount},
        explain, grouped,
        resolve::scopes_for,
    },
};

pub const SECTION: &str = "/exceptions";

pub async fn list(
    app: State,
    session: Session,
    Query(filter): Query<ExceptionFilter>,
    Query(paging): Query<Paging>,
) -> Result<Html, Problem> {
    let (list, kinds) =
        tokio::try_join!(exceptions::list(&app, &session, filter, &paging), exceptions::by_kind(&app, &session))?;
    let row = |exception: &Exception| {
        let what = html! {
            a.title href={ "/exceptions/" (exception.id) } { (label(exception.kind)) }
            @if let Some(resolution) = &exception.resolution { " " (badge(Tone::Good, resolution)) }
            p.quiet { (exception.detail) }
        };
        let can_decide = !offered(&session, exception).is_empty();
        let reference = explained(exception.reference.as_deref());
        [tick(exception.id, can_decide), what, reference, session.ago(exception.opened_at), money(exception.money())]
    };
    // Each payment is attached to an order of its own, so that is done one at a time.
    let in_bulk = Action::VARIANTS.iter().filter(|action| {
        **action != Action::Attach && list.data.iter().any(|exception| offered(&session, exception).contains(action))
    });
    let in_bulk: Vec<&Action> = in_bulk.collect();
    let address =
        link(SECTION, [("state", filter.state.map(ExceptionState::as_str)), ("kind", filter.kind.map(Into::into))]);
    Ok(session.page(SECTION, "Exceptions", html! {
        (kind_filters(&kinds, filter))
        form method="post" action=(SECTION) {
            (session.token_field())
            (table(["", "Exception", "Reference", "Opened", "#Amount"], list.data.iter().map(row), "There are no such exceptions."))
            @if !in_bulk.is_empty() {
                div.bulk {
                    label { span { "With " span data-ticked { "those" } " selected" }
                        select name="action" required {
                            option value="" { "Choose an action" }
                            @for action in in_bulk { option value=(action) { (label(action)) } }
                        }
                    }
                    button data-needs-ticks { "Review" }
                }
            }
        }
        (next_page(&address, list.next.as_deref()))
    }))
}

fn kind_filters(kinds: &[KindCount], filter: ExceptionFilter) -> Html {
    let is_open = filter.state != Some(ExceptionState::Resolved);
    let total: i64 = kinds.iter().map(|open| open.count).sum();
    let all = (format!("All open · {}", grouped(total)), SECTION.into(), is_open && filter.kind.is_none());
    let each = kinds.iter().map(|open| {
        let text = format!("{} · {}", label(open.kind), grouped(open.count));
        (text, link(SECTION, [("kind", Some(open.kind))]), is_open && filter.kind == Some(open.kind))
    });
    let resolved = ("Resolved".into(), link(SECTION, [("state", Some(ExceptionState::Resolved))]), !is_open);
    filters([all].into_iter().chain(each).chain([resolved]))
}

/// The actions that this key may take.
fn offered(session: &Session, exception: &Exception) -> Vec<Action> {
    let is_allowed = |action: &Action| scopes_for(*action).iter().all(|scope| session.has(*scope));
    exception.actions().iter().copied().filter(is_allowed).collect()
}

pub async fn show(app: State, session: Session, Id(id): Id) -> Result<Html, Problem> {
    page(&app, &session, id, None).await
}

/// With a decision that was refused, the page says why and keeps what was typed.
pub async fn page(app: &App, session: &Session, id: i64, refused: Option<(&Problem, &Form)>) -> Result<Html, Problem> {
    let exception = exceptions::show(app, session, id).await?;
    let explanation = explain::find_if_named(app, session, exception.reference.as_deref()).await?;
    Ok(session.page(
        SECTION,
        &label(exception.kind),
        html! {
            @if let Some((problem, _)) = refused { (alert(problem)) }
            @if let Some(resolution) = &exception.resolution {
                p.notice.good role="status" {
                    strong { "Resolved: " (label(resolution).to_lowercase()) ". " }
                    a href=(SECTION) { "Back to the open exceptions" }
                }
            }
            section.card {
                p.big { (prose(&exception.detail)) }
                (facts([
                    ("Amount", money(exception.money())),
                    ("Reference", explained(exception.reference.as_deref())),
                    ("Opened", session.time(exception.opened_at)),
                    ("Exception", html! { (id) }),
                ]))
            }
            @if !exception.actions().is_empty() { (decision(session, &exception, refused.map(|(_, form)| form))) }
            @if let Some(explanation) = &explanation {
                @if !exception.is_open() { (story::findings(explanation)) }
                (story::timeline(session, explanation))
            }
        },
    ))
}

fn decision(session: &Session, exception: &Exception, typed: Option<&Form>) -> Html {
    let (actions, typed) = (offered(session, exception), |name| typed.map_or("", |form| form.text(name)));
    html! {
        section.card {
            @if exception.is_open() { h2 { "What to do" } p { (exception.advice()) } }
            @else { h2 { "If the payer turns up" } }
            @if !actions.is_empty() {
                form.stack #decision method="post" action={ "/exceptions/" (exception.id) } {
                    (session.token_field())
                    div.choices role="radiogroup" aria-label="Action" { @for action in &actions {
                        label.choice {
                            input type="radio" name="action" value=(action) required
                                checked[actions.len() == 1 || typed("action") == action.as_str()];
                            span { strong { (label(action)) } (action.consequence(exception.matter())) }
                        }
                    } }
                    @if actions.contains(&Action::Attach) {
                        label.for-attach { "The order to attach it to" input type="text" name="order" value=(typed("order")); }
                    }
                    (reason_field(typed("reason"), true))
                    button.primary { "Confirm" }
                }
            }
            @if actions.len() < exception.actions().len() {
                p.quiet {
                    @if actions.is_empty() { "Deciding needs a key with the scope triage." }
                    @else { "Refunding needs a key that also has the scope refunds." }
                }
            }
        }
    }
}
