//! One `paidonce serve ROLE` process, which keeps its ports and its log across restarts.

use std::fs;
use std::path::PathBuf;
use std::process::ExitStatus;

use anyhow::{Context, Result};
use rustix::process::Signal;
use tokio::sync::Mutex;

use super::deployment::Launcher;
use crate::port::Port;
use crate::process::Process;
use crate::proxy::{Protocol, Proxy};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    Ingest,
    Worker,
    Fulfilment,
    Admin,
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Ingest, Self::Worker, Self::Fulfilment, Self::Admin];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ingest => "ingest",
            Self::Worker => "worker",
            Self::Fulfilment => "fulfilment",
            Self::Admin => "admin",
        }
    }

    /// The variable that places this role's own port, and that port's number by default.
    fn listens(self) -> Option<(&'static str, u16)> {
        match self {
            Self::Ingest => Some(("PAIDONCE_INGEST_LISTEN", 8080)),
            Self::Admin => Some(("PAIDONCE_ADMIN_LISTEN", 8081)),
            Self::Worker | Self::Fulfilment => None,
        }
    }
}

#[derive(Debug)]
pub struct Node {
    pub role: Role,
    /// Such as `worker-2`.
    pub name: String,
    launcher: Launcher,
    own_port: Option<Port>,
    ops_port: Port,
    proxies: Option<Proxies>,
    log: PathBuf,
    process: Mutex<Option<Process>>,
}

/// One node's own ways to the two servers.
#[derive(Debug)]
pub struct Proxies {
    pub database: Proxy,
    pub broker: Proxy,
}

impl Node {
    pub(super) async fn new(role: Role, number: usize, launcher: &Launcher, layout: &super::Layout) -> Result<Self> {
        let (name, mut launcher) = (format!("{}-{number}", role.name()), launcher.clone());
        let port = |(_, usual)| if layout.usual_ports { Port::preferably(usual) } else { Port::any() };
        let (own_port, ops_port) = (role.listens().map(port).transpose()?, Port::any()?);
        if let Some(((variable, _), port)) = role.listens().zip(own_port.as_ref()) {
            launcher.set(variable, port.address().to_string());
        }
        launcher.set("PAIDONCE_OPS_LISTEN", ops_port.address().to_string());

        let mut proxies = None;
        if layout.proxied {
            let database = launcher.through_proxy("DATABASE_URL", Protocol::Postgres).await?;
            proxies = Some(Proxies { database, broker: launcher.through_proxy("AMQP_URL", Protocol::Amqp).await? });
        }
        let log = launcher.folder.join(format!("{name}.log"));
        Ok(Self { role, name, launcher, own_port, ops_port, proxies, log, process: Mutex::default() })
    }

    /// Starts the process unless it runs, and waits until it takes callbacks or API calls, if it does. The servers need not be up.
    pub async fn start(&self) -> Result<()> {
        self.start_with(&[]).await
    }

    /// As [`Self::start`], with these variables set for this one run.
    pub async fn start_with(&self, variables: &[(&str, &str)]) -> Result<()> {
        let mut running = self.process.lock().await;
        if running.is_none() {
            let mut command = self.launcher.command(&["serve", self.role.name()]);
            command.envs(variables.iter().copied());
            let mut process = Process::spawn(&mut command, &self.log, Signal::KILL)?;
            if let Some(port) = &self.own_port {
                let listening = process.wait_until_ready(|| port.is_listening()).await;
                listening.with_context(|| format!("cannot start {}", self.name))?;
            }
            *running = Some(process);
        }
        Ok(())
    }

    /// SIGKILL. The process is gone when this returns.
    pub async fn kill(&self) {
        self.process.lock().await.take();
    }

    /// SIGTERM, and then waits for the process to finish.
    pub async fn terminate(&self) -> Result<ExitStatus> {
        let process = self.process.lock().await.take().with_context(|| format!("{} is not running", self.name))?;
        process.stop(Signal::TERM).await.with_context(|| format!("cannot stop {}", self.name))
    }

    /// Kills the process and starts another.
    pub async fn restart(&self) -> Result<()> {
        self.kill().await;
        self.start().await
    }

    /// SIGSTOP: the process keeps its connections and leases, and does nothing.
    pub async fn freeze(&self) -> Result<()> {
        self.signal(Signal::STOP).await
    }

    pub async fn thaw(&self) -> Result<()> {
        self.signal(Signal::CONT).await
    }

    async fn signal(&self, signal: Signal) -> Result<()> {
        self.process.lock().await.as_mut().map_or(Ok(()), |process| process.signal(signal))
    }

    /// Fails, with the end of the log, if the process ended without being told to.
    pub async fn check_alive(&self) -> Result<()> {
        let checked = self.process.lock().await.as_mut().map_or(Ok(()), Process::check_running);
        checked.with_context(|| format!("{} stopped by itself", self.name))
    }

    /// The process's id, unless it has been stopped.
    pub async fn id(&self) -> Option<u32> {
        self.process.lock().await.as_ref().map(Process::id)
    }

    /// Where callbacks or the API are served. For the other roles, the same as [`Self::ops_url`].
    pub fn url(&self) -> String {
        format!("http://{}", self.own_port.as_ref().unwrap_or(&self.ops_port).address())
    }

    /// Where a provider reaches this ingest process.
    pub fn callback_url(&self, merchant: &str, account: &str) -> String {
        format!("{}/callbacks/{merchant}/{account}", self.url())
    }

    /// Where `/healthz`, `/readyz` and `/metrics` are served.
    pub fn ops_url(&self) -> String {
        format!("http://{}", self.ops_port.address())
    }

    /// # Panics
    /// Unless the layout is `proxied`.
    pub fn proxies(&self) -> &Proxies {
        self.proxies.as_ref().expect("the plan asks for proxies")
    }

    /// All that its processes have written so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy_owned(fs::read(&self.log).unwrap_or_default())
    }
}
