//! Uploading a settlement report: a dry run first, then the import.

use std::fs::File;

use axum::extract::{Multipart, multipart::MultipartError};
use http::{HeaderMap, StatusCode};
use maud::{Html, html};
use paidonce_shared::{
    config::{DateOrder, DecimalMark, Scope},
    money::Money,
};
use paidonce_worker::settlement::{Summary, file::Hints};

use super::{
    Session,
    parts::{Tone, alert, money, next_page, table},
    session::{Form, TOKEN_FIELD},
};
use crate::{
    api::{
        input::Query,
        settlements::{self, Import, SettlementView, Target, check_length, spool},
    },
    app::State,
    paging::Paging,
    problem::Problem,
};

const SECTION: &str = "/settlements";
/// The form's other fields are a few short words.
const MOST_FIELD_BYTES: usize = 4096;

pub async fn list(app: State, session: Session, Query(paging): Query<Paging>) -> Result<Html, Problem> {
    let list = settlements::list(&app, &session, &paging).await?;
    let row = |batch: &SettlementView| {
        let paid = Money::new(batch.stated_net.unwrap_or(batch.net), batch.currency);
        [
            html! { bdi { (batch.settlement_id) } },
            html! { (batch.account) },
            html! { (batch.settled_at) },
            html! { (batch.lines) },
            money(paid),
        ]
    };
    Ok(session.page(SECTION, "Settlements", html! {
        (upload_form(&app, &session, &Form::default()))
        div #outcome .stack aria-live="polite" {}
        (table(["Settlement", "Account", "Day", "#Lines", "#Net"], list.data.iter().map(row), "No settlement has reached us yet."))
        (next_page(SECTION, list.next.as_deref()))
    }))
}

pub async fn upload(
    app: State,
    session: Session,
    headers: HeaderMap,
    parts: Multipart,
) -> Result<(StatusCode, Html), Problem> {
    session.needs(Scope::Triage)?;
    check_length(&headers)?;
    let (form, file) = receive(&session, parts).await?;
    let imported = async {
        let target = Target { account: form.text("account").into(), dry_run: form.text("step") != "import" };
        let hints = Hints {
            settlement_id: form.filled("settlement_id"),
            settled_at: form.filled("settled_at"),
            currency: form.filled("currency").map(|_| form.word("currency")).transpose()?,
            date_order: form.word("date_order").ok(),
            decimal_mark: form.word("decimal_mark").ok(),
        };
        let file = file.ok_or_else(|| Problem::invalid("file", "choose a report"))?;
        Import::start(&app, &session, target, hints, file).await?.summary().await
    };
    let (status, outcome) = match imported.await {
        Ok(summary) => (StatusCode::OK, outcome(&summary)),
        Err(problem) => (StatusCode::UNPROCESSABLE_ENTITY, alert(problem)),
    };
    let page = html! { (upload_form(&app, &session, &form)) div #outcome .stack aria-live="polite" { (outcome) } };
    Ok((status, session.page(SECTION, "Settlements", page)))
}

/// The token is checked before the file is taken, and again in case there was none.
async fn receive(session: &Session, mut parts: Multipart) -> Result<(Form, Option<File>), Problem> {
    let broken = |error: MultipartError| Problem::new(error.status(), error.body_text());
    let (mut form, mut file, mut field_bytes) = (Form::default(), None, 0);
    while let Some(mut field) = parts.next_field().await.map_err(broken)? {
        let name = field.name().unwrap_or_default().to_owned();
        if name == "file" {
            session.check_token(form.text(TOKEN_FIELD))?;
            file = Some(spool(field).await?);
            continue;
        }
        let mut value = Vec::new();
        field_bytes += name.len() + 1;
        while field_bytes <= MOST_FIELD_BYTES
            && let Some(chunk) = field.chunk().await.map_err(broken)?
        {
            field_bytes += chunk.len();
            value.extend(chunk);
        }
        (field_bytes <= MOST_FIELD_BYTES).ok_or_else(|| Problem::invalid("the form", "is too long"))?;
        form.0.push((name, String::from_utf8_lossy_owned(value)));
    }
    session.check_token(form.text(TOKEN_FIELD))?;
    Ok((form, file))
}

fn upload_form(app: &State, session: &Session, typed: &Form) -> Html {
    let choice = |name: &str, options: &[(&str, &str)]| {
        html! { select name=(name) {
            @for (value, text) in options { option value=(value) selected[typed.text(name) == *value] { (text) } }
        } }
    };
    let field = |name: &str, kind: &str| html! { input type=(kind) name=(name) value=(typed.text(name)); };
    let accounts: Vec<_> = app.merchant(session).accounts.keys().map(|name| (&**name, &**name)).collect();
    let unsaid = ("", "As the file shows");
    html! {
        form.card.stack #upload method="post" action=(SECTION) enctype="multipart/form-data" {
            (session.token_field())
            label { "Account" (choice("account", &accounts)) }
            label { "Report, as CSV or xlsx" input type="file" name="file" required accept=".csv,.tsv,.txt,.xlsx"; }
            details {
                summary { "Options, for what the file does not say" }
                div.stack {
                    label { "Settlement id" (field("settlement_id", "text")) }
                    label { "Settled at" (field("settled_at", "date")) }
                    label { "Currency" (field("currency", "text")) }
                    label { "Date order" (choice("date_order", &[
                        unsaid,
                        (DateOrder::DayFirst.as_str(), "03/04 is 3 April"),
                        (DateOrder::MonthFirst.as_str(), "03/04 is 4 March"),
                    ])) }
                    label { "Decimal mark" (choice("decimal_mark", &[
                        unsaid,
                        (DecimalMark::Point.as_str(), "Point, as in 1,250.00"),
                        (DecimalMark::Comma.as_str(), "Comma, as in 1.250,00"),
                    ])) }
                }
            }
            button.primary name="step" value="dry_run" { "Dry run" }
        }
    }
}

fn outcome(summary: &Summary) -> Html {
    let tone = if summary.dry_run || !summary.exceptions.is_empty() { Tone::Waiting } else { Tone::Good };
    html! {
        p class={ "notice " (tone) } role="status" { strong { (summary.headline()) } }
        dl.card.facts { @for (what, figure) in summary.figures() { div { dt { (what) } dd.money { (figure) } } } }
        @for (heading, remarks) in summary.remarks() {
            section.card { h2 { (heading) } ul.also { @for remark in remarks { li { (remark) } } } }
        }
        @if summary.dry_run {
            noscript { p.quiet { "Choose the same file again above, then import it." } }
            button.primary form="upload" name="step" value="import" { "Import" }
        } @else if !summary.exceptions.is_empty() {
            p { a.button href="/exceptions" { "Go to the exceptions" } }
        }
    }
}
