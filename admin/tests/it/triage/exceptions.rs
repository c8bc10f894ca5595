//! Each decision takes effect once, through the rules, and leaves held money in the books.

use futures_util::future::join_all;
use paidonce_sandbox::providers::{Call, Fault, Moment, Times};

use super::*;

async fn attach(scene: &Scene, id: i64, order: &str) -> Answer {
    post(
        scene.shop(),
        &format!("/exceptions/{id}/resolve"),
        json!({"action": "attach", "order": order, "reason": "Theirs"}),
    )
    .await
}

/// The provider is asked often, and a person is told after a second without an answer.
async fn start_impatient() -> Scene {
    start(plan().set("timing.lookup_after", json!(["100ms", "200ms"])).set("timing.escalate_after", "1s")).await
}

#[tokio::test]
async fn of_two_desks_that_decide_at_once_one_wins_and_the_other_is_told() {
    let scene = start(plan()).await;
    let id = scene.pay_short("o-1").await;

    let answers = join_all(["accept", "dismiss"].repeat(4).into_iter().map(|action| scene.resolve(id, action))).await;

    let statuses: Vec<u16> = answers.iter().map(|answer| answer.status).collect();
    let accepted = statuses[0] == 200;
    assert_eq!(statuses, if accepted { [200, 409] } else { [409, 200] }.repeat(4));
    scene
        .expect(if accepted {
            Books { sales: SHORT, ..Books::sold(1) }
        } else {
            Books { suspense: SHORT, ..Books::empty() }
        })
        .await;
    let trail = scene.shop().list("/audit-trail").await.unwrap();
    assert_eq!(trail.len(), 1, "{trail:?}");
    assert_says(&trail[0], &[r#""actor":"shop""#, "Reason: Checked", r#""reference":"o-1""#]);
    scene.finish().await;
}

#[tokio::test]
async fn an_attached_payment_pays_an_order_only_if_it_matches() {
    let scene = start(plan()).await;
    for (order, price) in [("dear", PRICE + 1), ("dearer", PRICE + 2), ("right", PRICE), ("spare", PRICE)] {
        scene.shop().save_order(order, &paidonce_sandbox::shop::parcel_order(price, "NGN", "warehouse")).await.unwrap();
    }
    scene.pay("stray").await;
    let stray = scene.exception_of("stray").await;
    assert_eq!(
        (attach(&scene, stray, "missing").await.status, scene.resolve(stray, "accept").await.status),
        (404, 422)
    );

    assert_eq!(attach(&scene, stray, "dear").await.body["resolution"], "attach");
    scene.expect(Books::empty().holding(PRICE, "amount_mismatch")).await;
    let about_dear = scene.exception_of("stray").await;
    for _ in 0..2 {
        assert_eq!(attach(&scene, about_dear, "dearer").await.body["resolution"], "attach");
    }
    assert_eq!(scene.resolve(about_dear, "accept").await.status, 409, "a desk that still sees the first order");
    scene.expect(Books::empty().holding(PRICE, "amount_mismatch")).await;
    let mismatch = scene.exception_of("stray").await;
    assert_says(attach(&scene, mismatch, "dearer").await.body, &[r#""state":"open""#, "NGN 0.02 short"]);
    for (order, status) in [("right", 200), ("right", 200), ("spare", 409)] {
        assert_eq!(attach(&scene, mismatch, order).await.status, status, "{order}");
    }

    scene.expect(Books::sold(1)).await;
    assert_eq!(scene.warehouse().parcels()[0].order(), "right");
    assert_eq!(scene.shop().list("/audit-trail").await.unwrap().len(), 3);
    scene.finish().await;
}

#[tokio::test]
async fn dismissed_money_stays_in_suspense_and_can_be_taken_up_again() {
    let scene = start(plan()).await;
    let dismissed = scene.pay_short("o-1").await;
    scene.resolve(dismissed, "dismiss").await;
    scene.expect(Books { suspense: SHORT, ..Books::empty() }).await;

    for (action, status) in [("accept", 409), ("reopen", 200), ("reopen", 200), ("dismiss", 409)] {
        assert_eq!(scene.resolve(dismissed, action).await.status, status, "{action}");
    }

    scene.expect(Books::empty().holding(SHORT, "amount_mismatch")).await;
    scene.resolve(scene.exception_of("o-1").await, "accept").await;
    scene.expect(Books { sales: SHORT, ..Books::sold(1) }).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_held_payment_is_refunded_once_and_stays_in_suspense_until_that_is_done() {
    let scene = start(plan()).await;
    let id = scene.pay_short("o-1").await;

    for answer in join_all([0; 5].map(|_| scene.resolve(id, "refund"))).await {
        assert_eq!(answer.status, 200, "{}", answer.body);
    }

    scene.expect(Books { suspense: SHORT, ..Books::empty() }).await;
    let refunds = scene.paystack().refunds();
    assert_eq!(refunds.iter().map(|refund| refund.amount).collect::<Vec<_>>(), [SHORT]);
    assert_says(&scene.explain("o-1").await["verdict"], &["going back to the payer"]);
    scene.paystack().deliver(&scene.paystack().complete_refund(refunds[0].id).unwrap()).await.unwrap();
    scene.expect(Books::empty()).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_decision_needs_a_reason_the_scope_and_the_merchant() {
    let scene = start(plan_with_keys()).await;
    let path = format!("/exceptions/{}/resolve", scene.pay_short("o-1").await);
    let (viewer, clerk, other) = (scene.key_of("viewer"), scene.key_of("clerk"), &scene.merchant("other").shop);

    for (shop, body, status) in [
        (&viewer, json!({"action": "accept", "reason": "x"}), 403),
        (&clerk, json!({"action": "refund", "reason": "x"}), 403),
        (other, json!({"action": "accept", "reason": "x"}), 404),
        (&clerk, json!({"action": "accept"}), 422),
        (&clerk, json!({"action": "accept", "reason": " "}), 422),
        (&clerk, json!({"action": "attach", "reason": "x"}), 422),
        (&clerk, json!({"action": "accept", "reason": "x", "order": "o-1"}), 422),
        (&clerk, json!({"action": "mark_delivered", "reason": "x"}), 422),
    ] {
        assert_eq!(post(shop, &path, body.clone()).await.status, status, "{body}");
    }

    scene.expect(Books::empty().holding(SHORT, "amount_mismatch")).await;
    assert_eq!(status_of(&viewer, "/audit-trail").await, 403);
    scene.finish().await;
}

#[tokio::test]
async fn an_uncertain_delivery_is_marked_delivered_or_sent_once_more_under_its_key() {
    let scene = start(plan()).await;
    let (courier, mut ids) = (&scene.acme().courier, Vec::new());
    for (order, reply) in [("shipped", Reply::ActThenFail(502)), ("lost", Reply::Refuse(502))] {
        courier.reply_once(reply);
        scene.open_with(order, "paystack", "courier").await;
        scene.pay(order).await;
        ids.push(scene.exception_of(order).await);
    }
    assert_says(&scene.explain("lost").await["verdict"], &["is paid", "not known whether item box was delivered"]);
    assert_eq!(scene.shop().get("/overview").await.unwrap()["unfulfilled"], 2);
    assert_eq!(scene.resolve(ids[0], "dismiss").await.status, 422);

    join_all(
        [(ids[0], "mark_delivered"), (ids[1], "send_again")]
            .repeat(3)
            .into_iter()
            .map(|(id, action)| scene.resolve(id, action)),
    )
    .await;

    scene.expect(Books::sold(2)).await;
    let calls = courier.calls();
    assert!(calls.len() == 3 && calls[1].key == calls[2].key, "{calls:?}");
    assert_eq!(scene.count("SELECT count(*) FROM deliveries WHERE state = 'done'").await, 2);
    scene.finish().await;
}

/// Asks for payouts, each send of which the provider answers with an error.
async fn pay_out_in_doubt(scene: &Scene, keys: &[&str]) {
    scene.paystack().inject(Call::Transfer, Fault::ServerError, Times::Always);
    let recipient = json!({"bank_code": "058", "account_number": "0123456789", "name": "Ada Obi"});
    let payout = json!({"account": "paystack", "amount": 100_000, "currency": "NGN", "recipient": recipient});
    for key in keys {
        scene.shop().put(&format!("/payouts/{key}"), &payout).await.unwrap();
    }
}

#[tokio::test]
async fn pausing_outgoing_money_keeps_the_exception_of_a_payout_in_doubt() {
    let scene = start_impatient().await;
    pay_out_in_doubt(&scene, &["p-1"]).await;
    let id = scene.exception_of("p-1").await;

    scene.shop().post("/outgoing/pause", &json!({"reason": "a drill"})).await.unwrap();

    let path = format!("/exceptions/{id}");
    let exception = async || scene.shop().get(&path).await.unwrap();
    becomes("the cause", async || text(&exception().await["detail"]).contains("paused"), true).await;
    assert_eq!(exception().await["state"], "open");
    scene.finish().await;
}

#[tokio::test]
async fn a_payout_cannot_be_marked_failed_while_a_call_about_it_is_under_way() {
    let scene = start_impatient().await;
    pay_out_in_doubt(&scene, &["p-1"]).await;
    let id = scene.exception_of("p-1").await;
    let mut lookup = scene.paystack().hold(Call::TransferLookup, Moment::AfterActing);
    lookup.reached().await;

    let refused = scene.resolve(id, "mark_failed").await;

    assert_eq!(refused.status, 409);
    assert_says(refused.body, &["under way"]);
    assert_eq!(scene.shop().get("/payouts/p-1").await.unwrap()["state"], "unknown");
    lookup.release();
    scene.finish().await;
}

#[tokio::test]
async fn an_unknown_payout_cannot_be_dismissed_and_is_booked_as_a_person_finds_it() {
    let scene = start_impatient().await;
    let paystack = scene.paystack();
    pay_out_in_doubt(&scene, &["paid", "failed", "again"]).await;
    let [paid, failed, again] =
        [scene.exception_of("paid").await, scene.exception_of("failed").await, scene.exception_of("again").await];
    assert_eq!(scene.shop().list("/payouts?state=unknown&limit=2").await.unwrap().len(), 3);
    assert_says(scene.explain("paid").await, &["may have reached paystack", "Do not pay under a new key"]);

    for (id, action, status) in [
        (paid, "dismiss", 422),
        (paid, "mark_succeeded", 200),
        (failed, "mark_failed", 200),
        (again, "send_again", 200),
    ] {
        // Some are refused while a call happens to be under way.
        becomes(action, async || scene.resolve(id, action).await.status, status).await;
    }
    let following = "SELECT count(*) FROM calls WHERE lane LIKE 'payout/%'";
    becomes("payouts still followed", async || scene.count(following).await, 1).await;
    paystack.clear_faults();

    let states = async || each(&scene.shop().get("/payouts").await.unwrap()["data"], "state").join(" ");
    becomes("payouts, newest first", states, "accepted failed succeeded".into()).await;
    assert_eq!(
        (paystack.transfers().len(), scene.shop().balances().await.unwrap().of("payouts", "NGN")),
        (1, -100_000)
    );
    scene.finish().await;
}

#[tokio::test]
async fn an_unknown_refund_is_sent_again_only_on_a_persons_word() {
    let scene = start_impatient().await;
    let held = scene.pay_short("o-1").await;
    scene.paystack().inject(Call::Refund, Fault::ServerError, Times::ONCE);
    scene.resolve(held, "refund").await;
    let unresolved = async || scene.shop().list("/exceptions?kind=unresolved").await.unwrap().pop();
    let exception = wait::find("the refund's exception", unresolved).await.unwrap();
    assert_eq!(
        (&exception["actions"], scene.paystack().refunds().len()),
        (&json!(["send_again", "mark_succeeded", "mark_failed"]), 0)
    );

    // It is refused while a lookup happens to be under way.
    becomes("the answer", async || scene.resolve(exception["id"].as_i64().unwrap(), "send_again").await.status, 200)
        .await;

    becomes("refunds", async || scene.paystack().refunds().len(), 1).await;
    scene.expect(Books { suspense: SHORT, ..Books::empty() }).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_dismissed_attempt_is_no_longer_asked_about_and_can_still_be_paid() {
    let scene = start_impatient().await;
    scene.paystack().inject(Call::Lookup, Fault::ServerError, Times::Always);
    scene.open("o-1").await;

    assert_eq!(scene.resolve(scene.exception_of("o-1").await, "dismiss").await.status, 200);

    scene.expect(Books::empty()).await;
    assert_eq!(scene.count("SELECT count(*) FROM calls WHERE subject LIKE 'attempt:%'").await, 0);
    assert_says(&scene.explain("o-1").await["verdict"], &["is not paid", "expired"]);
    scene.pay("o-1").await;
    scene.expect(Books::sold(1)).await;
    scene.finish().await;
}
