//! Only an authentic callback, for a known account and of a sane size, is stored.

use std::time::Duration;

use paidonce_sandbox::loopback;
use paidonce_sandbox::providers::{Callback, Provider, Signing};
use paidonce_sandbox::stage::{AccountPlan, Role};
use serde_json::{Value, json};

use crate::harness::*;

const MEBIBYTE: usize = 1 << 20;

#[tokio::test]
async fn forged_stale_and_unsigned_callbacks_are_refused_and_not_stored() {
    let timestamped = AccountPlan { signing: Signing::Alternative, ..Provider::Paystack.into() };
    let scene = start(plan().merchant("acme", &[Provider::Stripe]).account("acme", "timestamped", timestamped)).await;
    let client = loopback::client().unwrap();

    let mut genuine = Vec::new();
    for (name, account) in &scene.acme().accounts {
        scene.open_with(name, name, "warehouse").await;
        let callback = account.pay(full_price(name)).callbacks.remove(0);
        let url = scene.node(Role::Ingest).callback_url("acme", name);
        let altered = [&callback.body[..], b" "].concat();
        let mut refused = vec![
            ("a wrong key", callback.forged().request(&client, &url)),
            ("an altered body", callback.request(&client, &url).body(altered)),
            ("no signature", client.post(&url).body(callback.body.clone())),
        ];
        if name != "paystack" {
            refused.push(("an old signature", callback.signed_ago(Duration::from_hours(1)).request(&client, &url)));
        }
        if name == "timestamped" {
            let (header, signature) = callback.headers().remove(0);
            refused.push(("the older scheme", client.post(&url).header(header, signature).body(callback.body.clone())));
        }
        for (flaw, request) in refused {
            assert_eq!(request.send().await.unwrap().status(), 401, "{name} with {flaw}");
        }
        genuine.push((account, callback));
    }
    scene.expect(Books::empty()).await;
    assert_eq!(scene.count("SELECT count(*) FROM events").await, 0);

    for (account, callback) in genuine {
        assert_eq!(send(account, &callback).await, 200);
    }
    scene.expect(Books::sold(3)).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_callback_counts_only_at_its_own_address_and_the_api_is_not_served_there() {
    let scene = start(plan().merchant("other", &[Provider::Paystack])).await;
    let (ingest, client) = (scene.node(Role::Ingest), loopback::client().unwrap());
    scene.open("o-1").await;
    let callback = &scene.paystack().pay(full_price("o-1")).callbacks[0];

    for (merchant, account, status) in
        [("nobody", "paystack", 404), ("acme", "nothing", 404), ("other", "paystack", 401)]
    {
        let answer = callback.request(&client, &ingest.callback_url(merchant, account)).send().await.unwrap();
        assert_eq!(answer.status(), status, "{merchant}/{account}");
    }
    let api_call = scene.shop().at(&ingest.url()).request(reqwest::Method::GET, "/orders/o-1");
    assert_eq!(api_call.send().await.unwrap().status(), 404);

    scene.expect(Books::empty()).await;
    assert_eq!(scene.count("SELECT count(*) FROM events").await, 0);
    scene.finish().await;
}

#[tokio::test]
async fn a_mebibyte_is_taken_and_one_byte_more_is_refused() {
    let scene = start(plan()).await;
    let paystack = scene.paystack();
    let padded = |reference: &str, size: usize| -> Callback {
        let mut body = paystack.pay(full_price(reference)).callbacks[0].body.to_vec();
        body.resize(size, b' ');
        paystack.callback(body)
    };
    scene.open("fits").await;
    scene.open("over").await;

    assert_eq!(send(paystack, &padded("fits", MEBIBYTE)).await, 200);
    assert_eq!(send(paystack, &padded("over", MEBIBYTE + 1)).await, 413);

    scene.expect(Books::sold(1)).await;
    assert_eq!(scene.warehouse().parcels()[0].order(), "fits");
    scene.finish().await;
}

#[tokio::test]
async fn during_a_rotation_both_secrets_pass_and_after_it_only_the_new_one() {
    // The account `next` is there only to sign with the new secret.
    let scene = start(plan().merchant("acme", &[Provider::Stripe]).account("acme", "next", Provider::Stripe)).await;
    let (old, new) = (scene.acme().account("stripe"), scene.acme().account("next"));
    new.set_callback_url(scene.node(Role::Ingest).callback_url("acme", "stripe"));
    let answers = async |orders: [&str; 2]| {
        let mut answers = Vec::new();
        for (account, order) in [old, new].into_iter().zip(orders) {
            scene.open_with(order, "stripe", "warehouse").await;
            answers.push(send(account, &account.pay(full_price(order)).callbacks[0]).await);
        }
        answers
    };
    let accept = async |secrets: fn(Value, Value) -> Value| {
        let edit = |config: &mut Value| {
            let accounts = &mut config["merchants"]["acme"]["accounts"];
            let [old, new] = ["stripe", "next"].map(|name| accounts[name]["webhook_secrets"][0].clone());
            accounts["stripe"]["webhook_secrets"] = secrets(old, new);
        };
        scene.edit_config(edit).unwrap();
        scene.node(Role::Ingest).restart().await.unwrap();
    };

    assert_eq!(answers(["o-1", "o-2"]).await, [200, 401]);
    accept(|old, new| json!([old, new])).await;
    assert_eq!(answers(["o-3", "o-4"]).await, [200, 200]);
    accept(|_, new| json!([new])).await;
    assert_eq!(answers(["o-5", "o-6"]).await, [401, 200]);

    scene.expect(Books::sold(4)).await;
    scene.finish().await;
}
