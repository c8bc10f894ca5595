//! Reads a request's path, query and body. A refusal names the field at fault.

use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use http::{StatusCode, request::Parts};
use paidonce_shared::{money::MAX_AMOUNT, names::check_name, server::read_body};
use serde::de::DeserializeOwned;

use super::Problem;

/// The one name in the path.
pub struct Name(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Name {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        const FIELD: &str = "the name in the path";
        let Path(name) = Path::<String>::from_request_parts(parts, state)
            .await
            .map_err(|_| Problem::invalid(FIELD, "is not UTF-8"))?;
        check_text(FIELD, &name)?;
        Ok(Self(name))
    }
}

/// The one number in the path.
pub struct Id(pub i64);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let id = Path::from_request_parts(parts, state).await;
        id.map(|Path(id)| Self(id)).map_err(|_| Problem::invalid("the id in the path", "is not a whole number"))
    }
}

pub struct Query<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query
            .map(|query| Self(query.0))
            .map_err(|refusal| Problem::new(StatusCode::UNPROCESSABLE_ENTITY, refusal.body_text()))
    }
}

/// JSON, whatever the content type says. An empty body is `{}`.
pub struct Body<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let bytes = read_body(request.into_body()).await.map_err(|bad| Problem::new(bad.status(), bad))?;
        // Windows tools save JSON with a byte-order mark.
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        let json = if json.is_empty() { b"{}" } else { json };
        serde_json::from_slice(json).map(Self).map_err(|error| {
            // Tracking the path costs time, so it is done only for a body that has failed.
            let located = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(json));
            match located {
                Err(at) if at.path().iter().len() > 0 && error.is_data() => Problem::invalid(at.path(), error),
                _ if error.is_data() => Problem::new(StatusCode::UNPROCESSABLE_ENTITY, error),
                _ => Problem::new(StatusCode::BAD_REQUEST, format_args!("the body is not JSON: {error}")),
            }
        })
    }
}

pub fn check_text(field: impl std::fmt::Display, text: &str) -> Result<(), Problem> {
    check_name(text).map_err(|bad| Problem::invalid(field, bad))
}

pub fn check_amount(amount: i64) -> Result<(), Problem> {
    (1..=MAX_AMOUNT)
        .contains(&amount)
        .ok_or_else(|| Problem::invalid("amount", format_args!("must be from 1 to {MAX_AMOUNT} minor units")))
}

/// A person's reason for a decision, for the audit trail.
pub fn check_reason(reason: &str) -> Result<(), Problem> {
    const LONGEST: usize = 2000;
    let fits = !reason.trim().is_empty() && reason.len() <= LONGEST && !reason.contains('\0');
    fits.ok_or_else(|| Problem::invalid("reason", format_args!("must be 1 to {LONGEST} bytes of text")))
}
