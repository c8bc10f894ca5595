//! A private PostgreSQL and RabbitMQ on loopback, run from the programs that are installed.
//!
//! They read none of the system's configuration, take random passwords, and end when this process does.

mod postgres;
pub mod programs;
mod rabbitmq;

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Child;

use anyhow::{Context, Result, bail};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub use self::postgres::Postgres;
pub use self::rabbitmq::RabbitMq;
use crate::{process, secrets};

/// In a storm or a benchmark, this process is every payer, provider, destination and proxy. The usual 1,024 is too few.
const OPEN_FILES: u64 = 8192;

/// Both servers. Nothing in here belongs to one Tokio runtime, so tests can share it.
#[derive(Debug)]
pub struct Servers {
    pub postgres: Postgres,
    pub rabbitmq: RabbitMq,
    folder: PathBuf,
    _lock: File,
    // Last, so that the servers have ended before their files go.
    _removal: Option<Removal>,
}

impl Servers {
    /// Starts both in `folder`, where PostgreSQL's data stays for the next run.
    pub async fn start(folder: &Path) -> Result<Self> {
        let files = getrlimit(Resource::Nofile);
        let wanted = files.maximum.map_or(OPEN_FILES, |most| most.min(OPEN_FILES));
        setrlimit(Resource::Nofile, Rlimit { current: files.current.map(|now| now.max(wanted)), ..files })?;

        // Others may pass through, as PostgreSQL's own user has to, but may not look around.
        let created = DirBuilder::new().recursive(true).mode(0o711).create(folder);
        created.with_context(|| format!("cannot create {}", folder.display()))?;
        let folder = folder.canonicalize()?;

        let lock =
            File::create(folder.join("lock")).with_context(|| format!("cannot write in {}", folder.display()))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("{} is in use by another run; stop that one first", folder.display())
            }
            locked => locked?,
        }
        let (postgres, rabbitmq) = tokio::try_join!(Postgres::open(&folder), RabbitMq::open(&folder))?;
        Ok(Self { postgres, rabbitmq, folder, _lock: lock, _removal: None })
    }

    /// Starts both in a new folder, which is removed when they are dropped or this process ends.
    pub async fn temporary() -> Result<Self> {
        let folder = std::env::temp_dir().join(format!("paidonce-{}", secrets::random()));
        let removal = Removal(process::when_we_end(Removal::SCRIPT, &folder)?);
        Ok(Self { _removal: Some(removal), ..Self::start(&folder).await? })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

/// A shell that removes a folder when this is dropped or this process ends.
#[derive(Debug)]
struct Removal(Child);

impl Removal {
    /// It tries again because servers that are still ending may write more. `postgres` may link to another place.
    const SCRIPT: &str = r#"data=$(readlink "$1/postgres")
        for _ in 1 2 3 4 5; do rm -rf -- "$1" "${data:-$1}" && exit; sleep 1; done"#;
}

impl Drop for Removal {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
