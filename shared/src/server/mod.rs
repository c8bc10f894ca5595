//! Serves HTTP with limits on connections, and finishes the requests under way at shutdown.

mod body;
mod connections;

use std::time::Duration;

use anyhow::Context;
use axum::Router;
use futures_util::TryFutureExt;
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    server::graceful::GracefulShutdown,
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpSocket, lookup_host},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

pub use self::body::{BadBody, MAX_BODY_BYTES, read_body};
use self::connections::Connections;

const MAX_HEADER_BYTES: usize = 32 << 10;
/// Also closes an idle connection. Above the 60 s for which load balancers usually keep theirs.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);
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
    let (open, mut connections) = (GracefulShutdown::new(), Connections::new());
    while let Some(accepted) = shutdown.run_until_cancelled(listener.accept()).await {
        let Ok((stream, _)) = accepted.inspect_err(|error| tracing::warn!(%error, "cannot accept a connection")) else {
            // Most likely the process is out of files.
            connections.close_the_least_useful();
            sleep(Duration::from_millis(50)).await;
            continue;
        };
        _ = stream.set_nodelay(true);
        connections.add(|usefulness| {
            let router = TowerToHyperService::new(router.clone());
            let service = service_fn(move |request| {
                let usefulness = usefulness.clone();
                router.call(request).inspect_ok(move |response| {
                    if response.status().is_success() {
                        usefulness.proven();
                    }
                })
            });
            tokio::spawn(open.watch(http.serve_connection(TokioIo::new(stream), service))).abort_handle()
        });
    }
    drop(listener);
    open.shutdown().await;
}
