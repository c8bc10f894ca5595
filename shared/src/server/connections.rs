//! The open connections of one port. When there are too many, the least useful make room,
//! so that slow or idle ones cannot shut real callers out.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::task::AbortHandle;

const MAX_CONNECTIONS: usize = 4096;
/// Closing many at once keeps the cost of each new connection small.
const CLOSED_AT_ONCE: usize = MAX_CONNECTIONS / 8;

/// When a connection was opened or last had a request succeed, as a count of connections accepted until then.
#[derive(Clone)]
pub(super) struct Usefulness {
    clock: Arc<AtomicU64>,
    last_useful: Arc<AtomicU64>,
}

impl Usefulness {
    pub fn proven(&self) {
        self.last_useful.store(self.clock.load(Relaxed), Relaxed);
    }
}

pub(super) struct Connections {
    clock: Arc<AtomicU64>,
    open: Vec<(Usefulness, AbortHandle)>,
}

impl Connections {
    pub fn new() -> Self {
        // The usual soft limit of 1,024 open files is below our own.
        let mut files = getrlimit(Resource::Nofile);
        files.current = files.maximum;
        _ = setrlimit(Resource::Nofile, files);
        Self { clock: Arc::default(), open: Vec::new() }
    }

    pub fn add(&mut self, serve: impl FnOnce(Usefulness) -> AbortHandle) {
        let now = self.clock.fetch_add(1, Relaxed) + 1;
        if now.is_multiple_of(CLOSED_AT_ONCE as u64) {
            self.forget_the_closed();
            if self.open.len() > MAX_CONNECTIONS - CLOSED_AT_ONCE {
                self.close_the_least_useful();
            }
        }
        let usefulness = Usefulness { clock: self.clock.clone(), last_useful: Arc::new(now.into()) };
        self.open.push((usefulness.clone(), serve(usefulness)));
    }

    pub fn close_the_least_useful(&mut self) {
        self.forget_the_closed();
        self.open.sort_by_cached_key(|(usefulness, _)| usefulness.last_useful.load(Relaxed));
        let closing = CLOSED_AT_ONCE.min(self.open.len() / 4);
        self.open.drain(..closing).for_each(|(_, task)| task.abort());
    }

    fn forget_the_closed(&mut self) {
        self.open.retain(|(_, task)| !task.is_finished());
    }
}
