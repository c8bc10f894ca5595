//! Past a limit the refusal is quick, and real callbacks still get through.

use paidonce_sandbox::bench::load::{self, Request};
use paidonce_sandbox::providers::Provider;
use paidonce_sandbox::proxy::Link;
use paidonce_sandbox::stage::Role;
use reqwest::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::*;

async fn connect_and_write(scene: &Scene, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(scene.node(Role::Ingest).url().trim_start_matches("http://")).await.unwrap();
    stream.write_all(bytes).await.unwrap();
    stream
}

fn head(length: usize) -> Vec<u8> {
    format!("POST /callbacks/acme/paystack HTTP/1.1\r\nhost: x\r\ncontent-length: {length}\r\n\r\n").into_bytes()
}

#[tokio::test]
async fn more_idle_and_slow_connections_than_the_limit_do_not_shut_a_callback_out() {
    let scene = start(plan()).await;
    scene.open("o-1").await;

    let mut stalled = Vec::new();
    for number in 0..4500 {
        stalled.push(connect_and_write(&scene, &[Vec::new(), b"POST /call".to_vec(), head(100)][number % 3]).await);
    }
    scene.pay("o-1").await;

    assert!(matches!(stalled[0].read(&mut [0]).await, Ok(0) | Err(_)), "the oldest idle connection made room");
    scene.expect(Books::sold(1)).await;
    scene.finish().await;
}

#[tokio::test]
async fn large_bodies_share_a_budget_that_usual_callbacks_do_not_need() {
    let scene = start(plan()).await;
    scene.open("o-1").await;
    let large = scene.paystack().callback(format!(r#"{{"event":"other"}}{}"#, " ".repeat((1 << 20) - 20)));
    let almost_whole = [head(1 << 20), vec![b' '; (1 << 20) - 1]].concat();

    let mut stalled = Vec::new();
    for _ in 0..40 {
        stalled.push(connect_and_write(&scene, &almost_whole).await);
    }
    scene.pay("o-1").await;
    // Those that were refused gave their share back, so the budget may take a few more to fill.
    let mut answer = 200;
    while answer == 200 && stalled.len() < 80 {
        stalled.push(connect_and_write(&scene, &almost_whole).await);
        answer = send(scene.paystack(), &large).await;
    }
    assert_eq!(answer, 503);

    drop(stalled);
    becomes("the answer to a large callback", async || send(scene.paystack(), &large).await, 200).await;
    scene.expect(Books::sold(1)).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_huge_body_is_refused_unread_and_deep_nesting_harms_nothing() {
    let scene = start(plan()).await;
    let mut status = [0; 12];
    connect_and_write(&scene, &head(1 << 40)).await.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");

    let deep = format!("{}{}", "[".repeat(200_000), "]".repeat(200_000));
    let order =
        format!(r#"{{"amount":1,"currency":"NGN","items":[{{"key":"a","kind":"entitlement","data":{deep}}}]}}"#);
    let answer = scene.shop().request(Method::PUT, "/orders/deep").body(order).send().await.unwrap();
    assert_eq!(answer.status(), 422);

    scene.open("o-1").await;
    let paid = scene.paystack().pay(full_price("o-1"));
    let plain = edited(scene.paystack(), &paid.callbacks[0], |body| body["data"]["metadata"] = "DEEP".into());
    let nested = String::from_utf8(plain.body.to_vec()).unwrap().replace(r#""DEEP""#, &deep);
    assert_eq!(send(scene.paystack(), &scene.paystack().callback(nested)).await, 200);
    scene.expect(Books::sold(1)).await;
    scene.finish().await;
}

#[tokio::test]
async fn one_merchants_flood_does_not_stand_in_front_of_anothers_payment() {
    let scene = start(plan().merchant("loud", &[Provider::Paystack])).await;
    let loud = scene.merchant("loud").account("paystack");
    let noise =
        |number| Request::callback("loud", "paystack", &loud.callback(format!(r#"{{"event":"other","n":{number}}}"#)));
    let (ingest, mut sent) = (scene.node(Role::Ingest).url(), 0);
    scene.open("o-1").await;

    // Holds the flood's work up, as a deep backlog would.
    let trap = "CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS \
        $$ BEGIN PERFORM pg_advisory_xact_lock(7); RETURN OLD; END $$; \
        CREATE TRIGGER wait BEFORE DELETE ON outbox FOR EACH ROW WHEN (OLD.surge) EXECUTE FUNCTION wait()";
    sqlx::raw_sql(trap).execute(&scene.database).await.unwrap();
    let mut gate = scene.database.begin().await.unwrap();
    sqlx::query("SELECT pg_advisory_xact_lock(7)").execute(&mut *gate).await.unwrap();
    while scene.count("SELECT count(*) FROM outbox WHERE surge").await == 0 {
        assert!(sent < 30_000, "the flood was never set apart");
        load::send(&ingest, &(sent..sent + 2000).map(noise).collect::<Vec<_>>()).await.unwrap();
        sent += 2000;
    }

    scene.pay("o-1").await;
    becomes("the books", async || scene.books(scene.acme()).await.unwrap(), Books::sold(1)).await;
    assert!(scene.count("SELECT count(*) FROM outbox WHERE surge").await > 0);

    gate.rollback().await.unwrap();
    scene.expect(Books::sold(1)).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_full_disk_or_a_silent_broker_loses_nothing_that_was_answered_200() {
    let scene = start(plan().proxied()).await;
    let run = async |sql| _ = sqlx::raw_sql(sql).execute(&scene.database).await.unwrap();
    for order in names(2) {
        scene.open(&order).await;
    }
    scene.drain().await;
    run("CREATE SEQUENCE refusals; CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS \
        $$ BEGIN PERFORM nextval('refusals'); RAISE disk_full; END $$; \
        CREATE TRIGGER no_space BEFORE INSERT ON ledger EXECUTE FUNCTION no_space()")
    .await;

    scene.node(Role::Ingest).proxies().broker.set(Link::BlackHole);
    scene.pay("o-1").await;
    let past_the_ladder = async || scene.count("SELECT last_value FROM refusals").await > 5;
    becomes("more refusals than there are tries", past_the_ladder, true).await;
    run("CREATE TRIGGER no_space BEFORE INSERT ON events EXECUTE FUNCTION no_space()").await;
    let refused = scene.paystack().pay(full_price("o-2"));
    assert_eq!(send(scene.paystack(), &refused.callbacks[0]).await, 503);

    run("DROP TRIGGER no_space ON events").await;
    run("DROP TRIGGER no_space ON ledger").await;
    scene.expect(Books::sold(1)).await;
    scene.finish().await;
}
