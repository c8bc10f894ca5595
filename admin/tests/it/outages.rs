//! Servers fail and processes die at the worst moments. The result is the same, only later.
//!
//! Parcels go by the courier, which does not honour keys, so a second call would show as a second parcel.

use std::sync::Arc;

use futures_util::future::join_all;
use paidonce_sandbox::providers::Event;
use paidonce_sandbox::proxy::{Link, Moment, Strike};
use paidonce_sandbox::servers::Servers;
use paidonce_sandbox::shop::Reply;
use paidonce_sandbox::stage::{Node, Role};

use crate::harness::*;

/// Opens an order and pays it at Paystack, which has not sent the callback yet.
async fn paid_but_unreported(scene: &Scene, order: &str) -> Event {
    scene.open_with(order, "paystack", "courier").await;
    scene.drain().await;
    scene.paystack().pay(full_price(order))
}

/// Sends the callback until it is answered 200, as a provider does.
async fn resend(scene: &Scene, paid: &Event) {
    becomes("the answer", async || send(scene.paystack(), &paid.callbacks[0]).await, 200).await;
}

fn set_all(scene: &Scene, set: impl Fn(&Node)) {
    scene.nodes().iter().for_each(set);
}

#[tokio::test]
async fn without_the_database_a_callback_is_answered_503_and_its_repeat_is_credited() {
    let scene = start(plan().proxied()).await;
    let database = &scene.node(Role::Ingest).proxies().database;

    for (sold, (order, outage)) in [("o-1", Link::Refusing), ("o-2", Link::BlackHole)].into_iter().enumerate() {
        let paid = paid_but_unreported(&scene, order).await;
        database.set(outage);
        assert_eq!(send(scene.paystack(), &paid.callbacks[0]).await, 503, "{outage:?}");
        database.cut();
        database.set(Link::Healthy);
        scene.expect(Books::sold(sold)).await;

        resend(&scene, &paid).await;
        scene.expect(Books::sold(sold + 1)).await;
    }
    scene.finish().await;
}

#[tokio::test]
async fn a_callback_is_not_answered_200_unless_its_commit_is_known() {
    let scene = start(plan().proxied()).await;
    let ingest = scene.node(Role::Ingest);

    for (order, moment, stored) in [("o-1", Moment::BeforeCommit as fn(_) -> _, 0), ("o-2", Moment::AfterCommit, 2)] {
        let paid = paid_but_unreported(&scene, order).await;
        let trap = ingest.proxies().database.arm(moment(order.to_owned()), Strike::Withhold);
        let strike = async {
            trap.sprung().await.unwrap();
            ingest.proxies().database.set(Link::Refusing);
        };
        assert_eq!(tokio::join!(send(scene.paystack(), &paid.callbacks[0]), strike).0, 503, "{order}");
        assert_eq!(scene.count("SELECT count(*) FROM events").await, stored, "{order}");

        ingest.proxies().database.set(Link::Healthy);
        resend(&scene, &paid).await;
    }

    scene.expect(Books::sold(2)).await;
    scene.finish().await;
}

#[tokio::test]
async fn without_the_broker_a_callback_is_answered_200_and_needs_no_repeat() {
    let scene = start(plan().proxied()).await;

    for (sold, (order, outage)) in [("o-1", Link::Refusing), ("o-2", Link::BlackHole)].into_iter().enumerate() {
        let paid = paid_but_unreported(&scene, order).await;
        set_all(&scene, |node| node.proxies().broker.set(outage));
        scene.paystack().deliver(&paid).await.unwrap();
        // Whatever ingest still held in memory goes with it.
        scene.node(Role::Ingest).restart().await.unwrap();
        assert_eq!(scene.books(scene.acme()).await.unwrap(), Books::sold(sold), "{outage:?}");

        set_all(&scene, |node| node.proxies().broker.cut());
        set_all(&scene, |node| node.proxies().broker.set(Link::Healthy));
        scene.expect(Books::sold(sold + 1)).await;
    }
    scene.finish().await;
}

