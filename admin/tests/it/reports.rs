//! The books for a period: days begin in the merchant's time zone, and an export is whole, safe and repeatable.

use paidonce_sandbox::providers::Provider;
use paidonce_sandbox::shop::parcel_order;
use paidonce_sandbox::stage::{Output, Role, Stage};
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::*;

/// Books 1 to `sales` from `provider:paystack` at each of a series of times, under a subject that no record has.
async fn book_every(stage: &Stage, step: &str, from: &str, to: &str) {
    let entries = "INSERT INTO ledger (booked_at, amount, currency, merchant, subject, purpose, debit, credit)
        SELECT at, 1, 'NGN', 'acme', 'account:paystack', 'payment', 'provider:paystack', 'sales'
        FROM generate_series($2::timestamptz, $3::timestamptz, $1::interval) AS at";
    sqlx::query(entries).bind(step).bind(from).bind(to).execute(&stage.database).await.unwrap();
}

async fn succeed(scene: &Scene, arguments: &[&str]) -> String {
    let output = scene.run(arguments).await.unwrap();
    assert_eq!(output.status, Some(0), "{output:?}");
    output.stdout
}

#[tokio::test]
async fn a_period_is_cut_at_the_merchants_midnight() {
    // One zone's midnight comes before UTC's, and the other's after it.
    for (zone, hours_before_february) in [("Africa/Lagos", 47), ("America/New_York", 53)] {
        let scene = start(plan().set("merchants.acme.time_zone", zone)).await;
        book_every(&scene, "1 hour", "2026-01-30T00:00Z", "2026-03-03T00:00Z").await;

        let balances = scene.shop().get("/ledger/balances?period=Feb+2026").await.unwrap();
        let (provider, hours) = (&balances["data"][0], 28 * 24);
        assert_eq!(
            json!([provider["account"], provider["opening"], provider["debits"], provider["closing"]]),
            json!(["provider:paystack", hours_before_february, hours, hours_before_february + hours]),
        );
        assert_eq!(balances["period"]["closed"], true);
        let export = succeed(&scene, &["ledger", "export", "--from", "2026-02-01", "--to", "28/02/2026"]).await;
        assert_eq!(export.lines().count(), 1 + hours);
        assert!(export.lines().nth(1).unwrap().contains(",2026-02-01,2026-02-01T00:00:00"), "{export}");
        let table = succeed(&scene, &["ledger", "balances", "--period", "2026-02"]).await;
        assert!(table.contains(zone) && table.contains("NGN 6.72"), "{table}");

        let unclear = scene.run(&["ledger", "balances", "--from", "03/04/2026"]).await.unwrap();
        assert!(unclear.status == Some(1) && unclear.stderr.contains("from: could be 2026-04-03"), "{unclear:?}");
        scene.finish().await;
    }
}

#[tokio::test]
async fn money_ages_by_the_merchants_calendar_days() {
    let scene = start(plan()).await;
    let at_both_ends_of_41_days = "WITH paid AS (
            INSERT INTO payments (id, created_at, paid_at, amount, credited, currency, merchant, provider, provider_id,
                account, disposition, held_for, reversed, conflicted, dismissed)
            SELECT row_number() OVER (), at, at, 1, 0, 'NGN', 'acme', 'paystack', at::text,
                'paystack', 'held', 'unknown_reference', false, false, true
            FROM generate_series('2026-04-21T00:00+01'::timestamptz, '2026-05-31T00:00+01', '24 hours') AS midnight,
                unnest(ARRAY[midnight, midnight + '23:59:59']) AS at
            RETURNING id, paid_at
        )
        INSERT INTO ledger (booked_at, amount, currency, merchant, subject, purpose, debit, credit)
        SELECT paid_at, 1, 'NGN', 'acme', 'payment:' || id, 'payment', 'provider:paystack', 'suspense' FROM paid";
    sqlx::query(at_both_ends_of_41_days).execute(&scene.database).await.unwrap();

    let report = scene.shop().get("/reports/settlement?period=2026-05").await.unwrap();
    for table in ["unsettled", "held"] {
        let bands = report[table].as_array().unwrap().iter().map(|band| json!([band["age"], band["count"]]));
        assert_eq!(
            Value::from_iter(bands),
            json!([["0-1 days", 4], ["2-3 days", 4], ["4-7 days", 8], ["8-30 days", 46], ["over 30 days", 20]]),
        );
    }
    scene.finish().await;
}

