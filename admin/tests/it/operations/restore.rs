//! The steps of docs/operate.md for restoring a backup.

use futures_util::future::join_all;
use paidonce_sandbox::providers::Pay;
use paidonce_sandbox::servers::programs;
use paidonce_sandbox::stage::Role;

use super::*;

#[tokio::test]
async fn a_restored_database_catches_up_and_nothing_is_paid_or_shipped_twice() {
    let scene = start(plan()).await;
    let database = server_url(&scene, "DATABASE_URL");
    let [pg_dump, pg_restore] =
        ["pg_dump", "pg_restore"].map(|name| programs::find(name).unwrap().display().to_string());
    scene.open("before").await;
    scene.open("after").await;
    scene.pay("before").await;
    scene.expect(Books::sold(1)).await;

    // The backup holds a payout that has not been sent yet, with outgoing money switched on.
    scene.node(Role::Worker).kill().await;
    pay_out(&scene, "in-the-backup").await;
    let backup = tool(&pg_dump, &["--format=custom", database.as_str()], b"").await;
    scene.start_all().await.unwrap();
    let payouts_are_accepted = async || {
        for key in ["in-the-backup", "forgotten"] {
            becomes(key, async || pay_out(&scene, key).await, json!("accepted")).await;
        }
    };
    payouts_are_accepted().await;
    scene.pay("after").await;
    pay_at(scene.paystack(), Pay::new("unknown", 700, "NGN")).await;
    let books = Books::sold(2).holding(700, "unknown_reference");
    scene.expect(books.clone()).await;

    join_all(scene.nodes().iter().map(Node::kill)).await;
    tool(&pg_restore, &["--clean", "--if-exists", "--single-transaction", "--dbname", database.as_str()], &backup)
        .await;
    scene.node(Role::Admin).start().await.unwrap();
    assert_eq!(scene.shop().balances().await.unwrap().of("sales", "NGN"), PRICE);
    succeeds(&scene, &["outgoing", "pause", "--reason", "restoring"]).await;
    scene.start_all().await.unwrap();
    succeeds(&scene, &["reconcile"]).await;
    succeeds(&scene, &["outgoing", "resume", "--reason", "restored"]).await;
    payouts_are_accepted().await;

    scene.expect(books).await;
    assert_eq!(scene.paystack().transfers().len(), 2);
    assert_eq!(scene.warehouse().calls().len(), 3, "the forgotten parcel is asked for again, under its key");
    scene.finish().await;
}
