//! A dry run tells the truth and changes nothing, and a replay does only what is still undone.

use futures_util::future::join_all;

use super::*;

async fn replay(scene: &Scene, selection: Value) -> Value {
    scene.shop().post("/dead-letters/replay", &selection).await.unwrap()
}

async fn execute(scene: &Scene, sql: &'static str) {
    sqlx::query(sql).execute(&scene.database).await.unwrap();
}

#[tokio::test]
async fn a_dry_run_foretells_the_money_and_parcels_of_the_replay() {
    let scene = start(plan()).await;
    execute(&scene, "ALTER TABLE payments ADD CONSTRAINT refuses_all CHECK (false)").await;
    execute(&scene, "ALTER TABLE payments ADD CONSTRAINT refuses_one CHECK (reference <> 'o-3')").await;
    for order in names(3) {
        scene.open(&order).await;
        scene.pay(&order).await;
    }
    scene.pay("stray").await;
    let stuck = Books { dead_letters: 4, ..Books::empty() };
    scene.expect(stuck.clone()).await;
    assert_says(&scene.explain("stray").await["verdict"], &["could not be applied", "refuses_all"]);
    execute(&scene, "ALTER TABLE payments DROP CONSTRAINT refuses_all").await;

    let mut foretold = replay(&scene, json!({"cause": "processing_failed", "dry_run": true})).await;

    let movement =
        |credit, amount| json!({"debit": "provider:paystack", "credit": credit, "amount": amount, "currency": "NGN"});
    let money = foretold["money"].as_array().unwrap();
    assert!(money.contains(&movement("sales", 2 * PRICE)) && money.contains(&movement("suspense", PRICE)), "{money:?}");
    assert_eq!(["letters", "orders_paid", "parcels", "exceptions"].map(|count| &foretold[count]), [3, 2, 2, 1]);
    assert_says(&foretold["skipped"], &["would fail again", "refuses_one"]);
    scene.expect(stuck).await;
    assert_eq!(scene.count("SELECT (SELECT count(*) FROM payments) + (SELECT count(*) FROM history)").await, 0);

    foretold["dry_run"] = false.into();
    assert_eq!(replay(&scene, json!({"cause": "processing_failed"})).await, foretold);
    scene.expect(Books { dead_letters: 1, ..Books::sold(2).holding(PRICE, "unknown_reference") }).await;
    scene.finish().await;
}

#[tokio::test]
async fn replaying_what_was_applied_by_another_route_does_nothing() {
    let scene = start(plan()).await;
    scene.open("o-1").await;
    execute(&scene, "ALTER TABLE payments ADD CONSTRAINT refuses_all CHECK (false)").await;
    scene.pay("o-1").await;
    let letter = scene.id_in("/dead-letters", "o-1").await;
    execute(&scene, "ALTER TABLE payments DROP CONSTRAINT refuses_all").await;
    scene.shop().post("/attempts/o-1/check", &json!({})).await.unwrap();
    scene.expect(Books { dead_letters: 1, ..Books::sold(1) }).await;

    let outcome = replay(&scene, json!({"ids": [letter]})).await;

    assert_eq!(json!([outcome["letters"], outcome["money"], outcome["parcels"]]), json!([1, [], 0]));
    scene.expect(Books::sold(1)).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_delivery_is_replayed_once_and_never_while_its_order_is_being_refunded() {
    let scene = start(plan()).await;
    let letters = [scene.pay_undeliverable("kept").await, scene.pay_undeliverable("refunded").await];
    let payment = &scene.order("refunded").await["payments"][0]["id"];
    scene.shop().put("/refunds/r-1", &json!({"payment": payment, "amount": PRICE})).await.unwrap();

    let outcomes = join_all([0; 5].map(|_| replay(&scene, json!({"ids": letters})))).await;

    assert_eq!(outcomes.iter().map(|outcome| outcome["parcels"].as_i64().unwrap()).sum::<i64>(), 1);
    assert!(outcomes.iter().all(|outcome| outcome["skipped"][0]["id"] == letters[1]), "{outcomes:?}");
    scene.expect(Books { parcels: 1, dead_letters: 1, ..Books::sold(2) }).await;
    assert_eq!(scene.warehouse().parcels()[0].order(), "kept");
    scene.finish().await;
}

#[tokio::test]
async fn an_unreadable_callback_is_found_by_its_reference_and_stays_until_it_is_discarded() {
    let scene = start(plan_with_keys()).await;
    let (paystack, viewer, other) = (scene.paystack(), scene.key_of("viewer"), &scene.merchant("other").shop);
    let callback = &paystack.pay(full_price("INV/7.1")).callbacks[0];
    send(paystack, &edited(paystack, callback, |body| body["data"]["amount"] = json!(0.5))).await;
    let id = scene.id_in("/dead-letters", "INV/7.1").await;
    let path = format!("/dead-letters/{id}");

    assert_eq!(scene.explain("INV/7.1").await["dead_letter"], id);
    assert_says(&scene.shop().get(&path).await.unwrap()["body"], &["charge.success"]);
    assert_eq!((&viewer.get(&path).await.unwrap()["body"], status_of(other, &path).await), (&Value::Null, 404));
    assert_says(&replay(&scene, json!({"ids": [id]})).await["skipped"], &["still unreadable"]);
    for (shop, body, status) in [
        (scene.shop(), json!({"ids": [id]}), 422),
        (scene.shop(), json!({"reason": "x"}), 422),
        (scene.shop(), json!({"ids": vec![id; 501], "reason": "x"}), 422),
        (scene.shop(), json!({"cause": "unreadable", "after": "x", "reason": "x"}), 422),
        (&viewer, json!({"ids": [id], "reason": "x"}), 403),
        (other, json!({"ids": [id], "reason": "x"}), 404),
        (other, json!({"cause": "unreadable", "reason": "x"}), 200),
    ] {
        assert_eq!(post(shop, "/dead-letters/discard", body.clone()).await.status, status, "{body}");
    }
    scene.expect(Books { dead_letters: 1, ..Books::empty() }).await;

    post(scene.shop(), "/dead-letters/discard", json!({"ids": [id], "reason": "A test of theirs"})).await;

    scene.expect(Books::empty()).await;
    assert_says(scene.explain("INV/7.1").await, &["was discarded", "Reason: A test of theirs"]);
    scene.finish().await;
}