#[tokio::test]
async fn an_export_names_things_safely_and_does_not_change_when_a_held_payment_is_matched() {
    let scene = start(plan().merchant("other", &[Provider::Paystack])).await;
    scene.shop().save_order("=1+1", &parcel_order(PRICE, "NGN", "warehouse")).await.unwrap();
    scene.shop().save_attempt("007", "=1+1", "paystack").await.unwrap();
    let paid = pay_at(scene.paystack(), full_price("007").fee(37_500)).await;
    scene.pay("early").await;
    pay_at(scene.merchant("other").account("paystack"), full_price("not-ours")).await;
    scene.expect(Books::sold(1).holding(PRICE, "unknown_reference")).await;
    let until = jiff::Timestamp::now().to_string();

    let csv = succeed(&scene, &["ledger", "export", "--to", &until]).await;
    assert_eq!(csv.lines().count(), 4, "{csv}");
    assert!(csv.contains(&format!(",fee,fees,provider:paystack,375.00,NGN,'=1+1,'007,'{},,\r\n", paid.id)), "{csv}");
    assert!(csv.contains(",suspense,25000.00,NGN,,early,"), "{csv}");
    let lines = succeed(&scene, &["ledger", "export", "--json"]).await;
    let first: Value = serde_json::from_str(lines.lines().next().unwrap()).unwrap();
    assert_eq!(json!([first["order"], first["reference"], first["amount"]]), json!(["=1+1", "007", PRICE]));

    let report = async |query: &str| scene.shop().get(&format!("/reports/settlement{query}")).await.unwrap();
    let before = report(&format!("?to={until}")).await;
    assert_eq!(before["providers"][0]["movements"], json!({"payment": 2 * PRICE, "fee": -37_500}));
    assert_eq!(json!([before["fees"][0]["cost"], before["held"][0]["amount"]]), json!([37_500, PRICE]));
    assert_eq!(json!([before["unsettled"][0]["age"], before["unsettled"][0]["count"]]), json!(["0-1 days", 2]));

    scene.open("early").await;
    scene.expect(Books::sold(2)).await;
    assert_eq!(succeed(&scene, &["ledger", "export", "--to", &until]).await, csv);
    assert_eq!(report(&format!("?to={until}")).await, before);
    assert_eq!(report("").await["held"], json!([]));
    scene.finish().await;
}

#[tokio::test]
async fn an_export_that_breaks_off_is_an_error_and_leaves_no_file() {
    let scene = start(plan()).await;
    book_every(&scene, "1 minute", "2026-02-01T00:00Z", "2026-02-08T00:00Z").await;
    let file = scene.folder().join("february.csv");
    let export = || Output::of(scene.command(&["ledger", "export", "--output", file.to_str().unwrap()]));
    assert_eq!(export().await.unwrap().status, Some(0));
    let whole = std::fs::read_to_string(&file).unwrap();
    assert_eq!(whole.lines().count(), 1 + 7 * 24 * 60 + 1);

    // The last page, and only that, cannot be read.
    let unreadable = "INSERT INTO ledger (amount, currency, merchant, subject, purpose, debit, credit)
        VALUES (1, 'not one', 'acme', 'account:paystack', 'payment', 'provider:paystack', 'sales')";
    sqlx::query(unreadable).execute(&scene.database).await.unwrap();

    let download = scene.shop().request(Method::GET, "/ledger/export").send().await.unwrap();
    assert!(download.status() == 200 && download.bytes().await.is_err());
    let broken = export().await.unwrap();
    assert!(broken.status == Some(1) && broken.stderr.contains("broke off"), "{broken:?}");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), whole);
    scene.finish().await;
}

#[tokio::test]
async fn the_console_shows_a_period_and_downloads_the_same_file() {
    let scene = start(plan()).await;
    book_every(&scene, "1 hour", "2026-02-01T00:00Z", "2026-02-05T00:00Z").await;
    let http = paidonce_sandbox::loopback::client_without_redirects().unwrap();
    let console = scene.node(Role::Admin).url();
    let sign_in = http.post(format!("{console}/sign-in")).form(&[("key", scene.shop().key())]).send().await.unwrap();
    let cookie = sign_in.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let open = async |path: &str| {
        let page = http.get(format!("{console}{path}")).header("cookie", cookie).send().await.unwrap();
        String::from_utf8(page.bytes().await.unwrap().into()).unwrap()
    };

    let page = open("/reports?from=2026-02-02&to=2026-02-03").await;
    assert!(["NGN 0.23", "NGN 0.48", "NGN 0.71"].iter().all(|figure| page.contains(figure)), "{page}");
    let download = "/reports/ledger?format=csv&from=2026-02-02&to=2026-02-03";
    assert!(page.contains(&download.replace('&', "&amp;")), "{page}");
    assert_eq!(
        open(download).await,
        succeed(&scene, &["ledger", "export", "--from=2026-02-02", "--to=2026-02-03"]).await
    );
    assert!(open("/reports?from=2026-02-03&to=2026-02-01").await.contains("is not later than from"));
    scene.finish().await;
}
