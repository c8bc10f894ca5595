//! Errors as RFC 9457 problems.

use std::fmt::Display;

use axum::response::{IntoResponse, Response};
use http::{HeaderValue, StatusCode, header};
use paidonce_shared::{batcher::NotConfirmed, db::Trouble, errors::describe};
use paidonce_worker::{
    outside::CheckoutError,
    providers::CallError,
    rules::{OverLimit, Refusal},
};
use serde::Serialize;

#[derive(Clone, Debug, Serialize, utoipa::ToSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    r#type: &'static str,
    title: &'static str,
    pub status: u16,
    pub detail: String,
    /// The part of the request that is at fault, such as `items[0].destination`.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Display) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self { r#type: "about:blank", title, status: status.as_u16(), detail: detail.to_string(), field: None }
    }

    pub fn about(self, field: impl Display) -> Self {
        Self { detail: format!("{field}: {}", self.detail), field: Some(field.to_string()), ..self }
    }

    pub fn invalid(field: impl Display, detail: impl Display) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail).about(field)
    }

    pub fn not_one_of<'a>(field: impl Display, configured: impl Iterator<Item = &'a String>) -> Self {
        let configured: Vec<&str> = configured.map(String::as_str).collect();
        Self::invalid(field, format_args!("is not one of those configured: [{}]", configured.join(", ")))
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format_args!("there is no such {what}"))
    }

    pub fn conflict(detail: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, detail)
    }

    /// For a PUT to a name that was first used with another body.
    pub fn changed(what: &str) -> Self {
        Self::conflict(format_args!("this {what} already exists with a different body, and cannot be changed"))
    }
}

impl From<NotConfirmed> for Problem {
    fn from(_: NotConfirmed) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the database did not answer; it is safe to send the request again")
    }
}

impl From<&Refusal> for Problem {
    fn from(refusal: &Refusal) -> Self {
        match refusal {
            Refusal::NotFound => Self::new(StatusCode::NOT_FOUND, refusal),
            Refusal::MoreThanIsLeft(_) => Self::invalid("amount", refusal),
            Refusal::NoOrder | Refusal::OnlyTheProviderCanSay => Self::invalid("action", refusal),
            Refusal::NotHeld
            | Refusal::OrderAlreadyPaid
            | Refusal::OrderCancelled
            | Refusal::GivenBack
            | Refusal::KeyTaken
            | Refusal::NothingToSettle
            | Refusal::NoLongerDiffers
            | Refusal::AlreadyAnswered => Self::conflict(refusal),
        }
    }
}

impl From<OverLimit> for Problem {
    fn from(over: OverLimit) -> Self {
        match over {
            OverLimit::Currency => Self::invalid("currency", over),
            OverLimit::Each(_) | OverLimit::Daily { .. } => Self::invalid("amount", over),
        }
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        let from_provider = |error: &CallError| match error {
            CallError::Refused(_) | CallError::Unsupported => Self::new(StatusCode::UNPROCESSABLE_ENTITY, error),
            CallError::NotSent { .. } | CallError::BadKey(_) | CallError::Duplicate | CallError::Unclear(_) => {
                Self::new(StatusCode::BAD_GATEWAY, format_args!("the call to the provider failed: {error}"))
            }
        };
        if let Some(problem) = error.downcast_ref::<Self>() {
            problem.clone()
        } else if let Some(refusal) = error.downcast_ref::<Refusal>() {
            refusal.into()
        } else if let Some(error) = error.downcast_ref::<CallError>() {
            from_provider(error)
        } else if let Some(error) = error.downcast_ref::<CheckoutError>() {
            match error {
                CheckoutError::Lost => Self::conflict(error),
                CheckoutError::Provider(error) => from_provider(error),
            }
        } else {
            tracing::error!(error = describe(&error), "a request failed");
            match Trouble::of(&error) {
                Trouble::Outage | Trouble::Contention => NotConfirmed.into(),
                Trouble::Fault => Self::new(StatusCode::INTERNAL_SERVER_ERROR, "the request failed; the log says why"),
            }
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/problem+json")], axum::Json(&self)).into_response();
        // For the console, which shows it as a page.
        response.extensions_mut().insert(self);
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
