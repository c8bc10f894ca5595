//! What a process has used, as Linux tells it. Elsewhere there is no figure.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::LONGEST_PHASE;

/// The unit of the times in `/proc`, which is fixed whatever the kernel's own tick.
const TICK: Duration = Duration::from_millis(10);

/// A process's peak is gone once it ends, so a command's is read this often while it runs.
const WATCH_EVERY: Duration = Duration::from_millis(20);

/// The most bytes that it has had resident.
pub fn peak_memory(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}

/// In user and kernel mode together.
pub fn processor_time(process: u32) -> Option<Duration> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    times.map(|ticks| Some(TICK * ticks.parse().ok()?)).sum()
}

pub struct Ran {
    pub took: Duration,
    pub peak_memory: Option<u64>,
}

/// Runs a command to its end, with its output going to `stdout`. Fails unless it succeeds.
pub async fn run(mut command: tokio::process::Command, stdout: impl Into<Stdio>) -> Result<Ran> {
    let began = Instant::now();
    let child = command.stdin(Stdio::null()).stdout(stdout).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
    let (process, mut peak) = (child.id(), None);
    let mut ending = std::pin::pin!(child.wait_with_output());
    let output = loop {
        match tokio::time::timeout(WATCH_EVERY, &mut ending).await {
            Ok(output) => break output?,
            Err(_) => peak = peak.max(process.and_then(peak_memory)),
        }
        ensure!(began.elapsed() < LONGEST_PHASE, "the command did not finish");
    };
    let said = [output.stdout, output.stderr].concat();
    ensure!(output.status.success(), "the command failed: {}", String::from_utf8_lossy(&said).trim());
    Ok(Ran { took: began.elapsed(), peak_memory: peak })
}
