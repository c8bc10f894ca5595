//! `/metrics` tells the truth about the money, in a form that Prometheus, the alerts and the dashboard can use.

use paidonce_sandbox::providers::{Call, Fault, Moment, Pay, Times};
use paidonce_sandbox::shop::Reply;
use paidonce_sandbox::stage::Role;

use super::*;

/// Files whose queries name metrics.
const READERS: [&str; 3] = ["compose/monitoring/alerts.yaml", "compose/monitoring/dashboard.json", "docs/telemetry.md"];

/// The sum of a metric's series whose labels include this text.
async fn read(node: &Node, metric: &str, labels: &str) -> Option<f64> {
    let page = probe(node, "/metrics").await.1;
    let series = page.lines().filter(|line| line.split(['{', ' ']).next() == Some(metric) && line.contains(labels));
    series.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).reduce(|sum, value: f64| sum + value)
}

async fn shows(node: &Node, metric: &str, labels: &str, want: f64) {
    becomes(&format!("{metric} {labels}"), async || read(node, metric, labels).await, Some(want)).await;
}

async fn grows(node: &Node, metric: &str, labels: &str) {
    becomes(metric, async || read(node, metric, labels).await.is_some_and(|value| value > 0.0), true).await;
}

/// Makes one of everything happen, sees each in its metric, and gives the pages that the processes served.
async fn eventful_pages() -> Vec<String> {
    let scene = start(plan().proxied().set("timing.retry_after", json!(["1h"]))).await;
    let [ingest, worker, fulfilment, admin] = Role::ALL.map(|role| scene.node(role));
    let paystack = scene.paystack();
    scene.open("o-1").await;
    let paid = scene.pay("o-1").await;
    paystack.deliver(&paid).await.unwrap();
    assert_eq!(send(paystack, &edited(paystack, &paid.callbacks[0], |body| body["again"] = true.into())).await, 200);
    pay_at(paystack, Pay::new("unknown", 700, "NGN")).await;
    assert_eq!(send(paystack, &paystack.callback("not JSON")).await, 200);
    let books = Books { dead_letters: 1, ..Books::sold(1).holding(700, "unknown_reference") };
    scene.expect(books).await;

    shows(ingest, "paidonce_callbacks_total", r#"merchant="acme",outcome="stored""#, 4.0).await;
    shows(ingest, "paidonce_callbacks_total", r#"outcome="repeat""#, 1.0).await;
    shows(ingest, "paidonce_callbacks_total", r#"outcome="not_stored""#, 0.0).await;
    shows(worker, "paidonce_credits_total", r#"merchant="acme""#, 1.0).await;
    shows(worker, "paidonce_repeated_reports_total", "", 1.0).await;
    shows(fulfilment, "paidonce_delivery_duration_seconds_count", r#"outcome="delivered""#, 1.0).await;
    shows(worker, "paidonce_held_money", r#"currency="NGN""#, 700.0).await;
    shows(worker, "paidonce_exceptions", r#"kind="unknown_reference""#, 1.0).await;
    shows(worker, "paidonce_dead_letters", "", 1.0).await;
    shows(worker, "paidonce_delivery_age_seconds", "", 0.0).await;
    let hours_of_silence = async || {
        // Each time, because the worker moves rows from the one table to the other.
        let age = "UPDATE loose_activity SET at = now() - interval '9h'; UPDATE activity SET last_callback_at = now() - interval '9h'";
        _ = sqlx::raw_sql(age).execute(&scene.database).await;
        read(worker, "paidonce_callback_silence_seconds", "").await.map(|seconds| (seconds / 3600.0).round())
    };
    becomes("hours of silence", hours_of_silence, Some(9.0)).await;

    let mut transfer = paystack.hold(Call::Transfer, Moment::AfterActing);
    pay_out(&scene, "p-1").await;
    transfer.reached().await;
    paystack.inject(Call::TransferLookup, Fault::ServerError, Times::Always);
    drop(transfer);
    grows(worker, "paidonce_provider_request_duration_seconds_count", r#"outcome="unclear""#).await;
    shows(worker, "paidonce_unknown_payouts", "", 1.0).await;
    grows(worker, "paidonce_unknown_payout_age_seconds", "").await;

    scene.warehouse().reply(Reply::Refuse(429));
    scene.open("o-2").await;
    scene.pay("o-2").await;
    grows(worker, "paidonce_delivery_age_seconds", r#"destination="warehouse""#).await;
    worker.proxies().broker.cut();
    grows(worker, "paidonce_broker_failures_total", "").await;

    // With no worker left to say so, the API's process reports the backlog.
    let mut pages = vec![probe(worker, "/metrics").await.1];
    worker.kill().await;
    scene.pay("unknown-too").await;
    shows(admin, "paidonce_work_pending", r#"kind="event""#, 1.0).await;
    grows(admin, "paidonce_work_age_seconds", r#"kind="event""#).await;
    worker.start().await.unwrap();
    shows(admin, "paidonce_work_pending", r#"kind="event""#, 0.0).await;

    for node in scene.nodes() {
        pages.push(probe(node, "/metrics").await.1);
    }
    scene.finish().await;
    pages
}

#[tokio::test]
async fn the_metrics_follow_the_money_and_include_all_that_is_queried_or_documented() {
    let pages = eventful_pages().await.concat();
    let text = READERS.map(shipped).concat();
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let absent: Vec<&str> = words.filter(|word| word.starts_with("paidonce_") && !pages.contains(word)).collect();
    assert!(absent.is_empty(), "no process serves {absent:?}");
}

#[tokio::test]
#[ignore = "needs promtool on PATH, which .ci/run provides"]
async fn promtool_finds_no_fault_in_the_metrics() {
    for page in eventful_pages().await {
        tool("promtool", &["check", "metrics"], (page + "\n").as_bytes()).await;
    }
}

#[tokio::test]
async fn strangers_add_no_series_and_few_log_lines() {
    let scene = start(plan()).await;
    let (ingest, admin, client) = (scene.node(Role::Ingest), scene.node(Role::Admin), loopback::client().unwrap());
    for name in names(50) {
        for url in [ingest.callback_url("acme", "paystack"), ingest.callback_url(&name, &name)] {
            assert!(client.post(url).body("{}").send().await.unwrap().status().is_client_error());
        }
        for path in [format!("/{name}"), format!("/v1/orders/{name}")] {
            client.request(name.parse().unwrap(), format!("{}{path}", admin.url())).send().await.unwrap();
        }
    }

    shows(ingest, "paidonce_callbacks_total", r#"outcome="not_authentic""#, 50.0).await;
    shows(ingest, "paidonce_callbacks_total", r#"outcome="unknown_account""#, 50.0).await;
    shows(admin, "paidonce_api_request_duration_seconds_count", "OTHER", 100.0).await;
    for node in [ingest, admin] {
        assert!(!probe(node, "/metrics").await.1.contains("o-1"), "{}", node.name);
    }
    assert!((1..10).contains(&ingest.log().matches("refused a callback").count()));
    scene.expect(Books::empty()).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_scrape_does_not_wait_for_the_database_or_repeat_old_readings() {
    let scene = start(plan().proxied()).await;
    let worker = scene.node(Role::Worker);
    shows(worker, "paidonce_dead_letters", "", 0.0).await;

    worker.proxies().database.set(paidonce_sandbox::proxy::Link::BlackHole);
    becomes("the reading", async || read(worker, "paidonce_dead_letters", "").await, None).await;
    assert_eq!(probe(worker, "/metrics").await.0, 200);
    scene.finish().await;
}
