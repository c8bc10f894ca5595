//! Exchanges an API key for a session.

use axum::response::{IntoResponse, Redirect, Response};
use cookie::{Cookie, SameSite};
use http::{
    HeaderMap, StatusCode,
    header::{ORIGIN, SET_COOKIE},
};
use maud::{Html, html};
use paidonce_shared::config::{Scope, is_loopback};
use serde::Deserialize;
use url::Url;

use super::{
    layout::bare,
    parts::alert,
    session::{COOKIE_NAME, Form, LIFETIME, Posted, Session, check_site},
};
use crate::{api::input::Query, app::State, problem::Problem};

#[derive(Deserialize)]
pub struct Arriving {
    #[serde(default)]
    next: String,
}

pub async fn form(Query(arriving): Query<Arriving>) -> Html {
    page(&arriving.next, None)
}

fn page(next: &str, problem: Option<&Problem>) -> Html {
    bare(
        "Sign in",
        html! {
            h1 { "Sign in" }
            @if let Some(problem) = problem { (alert(problem)) }
            form.stack method="post" action="/sign-in" {
                input type="hidden" name="next" value=(next);
                label { "Your key" input type="password" name="key" required autofocus autocomplete="current-password"; }
                button.primary { "Sign in" }
            }
            p.quiet { "Ask whoever runs Paidonce for a key of your own. Its name goes into the audit trail." }
        },
    )
}

pub async fn sign_in(app: State, headers: HeaderMap, form: Form) -> Result<Response, Problem> {
    check_site(&headers)?;
    let origin = headers.get(ORIGIN).and_then(|origin| Url::parse(origin.to_str().ok()?).ok());
    let plain = origin.filter(|origin| origin.scheme() == "http");
    let refusal = |detail| Problem::new(StatusCode::FORBIDDEN, detail);
    let caller = match app.keys.find(form.text("key").as_bytes()) {
        _ if plain.as_ref().is_some_and(|origin| !is_loopback(origin)) => {
            Err(refusal("the console needs HTTPS, except on localhost"))
        }
        Some(caller) => caller.needs(Scope::Read).map(|()| caller),
        None => Err(refusal("that is not a configured key")),
    };
    let caller = match caller {
        Ok(caller) => caller,
        Err(problem) => return Ok((StatusCode::FORBIDDEN, page(form.text("next"), Some(&problem))).into_response()),
    };
    let cookie = Cookie::build((COOKIE_NAME, Session::begin(&app, &caller).await?))
        .path("/")
        .http_only(true)
        .secure(plain.is_none())
        // Not strict, so that a link in an alert opens signed in. No link changes anything.
        .same_site(SameSite::Lax)
        .max_age(LIFETIME.try_into().unwrap_or_default());
    Ok(([(SET_COOKIE, cookie.to_string())], Redirect::to(local_path(form.text("next")))).into_response())
}

pub async fn sign_out(app: State, Posted(session, _): Posted) -> Result<Response, Problem> {
    session.end(&app).await?;
    let removal = Cookie::build(COOKIE_NAME).path("/").removal();
    Ok(([(SET_COOKIE, removal.to_string())], Redirect::to("/sign-in")).into_response())
}

/// A link to the sign-in page must not be able to send someone on to another site.
fn local_path(next: &str) -> &str {
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_page_of_the_console_can_follow_signing_in() {
        assert_eq!(super::local_path("/search?q=a%2Fb"), "/search?q=a%2Fb");
        for elsewhere in ["", "https://example.com", "//example.com", "/\\example.com", "/\t/example.com"] {
            assert_eq!(super::local_path(elsewhere), "/", "{elsewhere:?}");
        }
    }
}
