//! One callback, from its bytes to its answer. 200 means stored.
//! Anyone can reach this port, so a `traceparent` that arrives here is ignored.

use std::{sync::Arc, time::Instant};

use axum::extract::{Path, Request, State};
use http::StatusCode;
use paidonce_shared::{
    batcher::Batcher,
    names::fingerprint,
    server::read_body,
    telemetry::metrics::{KeyValue, METRICS},
};
use time::OffsetDateTime;

use crate::{
    sender::{Outcome, Senders},
    store::{Event, Store},
};

pub struct Intake {
    pub senders: Senders,
    pub store: Batcher<Store>,
}

pub async fn receive(
    State(intake): State<Arc<Intake>>,
    Path(address): Path<(String, String)>,
    request: Request,
) -> Result<StatusCode, (StatusCode, String)> {
    let arrived = Instant::now();
    let sender = intake.senders.0.get(&address).ok_or_else(|| {
        METRICS.callbacks.add(1, &[KeyValue::new("outcome", "unknown_account")]);
        (StatusCode::NOT_FOUND, "no such merchant or account".to_owned())
    })?;
    let (head, body) = request.into_parts();
    let body = read_body(body).await.map_err(|bad| {
        sender.count(Outcome::BadBody);
        (bad.status(), bad.to_string())
    })?;
    let now = OffsetDateTime::now_utc().unix_timestamp();
    let authentic = sender.verifier.verify(&head.headers, &body, now).map_err(|refusal| {
        sender.refuse(refusal);
        (StatusCode::UNAUTHORIZED, refusal.to_string())
    })?;
    let (basis, identity): (&[u8], &[u8]) = match (&authentic.event_id, authentic.body_is_signed) {
        (Some(id), _) => (b"id", id.as_bytes()),
        (None, true) => (b"signed body", &body),
        (None, false) => (b"unsigned body", &body),
    };
    let event = Event {
        fingerprint: fingerprint(&[address.0.as_bytes(), address.1.as_bytes(), basis, identity]),
        sender: sender.clone(),
        body_is_signed: authentic.body_is_signed,
        body,
    };
    let stored = intake.store.submit(event).await;
    sender.count(stored.unwrap_or(Outcome::NotStored));
    METRICS.callback_duration.record(arrived.elapsed().as_secs_f64(), &[]);
    match stored {
        Ok(_) => Ok(StatusCode::OK),
        Err(_) => Err((StatusCode::SERVICE_UNAVAILABLE, "not stored: send it again".to_owned())),
    }
}
