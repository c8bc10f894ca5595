//! Fetching settlements from each provider's API.

use paidonce_sandbox::providers::Provider;

use crate::harness::*;
use crate::settlement::{FEE, NET, import, money, report};

const REFUNDED: i64 = 100_000;

/// Two payments and a refund settle. The batch comes by API, and then again as a file.
async fn settles_once(provider: Provider, batch_prefix: &str) {
    let scene = start(plan().merchant("acme", &[provider]).set("timing.settle_every", "200ms")).await;
    let name = provider.to_string();
    let account = scene.acme().account(&name);
    scene.open_with("a", &name, "warehouse").await;
    scene.open_with("b", &name, "warehouse").await;
    let first = pay_at(account, full_price("a").fee(FEE)).await;
    pay_at(account, full_price("b").fee(FEE)).await;
    scene.expect(Books::sold(2)).await;
    // Monnify takes refunds from a wallet, not from a settlement.
    let refunded = if provider == Provider::Monnify { 0 } else { REFUNDED };
    if refunded > 0 {
        let refund = account.refund_in_dashboard(first.id, refunded).unwrap();
        account.deliver(&account.complete_refund(refund.id).unwrap()).await.unwrap();
    }

    let batch = format!("{batch_prefix}{}", account.settle("NGN").unwrap().id);
    let settled = [2 * NET - refunded, 2 * FEE, 0];
    becomes("bank, fees and provider", async || money(&scene, &name).await, settled).await;
    let summary = import(&scene, &name, &report(&[(&batch, "a"), (&batch, "b")])).await;

    assert_eq!(summary["already_imported"], 2, "{summary}");
    scene.expect(Books::sold(2)).await;
    assert_eq!(money(&scene, &name).await, settled);
    scene.finish().await;
}

#[tokio::test]
async fn paystack() {
    settles_once(Provider::Paystack, "").await;
}

#[tokio::test]
async fn flutterwave() {
    settles_once(Provider::Flutterwave, "").await;
}

#[tokio::test]
async fn stripe() {
    settles_once(Provider::Stripe, "po_").await;
}

#[tokio::test]
async fn monnify() {
    settles_once(Provider::Monnify, "STL").await;
}

#[tokio::test]
async fn a_batch_of_several_pages_is_booked_whole_after_a_part_came_as_a_file() {
    const PAYMENTS: usize = 130;
    let scene = start(plan().set("timing.settle_every", "200ms")).await;
    let worker = scene.node(paidonce_sandbox::stage::Role::Worker);
    worker.kill().await;
    scene.paystack().add_history(names(PAYMENTS).iter().map(|name| full_price(name).fee(FEE)));
    let batch = scene.paystack().settle("NGN").unwrap().id.to_string();
    import(&scene, "paystack", &report(&[(&batch, "o-1"), (&batch, "o-130")])).await;

    worker.start().await.unwrap();
    becomes("the whole batch", async || scene.count("SELECT count(stated_net) FROM settlements").await, 1).await;

    assert_eq!(scene.count("SELECT count(*) FROM settlement_lines").await, PAYMENTS as i64);
    assert_eq!(money(&scene, "paystack").await, [PAYMENTS as i64 * NET, 0, 0]);
    scene.finish().await;
}
