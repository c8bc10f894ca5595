//! The benchmark as an instrument: its scenarios run, and it gives no figure for a wrong ledger.

use std::process::Stdio;

use clap::ValueEnum;
use paidonce_sandbox::bench::{Bench, Options, Scenario};
use paidonce_sandbox::stage::Stage;
use serde_json::Value;

use crate::harness::*;

/// All but `peer`, which needs Node.js and installs packages.
#[tokio::test]
async fn every_scenario_gives_figures_at_a_tiny_size() {
    let scenarios = Scenario::value_variants().iter().filter(|scenario| **scenario != Scenario::Peer);
    let names: Vec<String> = scenarios.map(Scenario::to_string).collect();
    let logs = tempfile::tempdir().unwrap();
    let mut command = tokio::process::Command::new(PAIDONCE);
    command.args(["bench", "--json", "--payments=100", "--stored=300"]).args(&names);
    command.arg(format!("--keep={}", logs.path().display())).stdin(Stdio::null()).kill_on_drop(true);

    let output = command.output().await.unwrap();

    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let outcomes = report["data"].as_array().unwrap();
    assert_eq!(outcomes.iter().map(|outcome| outcome["scenario"].as_str().unwrap()).collect::<Vec<_>>(), names);
    for outcome in outcomes {
        let figures = outcome["figures"].as_array().unwrap();
        assert!(!figures.is_empty() && figures.iter().all(|figure| figure["value"].is_number()), "{outcome}");
    }
    assert!(logs.path().join("pipeline_1/worker-1.log").exists());
    assert!(!logs.path().join("pipeline_1/paidonce.toml").exists());
}

#[tokio::test]
async fn a_wrong_ledger_gives_no_figure() {
    let options = Options {
        binary: PAIDONCE.into(),
        scenarios: [Scenario::Parcels].into(),
        payments: 10,
        stored: 1,
        statements: false,
        keep: None,
    };
    let mut faulty = plan();
    // The scenario takes up the database of this name as it finds it.
    faulty.layout.name = "parcels_1".into();
    let stage = Stage::prepare(servers().await, faulty).await.unwrap();
    let book_a_kobo_more = "
        CREATE FUNCTION err() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.amount = NEW.amount + 1; RETURN NEW; END $$;
        CREATE TRIGGER err BEFORE INSERT ON ledger FOR EACH ROW EXECUTE FUNCTION err()";
    sqlx::raw_sql(book_a_kobo_more).execute(&stage.database).await.unwrap();

    let outcome = Bench::new(servers().await, &options).measure(Scenario::Parcels).await;

    assert!(outcome.figures.0.is_empty());
    let error = outcome.error.unwrap();
    assert!(
        error.contains("the records are wrong") && error.contains(&format!("sales: {}", 5 * (PRICE + 1))),
        "{error}"
    );
}
