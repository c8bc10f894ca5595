//! Child processes that cannot outlive this one, however it ends.
//!
//! Each child shares a process group with a small shell that waits on a pipe from us. The kernel closes that pipe
//! even when we are killed outright, and the shell then signals the group.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process, kill_process_group};

use crate::wait;

/// RabbitMQ can take over two minutes to boot on a small machine that is overloaded, as it may be in a storm.
const START_TIMEOUT: Duration = Duration::from_mins(5);

/// Longer than the grace period in which a role finishes its work.
const STOP_TIMEOUT: Duration = Duration::from_mins(1);

/// Enough of a log to show why its process failed.
const LOG_TAIL_LINES: usize = 20;

/// A running program, with its output appended to a log. Dropping it ends the program at once.
#[derive(Debug)]
pub struct Process {
    child: Child,
    guard: Child,
    fatal: Signal,
    log: PathBuf,
}

impl Process {
    /// `fatal` is the signal that ends this program at once, with no chance to finish its work.
    pub fn spawn(command: &mut Command, log: &Path, fatal: Signal) -> Result<Self> {
        let output = File::options().create(true).append(true).mode(0o600).open(log);
        let output = output.with_context(|| format!("cannot write {}", log.display()))?;
        // The guard comes first, so there is no moment at which the child runs without one.
        let mut guard = when_we_end(r#"kill "-$1" 0"#, fatal.as_raw().to_string())?;
        let group = Pid::from_child(&guard).as_raw_pid();
        match command.process_group(group).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).spawn() {
            Ok(child) => Ok(Self { child, guard, fatal, log: log.to_owned() }),
            Err(error) => {
                guard.wait()?;
                Err(error).with_context(|| format!("cannot run {}", command.get_program().display()))
            }
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// How the program ended, or `None` while it runs.
    pub fn ended(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }

    /// Signals the program, unless it has ended: its id may then belong to another.
    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        if self.ended()?.is_none() {
            kill_process(Pid::from_child(&self.child), signal)?;
        }
        Ok(())
    }

    /// Fails, with the end of the log, if the program has ended.
    pub fn check_running(&mut self) -> Result<()> {
        match self.ended()? {
            None => Ok(()),
            Some(status) => bail!("it ended ({status}); {}", self.log_tail()),
        }
    }

    /// Waits until `ready` holds. Fails, with the end of the log, as soon as the program ends.
    pub async fn wait_until_ready<Ready>(&mut self, ready: impl Fn() -> Ready) -> Result<()>
    where
        Ready: Future<Output = bool>,
    {
        let mut patience = wait::Patience::new(START_TIMEOUT);
        while !ready().await {
            self.check_running()?;
            ensure!(patience.pause().await, "it is not ready after {START_TIMEOUT:?}; {}", self.log_tail());
        }
        Ok(())
    }

    /// Asks the program to stop, and waits until it has.
    pub async fn stop(mut self, signal: Signal) -> Result<ExitStatus> {
        self.signal(signal)?;
        let mut patience = wait::Patience::new(STOP_TIMEOUT);
        loop {
            if let Some(status) = self.ended()? {
                return Ok(status);
            }
            ensure!(patience.pause().await, "it has not stopped after {STOP_TIMEOUT:?}; {}", self.log_tail());
        }
    }

    fn log_tail(&self) -> String {
        let text = String::from_utf8_lossy_owned(fs::read(&self.log).unwrap_or_default());
        let lines: Vec<&str> = text.lines().collect();
        let tail = lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n");
        format!("{} ends with:\n{tail}", self.log.display())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // The guard is not reaped yet, so the group's id is still ours. Errors here mean "already gone".
        let _ = kill_process_group(Pid::from_child(&self.guard), self.fatal);
        let _ = self.child.wait();
        let _ = self.guard.wait();
    }
}

/// Starts a shell that runs `script`, with `argument` as `$1`, once we end or wait for it.
pub(crate) fn when_we_end(script: &str, argument: impl AsRef<std::ffi::OsStr>) -> Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", &format!("trap '' HUP INT QUIT TERM; read -r _; {script}"), "paidonce-guard"])
        .arg(argument)
        .current_dir("/")
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .context("cannot run /bin/sh")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sleeper(folder: &Path) -> Process {
        Process::spawn(Command::new("sleep").arg("600"), &folder.join("log"), Signal::KILL).unwrap()
    }

    #[test]
    fn dropping_ends_the_program() {
        let folder = tempfile::tempdir().unwrap();
        let process = sleeper(folder.path());
        let id = Pid::from_child(&process.child);
        drop(process);
        assert_eq!(rustix::process::test_kill_process(id), Err(rustix::io::Errno::SRCH));
    }

    #[test]
    fn the_guard_ends_the_program_when_its_pipe_closes() {
        let folder = tempfile::tempdir().unwrap();
        let mut process = sleeper(folder.path());
        drop(process.guard.stdin.take());
        let status = process.child.wait().unwrap();
        assert_eq!(std::os::unix::process::ExitStatusExt::signal(&status), Some(Signal::KILL.as_raw()));
    }

    #[tokio::test]
    async fn a_failed_start_shows_the_log() {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "echo no such setting; exit 3"]);
        let mut process = Process::spawn(&mut command, &folder.path().join("log"), Signal::KILL).unwrap();
        let error = process.wait_until_ready(|| async { false }).await.unwrap_err().to_string();
        assert!(error.contains("exit status: 3") && error.contains("no such setting"), "{error}");
    }
}
