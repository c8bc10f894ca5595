//! Tells the user where everything listens, and gives commands that work as printed.

use std::path::{Path, PathBuf};

use anyhow::Result;
use url::Url;

use super::walkthrough::{PRICE, new_order_name};
use crate::secrets;
use crate::shop::parcel_order;
use crate::stage::{Deployment, Merchant, Role};

pub fn for_own_file(deployment: &Deployment) -> Result<()> {
    show_addresses(deployment, "{merchant}");
    println!("\nTo point commands such as `paidonce check` at it, in another terminal:\n");
    println!("  . {}", quoted_path(&write_shell_file(deployment)?));
    Ok(())
}

pub fn for_sandbox(deployment: &Deployment, merchant: &Merchant, deliver_to: Option<&Url>) -> Result<()> {
    show_addresses(deployment, &merchant.name);
    println!("  API key     {}", merchant.shop.key());
    for (name, account) in &merchant.accounts {
        println!("  {name:<11} {}/sandbox/book (simulated)", account.url());
    }
    if let Some(url) = deliver_to {
        println!("  Deliveries  {url} is the destination `shop`, signed with {}", merchant.warehouse.secret());
    }

    let (order, paystack) = (new_order_name(), merchant.account("paystack").url());
    let body = parcel_order(PRICE, "NGN", if deliver_to.is_some() { "shop" } else { "warehouse" });
    let shell_file = quoted_path(&write_shell_file(deployment)?);
    let api = r#"curl -sS -w '\n' -H "Authorization: Bearer $PAIDONCE_KEY" -H 'Content-Type: application/json'"#;
    println!(
        r#"
Try this in another terminal: save an order, pay it at the simulated Paystack, and read it back.

  . {shell_file}
  api() {{ {api} "$@"; }}
  api -X PUT "$PAIDONCE_URL/v1/orders/{order}" -d '{body}'
  api -X PUT "$PAIDONCE_URL/v1/attempts/{order}" -d '{{"order":"{order}","account":"paystack"}}'
  api {paystack}/sandbox/payments -d '{{"reference":"{order}","amount":{PRICE},"currency":"NGN"}}'
  api "$PAIDONCE_URL/v1/orders/{order}"
  api "$PAIDONCE_URL/v1/ledger/balances"
  paidonce audit"#
    );
    if deliver_to.is_none() {
        println!(
            "\nYour own shop can make the same calls. Start with --deliver-to URL and it gets the deliveries too."
        );
    }
    println!(
        "\nOpen the console at {}, where some payments wait for you to decide.",
        deployment.node(Role::Admin).url()
    );
    println!("Sign in with {}", merchant.shop.key());
    Ok(())
}

fn show_addresses(deployment: &Deployment, merchant: &str) {
    println!("\nPaidonce is running.\n");
    println!("  Console     {}", deployment.node(Role::Admin).url());
    println!("  API         {}", deployment.node(Role::Admin).url());
    println!("  Callbacks   {}", deployment.node(Role::Ingest).callback_url(merchant, "{account}"));
    println!("  Logs        {}", deployment.folder().display());
}

/// Writes a file for a shell to source, which points it at the deployment and puts `paidonce` on its `PATH`.
fn write_shell_file(deployment: &Deployment) -> Result<PathBuf> {
    let exports = deployment.environment().iter().map(|(name, value)| format!("export {name}={}\n", quoted(value)));
    let programs = quoted_path(deployment.binary().parent().unwrap_or(Path::new(".")));
    let file = deployment.folder().join("env");
    secrets::write_private(&file, &format!("{}export PATH={programs}:\"$PATH\"\n", exports.collect::<String>()))?;
    Ok(file)
}

fn quoted_path(path: &Path) -> String {
    quoted(&path.to_string_lossy())
}

/// `text` as one word for a shell.
fn quoted(text: &str) -> String {
    let plain = text.chars().all(|letter| letter.is_ascii_alphanumeric() || "/._-".contains(letter));
    if plain && !text.is_empty() { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
