//! Serves HTTP with limits on connections, and finishes the requests under way at shutdown.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use axum::{Router, body::Body};
use bytes::Bytes;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpSocket, lookup_host},
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

pub const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_CONNECTIONS: usize = 8192;
const MAX_HEADER_BYTES: usize = 64 << 10;
/// Also closes an idle connection. Above the 60 s for which load balancers usually keep theirs.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
const BODY_TIMEOUT: Duration = Duration::from_secs(15);
/// Providers send in bursts, each callback on a new connection.
const BACKLOG: u32 = 4096;

/// Listens where the variable says, or at the default.
pub async fn listen(variable: &str, default: &str) -> anyhow::Result<TcpListener> {
    let wanted = std::env::var(variable).unwrap_or_else(|_| default.into());
    let bind = async {
        let address = lookup_host(wanted.trim()).await?.next().context("no such host")?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        anyhow::Ok(socket.listen(BACKLOG)?)
    };
    let listener = bind.await.with_context(|| format!("cannot listen on {wanted} ({variable})"))?;
    tracing::info!(address = %listener.local_addr()?, variable, "listening");
    Ok(listener)
}

pub async fn serve(listener: TcpListener, router: Router, shutdown: &CancellationToken) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(MAX_HEADER_BYTES);
    let (open, room) = (GracefulShutdown::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    while let Some(accepted) = shutdown.run_until_cancelled(listener.accept()).await {
        let Ok((stream, _)) = accepted.inspect_err(|error| tracing::warn!(%error, "cannot accept a connection")) else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let Ok(place) = room.clone().try_acquire_owned() else { continue };
        _ = stream.set_nodelay(true);
        let connection =
            open.watch(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone())));
        tokio::spawn(async move {
            _ = connection.await;
            drop(place);
        });
    }
    drop(listener);
    open.shutdown().await;
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum BadBody {
    #[error("the body is over 1 MiB")]
    TooLarge,
    #[error("the body did not arrive whole and in time")]
    Incomplete,
}

impl BadBody {
    pub fn status(self) -> http::StatusCode {
        match self {
            Self::TooLarge => http::StatusCode::PAYLOAD_TOO_LARGE,
            Self::Incomplete => http::StatusCode::REQUEST_TIMEOUT,
        }
    }
}

pub async fn read_body(body: Body) -> Result<Bytes, BadBody> {
    match timeout(BODY_TIMEOUT, axum::body::to_bytes(body, MAX_BODY_BYTES)).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(error)) => {
            let too_large = error.into_inner().is::<http_body_util::LengthLimitError>();
            Err(if too_large { BadBody::TooLarge } else { BadBody::Incomplete })
        }
        Err(_) => Err(BadBody::Incomplete),
    }
}