#[tokio::test]
async fn an_outage_of_the_database_uses_up_no_tries() {
    let scene = start(plan().proxied().set("timing.retry_after", serde_json::json!([]))).await;
    let (worker, paid) = (scene.node(Role::Worker), paid_but_unreported(&scene, "o-1").await);
    let payment = scene.paystack().payments_for("o-1").remove(0).provider_id;

    // Three commits in a row are lost, where one failure of the work itself would make a dead letter.
    let lose_commit = |_| worker.proxies().database.arm(Moment::BeforeCommit(payment.clone()), Strike::Cut);
    let traps = [(); 3].map(lose_commit);
    scene.paystack().deliver(&paid).await.unwrap();
    for trap in traps {
        trap.sprung().await.unwrap();
    }

    scene.expect(Books::sold(1)).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_role_that_loses_the_database_while_it_starts_carries_on() {
    let scene = start(plan().proxied()).await;
    for node in scene.nodes() {
        node.kill().await;
        let trap = node.proxies().database.arm(Moment::AfterCommit("merchants".to_owned()), Strike::Cut);
        node.start().await.unwrap();
        trap.sprung().await.unwrap();
    }

    scene.open("o-1").await;
    scene.pay("o-1").await;
    scene.expect(Books::sold(1)).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_worker_killed_around_its_commit_credits_once() {
    let scene = start(plan().proxied()).await;
    let worker = scene.node(Role::Worker);

    for (order, moment, credits) in [("o-1", Moment::BeforeCommit as fn(_) -> _, 0), ("o-2", Moment::AfterCommit, 2)] {
        let paid = paid_but_unreported(&scene, order).await;
        let payment = scene.paystack().payments_for(order).remove(0).provider_id;
        let trap = worker.proxies().database.arm(moment(payment), Strike::Withhold);
        scene.paystack().deliver(&paid).await.unwrap();
        trap.sprung().await.unwrap();
        worker.kill().await;
        assert_eq!(scene.count("SELECT count(*) FROM ledger").await, credits, "{order}");
        worker.start().await.unwrap();
    }

    scene.expect(Books::sold(2)).await;
    assert_eq!(scene.count("SELECT count(*) FROM ledger").await, 2);
    scene.finish().await;
}

/// Kills `role` once its work is committed and its ack is not heard, and sees the broker deliver the message again.
async fn killed_before_its_ack(role: Role, committed: &'static str) {
    // With the relay far off, no other message can be taken for the one under test.
    let scene = start(plan().proxied().set("timing.republish_after", "1h")).await;
    let node = scene.node(role);
    // The attempt's own message comes first, and is acknowledged before the trap is set.
    let attempt_ack = scene.node(Role::Worker).proxies().broker.arm(Moment::Ack, Strike::Watch);
    scene.open_with("o-1", "paystack", "courier").await;
    attempt_ack.sprung().await.unwrap();

    let trap = node.proxies().broker.arm(Moment::Ack, Strike::Withhold);
    scene.pay("o-1").await;
    trap.sprung().await.unwrap();
    assert_eq!(scene.count(committed).await, 1, "the ack comes after the commit");
    // A call that is cut short would rightly be uncertain, which is another test's subject.
    scene.drain().await;
    node.kill().await;

    let second_ack = node.proxies().broker.arm(Moment::Ack, Strike::Watch);
    node.start().await.unwrap();
    second_ack.sprung().await.unwrap();

    scene.expect(Books::sold(1)).await;
    assert_eq!(scene.count(committed).await, 1);
    scene.finish().await;
}

#[tokio::test]
async fn a_worker_killed_after_its_commit_and_before_its_ack_credits_once() {
    killed_before_its_ack(Role::Worker, "SELECT count(*) FROM ledger").await;
}

#[tokio::test]
async fn fulfilment_killed_after_its_commit_and_before_its_ack_ships_once() {
    killed_before_its_ack(Role::Fulfilment, "SELECT count(*) FROM fulfilments").await;
}

#[tokio::test]
async fn another_worker_takes_over_from_a_frozen_one_which_adds_nothing_when_it_wakes() {
    let scene = start(plan().proxied().processes(Role::Worker, 2)).await;
    let workers: Vec<&Node> = scene.nodes_of(Role::Worker).collect();
    let (sleeper, other) = (workers[0], workers[1]);
    other.kill().await;
    let paid = paid_but_unreported(&scene, "o-1").await;

    // It is the only consumer, so it is given the message, and holds it.
    sleeper.freeze().await.unwrap();
    scene.paystack().deliver(&paid).await.unwrap();
    other.start().await.unwrap();
    becomes("the books", async || scene.books(scene.acme()).await.unwrap(), Books::sold(1)).await;

    let ack = sleeper.proxies().broker.arm(Moment::Ack, Strike::Watch);
    sleeper.thaw().await.unwrap();
    ack.sprung().await.unwrap();
    scene.expect(Books::sold(1)).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_crashed_database_and_a_wiped_broker_lose_nothing_that_was_answered() {
    let servers = Arc::new(Servers::temporary().await.unwrap());
    let scene = start_on(&servers, plan()).await;
    let orders = names(20);
    join_all(orders.iter().map(|order| scene.open_with(order, "paystack", "courier"))).await;
    let late = paid_but_unreported(&scene, "late").await;

    // The stopped worker leaves the messages in the broker, which then loses them and its queues.
    scene.node(Role::Worker).kill().await;
    join_all(orders.iter().map(|order| scene.pay(order))).await;
    servers.rabbitmq.wipe().await.unwrap();
    servers.postgres.crash().await;
    assert_eq!(send(scene.paystack(), &late.callbacks[0]).await, 503);

    scene.start_all().await.unwrap();
    tokio::try_join!(servers.postgres.start(), servers.rabbitmq.start()).unwrap();
    scene.expect(Books::sold(20)).await;
    resend(&scene, &late).await;
    scene.expect(Books::sold(21)).await;
    scene.finish().await;
}

#[tokio::test]
async fn sigterm_lets_a_delivery_under_way_finish() {
    let scene = start(plan()).await;
    let (fulfilment, courier) = (scene.node(Role::Fulfilment), &scene.acme().courier);
    courier.reply(Reply::Hang);
    scene.open_with("o-1", "paystack", "courier").await;
    scene.pay("o-1").await;
    becomes("calls", async || courier.calls().len(), 1).await;

    let answer_late = async {
        becomes("the log", async || fulfilment.log().contains("stopping"), true).await;
        courier.reply(Reply::Accept);
    };
    assert!(tokio::join!(fulfilment.terminate(), answer_late).0.unwrap().success());

    scene.expect(Books::sold(1)).await;
    assert_eq!(each(&scene.order("o-1").await["fulfilments"], "state"), ["done"]);
    scene.finish().await;
}

#[tokio::test]
async fn sigterm_lets_a_callback_under_way_be_stored_and_answered() {
    let scene = start(plan()).await;
    let (ingest, paid) = (scene.node(Role::Ingest), paid_but_unreported(&scene, "o-1").await);
    let mut in_the_way = scene.database.begin().await.unwrap();
    sqlx::query("LOCK TABLE events").execute(&mut *in_the_way).await.unwrap();

    let stop = async {
        let waiting = "SELECT count(*) FROM pg_locks WHERE relation = 'events'::regclass AND mode = 'RowExclusiveLock'
            AND NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        becomes("ingest waits", async || scene.count(waiting).await > 0, true).await;
        let give_way = async {
            becomes("the log", async || ingest.log().contains("stopping"), true).await;
            in_the_way.rollback().await.unwrap();
        };
        tokio::join!(ingest.terminate(), give_way).0.unwrap()
    };
    let (answer, status) = tokio::join!(send(scene.paystack(), &paid.callbacks[0]), stop);
    assert_eq!((answer, status.code()), (200, Some(0)));

    scene.expect(Books::sold(1)).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_rolling_restart_under_load_loses_and_doubles_nothing() {
    let scene = start(plan()).await;
    let orders = names(90);
    join_all(orders.iter().map(|order| scene.open_with(order, "paystack", "courier"))).await;

    for (round, role) in orders.chunks(45).zip([Role::Worker, Role::Fulfilment]) {
        let sent = scene.acme().courier.count();
        let restart = async {
            becomes("work under way", async || scene.acme().courier.count() > sent, true).await;
            assert!(scene.node(role).terminate().await.unwrap().success(), "{role:?}");
            scene.start_all().await.unwrap();
        };
        let payments = async {
            for order in round {
                scene.pay(order).await;
            }
        };
        tokio::join!(restart, payments);
        scene.drain().await;
    }

    scene.expect(Books::sold(orders.len())).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_consumer_notices_a_deleted_queue_even_when_the_news_comes_right_behind_a_message() {
    // With the relay far off, only a consumer that subscribes again can fulfil the third order.
    let scene = start(plan().set("timing.republish_after", "1h")).await;
    let fulfilment = scene.node(Role::Fulfilment);
    for order in names(3) {
        scene.open_with(&order, "paystack", "courier").await;
    }
    scene.pay("o-1").await;
    scene.expect(Books::sold(1)).await;

    fulfilment.freeze().await.unwrap();
    scene.pay("o-2").await;
    let path = format!("queues/{}/paidonce.fulfilment", scene.name());
    let queue = async |method| servers().await.rabbitmq.manage(method, &path).unwrap().send().await.unwrap();
    let is_credited = async || scene.books(scene.acme()).await.unwrap().sales == 2 * PRICE;
    becomes("the second credit", is_credited, true).await;
    assert!(queue(reqwest::Method::DELETE).await.status().is_success());
    fulfilment.thaw().await.unwrap();

    becomes("the queue", async || queue(reqwest::Method::GET).await.status().as_u16(), 200).await;
    scene.pay("o-3").await;
    let has_left = async || scene.acme().courier.parcels().iter().any(|parcel| parcel.order() == "o-3");
    becomes("the third parcel", has_left, true).await;
    sqlx::query("UPDATE outbox SET due_at = now() WHERE kind = 'fulfilment'").execute(&scene.database).await.unwrap();
    scene.expect(Books::sold(3)).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_queue_that_has_no_leader_is_replaced_by_one_of_its_consumers() {
    let scene = start(plan().processes(Role::Fulfilment, 2)).await;
    let pods: Vec<&Node> = scene.nodes_of(Role::Fulfilment).collect();
    scene.open_with("o-1", "paystack", "courier").await;
    scene.drain().await;
    tokio::join!(pods[0].kill(), pods[1].kill());

    // It is declared, and answers nothing: as RabbitMQ 4.2 leaves a young queue after a crash.
    let suspend = format!("sys:suspend('{}_paidonce.fulfilment').", scene.name());
    servers().await.rabbitmq.control(&["eval", &suspend]).await.unwrap();
    tokio::try_join!(pods[0].start(), pods[1].start()).unwrap();
    scene.pay("o-1").await;

    scene.expect(Books::sold(1)).await;
    assert_eq!(pods.iter().map(|pod| pod.log().matches("replacing a queue").count()).sum::<usize>(), 1);
    scene.finish().await;
}

#[tokio::test]
async fn a_broker_alarm_loses_nothing_and_piles_up_no_connections() {
    let servers = Arc::new(Servers::temporary().await.unwrap());
    let scene = start_on(&servers, plan().proxied()).await;
    let ingest = scene.node(Role::Ingest);
    scene.open_with("o-1", "paystack", "courier").await;
    scene.drain().await;
    let memory_limit = async |share| servers.rabbitmq.control(&["set_vm_memory_high_watermark", share]).await.unwrap();

    memory_limit("0").await;
    scene.pay("o-1").await;
    becomes("two links given up", async || ingest.log().matches("did not answer in time").count() >= 2, true).await;
    becomes("ingest's connections", async || ingest.proxies().broker.open_connections(), 1).await;
    assert_eq!(scene.books(scene.acme()).await.unwrap(), Books::empty());

    memory_limit("0.6").await;
    scene.expect(Books::sold(1)).await;
    scene.finish().await;
}
