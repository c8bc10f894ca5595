//! The console: pages rendered here, from the same logic as the API, with nothing loaded from elsewhere.
//!
//! A page takes a [`Session`], and a change takes a [`session::Posted`] form. To add one, give it a route below and a
//! row in [`layout::SECTIONS`]; [`parts`] has the pieces that pages are made of.

mod balances;
mod chart;
mod dead_letters;
mod exceptions;
mod layout;
mod overview;
mod parts;
mod payouts;
mod replay;
mod reports;
mod resolve;
mod session;
mod settlements;
mod sign_in;
mod story;
mod trail;

use std::sync::Arc;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    middleware::map_response,
    response::{IntoResponse, Response},
    routing::{MethodRouter, get, post},
};
use http::{HeaderValue, StatusCode, header};
use maud::{Html, html};

use self::session::Session;
use crate::{app::App, problem::Problem};

const GUARDS: [(header::HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; \
         connect-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // A search can put a customer's email in the address.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub fn router(app: Arc<App>) -> Router {
    Router::new()
        .route("/", get(overview::overview))
        .route("/sign-in", get(sign_in::form).post(sign_in::sign_in))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/search", get(story::search_page))
        .route("/callbacks/{id}", get(story::callback))
        .route("/exceptions", get(exceptions::list).post(resolve::several))
        .route("/exceptions/{id}", get(exceptions::show).post(resolve::one))
        .route("/dead-letters", get(dead_letters::list).post(replay::step))
        .route("/dead-letters/{id}", get(dead_letters::show))
        .route("/unfulfilled", get(overview::unfulfilled))
        .route("/payouts", get(payouts::list).post(payouts::pause_or_resume))
        .route("/balances", get(balances::show))
        .route("/reports", get(reports::show))
        .route("/reports/ledger", get(reports::export))
        // The upload has a limit of its own.
        .route("/settlements", get(settlements::list).post(settlements::upload).layer(DefaultBodyLimit::disable()))
        .route("/audit-trail", get(trail::list))
        .route("/assets/console.css", asset("text/css; charset=utf-8", include_str!("assets/console.css")))
        .route("/assets/console.js", asset("text/javascript; charset=utf-8", include_str!("assets/console.js")))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .layer(map_response(guard))
        .with_state(app)
}

fn asset(content_type: &'static str, text: &'static str) -> MethodRouter<Arc<App>> {
    get(async move || ([(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, "max-age=300")], text))
}

/// Also turns a [`Problem`] into a page, so that handlers and extractors can fail as the API's do.
async fn guard(mut response: Response) -> Response {
    if let Some(problem) = response.extensions_mut().remove::<Problem>() {
        response = (response.status(), trouble(response.status(), &problem)).into_response();
    }
    for (name, value) in GUARDS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

fn trouble(status: StatusCode, problem: &Problem) -> Html {
    let title = match status {
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::FORBIDDEN => "Not allowed",
        status if status.is_server_error() => "Something went wrong",
        _ => "That did not work",
    };
    layout::bare(
        title,
        html! {
            h1 { (title) }
            (parts::alert(problem))
            p { a href="/" { "Go to the overview" } }
        },
    )
}
