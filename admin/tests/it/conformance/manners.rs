//! One provider's trouble stays with that provider, and `paidonce check` says what kind it is.

use std::time::Duration;

use paidonce_sandbox::providers::{Account, Call, Fault, Provider, Times};
use serde_json::{Value, json};

use crate::harness::*;

/// Were the providers to share their lookup slots, these would fill them for longer than the test waits.
const STUCK_ATTEMPTS: usize = 40;

fn with_an_api(scene: &Scene) -> impl Iterator<Item = (&String, &Account)> {
    scene.acme().accounts.iter().filter(|(_, account)| account.supports().api)
}

#[tokio::test]
async fn a_provider_that_hangs_delays_neither_the_others_nor_its_own_callbacks() {
    let plan = plan()
        .merchant("acme", &Provider::ALL)
        .set("timing.lookup_after", json!(["100ms"]))
        .set("merchants.acme.accounts.paystack.requests_per_second", 1000);
    let scene = start(plan).await;
    scene.paystack().inject(Call::Lookup, Fault::Slow(Duration::from_hours(1)), Times::Always);
    for name in names(STUCK_ATTEMPTS) {
        scene.open(&name).await;
    }
    becomes("a hanging lookup", async || scene.paystack().calls(Call::Lookup) > 0, true).await;

    scene.pay("o-1").await;
    for (name, account) in with_an_api(&scene).filter(|(name, _)| *name != "paystack") {
        account.pay(full_price(name));
        scene.open_with(name, name, "warehouse").await;
    }

    let everyone = Books::sold(with_an_api(&scene).count());
    becomes("the books", async || scene.books(scene.acme()).await.unwrap(), everyone).await;
    scene.finish().await;
}

#[tokio::test]
async fn check_tells_a_wrong_key_from_an_unreachable_provider() {
    let scene = start(plan().merchant("acme", &Provider::ALL)).await;
    let expect = async |status, verdict: &str| {
        let output = scene.run(&["check", "--json"]).await.unwrap();
        assert_eq!(output.status, Some(status), "{}", output.text());
        let report: Value = serde_json::from_str(&output.stdout).unwrap();
        for (name, _) in with_an_api(&scene) {
            let check = report["checks"]
                .as_array()
                .unwrap()
                .iter()
                .find(|check| check["what"] == format!("account acme/{name}"));
            assert!(text(&check.unwrap()["detail"]).starts_with(verdict), "{check:?}");
        }
    };
    expect(0, "the provider accepts the key").await;

    with_an_api(&scene).for_each(|(_, account)| account.revoke_keys());
    expect(1, "wrong key").await;

    for fault in [Fault::Cut, Fault::ServerError, Fault::Garbage] {
        for (_, account) in with_an_api(&scene) {
            account.clear_faults();
            account.inject(None, fault, Times::Always);
        }
        expect(1, "the provider is unreachable").await;
    }
    scene.finish().await;
}
