//! What stands between a mistake and money leaving: scopes, the stop switch, and references that outlive a restore.

use futures_util::future::join_all;
use paidonce_sandbox::stage::Node;
use reqwest::Method;
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use super::*;

#[tokio::test]
async fn payouts_and_refunds_each_need_their_own_scope() {
    let scopes = ["read", "orders", "refunds", "payouts", "triage"];
    let key_without = |scope: &str| format!("a-key-with-every-scope-but-{scope}");
    let plan = ["payouts", "refunds"].into_iter().fold(plan(), |plan, lacking| {
        let (variable, others) = (format!("NO_{lacking}"), scopes.into_iter().filter(|scope| *scope != lacking));
        let key = json!({"secret": {"env": variable}, "scopes": Vec::from_iter(others)});
        plan.env(&variable, &key_without(lacking)).set(&format!("merchants.acme.keys.no-{lacking}"), key)
    });
    let scene = start(plan).await;
    scene.open("o-1").await;
    scene.pay("o-1").await;
    scene.expect(Books::sold(1)).await;
    let refund = json!({"payment": scene.order("o-1").await["payments"][0]["id"], "amount": AMOUNT});
    let mut payout = payout_of(AMOUNT);
    payout["account"] = json!("paystack");

    for (scope, body) in [("payouts", payout), ("refunds", refund)] {
        let shop = scene.shop().with_key(&key_without(scope));
        assert_eq!(shop.call(Method::PUT, &format!("/{scope}/k-1"), Some(&body)).await.unwrap().status, 403);
    }

    scene.drain().await;
    assert_eq!((scene.paystack().transfers().len(), scene.paystack().refunds().len()), (0, 0));
    scene.finish().await;
}

async fn switch(case: Case<'_>, to: &str) {
    case.post(&format!("/outgoing/{to}"), &json!({"reason": "a drill"})).await;
}

#[derive(Clone, Copy, Debug)]
enum Pause {
    BeforeTheRequest,
    WhileTheWorkerPrepares,
    AfterTheSend,
}

#[tokio::test]
async fn the_stop_switch_holds_back_sends_and_nothing_else() {
    let pauses = [Pause::BeforeTheRequest, Pause::WhileTheWorkerPrepares, Pause::AfterTheSend];
    play(two_workers(), Kind::scenarios(&pauses, it_is_paused)).await;
}

async fn it_is_paused(request: Request<'_>, pause: Pause) {
    let case = request.case;
    match pause {
        Pause::BeforeTheRequest => {
            switch(case, "pause").await;
            request.ask().await;
        }
        Pause::WhileTheWorkerPrepares => {
            let mut lookup = case.account.hold(request.lookup, paidonce_sandbox::providers::Moment::AfterActing);
            request.ask().await;
            lookup.reached().await;
            switch(case, "pause").await;
            lookup.release();
        }
        Pause::AfterTheSend => {
            request.ask().await;
            request.reaches("accepted").await;
            switch(case, "pause").await;
            return request.ends_once().await;
        }
    }
    case.expect(request.books.clone()).await;
    request.reaches("pending").await;
    assert_eq!(case.account.calls(request.send), 0);

    switch(case, "resume").await;

    request.ends_once().await;
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Backup {
    BeforeTheRequest,
    BetweenTheRequestAndTheSend,
}

#[tokio::test]
async fn after_a_restore_the_same_request_sends_nothing_more() {
    let backups = [Backup::BeforeTheRequest, Backup::BetweenTheRequestAndTheSend];
    play_rounds(two_workers(), backups.map(|backup| Kind::scenarios(&[backup], a_backup_is_restored))).await;
}

async fn a_backup_is_restored(request: Request<'_>, backup: Backup) {
    let case = request.case;
    switch(case, "pause").await;
    if backup == Backup::BetweenTheRequestAndTheSend {
        request.ask().await;
    }
    case.together(async |scene| while_stopped(scene, &["CREATE DATABASE {live}_backup TEMPLATE {live}"]).await).await;
    switch(case, "resume").await;
    request.ask().await;
    request.ends_once().await;
    // By now the provider would take the same idempotency key for a new request.
    case.account.let_a_day_pass();

    let restore = ["DROP DATABASE {live}", "ALTER DATABASE {live}_backup RENAME TO {live}"];
    case.together(async |scene| while_stopped(scene, &restore).await).await;
    assert_eq!(case.balance(request.ledger_account).await, 0, "the restore forgot it");
    switch(case, "resume").await;
    request.ask().await;

    request.has_happened_once().await;
    assert_eq!(case.account.calls(request.send), 1);
}

/// Runs statements about the stage's database, `{live}`, while nothing is connected to it.
async fn while_stopped(scene: &Scene, statements: &[&str]) {
    join_all(scene.nodes().iter().map(Node::kill)).await;
    let options = scene.database.connect_options();
    let live = options.get_database().unwrap();
    let mut server = PgConnection::connect_with(&(*options).clone().database("postgres")).await.unwrap();
    let disconnect = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '{live}'";
    for statement in [&[disconnect], statements].concat() {
        sqlx::raw_sql(AssertSqlSafe(statement.replace("{live}", live))).execute(&mut server).await.unwrap();
    }
    scene.start_all().await.unwrap();
}
