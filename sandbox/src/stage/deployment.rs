//! Paidonce's processes on private servers, with a database and a vhost of their own, for any configuration file.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::{join_all, try_join_all};
use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;

use super::{Node, Role};
use crate::proxy::{Protocol, Proxy};
use crate::secrets;
use crate::servers::Servers;
use crate::wait::PATIENCE;

/// Inherited variables that could lead a process to a real server or collector.
const WITHHELD_PREFIXES: [&str; 5] = ["DATABASE_URL", "AMQP_URL", "PAIDONCE_", "PG", "OTEL_"];

/// Some commands start servers of their own, which alone can take a minute on a busy machine.
const COMMAND_TIMEOUT: Duration = Duration::from_mins(5);

/// Which processes run, and how.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The `paidonce` program.
    pub binary: PathBuf,
    /// Names the database, the vhost and the folder of logs. Using a name again resumes its data.
    pub name: String,
    pub processes: BTreeMap<Role, usize>,
    /// Gives each process its own proxies to the two servers.
    pub proxied: bool,
    /// Takes ports 8080 and 8081 where they are free.
    pub usual_ports: bool,
    /// More variables for every process, such as `RUST_LOG`.
    pub environment: BTreeMap<String, String>,
}

impl Layout {
    /// One process per role, on new data.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        Self {
            binary: binary.into(),
            name: format!("stage_{}", secrets::random()),
            processes: Role::ALL.map(|role| (role, 1)).into(),
            proxied: false,
            usual_ports: false,
            environment: BTreeMap::new(),
        }
    }

    /// Creates the folder for this layout's logs and secrets, which only its owner can enter.
    pub(super) fn folder(&self, servers: &Servers) -> Result<PathBuf> {
        let folder = servers.folder().join(&self.name);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        Ok(folder)
    }
}

/// Dropping it kills its processes.
#[derive(Debug)]
pub struct Deployment {
    /// Straight to the database, past any proxy.
    pub database: PgPool,
    name: String,
    nodes: Vec<Node>,
    launcher: Launcher,
}

/// What a command printed, and its exit status, which is `None` if a signal ended it.
#[derive(Clone, Debug)]
pub struct Output {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Runs a command to its end.
    pub async fn of(mut command: tokio::process::Command) -> Result<Self> {
        let running = command.stdin(Stdio::null()).kill_on_drop(true).output();
        let output = tokio::time::timeout(COMMAND_TIMEOUT, running).await.context("the command did not finish")??;
        Ok(Self {
            status: output.status.code(),
            stdout: String::from_utf8_lossy_owned(output.stdout),
            stderr: String::from_utf8_lossy_owned(output.stderr),
        })
    }

    /// Both streams.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

impl Deployment {
    /// Creates what is missing on the servers, and migrates. No process runs until it is started.
    pub async fn prepare(servers: &Servers, layout: &Layout, config: &Path) -> Result<Self> {
        let (postgres, rabbitmq, name) = (&servers.postgres, &servers.rabbitmq, &layout.name);
        tokio::try_join!(postgres.create_database(name), rabbitmq.create_vhost(name))?;
        let database_url = postgres.url(name);

        let mut launcher = Launcher::new(layout, layout.folder(servers)?, config)?;
        launcher.set("DATABASE_URL", &database_url);
        launcher.set("AMQP_URL", rabbitmq.url(name));
        let mut nodes = Vec::new();
        for (role, count) in &layout.processes {
            for number in 1..=*count {
                nodes.push(Node::new(*role, number, &launcher, layout).await?);
            }
        }
        if let Some(admin) = nodes.iter().find(|node| node.role == Role::Admin) {
            launcher.set("PAIDONCE_URL", admin.url());
        }
        let database = PgPoolOptions::new().acquire_timeout(PATIENCE).connect_lazy(&database_url)?;
        let deployment = Self { database, name: name.clone(), nodes, launcher };
        let migrated = deployment.run(&["migrate"]).await?;
        ensure!(migrated.status == Some(0), "paidonce migrate failed: {}", migrated.text().trim());
        Ok(deployment)
    }

    /// Kills every process and deletes the database and the vhost, which would hold disk space and open files.
    pub async fn discard(&self, servers: &Servers) -> Result<()> {
        join_all(self.nodes.iter().map(Node::kill)).await;
        tokio::try_join!(servers.postgres.drop_database(&self.name), servers.rabbitmq.delete_vhost(&self.name))
            .map(drop)
    }

