//! `paidonce dev`, as a newcomer runs it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use paidonce_sandbox::process::{Process, Signal};
use paidonce_sandbox::stage::Output;
use serde_json::Value;

use crate::harness::*;

/// A data folder that only its owner can enter, like a checkout under `/root`.
struct Data(tempfile::TempDir);

impl Data {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The servers that the environment names do not exist, so using them would fail the run.
    fn dev(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(PAIDONCE);
        command.arg("dev").arg("--data").arg(self.0.path()).args(arguments);
        command.envs([("DATABASE_URL", "not ours"), ("AMQP_URL", "not ours"), ("PAIDONCE_CONFIG", "not ours")]);
        command
    }

    /// Gives the running process, and what it has printed.
    async fn start(&self, log: &str) -> (Process, String) {
        let printed = || fs::read_to_string(self.path(log)).unwrap();
        let mut process = Process::spawn(&mut self.dev(&[]), &self.path(log), Signal::KILL).unwrap();
        process.wait_until_ready(|| async { printed().contains("Ctrl-C") }).await.unwrap();
        (process, printed())
    }
}

impl Drop for Data {
    fn drop(&mut self) {
        // Root's PostgreSQL data is elsewhere, behind a link.
        if let Ok(elsewhere) = fs::read_link(self.path("postgres")) {
            _ = fs::remove_dir_all(elsewhere);
        }
    }
}

/// The id and parent of every process that has not ended.
fn processes() -> Vec<(u32, u32)> {
    let listing = Command::new("ps").args(["-A", "-o", "pid=", "-o", "ppid=", "-o", "stat="]).output().unwrap().stdout;
    let process = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [id, parent, state] if !state.starts_with('Z') => Some((id.parse().unwrap(), parent.parse().unwrap())),
        _ => None,
    };
    String::from_utf8(listing).unwrap().lines().filter_map(process).collect()
}

/// Signals `dev`, sees everything that it started end, and gives its exit code.
async fn stop_and_leave_nothing(dev: Process, signal: Signal) -> Option<i32> {
    let (all, mut family, mut next) = (processes(), vec![dev.id()], 0);
    while let Some(ancestor) = family.get(next).copied() {
        family.extend(all.iter().filter(|(_, parent)| *parent == ancestor).map(|(id, _)| id));
        next += 1;
    }
    assert!(family.len() > 7, "four roles and the servers are among {family:?}");

    let status = dev.stop(signal).await.unwrap();
    let survivors = async || processes().into_iter().filter(|(id, _)| family.contains(id)).collect::<Vec<_>>();
    becomes("processes left behind", survivors, Vec::new()).await;
    status.code()
}

async fn shell(script: &str, folder: &Path) -> String {
    let mut command = tokio::process::Command::new("sh");
    command.args(["-ec", script]).current_dir(folder).env("no_proxy", "127.0.0.1");
    let output = Output::of(command).await.unwrap();
    assert_eq!(output.status, Some(0), "{script}\n{}", output.text());
    output.stdout
}

#[tokio::test]
async fn its_commands_work_as_printed_its_data_stays_and_it_leaves_no_process() {
    let data = Data::new();
    let suggested = |printed: &str| {
        let lines = printed.lines().skip_while(|line| !line.starts_with("Try this")).skip(2);
        lines.take_while(|line| !line.is_empty()).map(str::to_owned).collect::<Vec<_>>()
    };

    let (dev, printed) = data.start("first.log").await;
    assert!(printed.contains("credits     1, of NGN 25,000.00") && printed.contains("second_payment"), "{printed}");
    let answers = shell(&suggested(&printed).join("\n"), data.0.path()).await;
    let announced = async || fs::read_to_string(data.path("first.log")).unwrap().contains("sent a parcel");
    becomes(&format!("a parcel after {answers}"), announced, true).await;
    assert_eq!(stop_and_leave_nothing(dev, Signal::KILL).await, None);

    let (dev, printed) = data.start("second.log").await;
    let set_up = suggested(&printed)[..2].join("\n");
    let balances = shell(&format!("{set_up}\napi $PAIDONCE_URL/v1/ledger/balances"), data.0.path()).await;
    let balances: Value = serde_json::from_str(&balances).unwrap();
    let sales = balances["data"].as_array().unwrap().iter().find(|row| row["account"] == "sales").unwrap();
    assert_eq!(sales["credits"], 3 * PRICE, "two walk-throughs and the suggested order");
    assert_eq!(stop_and_leave_nothing(dev, Signal::INT).await, Some(0));
}

#[tokio::test]
async fn it_runs_a_users_own_file_with_no_walk_through() {
    let data = Data::new();
    let config = data.path("own.toml");
    let file =
        "[merchants.own]\nmode = 'test'\nkeys.shop = { secret = { env = 'PAIDONCE_OWN_KEY' }, scopes = ['read'] }";
    fs::write(&config, file).unwrap();

    let mut dev = data.dev(&["--exit", "--config", config.to_str().unwrap()]);
    dev.env("PAIDONCE_OWN_KEY", paidonce_sandbox::secrets::random());
    let output = Output::of(dev.into()).await.unwrap();

    assert_eq!(output.status, Some(0), "{}", output.text());
    assert!(output.stdout.contains("Paidonce is running") && !output.stdout.contains("Paystack"), "{}", output.stdout);
}
