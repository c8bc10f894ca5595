//! The simulators' own promises: faults do what their names say, and lists lose no row.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use time::{Duration, OffsetDateTime};

use super::*;
use crate::{loopback, wait};

async fn start(provider: Provider) -> Account {
    Account::start(provider, Mode::Test).await.unwrap()
}

fn request(account: &Account, method: Method, path: &str) -> RequestBuilder {
    loopback::client().unwrap().request(method, account.url() + path).bearer_auth(&account.env()[0].1)
}

async fn answer(request: RequestBuilder) -> Option<(u16, Value)> {
    let response = request.send().await.ok()?;
    Some((response.status().as_u16(), response.json().await.ok()?))
}

async fn get(account: &Account, path: &str) -> Value {
    answer(request(account, Method::GET, path)).await.unwrap().1
}

async fn post(account: &Account, path: &str, body: Value) -> Option<(u16, Value)> {
    answer(request(account, Method::POST, path).json(&body)).await
}

async fn refund(account: &Account) -> Option<u16> {
    post(account, "/refund", json!({"transaction": "r-1", "amount": 100})).await.map(|(status, _)| status)
}

#[tokio::test]
async fn each_fault_acts_or_not_as_it_says() {
    let cases = [
        (Fault::RateLimit { retry_after_seconds: 1 }, Some(429), 0),
        (Fault::ServerError, Some(500), 0),
        (Fault::NoFunds, Some(400), 0),
        (Fault::Garbage, None, 0),
        (Fault::Cut, None, 0),
        (Fault::LoseAnswer, None, 1),
        (Fault::ErrorAfterActing, Some(500), 1),
        (Fault::Slow(std::time::Duration::from_millis(1)), Some(200), 1),
    ];
    for (fault, status, made) in cases {
        let account = start(Provider::Paystack).await;
        account.pay(Pay::new("r-1", 1000, "NGN"));
        account.inject(Call::Refund, fault, Times::ONCE);
        assert_eq!((refund(&account).await, account.refunds().len()), (status, made), "{fault:?}");
        assert_eq!((refund(&account).await, account.refunds().len()), (Some(200), made + 1), "after {fault:?}");
    }
}

#[tokio::test]
async fn a_held_request_outlives_its_caller() {
    let account = start(Provider::Paystack).await;
    account.pay(Pay::new("r-1", 1000, "NGN"));
    let mut hold = account.hold(Call::Refund, Moment::BeforeActing);
    tokio::select! {
        status = refund(&account) => panic!("answered {status:?} while held"),
        () = hold.reached() => assert!(account.refunds().is_empty()),
    }
    hold.release();
    wait::until("the refund", async || account.refunds().len() == 1).await.unwrap();
}

#[tokio::test]
async fn stripe_replays_a_key_even_when_its_first_answer_was_a_500() {
    let account = start(Provider::Stripe).await;
    let intent = format!("pi_{}", account.pay(Pay::new("r-1", 1000, "USD")).id);
    let refund = async |amount: &str| {
        let form = [("payment_intent", intent.as_str()), ("amount", amount)];
        let request = request(&account, Method::POST, "/v1/refunds").header("idempotency-key", "key").form(&form);
        (answer(request).await.unwrap().0, account.refunds().len())
    };
    account.inject(Call::Refund, Fault::ErrorAfterActing, Times::ONCE);
    assert_eq!([refund("100").await, refund("100").await, refund("200").await], [(500, 1), (500, 1), (400, 1)]);
    account.let_a_day_pass();
    assert_eq!(refund("100").await, (200, 2));
}

#[tokio::test]
async fn paging_through_a_period_gives_each_payment_once() {
    let account = start(Provider::Paystack).await;
    let noon = OffsetDateTime::from_unix_timestamp(1_767_268_800).unwrap();
    account.add_history((0..750).map(|n| Pay::new(format!("r-{n}"), 100, "NGN").at(noon + Duration::days(n % 3))));
    let references = |page: &Value| {
        page["data"].as_array().unwrap().iter().map(|row| row["reference"].to_string()).collect::<Vec<_>>()
    };
    let list = "/transaction?from=2026-01-02&to=2026-01-02&perPage=100";

    let mut by_offset = Vec::new();
    for page in 1..=4 {
        by_offset.extend(references(&get(&account, &format!("{list}&page={page}")).await));
    }
    let mut page = get(&account, &format!("{list}&use_cursor=true")).await;
    let mut by_cursor = references(&page);
    while let Some(next) = page["meta"]["next"].as_str() {
        page = get(&account, &format!("{list}&use_cursor=true&next={next}")).await;
        by_cursor.extend(references(&page));
    }

    assert_eq!((by_offset.len(), BTreeSet::from_iter(&by_offset).len()), (250, 250));
    assert_eq!(by_cursor, by_offset);
}

#[tokio::test]
async fn a_payer_pays_once_on_the_hosted_page() {
    let account = start(Provider::Flutterwave).await;
    let asked = json!({
        "tx_ref": "<b>1", "amount": "25.50", "customer": {"email": PAYER_EMAIL}, "redirect_url": account.url() + "/sandbox/book",
    });
    let link = post(&account, "/v3/payments", asked).await.unwrap().1["data"]["link"].as_str().unwrap().to_owned();
    let browser = loopback::client().unwrap();
    let page = browser.get(&link).send().await.unwrap().text().await.unwrap();
    assert!(page.contains("NGN 25.50") && page.contains("&lt;b>1"), "{page}");

    for (button, lands_on) in [("decline", "/pay/"), ("approve", "/sandbox/book"), ("approve", "/sandbox/book")] {
        let landed = browser.post(format!("{link}/{button}")).send().await.unwrap();
        assert!(landed.url().path().starts_with(lands_on), "{button}");
    }
    let tries: Vec<_> = account.payments_for("<b>1").iter().map(|payment| (payment.status, payment.amount)).collect();
    assert_eq!(tries, [(PaymentStatus::Failed, 2550), (PaymentStatus::Succeeded, 2550)]);
}

#[tokio::test]
async fn the_control_api_pays_refunds_and_disturbs_callbacks() {
    let received = Arc::new(Mutex::new(Vec::new()));
    let receive = {
        let received = received.clone();
        async move |axum::Json(body): axum::Json<Value>| {
            received.lock().unwrap().push(body["data"]["reference"].clone())
        }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let account = start(Provider::Paystack).await;
    account.send_automatically(format!("http://{}/", listener.local_addr().unwrap()));
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());

    for (fault, reference) in [("drop", "dropped"), ("reorder", "overtaken"), ("repeat", "repeated")] {
        post(&account, "/sandbox/faults", json!({"callback": fault})).await;
        post(&account, "/sandbox/payments", json!({"reference": reference, "amount": 1000, "currency": "NGN"})).await;
    }
    wait::until("the callbacks", async || account.work_in_progress() == 0).await.unwrap();
    assert_eq!(*received.lock().unwrap(), ["repeated", "repeated", "overtaken"]);

    let too_much = json!({"payment": account.payments_for("dropped")[0].id, "amount": 1001});
    let refusal = json!({"error": "only 1000 of the payment is left"});
    assert_eq!(post(&account, "/sandbox/refunds", too_much).await, Some((409, refusal)));
}
