//! The example shops, run as they are: each takes a payment at the simulated provider, and ships once.

use std::path::Path;
use std::process::Command;

use paidonce_sandbox::loopback;
use paidonce_sandbox::port::Port;
use paidonce_sandbox::process::{Process, Signal};
use paidonce_sandbox::stage::Role;
use serde_json::json;
use standardwebhooks::Webhook;

use crate::harness::*;

#[tokio::test]
async fn the_typescript_shop_takes_a_payment_and_ships_once() {
    takes_a_payment_and_ships_once("typescript", "node_modules", ["node", "shop.ts"]).await;
}

#[tokio::test]
async fn the_python_shop_takes_a_payment_and_ships_once() {
    takes_a_payment_and_ships_once("python", ".venv", [".venv/bin/python", "shop.py"]).await;
}

async fn takes_a_payment_and_ships_once(example: &str, libraries: &str, program: [&str; 2]) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples").join(example);
    assert!(folder.join(libraries).exists(), "run examples/check first, as ./dev test does");
    let port = Port::any().unwrap();
    let (origin, http) = (format!("http://{}", port.address()), loopback::client().unwrap());
    let deliveries = format!("{origin}/deliveries");
    let destination = json!({"url": deliveries, "secret": {"env": "SANDBOX_ACME_WAREHOUSE"}, "idempotent": true});
    let scene = start(plan().set("merchants.acme.destinations.shop", destination)).await;
    let (secret, log) = (scene.warehouse().secret(), scene.folder().join("shop.log"));
    let mut command = Command::new("env");
    command.args(program).current_dir(folder).env("SHOP_DATABASE", scene.folder().join("shop.sqlite")).envs([
        ("PORT", &*port.number().to_string()),
        ("PAIDONCE_URL", &scene.node(Role::Admin).url()),
        ("SHOP_KEY", scene.shop().key()),
        ("SHOP_SIGNING_SECRET", &secret),
        ("no_proxy", "127.0.0.1"),
    ]);
    let mut shop = Process::spawn(&mut command, &log, Signal::KILL).unwrap();
    shop.wait_until_ready(|| port.is_listening()).await.unwrap();

    // A payer who clicks twice, pays, and is sent back. No callback comes: the return page's lookup finds the money.
    let storefront = http.get(&origin).send().await.unwrap().text().await.unwrap();
    let order = storefront.split("value=\"").nth(1).and_then(|rest| rest.split('"').next()).unwrap();
    let buy = || http.post(format!("{origin}/buy")).form(&[("order", order), ("email", "bola@example.com")]).send();
    let checkout = buy().await.unwrap().error_for_status().unwrap().url().clone();
    assert_eq!(buy().await.unwrap().url(), &checkout);
    let back = http.post(format!("{checkout}/approve")).send().await.unwrap();
    let order_page = back.url().clone();
    assert!(back.text().await.unwrap().contains("Your order is paid."));
    becomes("the delivery", async || scene.order(order).await["fulfilments"][0]["state"].clone(), json!("done")).await;

    // The same delivery again, and a forged one for another key.
    let sent = sqlx::query_as("SELECT key, body FROM deliveries").fetch_one(&scene.database);
    let (key, body): (String, String) = sent.await.unwrap();
    let now = time::OffsetDateTime::now_utc().unix_timestamp();
    let signature = Webhook::new(&secret).unwrap().sign(&key, now, body.as_bytes()).unwrap();
    for (body, status) in [(body.clone(), 204), (body.replace(&key, "another"), 401)] {
        let request = http.post(&deliveries).header("webhook-id", &key).header("webhook-timestamp", now);
        assert_eq!(request.header("webhook-signature", &signature).body(body).send().await.unwrap().status(), status);
    }

    let page = http.get(order_page).send().await.unwrap().text().await.unwrap();
    assert!(page.contains("Parcels shipped: 1."), "{page}");
    assert_eq!(std::fs::read_to_string(log).unwrap().matches("Shipping tea").count(), 1);
    scene.expect(Books { parcels: 0, ..Books::sold(1) }).await;
    scene.finish().await;
}
