//! One trace follows a payment from its callback to its delivery.

use std::iter::successors;

use opentelemetry_proto::tonic::metrics::v1::{metric::Data, number_data_point::Value::AsInt};
use opentelemetry_proto::tonic::trace::v1::{Span, status::StatusCode};
use paidonce_sandbox::proxy::Link;
use paidonce_sandbox::shop::{Reply, parcel_order};
use paidonce_sandbox::stage::Role;
use paidonce_sandbox::{loopback, port::Port, wait};
use serde_json::json;

use super::collector::Collector;
use super::*;

const STAGES: [&str; 4] = ["delivery", "process paidonce.fulfilment", "process paidonce.worker", "store callbacks"];
const THEIR_TRACE: &str = "0123456789abcdef0123456789abcdef";

fn their_span() -> String {
    format!("00-{THEIR_TRACE}-0123456789abcdef-01")
}

fn hex(id: &[u8]) -> String {
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The names of a span, its parent, and so on up.
fn ancestry(collector: &Collector, span: &Span) -> Vec<String> {
    let all = collector.spans();
    let parent = |child: &&Span| all.iter().find(|span| span.span_id == child.parent_span_id);
    successors(Some(span), parent).map(|span| span.name.clone()).collect()
}

/// Waits for so many tries to deliver, each descended from a callback.
async fn deliveries(collector: &Collector, count: usize) -> Vec<Span> {
    let lines = async || collector.named("delivery").iter().map(|span| ancestry(collector, span)).collect();
    becomes("the deliveries' ancestry", lines, vec![STAGES.map(String::from).to_vec(); count]).await;
    collector.named("delivery")
}

#[tokio::test]
async fn a_lone_payment_is_one_trace_through_a_retry_and_holds_nothing_private() {
    let collector = Collector::start().await;
    let scene = start(collector.watching(plan())).await;
    let mut order = parcel_order(PRICE, "NGN", "warehouse");
    order["customer"] = json!({"id": "customer-7", "email": "ada@example.com"});
    scene.shop().open("o-1", &order, "paystack").await.unwrap();
    scene.drain().await;
    scene.warehouse().reply_once(Reply::Refuse(503));

    let callback = scene.paystack().pay(full_price("o-1")).callbacks.remove(0);
    let request =
        callback.request(&loopback::client().unwrap(), &scene.node(Role::Ingest).callback_url("acme", "paystack"));
    assert_eq!(request.header("traceparent", their_span()).send().await.unwrap().status(), 200);
    scene.expect(Books::sold(1)).await;

    let tries = deliveries(&collector, 2).await;
    let failed = |span: &Span| span.status.as_ref().is_some_and(|status| status.code() == StatusCode::Error);
    assert_eq!(tries.iter().map(failed).collect::<Vec<_>>(), [true, false]);
    let trace = hex(&tries[0].trace_id);
    assert_ne!(trace, THEIR_TRACE, "the callback port trusts nobody's trace");
    let told: Vec<String> = scene.warehouse().calls().into_iter().map(|call| call.traceparent).collect();
    assert_eq!(told, tries.iter().map(|span| format!("00-{trace}-{}-01", hex(&span.span_id))).collect::<Vec<_>>());

    let worker = collector.spans().into_iter().find(|span| span.name == STAGES[2] && hex(&span.trace_id) == trace);
    let worker = worker.unwrap();
    assert!(format!("{:?}", worker.attributes).contains("o-1"), "it can be found by its reference");
    let links_its_message = async || {
        collector.named("publish").iter().any(|sent| worker.links.iter().any(|link| link.span_id == sent.span_id))
    };
    becomes("a link to the message", links_its_message, true).await;

    let credits = async || match collector.latest_metric("paidonce.credits")?.data? {
        Data::Sum(sum) => sum.data_points[0].value,
        other => panic!("{other:?}"),
    };
    becomes("credits, by OTLP", credits, Some(AsInt(1))).await;

    let said = scene.nodes().iter().fold(collector.text(), |said, node| said + &node.log());
    let secrets = scene.environment().iter().filter(|(name, _)| name.starts_with("SANDBOX_")).map(|(_, it)| &**it);
    for private in secrets.chain(["ada@example.com", "customer-7"]) {
        assert!(!said.contains(private), "{private}");
    }
    scene.finish().await;
}

#[tokio::test]
async fn a_trace_survives_the_relay_and_a_batch_links_what_it_joins() {
    let collector = Collector::start().await;
    let scene = start(collector.watching(plan().proxied())).await;
    scene.open("o-1").await;
    scene.open("o-2").await;
    scene.drain().await;

    // Neither is ever published by ingest, and the relay finds both overdue at once.
    scene.node(Role::Worker).kill().await;
    scene.node(Role::Ingest).proxies().broker.set(Link::Refusing);
    scene.pay("o-1").await;
    scene.pay("o-2").await;
    let overdue = "SELECT count(*) FROM outbox WHERE kind = 'event' AND due_at < now()";
    becomes("overdue batches", async || scene.count(overdue).await, 2).await;
    scene.start_all().await.unwrap();
    scene.expect(Books::sold(2)).await;

    deliveries(&collector, 2).await;
    becomes("callbacks' spans", async || collector.named(STAGES[3]).len(), 2).await;
    let batch = collector.named(STAGES[2]).pop().unwrap();
    let mut causes: Vec<_> = batch.links.into_iter().map(|link| link.span_id).collect();
    causes.push(batch.parent_span_id);
    assert!(collector.named(STAGES[3]).iter().all(|stored| causes.contains(&stored.span_id)));
    scene.finish().await;
}

#[tokio::test]
async fn the_shops_trace_is_followed_and_a_log_line_names_its_trace() {
    let collector = Collector::start().await;
    let scene = start(collector.watching(plan())).await;
    let asked = scene.shop().request(reqwest::Method::GET, "/orders/o-1").header("traceparent", their_span());
    asked.send().await.unwrap();
    let traces = async || collector.named("GET /v1/orders/{order}").iter().map(|span| hex(&span.trace_id)).collect();
    becomes("the request's trace", traces, vec![THEIR_TRACE.to_owned()]).await;

    pay_out(&scene, "p-1").await;
    let from_the_api = ["provider request", "payout", "PUT /v1/payouts/{key}"];
    let is_traced = async || collector.spans().iter().any(|span| ancestry(&collector, span) == from_the_api);
    becomes("the payout's trace", is_traced, true).await;

    assert_eq!(send(scene.paystack(), &scene.paystack().callback("not JSON")).await, 200);
    scene.expect(Books { dead_letters: 1, ..Books::empty() }).await;
    let stored = wait::find("the callback's span", async || collector.named(STAGES[3]).pop()).await.unwrap();
    let log = scene.node(Role::Worker).log();
    let mut lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert_eq!(lines.find(|line| line["message"] == "dead letter").unwrap()["trace_id"], hex(&stored.trace_id));
    scene.finish().await;
}

#[tokio::test]
async fn a_collector_that_never_answers_holds_up_neither_payments_nor_a_stop() {
    let port = Port::any().unwrap();
    let _silent = std::net::TcpListener::bind(port.address()).unwrap();
    let plan = plan().env("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://{}", port.address()));
    // Far longer than the test waits for anything.
    let scene = start(plan.env("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000").env("OTEL_BSP_SCHEDULE_DELAY", "10")).await;
    for order in names(5) {
        scene.open(&order).await;
        scene.pay(&order).await;
    }
    scene.expect(Books::sold(5)).await;
    assert!(scene.node(Role::Worker).terminate().await.unwrap().success());
    scene.finish().await;
}

#[tokio::test]
async fn a_protocol_that_is_not_spoken_stops_the_start() {
    let collector = Collector::start().await;
    let scene = start(collector.watching(plan())).await;
    let mut command = scene.command(&["serve", "worker"]);
    command.env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc");
    let output = paidonce_sandbox::stage::Output::of(command).await.unwrap();
    assert!(output.status == Some(1) && output.stderr.contains("must be http/protobuf"), "{output:?}");
    scene.finish().await;
}
