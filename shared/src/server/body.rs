//! Reads a request's body within limits of size, time and memory. Nobody has been authenticated yet.

use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::Body as _;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

pub const MAX_BODY_BYTES: usize = 1 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(15);
/// Above a usual callback or order. Such a body needs nothing from the shared budget, so large ones cannot crowd it out.
const FREE_BYTES: usize = 16 << 10;
/// What all of a process's larger bodies may hold at once.
static BUDGET: Semaphore = Semaphore::const_new(32 << 20);
/// A sender that is cut off in mid-send sees a reset instead of our refusal, so this much is read and thrown away.
const MAX_DISCARDED_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum BadBody {
    #[error("the body is over 1 MiB")]
    TooLarge,
    #[error("the body did not arrive whole and in time")]
    Incomplete,
    #[error("too many large requests are under way: send it again")]
    NoRoom,
}

impl BadBody {
    pub fn status(self) -> StatusCode {
        match self {
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Incomplete => StatusCode::REQUEST_TIMEOUT,
            Self::NoRoom => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

/// The bytes count against the budget until they are dropped.
pub async fn read_body(mut body: Body) -> Result<Bytes, BadBody> {
    let reading = async {
        let read = keep(&mut body).await;
        if let Err(BadBody::TooLarge | BadBody::NoRoom) = read {
            discard(&mut body).await;
        }
        read
    };
    timeout(BODY_TIMEOUT, reading).await.unwrap_or(Err(BadBody::Incomplete))
}

#[derive(Default)]
struct Kept {
    bytes: Vec<u8>,
    shares: Vec<SemaphorePermit<'static>>,
}

impl AsRef<[u8]> for Kept {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

async fn keep(body: &mut Body) -> Result<Bytes, BadBody> {
    (body.size_hint().lower() <= MAX_BODY_BYTES as u64).ok_or(BadBody::TooLarge)?;
    let mut kept = Kept::default();
    while let Some(frame) = body.frame().await {
        let Ok(data) = frame.map_err(|_| BadBody::Incomplete)?.into_data() else { continue };
        let length = kept.bytes.len() + data.len();
        (length <= MAX_BODY_BYTES).ok_or(BadBody::TooLarge)?;
        while length > FREE_BYTES * (1 + kept.shares.len()) {
            kept.shares.push(BUDGET.try_acquire_many(FREE_BYTES as u32).map_err(|_| BadBody::NoRoom)?);
        }
        kept.bytes.extend_from_slice(&data);
    }
    Ok(Bytes::from_owner(kept))
}

async fn discard(body: &mut Body) {
    let mut discarded = 0;
    while (discarded as u64).saturating_add(body.size_hint().lower()) <= MAX_DISCARDED_BYTES as u64
        && let Some(Ok(frame)) = body.frame().await
    {
        discarded += frame.data_ref().map_or(0, Bytes::len);
    }
}
