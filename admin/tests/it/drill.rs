//! The drill, as a user runs it.

use std::{io::ErrorKind, net::TcpListener};

use serde_json::Value;
use tokio::{process::Command, sync::Mutex};

use crate::harness::PAIDONCE;

/// Each test here boots servers of its own, so they take turns.
static TURN: Mutex<()> = Mutex::const_new(());

/// Runs with the environment of a real installation, which must not be touched, and gives the report.
async fn drill(arguments: &[&str]) -> Value {
    let _turn = TURN.lock().await;
    let configured = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = configured.local_addr().unwrap();
    let mut command = Command::new(PAIDONCE);
    command.args(["drill", "--json"]).args(arguments).kill_on_drop(true).env("PAIDONCE_CONFIG", "/no/such/file");
    for (variable, scheme) in [("DATABASE_URL", "postgres"), ("AMQP_URL", "amqp"), ("PAIDONCE_URL", "http")] {
        command.env(variable, format!("{scheme}://{address}"));
    }
    let output = command.output().await.unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(String::from_utf8_lossy_owned);
    assert!(output.status.success(), "{stdout}{stderr}");
    configured.set_nonblocking(true).unwrap();
    assert_eq!(configured.accept().unwrap_err().kind(), ErrorKind::WouldBlock, "a configured server was called");
    serde_json::from_str(&stdout).unwrap()
}

#[tokio::test]
async fn the_seven_checks_pass_and_show_their_records() {
    let report = drill(&[]).await;
    let checks = report["checks"].as_array().unwrap();
    let counts = |field: &str| Vec::from_iter(checks.iter().map(|check| check[field].as_array().unwrap().len()));
    assert_eq!(counts("fulfilments"), [3, 1, 2, 1, 1, 1, 0]);
    assert_eq!(counts("ledger")[..6], [3, 1, 2, 1, 4, 1]);
    assert_eq!(checks[6]["transfers"], 1);
}

#[tokio::test]
async fn a_short_storm_loses_and_doubles_nothing() {
    let report = drill(&["--storm", "--seed", "7", "--payments", "300"]).await;
    assert_eq!([&report["payments"], &report["lost"], &report["doubled"]], [300, 0, 0]);
    for fault in ["process killed", "process frozen past its leases", "PostgreSQL crashed", "RabbitMQ wiped"] {
        assert_eq!(report["faults"][fault], 1, "{fault}");
    }
    for action in ["held payment dismissed", "settlement file imported twice", "pruning"] {
        assert!(report["actions"][action].is_number(), "{action}");
    }
}
