//! What each role's probes say, and starting, stopping and migrating the way an orchestrator does.

use std::cell::Cell;

use futures_util::future::join_all;
use paidonce_sandbox::proxy::Link;
use paidonce_sandbox::shop::Reply;
use paidonce_sandbox::stage::{Output, Role};

use super::*;

const NO_DATABASE: &str = "PostgreSQL is away or read-only";

#[tokio::test]
async fn only_consumers_need_the_broker_and_every_role_needs_the_database() {
    let scene = start(plan().proxied()).await;
    for node in scene.nodes() {
        says(node, "ready").await;
        node.proxies().broker.set(Link::Refusing);
    }
    for (role, readiness) in Role::ALL.into_iter().zip(["ready", "RabbitMQ is away", "RabbitMQ is away", "ready"]) {
        says(scene.node(role), readiness).await;
    }

    let without_the_database = async |node: &Node| {
        node.proxies().broker.set(Link::Healthy);
        node.proxies().database.set(Link::Refusing);
        says(node, NO_DATABASE).await;
        assert_eq!(probe(node, "/healthz").await.0, 200, "a restart would not help");
        node.proxies().database.set(Link::Healthy);
        says(node, "ready").await;
    };
    join_all(scene.nodes().iter().map(without_the_database)).await;
    scene.finish().await;
}

#[tokio::test]
async fn probes_answer_while_a_role_waits_for_the_database_at_its_start() {
    let scene = start(plan().proxied()).await;
    let ingest = scene.node(Role::Ingest);
    ingest.kill().await;
    ingest.proxies().database.set(Link::Refusing);
    let health_check = async || {
        let mut command = scene.command(&["probe"]);
        command.env("PAIDONCE_OPS_LISTEN", ingest.ops_url().trim_start_matches("http://"));
        Output::of(command).await.unwrap().status
    };
    let while_it_waits = async {
        says(ingest, NO_DATABASE).await;
        assert_eq!(health_check().await, Some(1));
        assert_eq!([probe(ingest, "/healthz").await.0, probe(ingest, "/metrics").await.0], [200, 200]);
        ingest.proxies().database.set(Link::Healthy);
    };
    tokio::join!(ingest.start(), while_it_waits).0.unwrap();

    says(ingest, "ready").await;
    assert_eq!(health_check().await, Some(0));
    scene.open("o-1").await;
    scene.pay("o-1").await;
    scene.expect(Books::sold(1)).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_role_that_is_finishing_its_work_is_alive_but_not_ready() {
    let scene = start(plan()).await;
    let fulfilment = scene.node(Role::Fulfilment);
    scene.warehouse().reply(Reply::Hang);
    scene.open("o-1").await;
    scene.pay("o-1").await;
    becomes("calls", async || scene.warehouse().calls().len(), 1).await;

    let while_it_stops = async {
        says(fulfilment, "stopping").await;
        assert_eq!(probe(fulfilment, "/healthz").await.0, 200);
        scene.warehouse().reply(Reply::Accept);
    };
    assert!(tokio::join!(fulfilment.terminate(), while_it_stops).0.unwrap().success());
    scene.expect(Books::sold(1)).await;
    scene.finish().await;
}

/// The shipped topology: two of each role, and callbacks spread over both ingest processes.
#[tokio::test]
async fn replacing_every_process_under_load_loses_no_callback() {
    let doubled = [Role::Ingest, Role::Worker, Role::Fulfilment];
    let scene = start(doubled.into_iter().fold(plan(), |plan, role| plan.processes(role, 2))).await;
    let urls: Vec<String> = scene.nodes_of(Role::Ingest).map(|node| node.callback_url("acme", "paystack")).collect();
    let (client, paid, rolling) = (loopback::client().unwrap(), Cell::new(0), Cell::new(true));

    let payer = async |first: usize| {
        while rolling.get() {
            let order = format!("o-{}", paid.replace(paid.get() + 1));
            scene.open_with(&order, "paystack", "courier").await;
            let callback = scene.paystack().pay(full_price(&order)).callbacks.remove(0);
            // As a load balancer does, it tries the other pod if one gives no answer. A 200 is never repeated.
            for url in urls.iter().cycle().skip(first) {
                if callback.request(&client, url).send().await.is_ok_and(|answer| answer.status() == 200) {
                    break;
                }
            }
        }
    };
    let roll = async {
        for node in doubled.iter().flat_map(|role| scene.nodes_of(*role)) {
            let before = paid.get();
            becomes("payments under way", async || paid.get() > before + 4, true).await;
            replace(node, &[]).await;
        }
        rolling.set(false);
    };
    tokio::join!(join_all((0..4).map(payer)), roll);

    scene.expect(Books::sold(paid.get())).await;
    scene.finish().await;
}

#[tokio::test]
async fn several_pods_may_migrate_at_once() {
    let scene = start(plan()).await;
    join_all(scene.nodes().iter().map(Node::kill)).await;
    let migrations = scene.count("SELECT count(*) FROM _sqlx_migrations").await;
    sqlx::raw_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public").execute(&scene.database).await.unwrap();
    let refusal = scene.run(&["serve", "worker"]).await.unwrap();
    assert!(refusal.status == Some(1) && refusal.stderr.contains("run `paidonce migrate`"), "{refusal:?}");

    join_all([(); 6].map(|()| succeeds(&scene, &["migrate"]))).await;

    assert_eq!(scene.count("SELECT count(*) FROM _sqlx_migrations WHERE success").await, migrations);
    scene.start_all().await.unwrap();
    scene.open("o-1").await;
    scene.pay("o-1").await;
    scene.expect(Books::sold(1)).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_newer_schema_is_used_unless_it_says_that_it_breaks_this_program() {
    let scene = start(plan()).await;
    let change = async |sql: &'static str| sqlx::raw_sql(sql).execute(&scene.database).await.unwrap();
    change(
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
        VALUES (9000, 'add a note', true, '', 0); ALTER TABLE payments ADD COLUMN note text",
    )
    .await;
    succeeds(&scene, &["migrate"]).await;
    scene.restart_all().await.unwrap();
    scene.open("o-1").await;
    scene.pay("o-1").await;
    scene.expect(Books::sold(1)).await;

    change("UPDATE _sqlx_migrations SET description = 'drop the note breaking' WHERE version = 9000").await;
    for command in [&["serve", "worker"][..], &["migrate"]] {
        let refusal = scene.run(command).await.unwrap();
        assert!(refusal.status == Some(1) && refusal.stderr.contains("upgrade Paidonce"), "{refusal:?}");
    }
    change("DELETE FROM _sqlx_migrations WHERE version = 9000").await;
    scene.finish().await;
}
