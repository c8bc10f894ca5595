//! A person's morning in the console, in real Chromium.

use paidonce_sandbox::stage::Role;

use super::chromium::Chromium;
use super::*;
use crate::settlement;

/// Waits for the page, and checks that it fits a phone as well as a desk.
async fn look(browser: &mut Chromium, name: &str, text: &str) {
    browser.sees(text).await;
    for (screen, width, height) in [("phone", 360, 740), ("desk", 1280, 800)] {
        browser.resize(width, height).await;
        let overflows = "[document.documentElement, ...document.querySelectorAll('.card')].some(box => box.scrollWidth > box.clientWidth)";
        browser.photograph(&format!("{name}-{screen}")).await;
        assert_eq!(browser.evaluate(overflows).await, false, "{name} is too wide for a {screen}");
    }
}

#[tokio::test]
async fn a_person_finds_a_payment_resolves_exceptions_and_replays_a_dead_letter() {
    let scene = start(plan_with_keys()).await;
    scene.pay_short("order-1042").await;
    scene.pay_undeliverable("order-1043").await;
    for reference in ["transfer-7", "transfer-8"] {
        scene.pay(reference).await;
        scene.exception_of(reference).await;
    }
    let mut browser = Chromium::start().await;

    browser.open(&scene.node(Role::Admin).url()).await;
    look(&mut browser, "sign-in", "Your key").await;
    browser.press(&format!("{}\r", scene.key_of("clerk").key())).await;
    look(&mut browser, "overview", "NGN 74,999.00").await;
    assert_eq!(browser.evaluate("document.cookie").await, "");

    browser.press("/order-1042\r").await;
    look(&mut browser, "explain", "NGN 1.00 short").await;
    browser.click("#verdict .button").await;
    look(&mut browser, "exception", "What to do").await;
    browser.click("[value=accept]").await;
    browser.press("\tOne naira short\r").await;
    look(&mut browser, "resolved", "Reason: One naira short").await;

    browser.click("nav [href='/exceptions']").await;
    look(&mut browser, "exceptions", "transfer-8").await;
    browser.click("th.tick input").await;
    browser.evaluate("document.querySelector('select').value = 'dismiss'").await;
    browser.click(".bulk button").await;
    look(&mut browser, "review", "Total: NGN 50,000.00").await;
    browser.click("[name=reason]").await;
    browser.press("Paid to the old shop\r").await;
    browser.sees("Resolved 2 of 2 exceptions").await;

    browser.click("nav [href='/dead-letters']").await;
    look(&mut browser, "dead-letters", "order-1043").await;
    browser.click("td.tick input").await;
    browser.click(".bulk button").await;
    look(&mut browser, "preview", "1 parcel sent").await;
    let decided = Books { sales: PRICE + SHORT, suspense: 2 * PRICE, parcels: 1, dead_letters: 1, ..Books::empty() };
    scene.expect(decided.clone()).await;
    browser.click("[value=replay]").await;
    browser.sees("Replayed 1 dead letter").await;

    scene.expect(Books { parcels: 2, dead_letters: 0, ..decided }).await;
    assert_eq!(scene.count("SELECT count(*) FROM ledger WHERE credit = 'sales'").await, 2);
    for (page, text) in [
        ("balances", "NGN 49,999.00"),
        ("audit-trail", "Paid to the old shop"),
        ("payouts", "no such payouts"),
        ("unfulfilled", "No paid order is stuck"),
    ] {
        browser.click(&format!("nav [href='/{page}']")).await;
        look(&mut browser, page, text).await;
    }
    browser.click(".who button").await;
    browser.sees("Your key").await;
    assert_eq!(browser.complaints, [] as [Value; 0]);
    browser.quit().await;
    scene.finish().await;
}

#[tokio::test]
async fn a_person_previews_a_settlement_report_and_imports_it() {
    let scene = start(plan()).await;
    settlement::sell(&scene, &["a"]).await;
    let mut browser = Chromium::start().await;
    browser.open(&format!("{}/settlements", scene.node(Role::Admin).url())).await;
    browser.sees("Your key").await;
    browser.press(&format!("{}\r", scene.shop().key())).await;
    browser.sees("No settlement has reached us yet").await;

    let choose = format!(
        "{{ const chosen = new DataTransfer(); chosen.items.add(new File([{}], 'report.csv'));
            document.querySelector('[name=file]').files = chosen.files }}",
        serde_json::json!(settlement::report(&[("s1", "a"), ("s1", "stray")]))
    );
    browser.evaluate(&choose).await;
    browser.click("[value=dry_run]").await;
    look(&mut browser, "settlement", "Dry run of 2 lines").await;
    assert_eq!(settlement::money(&scene, "paystack").await[0], 0);
    browser.click("[value=import]").await;
    browser.sees("Imported 2 lines").await;

    assert_eq!(settlement::money(&scene, "paystack").await[0], 2 * settlement::NET);
    assert_eq!(browser.complaints, Vec::<serde_json::Value>::new());
    browser.quit().await;
    scene.finish().await;
}
