//! The audit trail.

use maud::{Html, html};

use super::{
    Session,
    parts::{explained, link, next_page, table},
};
use crate::{
    api::input::Query,
    app::State,
    paging::Paging,
    problem::Problem,
    triage::trail::{self, Deed, TrailFilter},
};

const SECTION: &str = "/audit-trail";

pub async fn list(
    app: State,
    session: Session,
    Query(filter): Query<TrailFilter>,
    Query(paging): Query<Paging>,
) -> Result<Html, Problem> {
    let list = trail::list(&app, &session, &filter, &paging).await?;
    let by = |actor: Option<&String>| link(SECTION, [("actor", actor)]);
    let row = |deed: &Deed| {
        let who = html! { a href=(by(Some(&deed.actor))) { (deed.actor) } };
        [html! { (deed.detail) }, explained(deed.reference.as_deref()), who, session.time(deed.at)]
    };
    Ok(session.page(SECTION, "Audit trail", html! {
        p.lead {
            "Who did what, when and why, newest first. It cannot be changed. "
            @if let Some(actor) = &filter.actor { "This is only " strong { (actor) } ". " a href=(SECTION) { "Show everyone" } }
        }
        (table(["What and why", "About", "Who", "When"], list.data.iter().map(row), "Nobody has done anything yet."))
        (next_page(&by(filter.actor.as_ref()), list.next.as_deref()))
    }))
}
