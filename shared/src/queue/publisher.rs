//! Publishes tickets just after their commit, without making the committer wait.
//! Whatever it drops or fails to send is still in the outbox, and the relay sends that.

use std::time::Duration;

use tokio::{
    sync::{Mutex, mpsc},
    task::JoinHandle,
};

use super::{Broker, Ticket, link::Link};

/// Bounds memory while the broker is away.
const MAX_WAITING: usize = 4096;
/// How long a stopping role waits for its last messages.
const LAST_CALL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Publisher {
    waiting: mpsc::Sender<Ticket>,
}

/// The task behind a [`Publisher`].
pub struct Publishing(JoinHandle<()>);

impl Publisher {
    pub fn start(broker: Broker) -> (Self, Publishing) {
        let (waiting, arrivals) = mpsc::channel(MAX_WAITING);
        let task = tokio::spawn(async move {
            // A link can die while idle, so tickets that it failed to send wait for the next one.
            let state = &Mutex::new((arrivals, Vec::new()));
            let session = |link: Link| async move {
                let (arrivals, unsent) = &mut *state.lock().await;
                while !unsent.is_empty() || arrivals.recv_many(unsent, MAX_WAITING).await > 0 {
                    link.publish(unsent).await?;
                    unsent.clear();
                }
                link.close().await;
                Ok(())
            };
            broker.stay_connected("publisher", session).await;
        });
        (Self { waiting }, Publishing(task))
    }

    pub fn publish(&self, tickets: impl IntoIterator<Item = Ticket>) {
        for ticket in tickets {
            _ = self.waiting.try_send(ticket);
        }
    }
}

impl Publishing {
    /// Waits briefly for the last messages, once every publisher is dropped.
    pub async fn finish(self) {
        _ = tokio::time::timeout(LAST_CALL, self.0).await;
    }
}
