//! A destination that only records the keys that it is sent, so that it takes little from what is measured.

use std::collections::HashSet;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::on_one_thread;
use super::traffic::MERCHANT;
use super::wire::Wire;
use crate::stage::Plan;

type Keys = Arc<Mutex<Vec<Vec<u8>>>>;

/// Stops when it is dropped.
pub struct Destination {
    url: String,
    keys: Keys,
    _running: DropGuard,
}

impl Destination {
    /// Each call is answered after `delay`.
    pub fn start(delay: Duration) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let (url, keys, stop) =
            (format!("http://{}/", listener.local_addr()?), Keys::default(), CancellationToken::new());
        let serving = stop.clone().run_until_cancelled_owned(accept(listener, keys.clone(), delay));
        on_one_thread(async { serving.await.transpose() });
        Ok(Self { url, keys, _running: stop.drop_guard() })
    }

    /// Puts it in the place of the merchant's warehouse.
    pub fn serving(&self, plan: Plan) -> Plan {
        plan.set(&format!("merchants.{MERCHANT}.destinations.warehouse.url"), self.url.as_str())
    }

    pub fn calls(&self) -> usize {
        self.keys.lock().unwrap().len()
    }

    /// Fails unless so many keys have come, once each.
    pub fn check(&self, parcels: usize) -> Result<()> {
        let keys = self.keys.lock().unwrap();
        let (calls, distinct) = (keys.len(), keys.iter().collect::<HashSet<_>>().len());
        ensure!((calls, distinct) == (parcels, parcels), "{parcels} parcels made {calls} calls with {distinct} keys");
        Ok(())
    }
}

async fn accept(listener: TcpListener, keys: Keys, delay: Duration) -> Result<!> {
    let listener = tokio::net::TcpListener::from_std(listener)?;
    loop {
        tokio::spawn(answer(Wire::new(listener.accept().await?.0)?, keys.clone(), delay));
    }
}

async fn answer(mut wire: Wire, keys: Keys, delay: Duration) -> Result<!> {
    loop {
        let key = wire.read("idempotency-key", |call| call.wanted.map(<[u8]>::to_vec)).await?;
        keys.lock().unwrap().push(key.context("a call has no key")?);
        // Even a sleep of nothing waits for the timer's next millisecond.
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        wire.write(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").await?;
    }
}
