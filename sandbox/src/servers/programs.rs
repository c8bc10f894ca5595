//! Finds the servers' programs, and runs them in an environment of their own.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Names a folder of programs that is searched before all others. `./dev` sets it when it has installed some.
const FOLDER_VARIABLE: &str = "PAIDONCE_SERVERS_BIN";

/// Debian's `rabbitmq-server` on `PATH` is a wrapper that only runs the system's own node; the real one is here.
const SYSTEM_RABBITMQ: &str = "/usr/lib/rabbitmq/bin";

/// Debian keeps each major version's programs under here, off `PATH`.
const DEBIAN_POSTGRES: &str = "/usr/lib/postgresql";

/// The first program called `name`.
pub fn find(name: &str) -> Result<PathBuf> {
    let mut found = search_path().map(|folder| folder.join(name));
    found.find(|program| program.is_file()).with_context(|| {
        format!("{name} is not installed; ./dev installs it, or set {FOLDER_VARIABLE} to the folder that holds it")
    })
}

/// A command that inherits nothing but a `PATH`, so that no `PG…` or `RABBITMQ_…` variable reaches a private server.
pub fn command(program: &Path) -> Result<Command> {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", env::join_paths(search_path())?).current_dir("/");
    Ok(command)
}

/// Runs a command to its end, and gives what it printed.
pub(super) async fn output_of(command: Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = tokio::process::Command::from(command).kill_on_drop(true).output().await;
    let output = output.with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy_owned(output.stdout))
}

fn search_path() -> impl Iterator<Item = PathBuf> {
    let named = env::var_os(FOLDER_VARIABLE).map(PathBuf::from);
    let path: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    named.into_iter().chain(newest_debian_postgres()).chain([SYSTEM_RABBITMQ.into()]).chain(path)
}

fn newest_debian_postgres() -> Option<PathBuf> {
    let versions = fs::read_dir(DEBIAN_POSTGRES).ok()?.filter_map(|entry| {
        let entry = entry.ok()?;
        Some((entry.file_name().to_str()?.parse::<u32>().ok()?, entry.path().join("bin")))
    });
    versions.filter(|(_, folder)| folder.join("initdb").is_file()).max().map(|(_, folder)| folder)
}
