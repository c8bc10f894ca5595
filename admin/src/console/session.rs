//! Who is signed in, and that a form really came from one of their pages.
//!
//! The cookie is a random token and never the key. A session has exactly its key's scopes, and ends when it is signed
//! out, when it expires, or when the key's secret changes.

use std::{ops::Deref, sync::Arc, time::Duration};

use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    response::{IntoResponse, Redirect, Response},
};
use cookie::Cookie;
use http::{HeaderMap, Method, StatusCode, header::COOKIE, request::Parts};
use maud::{Html, html};
use paidonce_shared::{db::transact, names::fingerprint, server::read_body, sql};
use serde::de::DeserializeOwned;
use subtle::ConstantTimeEq;

use super::parts::link;
use crate::{app::App, auth::Caller, problem::Problem, triage::clock::Clock};

pub const COOKIE_NAME: &str = "paidonce_session";
/// A working day.
pub const LIFETIME: Duration = Duration::from_hours(12);
/// The name of the hidden field that every form carries.
pub const TOKEN_FIELD: &str = "token";

/// It derefs to the key's [`Caller`].
pub struct Session {
    caller: Caller,
    cookie: String,
    pub clock: Clock,
}

impl Deref for Session {
    type Target = Caller;

    fn deref(&self) -> &Caller {
        &self.caller
    }
}

impl Session {
    /// Gives the cookie's value.
    pub async fn begin(app: &App, caller: &Caller) -> anyhow::Result<String> {
        let mut random = [0; 32];
        getrandom::fill(&mut random)?;
        let cookie = hex::encode(random);
        transact(|| async {
            let mut tx = app.db().begin().await?;
            let query = sqlx::query(sql!("console/begin_session")).bind(fingerprint(&[cookie.as_bytes()]));
            query.bind(caller.seal(&cookie)).bind(LIFETIME.as_secs_f64()).execute(&mut *tx).await?;
            Ok(tx.commit().await?)
        })
        .await?;
        Ok(cookie)
    }

    pub async fn end(&self, app: &App) -> anyhow::Result<()> {
        transact(|| async {
            let mut tx = app.db().begin().await?;
            sqlx::query(sql!("console/end_session"))
                .bind(fingerprint(&[self.cookie.as_bytes()]))
                .execute(&mut *tx)
                .await?;
            Ok(tx.commit().await?)
        })
        .await
    }

    async fn find(app: &App, headers: &HeaderMap) -> anyhow::Result<Option<Self>> {
        let lines = headers.get_all(COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()).into_owned());
        let cookie = lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == COOKIE_NAME);
        let Some(cookie) = cookie.map(|cookie| cookie.value().to_owned()) else { return Ok(None) };
        let seal: Option<[u8; 16]> = transact(|| async {
            let mut tx = app.db().begin().await?;
            let query = sqlx::query_scalar(sql!("console/read_session")).bind(fingerprint(&[cookie.as_bytes()]));
            Ok(query.fetch_optional(&mut *tx).await?)
        })
        .await?;
        let caller = seal.and_then(|seal| app.keys.iter().find(|caller| caller.seal(&cookie) == seal));
        Ok(caller.map(|caller| Self { clock: Clock::of(app, caller), caller: caller.clone(), cookie }))
    }

    fn token(&self) -> String {
        hex::encode(fingerprint(&[b"form", self.cookie.as_bytes()]))
    }

    /// The hidden field that goes first in every form that posts.
    pub fn token_field(&self) -> Html {
        html! { input type="hidden" name=(TOKEN_FIELD) value=(self.token()); }
    }

    /// [`Posted`] calls this. A handler that reads its own body, such as an upload, must call it before it acts.
    pub fn check_token(&self, offered: &str) -> Result<(), Problem> {
        bool::from(self.token().as_bytes().ct_eq(offered.as_bytes())).ok_or_else(forged)
    }
}

fn forged() -> Problem {
    Problem::new(StatusCode::FORBIDDEN, "this form is out of date, or came from another site; open the page again")
}

/// Browsers say where a request came from. This also covers signing in, which has no session to tie a token to.
pub fn check_site(headers: &HeaderMap) -> Result<(), Problem> {
    headers.get("sec-fetch-site").is_none_or(|site| site == "same-origin" || site == "none").ok_or_else(forged)
}

impl FromRequestParts<Arc<App>> for Session {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let is_change = !matches!(parts.method, Method::GET | Method::HEAD);
        if is_change {
            check_site(&parts.headers).map_err(IntoResponse::into_response)?;
        }
        let session = Self::find(app, &parts.headers).await.map_err(|error| Problem::from(error).into_response())?;
        session.ok_or_else(|| {
            let next = parts.uri.path_and_query().map(|path| path.as_str()).filter(|path| !is_change && *path != "/");
            Redirect::to(&link("/sign-in", [("next", next)])).into_response()
        })
    }
}

/// A form's fields, in order.
#[derive(Default)]
pub struct Form(pub(super) Vec<(String, String)>);

impl Form {
    /// Empty if the field is missing.
    pub fn text(&self, name: &str) -> &str {
        self.0.iter().find(|(field, _)| field == name).map_or("", |(_, value)| value.trim())
    }

    pub fn filled(&self, name: &str) -> Option<String> {
        Some(self.text(name)).filter(|text| !text.is_empty()).map(String::from)
    }

    /// One of an enum's words.
    pub fn word<Word: DeserializeOwned>(&self, name: &str) -> Result<Word, Problem> {
        serde_json::from_value(self.text(name).into()).map_err(|_| Problem::invalid(name, "choose one"))
    }

    /// The rows that were ticked.
    pub fn ids(&self) -> Result<Vec<i64>, Problem> {
        let ids = self.0.iter().filter(|(field, _)| field == "id").map(|(_, id)| id.parse());
        let ids = ids.collect::<Result<Vec<_>, _>>().ok().filter(|ids| !ids.is_empty());
        ids.ok_or_else(|| Problem::new(StatusCode::UNPROCESSABLE_ENTITY, "tick at least one row first"))
    }
}

impl<S: Send + Sync> FromRequest<S> for Form {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let bytes = read_body(request.into_body()).await.map_err(|bad| Problem::new(bad.status(), bad))?;
        Ok(Self(url::form_urlencoded::parse(&bytes).into_owned().collect()))
    }
}

/// A form that carried its session's token.
pub struct Posted(pub Session, pub Form);

impl FromRequest<Arc<App>> for Posted {
    type Rejection = Response;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Response> {
        let (mut parts, body) = request.into_parts();
        let session = Session::from_request_parts(&mut parts, app).await?;
        let form = Form::from_request(Request::from_parts(parts, body), app).await;
        let checked = form.and_then(|form| session.check_token(form.text(TOKEN_FIELD)).map(|()| form));
        Ok(Self(session, checked.map_err(IntoResponse::into_response)?))
    }
}
