//! One callback, from its bytes to its answer. 200 means stored.

use std::{collections::HashMap, sync::Arc};

use axum::extract::{Path, Request, State};
use http::StatusCode;
use paidonce_shared::{
    batcher::Batcher,
    config::{Account, Config},
    names::fingerprint,
    server::read_body,
    signature::Verifier,
};
use time::OffsetDateTime;

use crate::store::{Event, Store};

/// The accounts that may call, by merchant and account name.
pub struct Senders(HashMap<(String, String), (Arc<Account>, Verifier)>);

impl Senders {
    /// Reads the secrets that prove callbacks, and no others.
    pub fn read(config: &Config) -> anyhow::Result<Self> {
        let senders = config.accounts().map(|account| {
            let verifier = Verifier::new(&account)?;
            Ok(((account.merchant.clone(), account.name.clone()), (Arc::new(account), verifier)))
        });
        senders.collect::<anyhow::Result<_>>().map(Self)
    }
}

pub struct Intake {
    pub senders: Senders,
    pub store: Batcher<Store>,
}

pub async fn receive(
    State(intake): State<Arc<Intake>>,
    Path(address): Path<(String, String)>,
    request: Request,
) -> Result<StatusCode, (StatusCode, String)> {
    let (account, verifier) = intake
        .senders
        .0
        .get(&address)
        .ok_or_else(|| (StatusCode::NOT_FOUND, "no such merchant or account".to_owned()))?;
    let (head, body) = request.into_parts();
    let body = read_body(body).await.map_err(|bad| (bad.status(), bad.to_string()))?;
    let authentic =
        verifier.verify(&head.headers, &body, OffsetDateTime::now_utc().unix_timestamp()).map_err(|refusal| {
            tracing::warn!(merchant = account.merchant, account = account.name, %refusal, "refused a callback");
            (StatusCode::UNAUTHORIZED, refusal.to_string())
        })?;
    let (basis, identity): (&[u8], &[u8]) = match (&authentic.event_id, authentic.body_is_signed) {
        (Some(id), _) => (b"id", id.as_bytes()),
        (None, true) => (b"signed body", &body),
        (None, false) => (b"unsigned body", &body),
    };
    let event = Event {
        fingerprint: fingerprint(&[account.merchant.as_bytes(), account.name.as_bytes(), basis, identity]),
        account: account.clone(),
        body_is_signed: authentic.body_is_signed,
        body,
    };
    match intake.store.submit(event).await {
        Ok(()) => Ok(StatusCode::OK),
        Err(_) => Err((StatusCode::SERVICE_UNAVAILABLE, "not stored: send it again".to_owned())),
    }
}