    /// Starts whichever processes are stopped.
    pub async fn start_all(&self) -> Result<()> {
        try_join_all(self.nodes.iter().map(Node::start)).await.map(drop)
    }

    /// Kills every process and starts another, as after a change of configuration.
    pub async fn restart_all(&self) -> Result<()> {
        try_join_all(self.nodes.iter().map(Node::restart)).await.map(drop)
    }

    /// What is still to do, as a kind and a count. Lookups, payouts and the like count only once they are due.
    pub async fn pending_work(&self) -> Result<Vec<(String, i64)>> {
        Ok(sqlx::query_as(include_str!("../../sql/pending_work.sql")).fetch_all(&self.database).await?)
    }

    /// Fails if any process ended without being told to.
    pub async fn check_alive(&self) -> Result<()> {
        try_join_all(self.nodes.iter().map(Node::check_alive)).await.map(drop)
    }

    /// Of its database and its vhost.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn nodes_of(&self, role: Role) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(move |node| node.role == role)
    }

    /// The first process of a role.
    ///
    /// # Panics
    /// If the layout has none.
    pub fn node(&self, role: Role) -> &Node {
        self.nodes_of(role).next().expect("the layout has a process of this role")
    }

    /// Holds the logs, and is a place for other files.
    pub fn folder(&self) -> &Path {
        &self.launcher.folder
    }

    /// The variables that point a `paidonce` command at this deployment.
    pub fn environment(&self) -> &BTreeMap<String, String> {
        &self.launcher.environment
    }

    pub fn binary(&self) -> &Path {
        &self.launcher.binary
    }

    /// A `paidonce` command pointed at this deployment, to adjust and give to [`Output::of`].
    pub fn command(&self, arguments: &[&str]) -> tokio::process::Command {
        self.launcher.command(arguments).into()
    }

    /// Runs a `paidonce` command against this deployment. Its exit status is for the caller to judge.
    pub async fn run(&self, arguments: &[&str]) -> Result<Output> {
        Output::of(self.command(arguments)).await.with_context(|| format!("paidonce {}", arguments.join(" ")))
    }
}

/// Makes `paidonce` commands that can reach only the private servers.
#[derive(Clone, Debug)]
pub(super) struct Launcher {
    pub folder: PathBuf,
    binary: PathBuf,
    withheld: Vec<String>,
    environment: BTreeMap<String, String>,
}

impl Launcher {
    fn new(layout: &Layout, folder: PathBuf, config: &Path) -> Result<Self> {
        let text = fs::read_to_string(config).with_context(|| format!("cannot read {}", config.display()))?;
        // A user's file may name a secret such as PAIDONCE_SHOP_KEY, which has to get through.
        let names_secret = |name: &str| ['"', '\''].iter().any(|quote| text.contains(&format!("{quote}{name}{quote}")));
        let withheld = std::env::vars_os()
            .filter_map(|(name, _)| name.into_string().ok())
            .filter(|name| WITHHELD_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) && !names_secret(name))
            .collect();
        let mut launcher =
            Self { folder, binary: layout.binary.clone(), withheld, environment: layout.environment.clone() };
        let config = std::path::absolute(config)?;
        launcher.set("PAIDONCE_CONFIG", config.to_str().context("the configuration's path is not UTF-8")?);
        Ok(launcher)
    }

    pub fn set(&mut self, variable: &str, value: impl Into<String>) {
        self.environment.insert(variable.to_owned(), value.into());
    }

    /// Starts a proxy to the server whose URL `variable` holds, and points the variable at it.
    pub async fn through_proxy(&mut self, variable: &str, protocol: Protocol) -> Result<Proxy> {
        let proxy = Proxy::start(protocol, &self.environment[variable]).await?;
        self.set(variable, proxy.url());
        Ok(proxy)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        for name in &self.withheld {
            command.env_remove(name);
        }
        let no_proxy = ["NO_PROXY", "no_proxy"].iter().find_map(|name| std::env::var(name).ok()).unwrap_or_default();
        command.args(arguments).envs(&self.environment).env("NO_PROXY", format!("127.0.0.1,{no_proxy}"));
        command
    }
}
