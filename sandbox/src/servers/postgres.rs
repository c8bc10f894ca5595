//! A private PostgreSQL. It refuses to run as root, so root runs it as `nobody`.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rustix::process::{Signal, geteuid};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio::sync::Mutex;

use super::programs::{self, output_of};
use crate::port::Port;
use crate::process::Process;
use crate::secrets;

const USER: &str = "paidonce";

/// Where root's data goes when `nobody` cannot reach the chosen folder, as under `/root`.
const REACHABLE_FOLDER: &str = "/var/lib/paidonce-sandbox";

/// Room for several stages at once, each with several processes and their pools.
const MAX_CONNECTIONS: u32 = 500;

#[derive(Debug)]
pub struct Postgres {
    port: Port,
    password: String,
    owner: Owner,
    program: PathBuf,
    data: PathBuf,
    log: PathBuf,
    process: Mutex<Option<Process>>,
}

impl Postgres {
    pub(super) async fn open(folder: &Path) -> Result<Self> {
        let owner = Owner::choose().await?;
        let home = owner.home_in(folder).await?;
        let postgres = Self {
            port: Port::any()?,
            password: secrets::kept(&folder.join("postgres.password"))?,
            owner,
            program: programs::find("postgres")?,
            data: home.join("data"),
            log: folder.join("postgres.log"),
            process: Mutex::default(),
        };
        if !postgres.data.exists() {
            postgres.initialise(&home).await.context("cannot create PostgreSQL's data folder")?;
        }
        postgres.start().await?;
        Ok(postgres)
    }

    /// Works under another name and renames at the end, so an interrupted first run leaves nothing half made.
    async fn initialise(&self, home: &Path) -> Result<()> {
        let draft = tempfile::tempdir_in(home)?;
        let (password_file, data) = (draft.path().join("password"), draft.path().join("data"));
        secrets::write_private(&password_file, &self.password)?;
        self.owner.take(&password_file)?;
        self.owner.take(draft.path())?;

        let mut initdb = self.owner.command(&self.program.with_file_name("initdb"))?;
        // The password travels in clear, on loopback only: SCRAM costs a debug build a tenth of a second a connection.
        initdb.args(["--auth=password", "--encoding=UTF8", "--locale=C", "--no-sync", "--username", USER]);
        initdb.arg("--pwfile").arg(password_file).arg("--pgdata").arg(&data);
        output_of(initdb).await?;
        Ok(fs::rename(data, &self.data)?)
    }

    /// Starts the server unless it runs, and waits until it takes connections.
    pub async fn start(&self) -> Result<()> {
        let mut running = self.process.lock().await;
        if running.is_none() {
            let mut command = self.owner.command(&self.program)?;
            command.arg("-D").arg(&self.data).args([
                format!("--port={}", self.port.number()),
                format!("--listen_addresses={}", self.port.address().ip()),
                format!("--max_connections={MAX_CONNECTIONS}"),
                "--unix_socket_directories=".to_owned(),
            ]);
            // SIGQUIT ends every backend with no checkpoint. SIGKILL would also leak the shared memory.
            let mut process = Process::spawn(&mut command, &self.log, Signal::QUIT)?;
            let ready = || async { self.connect().await.is_ok() };
            process.wait_until_ready(ready).await.context("cannot start PostgreSQL")?;
            *running = Some(process);
        }
        Ok(())
    }

    /// Shuts the server down cleanly, ending its sessions.
    pub async fn stop(&self) -> Result<()> {
        if let Some(process) = self.process.lock().await.take() {
            process.stop(Signal::INT).await.context("cannot stop PostgreSQL")?;
        }
        Ok(())
    }

    /// Ends the server at once. The next start recovers from the write-ahead log.
    pub async fn crash(&self) {
        self.process.lock().await.take();
    }

    /// Creates the database unless it exists.
    pub async fn create_database(&self, name: &str) -> Result<()> {
        let missing = "SELECT format('CREATE DATABASE %I', $1) WHERE $1 NOT IN (SELECT datname FROM pg_database)";
        self.run_generated(missing, name).await
    }

    pub async fn drop_database(&self, name: &str) -> Result<()> {
        self.run_generated("SELECT format('DROP DATABASE %I WITH (FORCE)', $1)", name).await
    }

    /// Runs the statement that `query` gives for `name`, if any. The server does the quoting.
    async fn run_generated(&self, query: &'static str, name: &str) -> Result<()> {
        let mut connection = self.connect().await?;
        if let Some(statement) =
            sqlx::query_scalar::<_, String>(query).bind(name).fetch_optional(&mut connection).await?
        {
            sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await?;
        }
        Ok(connection.close().await?)
    }

    pub fn url(&self, database: &str) -> String {
        format!("postgres://{USER}:{}@{}/{database}?sslmode=disable", self.password, self.port.address())
    }

    async fn connect(&self) -> sqlx::Result<PgConnection> {
        PgConnection::connect(&self.url("postgres")).await
    }
}

/// Who runs the server and owns its files.
#[derive(Clone, Copy, Debug)]
enum Owner {
    Us,
    Nobody { user: u32, group: u32 },
}

impl Owner {
    async fn choose() -> Result<Self> {
        if !geteuid().is_root() {
            return Ok(Self::Us);
        }
        Ok(Self::Nobody { user: id_of_nobody("-u").await?, group: id_of_nobody("-g").await? })
    }

    fn command(self, program: &Path) -> Result<Command> {
        let mut command = programs::command(program)?;
        if let Self::Nobody { user, group } = self {
            command.uid(user).gid(group);
        }
        Ok(command)
    }

    fn take(self, path: &Path) -> Result<()> {
        if let Self::Nobody { user, group } = self {
            chown(path, Some(user), Some(group))?;
        }
        Ok(())
    }

    /// `folder/postgres`, or the place that it links to when the owner cannot get into `folder`.
    async fn home_in(self, folder: &Path) -> Result<PathBuf> {
        let link = folder.join("postgres");
        if !link.exists() {
            let mut probe = self.command(Path::new("test"))?;
            probe.arg("-x").arg(folder);
            let home = if output_of(probe).await.is_ok() { link.clone() } else { link_to_reachable_folder(&link)? };
            DirBuilder::new().mode(0o700).create(&home).with_context(|| format!("cannot create {}", home.display()))?;
            self.take(&home)?;
        }
        Ok(link.canonicalize()?)
    }
}

fn link_to_reachable_folder(link: &Path) -> Result<PathBuf> {
    fs::create_dir_all(REACHABLE_FOLDER).with_context(|| format!("cannot create {REACHABLE_FOLDER}"))?;
    fs::set_permissions(REACHABLE_FOLDER, fs::Permissions::from_mode(0o711))?;
    if link.is_symlink() {
        // What it pointed to was deleted.
        fs::remove_file(link)?;
    }
    let home = Path::new(REACHABLE_FOLDER).join(secrets::random());
    symlink(&home, link)?;
    Ok(home)
}

async fn id_of_nobody(which: &str) -> Result<u32> {
    let mut id = Command::new("id");
    id.args([which, "nobody"]);
    Ok(output_of(id).await.context("root needs the user `nobody` to run PostgreSQL")?.trim().parse()?)
}
