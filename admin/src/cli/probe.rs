//! `paidonce probe`: a health check for an image that has no other program.

use std::time::Duration;

use anyhow::{Context, ensure};
use serde_json::json;

use super::Output;

/// Longer than `/readyz` waits for the database.
const TIMEOUT: Duration = Duration::from_secs(4);

pub async fn run(output: Output) -> anyhow::Result<()> {
    let address = std::env::var("PAIDONCE_OPS_LISTEN").ok().context("PAIDONCE_OPS_LISTEN is not set")?;
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(TIMEOUT).build()?;
    let answer = client.get(format!("http://{}/readyz", address.trim())).send().await?;
    let (status, said) = (answer.status(), answer.text().await?);
    ensure!(status.is_success(), "not ready: {}", said.trim());
    output.report(&json!({"ready": true}), |_| "Ready.".into())
}
