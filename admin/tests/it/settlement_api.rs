//! Fetching settlements from each provider's API.

use paidonce_sandbox::providers::{Call, Fault, Moment, Pay, Provider, Times};
use paidonce_sandbox::stage::Role;

use crate::harness::*;
use crate::settlement::{FEE, NET, import, money, report, resolve, sell};

const REFUNDED: i64 = 100_000;
const FETCHED: &str = "SELECT count(stated_net) FROM settlements";

/// Two payments and a refund settle. The batch comes by API, and then again as a file.
async fn settles_once(provider: Provider, batch_prefix: &str) {
    let scene = start(plan().merchant("acme", &[provider]).set("timing.settle_every", "200ms")).await;
    let name = provider.to_string();
    let account = scene.acme().account(&name);
    scene.open_with("a", &name, "warehouse").await;
    scene.open_with("b", &name, "warehouse").await;
    let first = pay_at(account, full_price("a").fee(FEE)).await;
    pay_at(account, full_price("b").fee(FEE)).await;
    scene.expect(Books::sold(2)).await;
    // Monnify takes refunds from a wallet, not from a settlement.
    let refunded = if provider == Provider::Monnify { 0 } else { REFUNDED };
    if refunded > 0 {
        let refund = account.refund_in_dashboard(first.id, refunded).unwrap();
        account.deliver(&account.complete_refund(refund.id).unwrap()).await.unwrap();
    }

    let batch = format!("{batch_prefix}{}", account.settle("NGN").unwrap().id);
    let settled = [2 * NET - refunded, 2 * FEE, 0];
    becomes("bank, fees and provider", async || money(&scene, &name).await, settled).await;
    let summary = import(&scene, &name, &report(&[(&batch, "a"), (&batch, "b")])).await;

    assert_eq!(summary["already_imported"], 2, "{summary}");
    scene.expect(Books::sold(2)).await;
    assert_eq!(money(&scene, &name).await, settled);
    scene.finish().await;
}

#[tokio::test]
async fn paystack() {
    settles_once(Provider::Paystack, "").await;
}

#[tokio::test]
async fn flutterwave() {
    settles_once(Provider::Flutterwave, "").await;
}

#[tokio::test]
async fn stripe() {
    settles_once(Provider::Stripe, "po_").await;
}

#[tokio::test]
async fn monnify() {
    settles_once(Provider::Monnify, "STL").await;
}

#[tokio::test]
async fn a_batch_of_several_pages_is_booked_whole_after_a_part_came_as_a_file() {
    const PAYMENTS: usize = 130;
    let scene = start(plan().set("timing.settle_every", "200ms")).await;
    let worker = scene.node(Role::Worker);
    worker.kill().await;
    scene.paystack().add_history(names(PAYMENTS).iter().map(|name| full_price(name).fee(FEE)));
    let batch = scene.paystack().settle("NGN").unwrap().id.to_string();
    import(&scene, "paystack", &report(&[(&batch, "o-1"), (&batch, "o-130")])).await;

    worker.start().await.unwrap();
    becomes("the whole batch", async || scene.count(FETCHED).await, 1).await;

    assert_eq!(scene.count("SELECT count(*) FROM settlement_lines").await, PAYMENTS as i64);
    assert_eq!(money(&scene, "paystack").await, [PAYMENTS as i64 * NET, 0, 0]);
    scene.finish().await;
}

#[tokio::test]
async fn an_unreadable_line_is_raised_though_deductions_would_hide_it() {
    let scene = start(plan().set("timing.settle_every", "200ms")).await;
    let paystack = scene.paystack();
    sell(&scene, &["a"]).await;
    let refund = paystack.refund_in_dashboard(paystack.payments_for("a")[0].id, REFUNDED).unwrap();
    paystack.complete_refund(refund.id).unwrap();
    paystack.add_history([Pay::new("too long ".repeat(50), REFUNDED / 2, "NGN")]);

    let batch = paystack.settle("NGN").unwrap().id.to_string();

    becomes("the batch", async || scene.count(FETCHED).await, 1).await;
    scene.expect(Books::sold(1).with_exception("sweep_incomplete")).await;
    assert_eq!(scene.shop().open_exceptions().await.unwrap()[0]["reference"], batch);
    scene.finish().await;
}

#[tokio::test]
async fn an_unreadable_batch_is_raised_once_and_holds_up_no_other() {
    let scene = start(plan().set("timing.settle_every", "200ms")).await;
    let paystack = scene.paystack();
    paystack.add_history([Pay::new("odd", PRICE, "no currency")]);
    let unreadable = paystack.settle("no currency").unwrap().id.to_string();
    sell(&scene, &["a"]).await;
    paystack.settle("NGN").unwrap();

    becomes("the bank", async || money(&scene, "paystack").await[0], NET).await;
    scene.expect(Books::sold(1).with_exception("sweep_incomplete")).await;
    assert_eq!(scene.shop().open_exceptions().await.unwrap()[0]["reference"], unreadable);

    resolve(&scene, "sweep_incomplete", "dismiss").await;
    let so_far = paystack.calls(Call::Settlements);
    becomes("two more rounds", async || paystack.calls(Call::Settlements) > so_far + 2, true).await;
    scene.expect(Books::sold(1)).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_batch_that_fails_is_raised_and_passed_over_until_the_next_round() {
    // A refusal is passed over at once, and an unclear answer once it has lasted.
    for (fault, times) in [(Fault::NoFunds, Times::ONCE), (Fault::ServerError, Times::Count(2))] {
        let scene = start(plan().set("timing.settle_every", "200ms").set("timing.escalate_after", "300ms")).await;
        let paystack = scene.paystack();
        sell(&scene, &["a"]).await;
        let mut earlier_list = paystack.hold(Call::Settlements, Moment::AfterActing);
        earlier_list.reached().await;
        paystack.settle("NGN").unwrap();
        let mut list = paystack.hold(Call::Settlements, Moment::AfterActing);
        earlier_list.release();
        list.reached().await;
        paystack.inject(Call::Settlements, fault, times);
        list.release();

        let answered = "SELECT count(*) FROM exceptions WHERE kind = 'sweep_incomplete' AND resolution = 'answered'";
        becomes("exceptions that closed by themselves", async || scene.count(answered).await, 1).await;
        assert_eq!(money(&scene, "paystack").await, [NET, FEE, 0]);
        scene.expect(Books::sold(1)).await;
        scene.finish().await;
    }
}
