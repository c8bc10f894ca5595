//! The books for a period, and its export.

use axum::response::Response;
use maud::{Html, html};
use paidonce_shared::config::Scope;

use super::{
    Session,
    parts::{alert, filters, label, link, table_of},
};
use crate::{
    api::{input::Query, ledger::export_ledger},
    app::State,
    problem::Problem,
    reports::{balances::Balances, export::Formatted, period::Dates, statement::Statement, tables::Table},
};

const SECTION: &str = "/reports";
const USUAL_PERIODS: [&str; 4] = ["today", "yesterday", "this-month", "last-month"];

pub async fn show(app: State, session: Session, Query(dates): Query<Dates>) -> Result<Html, Problem> {
    session.needs(Scope::Read)?;
    let dates = dates.or_this_month();
    let report = match dates.in_zone(&app.merchant(&session).time_zone) {
        Err(problem) => alert(problem),
        Ok(period) => {
            let statement = Statement::read(app.db(), &session.merchant, &period).await?;
            let balances = Balances::read(app.db(), &session.merchant, &period).await?;
            let download = |format: &str| {
                let asked = [("period", &dates.period), ("from", &dates.from), ("to", &dates.to)];
                link(&format!("/reports/ledger?format={format}"), asked.map(|(name, text)| (name, text.as_ref())))
            };
            html! {
                p.lead { (statement.period.in_words()) }
                @if session.has(Scope::Triage) {
                    div.buttons {
                        a.button href=(download("csv")) { "Download the entries as CSV" }
                        a.button href=(download("jsonl")) { "As JSON Lines" }
                    }
                }
                @for table in statement.tables().into_iter().chain(balances.tables()) { (drawn(table)) }
            }
        }
    };
    let usual = USUAL_PERIODS.map(|period| {
        (
            label(period.replace('-', " ")),
            link(SECTION, [("period", Some(period))]),
            dates.period.as_deref() == Some(period),
        )
    });
    let content = html! {
        (filters(usual))
        form.bulk action=(SECTION) {
            label { "From" input type="date" name="from" value=[&dates.from]; }
            label { "To" input type="date" name="to" value=[&dates.to]; }
            button { "Show" }
        }
        (report)
    };
    Ok(session.page(SECTION, "Reports", content))
}

pub async fn export(
    app: State,
    session: Session,
    dates: Query<Dates>,
    format: Query<Formatted>,
) -> Result<Response, Problem> {
    export_ledger(app, (*session).clone(), dates, format).await
}

fn drawn(Table { title, header, labels, rows }: Table) -> Html {
    let heads =
        header.iter().enumerate().map(|(place, head)| format!("{}{head}", if place < labels { "" } else { "#" }));
    let rows = rows.iter().map(|row| row.iter().map(|cell| html! { (cell) }).collect());
    html! {
        h2 { (title) }
        (table_of(&heads.collect::<Vec<_>>(), rows.collect(), "None."))
    }
}
