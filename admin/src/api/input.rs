//! Reads a request's key, path, query and body. A refusal names the field at fault.

use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use http::{StatusCode, header::AUTHORIZATION, request::Parts};
use paidonce_shared::server::read_body;
use serde::de::DeserializeOwned;

use super::RouterState;
use crate::{auth::Caller, checks::check_text, problem::Problem};

impl FromRequestParts<RouterState> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &RouterState) -> Result<Self, Problem> {
        let header =
            parts.headers.get(AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked("Bearer ".len()));
        let secret = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "));
        let caller = secret.and_then(|(_, secret)| state.app.keys.find(secret));
        caller
            .ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "send a configured key as Authorization: Bearer KEY"))
    }
}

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
