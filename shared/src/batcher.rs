//! Group commit: whatever arrived during the last write goes into the next, with no timer,
//! so a lone item waits for nothing and a crowd shares one commit.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use crate::{
    db::{Trouble, transact},
    errors::{catch_panic, describe},
    queue::MAX_WEIGHT,
};

/// Past this many waiting items the database is not keeping up, and a quick refusal is kinder than a wait.
const MAX_WAITING: usize = 4096;
/// Shorter than any provider's timeout for a callback.
const MAX_WAIT: Duration = Duration::from_secs(5);

pub trait Writer: Send + Sync + 'static {
    type Item: Send + Sync;
    type Answer: Send;

    /// See [`MAX_WEIGHT`].
    fn weight(_: &Self::Item) -> i32 {
        1
    }

    /// One transaction, which may be run again. Gives one answer per item, in order.
    fn write(&self, items: &[Self::Item]) -> impl Future<Output = anyhow::Result<Vec<Self::Answer>>> + Send;
}

/// The item may or may not be stored. Offering it again is safe.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the database did not confirm the write")]
pub struct NotConfirmed;

type Reply<W> = oneshot::Sender<<W as Writer>::Answer>;

pub struct Batcher<W: Writer> {
    waiting: mpsc::Sender<(W::Item, Reply<W>)>,
}

impl<W: Writer> Batcher<W> {
    pub fn start(writer: W) -> Self {
        let (waiting, arrivals) = mpsc::channel(MAX_WAITING);
        tokio::spawn(write_arrivals(writer, arrivals));
        Self { waiting }
    }

    /// Answers after the commit.
    pub async fn submit(&self, item: W::Item) -> Result<W::Answer, NotConfirmed> {
        let (reply, answer) = oneshot::channel();
        self.waiting.try_send((item, reply)).map_err(|_| NotConfirmed)?;
        tokio::time::timeout(MAX_WAIT, answer).await.ok().and_then(Result::ok).ok_or(NotConfirmed)
    }
}

async fn write_arrivals<W: Writer>(writer: W, mut arrivals: mpsc::Receiver<(W::Item, Reply<W>)>) {
    while let Some(first) = arrivals.recv().await {
        let mut weight = W::weight(&first.0);
        let (mut items, mut replies) = (vec![first.0], vec![first.1]);
        while weight < MAX_WEIGHT
            && let Ok((item, reply)) = arrivals.try_recv()
        {
            weight += W::weight(&item);
            items.push(item);
            replies.push(reply);
        }
        write_or_split(&writer, items, replies).await;
    }
}

/// A reply that is dropped tells its caller that nothing was confirmed.
async fn write_or_split<W: Writer>(writer: &W, items: Vec<W::Item>, replies: Vec<Reply<W>>) {
    let mut parts = vec![(items, replies)];
    while let Some((mut items, mut replies)) = parts.pop() {
        match transact(|| catch_panic(writer.write(&items))).await {
            Ok(answers) => {
                for (reply, answer) in replies.into_iter().zip(answers) {
                    _ = reply.send(answer);
                }
            }
            Err(error) if items.len() > 1 && Trouble::of(&error) != Trouble::Outage => {
                let half = items.len() / 2;
                parts.push((items.split_off(half), replies.split_off(half)));
                parts.push((items, replies));
            }
            Err(error) => tracing::error!(error = describe(&error), items = items.len(), "a write failed"),
        }
    }
}
