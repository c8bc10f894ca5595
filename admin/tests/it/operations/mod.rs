//! Running it for real: what an operator sees, and the surroundings that production brings.

mod collector;
mod metrics;
mod pooler;
mod privileges;
mod probes;
mod restore;
mod rotation;
mod tls;
mod traces;

use std::path::Path;
use std::process::Stdio;

use paidonce_sandbox::loopback;
use paidonce_sandbox::stage::Node;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use url::Url;

use crate::harness::*;

/// The status and text of a page on the operations port, or status 0 while nothing listens.
async fn probe(node: &Node, path: &str) -> (u16, String) {
    match loopback::client().unwrap().get(format!("{}{path}", node.ops_url())).send().await {
        Ok(answer) => (answer.status().as_u16(), answer.text().await.unwrap_or_default().trim().into()),
        Err(_) => (0, String::new()),
    }
}

async fn says(node: &Node, readiness: &str) {
    let status = if readiness == "ready" { 200 } else { 503 };
    becomes(&node.name, async || probe(node, "/readyz").await, (status, readiness.to_owned())).await;
}

/// Stops a process gracefully, and waits until its successor, which has these variables too, is ready.
async fn replace(node: &Node, variables: &[(&str, &str)]) {
    says(node, "ready").await;
    assert!(node.terminate().await.unwrap().success(), "{}", node.name);
    node.start_with(variables).await.unwrap();
    says(node, "ready").await;
}

/// Runs another program, which must succeed, and gives its output.
async fn tool(program: &str, arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    let mut stdin = child.stdin.take().unwrap();
    let (written, output) = tokio::join!(async move { stdin.write_all(input).await }, child.wait_with_output());
    let output = output.unwrap();
    let said = [&output.stdout[..], &output.stderr].concat();
    assert!(output.status.success() && written.is_ok(), "{program}: {}", String::from_utf8_lossy(&said));
    output.stdout
}

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn shipped(file: &str) -> String {
    std::fs::read_to_string(workspace().join(file)).unwrap()
}

fn server_url(scene: &Scene, variable: &str) -> Url {
    scene.environment()[variable].parse().unwrap()
}

/// Asks for a payout of NGN 1,000, and gives its state. Asking again changes nothing.
async fn pay_out(scene: &Scene, key: &str) -> Value {
    let recipient = json!({"bank_code": "058", "account_number": "0123456789", "name": "Ada Obi"});
    let payout = json!({"account": "paystack", "amount": 100_000, "currency": "NGN", "recipient": recipient});
    scene.shop().put(&format!("/payouts/{key}"), &payout).await.unwrap()["state"].take()
}

async fn succeeds(scene: &Scene, arguments: &[&str]) {
    let output = scene.run(arguments).await.unwrap();
    assert_eq!(output.status, Some(0), "{arguments:?}: {}", output.text());
}
