//! What people do: explain a payment, decide exceptions and replay dead letters, by API, command line and console.

mod browser;
mod chromium;
mod commands;
mod console;
mod dead_letters;
mod exceptions;
mod explain;

use paidonce_sandbox::providers::Provider;
use paidonce_sandbox::secrets;
use paidonce_sandbox::shop::{Answer, Reply, Shop};
use paidonce_sandbox::stage::Plan;
use paidonce_sandbox::wait;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::*;

/// NGN 1.00 less than the price.
const SHORT: i64 = PRICE - 100;

/// Adds the merchant `other`, and two narrower keys of acme's: `viewer` and `clerk`.
fn plan_with_keys() -> Plan {
    [("viewer", "read"), ("clerk", "triage")].iter().fold(
        plan().merchant("other", &[Provider::Paystack]),
        |plan, (name, scope)| {
            let key = json!({"secret": {"env": format!("KEY_OF_{name}")}, "scopes": [scope]});
            plan.env(&format!("KEY_OF_{name}"), &secrets::random()).set(&format!("merchants.acme.keys.{name}"), key)
        },
    )
}

impl Scene {
    fn key_of(&self, name: &str) -> Shop {
        self.shop().with_key(&self.environment()[&format!("KEY_OF_{name}")])
    }

    /// Opens an order, pays too little for it, and gives the exception's id.
    async fn pay_short(&self, order: &str) -> i64 {
        self.open(order).await;
        pay_at(self.paystack(), paidonce_sandbox::providers::Pay::new(order, SHORT, "NGN")).await;
        self.exception_of(order).await
    }

    /// Opens and pays an order that the warehouse refuses at every try, and gives the dead letter's id.
    async fn pay_undeliverable(&self, order: &str) -> i64 {
        self.warehouse().reply(Reply::Refuse(503));
        self.open(order).await;
        self.pay(order).await;
        let letter = self.id_in("/dead-letters", order).await;
        self.warehouse().reply(Reply::Accept);
        letter
    }

    async fn exception_of(&self, reference: &str) -> i64 {
        self.id_in("/exceptions", reference).await
    }

    async fn id_in(&self, list: &str, reference: &str) -> i64 {
        let find = async || {
            self.shop().list(list).await.unwrap().iter().find(|row| row["reference"] == reference)?["id"].as_i64()
        };
        wait::find(&format!("{reference} in {list}"), find).await.unwrap()
    }

    async fn resolve(&self, id: i64, action: &str) -> Answer {
        post(self.shop(), &format!("/exceptions/{id}/resolve"), json!({"action": action, "reason": "Checked"})).await
    }

    async fn explain(&self, name: &str) -> Value {
        self.shop().get(&format!("/explain/{name}")).await.unwrap()
    }
}

async fn post(shop: &Shop, path: &str, body: Value) -> Answer {
    shop.call(Method::POST, path, Some(&body)).await.unwrap()
}

async fn status_of(shop: &Shop, path: &str) -> u16 {
    shop.call(Method::GET, path, None).await.unwrap().status
}

#[track_caller]
fn assert_says(said: impl ToString, parts: &[&str]) {
    let said = said.to_string();
    assert!(parts.iter().all(|part| said.contains(part)), "{parts:?} are not all in: {said}");
}
