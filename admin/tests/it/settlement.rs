//! Importing settlement reports, by the command line and the API.

use paidonce_sandbox::providers::{Id, Provider};
use paidonce_sandbox::stage::Output;
use paidonce_shared::db::Tx;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::*;

pub const FEE: i64 = 47_500;
pub const NET: i64 = PRICE - FEE;

/// A report in our own columns, with a line at the full price for each batch and reference.
pub fn report(lines: &[(&str, &str)]) -> String {
    let today = time::OffsetDateTime::now_utc().date();
    let lines =
        lines.iter().map(|(batch, reference)| format!("{batch},{today},{reference},25000.00,475.00,24525.00,NGN\n"));
    format!("settlement_id,settled_at,reference,amount,fee,net,currency\n{}", lines.collect::<String>())
}

async fn command(scene: &Scene, report: &str, options: &[&str]) -> Output {
    let file = scene.folder().join("report.csv");
    std::fs::write(&file, report).unwrap();
    let import = ["settlement", "import", file.to_str().unwrap(), "--account", "paystack"];
    scene.run(&[&import, options].concat()).await.unwrap()
}

async fn post(scene: &Scene, query: &str, report: &str) -> (u16, Value) {
    let request = scene.shop().request(Method::POST, &format!("/settlements/import?{query}"));
    let answer = request.body(report.to_owned()).send().await.unwrap();
    (answer.status().as_u16(), answer.json().await.unwrap())
}

pub async fn import(scene: &Scene, account: &str, report: &str) -> Value {
    let (status, summary) = post(scene, &format!("account={account}"), report).await;
    assert_eq!(status, 200, "{summary}");
    summary
}

/// What is in the bank, what went in fees, and what the provider still holds.
pub async fn money(scene: &Scene, account: &str) -> [i64; 3] {
    let balances = scene.shop().balances().await.unwrap();
    ["bank", "fees", &format!("provider:{account}")].map(|account| -balances.of(account, "NGN"))
}

pub async fn sell(scene: &Scene, references: &[&str]) {
    for reference in references {
        scene.open(reference).await;
        pay_at(scene.paystack(), full_price(reference).fee(FEE)).await;
    }
    scene.drain().await;
}

#[tokio::test]
async fn a_report_is_booked_once_however_it_comes_again() {
    let scene = start(plan()).await;
    sell(&scene, &["a", "b", "c"]).await;
    let first = report(&[("s1", "a"), ("s1", "b")]);

    let rehearsal = command(&scene, &first, &["--dry-run"]).await;
    assert!(
        rehearsal.stdout.contains("Nothing was booked") && rehearsal.stdout.contains("NGN 49,050.00"),
        "{}",
        rehearsal.text()
    );
    assert_eq!(scene.count("SELECT count(*) FROM settlements").await, 0);
    assert_eq!(money(&scene, "paystack").await, [0, 3 * FEE, 3 * NET]);

    let desks = futures_util::future::join_all([&first; 4].map(|report| import(&scene, "paystack", report))).await;
    assert_eq!(desks.iter().map(|summary| summary["matched"].as_i64().unwrap()).sum::<i64>(), 2);
    let overlapping = command(&scene, &report(&[("s2", "c"), ("s1", "b"), ("s1", "a")]), &["--json"]).await;
    let summary: Value = serde_json::from_str(&overlapping.stdout).unwrap();
    assert_eq!([&summary["matched"], &summary["already_imported"]], [1, 2]);

    assert_eq!(money(&scene, "paystack").await, [3 * NET, 3 * FEE, 0]);
    assert_eq!(each(&scene.shop().get("/settlements").await.unwrap()["data"], "settlement_id"), ["s1", "s2"]);
    scene.expect(Books::sold(3)).await;
    scene.finish().await;
}

#[tokio::test]
async fn a_refused_import_books_nothing() {
    let scene = start(plan()).await;
    sell(&scene, &["a"]).await;
    let good = report(&[("s1", "a")]);

    let refused = command(&scene, &format!("{good}s1,03/04/2027,b,1,0,1,NGN\n"), &[]).await;
    assert_eq!(refused.status, Some(1));
    assert!(refused.stderr.contains("line 3: settled_at \"03/04/2027\""), "{}", refused.text());
    for (query, field) in [("account=paystack&dryrun=true", "dryrun"), ("account=other", "account")] {
        let (status, problem) = post(&scene, query, &good).await;
        assert_eq!((status, text(&problem["field"])), (422, field));
    }

    assert_eq!(money(&scene, "paystack").await, [0, FEE, NET]);
    scene.finish().await;
}

#[tokio::test]
async fn a_line_before_its_payment_ships_nothing_and_is_matched_when_it_comes() {
    let scene = start(plan()).await;
    scene.open("a").await;

    import(&scene, "paystack", &report(&[("s1", "a")])).await;
    scene.expect(Books::empty().holding(NET, "settlement_unknown")).await;
    assert_eq!(money(&scene, "paystack").await, [NET, 0, 0]);

    pay_at(scene.paystack(), full_price("a").fee(FEE)).await;
    scene.expect(Books::sold(1)).await;
    assert_eq!(money(&scene, "paystack").await, [NET, FEE, 0]);
    scene.finish().await;
}

/// A transaction that holds what the statement locks.
async fn holding(scene: &Scene, statement: &'static str) -> Tx {
    let mut gate = scene.database.begin().await.unwrap();
    sqlx::query(statement).execute(&mut *gate).await.unwrap();
    gate
}

/// The payment's transaction has looked for lines, and waits to write its claim until the gate ends.
async fn pay_up_to_the_claim(scene: &Scene, reference: &str) -> (Tx, Id) {
    let gate = holding(scene, "LOCK payments IN SHARE MODE").await;
    let paid = pay_at(scene.paystack(), full_price(reference).fee(FEE)).await;
    let waiting = "SELECT count(*) FROM pg_locks JOIN pg_database ON oid = database
        WHERE datname = current_database() AND relation = 'payments'::regclass AND NOT granted";
    becomes("the waiting claim", async || scene.count(waiting).await, 1).await;
    (gate, paid.id)
}

async fn an_import_waits(scene: &Scene) {
    let waiting = "SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE datname = current_database() AND relation = 'settlements'::regclass AND mode = 'RowExclusiveLock'
            AND wait_event_type = 'Lock'";
    becomes("waiting imports", async || scene.count(waiting).await, 1).await;
}

#[tokio::test]
async fn a_line_that_is_matched_while_it_is_imported_again_is_booked_once() {
    let scene = start(plan()).await;
    scene.open("a").await;
    let first = report(&[("s1", "a")]);
    import(&scene, "paystack", &first).await;
    let (gate, id) = pay_up_to_the_claim(&scene, "a").await;
    let with_ids = first.replace("currency", "currency,provider_id").replace("NGN", &format!("NGN,{id}"));

    let (summary, ()) = tokio::join!(import(&scene, "paystack", &with_ids), async {
        an_import_waits(&scene).await;
        gate.rollback().await.unwrap();
    });

    assert_eq!(summary["already_imported"], 1, "{summary}");
    scene.expect(Books::sold(1)).await;
    assert_eq!(money(&scene, "paystack").await, [NET, FEE, 0]);
    scene.finish().await;
}

#[tokio::test]
async fn overdue_payments_are_watched_for_before_an_import_books_anything() {
    let scene = start(plan()).await;
    let (gate, report) = (holding(&scene, "LOCK settlements IN SHARE MODE").await, report(&[("s1", "a")]));

    tokio::join!(import(&scene, "paystack", &report), async {
        an_import_waits(&scene).await;
        assert_eq!(scene.count("SELECT count(*) FROM calls WHERE lane LIKE 'unsettled/%'").await, 1);
        gate.rollback().await.unwrap();
    });
    scene.finish().await;
}

#[tokio::test]
async fn an_import_waits_for_no_adjustment_of_another_batch_and_no_line_of_another_merchant() {
    let scene = start(plan().merchant("other", &[Provider::Paystack])).await;
    let adjustment =
        |batch| report(&[(batch, "")]).replace("currency", "currency,kind").replace("NGN", "NGN,adjustment");
    import(&scene, "paystack", &adjustment("s1")).await;
    let theirs = scene.merchant("other").shop.request(Method::POST, "/settlements/import?account=paystack");
    assert_eq!(theirs.body(report(&[("s1", "a")])).send().await.unwrap().status(), 200);
    let gate = holding(&scene, "SELECT FROM settlement_lines FOR UPDATE").await;

    for report in [adjustment("s2"), report(&[("s3", "a")])] {
        assert_eq!(import(&scene, "paystack", &report).await["held"], 1);
    }

    gate.rollback().await.unwrap();
    scene.finish().await;
}

#[tokio::test]
async fn a_dismissed_line_can_be_reopened_and_voided() {
    let scene = start(plan()).await;
    import(&scene, "paystack", &report(&[("s1", "x")])).await;
    let dismissed = resolve(&scene, "settlement_unknown", "dismiss").await;
    scene.expect(Books { suspense: NET, ..Books::empty() }).await;

    for _ in 0..2 {
        scene.shop().post(&dismissed, &json!({"action": "reopen", "reason": "it never came"})).await.unwrap();
    }
    scene.expect(Books::empty().holding(NET, "settlement_unknown")).await;
    resolve(&scene, "settlement_unknown", "void").await;

    scene.expect(Books::empty()).await;
    assert_eq!(money(&scene, "paystack").await, [0, 0, 0]);
    scene.finish().await;
}

#[tokio::test]
async fn a_line_and_its_payment_that_commit_together_find_each_other() {
    let scene = start(plan()).await;
    scene.open("a").await;
    let (gate, _) = pay_up_to_the_claim(&scene, "a").await;

    assert_eq!(import(&scene, "paystack", &report(&[("s1", "a")])).await["held"], 1);
    gate.rollback().await.unwrap();

    scene.expect(Books::sold(1)).await;
    assert_eq!(money(&scene, "paystack").await, [NET, FEE, 0]);
    scene.finish().await;
}

#[tokio::test]
async fn overdue_payments_raise_one_exception_but_only_once_settlements_are_in_use() {
    let overdue_at_once = json!({"unsettled_after": "1ms"});
    let plan = plan().set("merchants.acme.accounts.paystack.settlement", overdue_at_once);
    let scene = start(plan.set("timing.settle_every", "100ms")).await;
    sell(&scene, &["a", "b", "c"]).await;
    let watches = "SELECT coalesce(sum(tries), 0) FROM calls WHERE lane LIKE 'unsettled/%'";
    let so_far = scene.count(watches).await;
    becomes("two more searches", async || scene.count(watches).await > so_far + 1, true).await;
    scene.expect(Books::sold(3)).await;

    import(&scene, "paystack", &report(&[("s1", "a")])).await;
    scene.expect(Books::sold(3).with_exception("unsettled")).await;
    assert_eq!(scene.shop().open_exceptions().await.unwrap()[0]["amount"], 2 * PRICE);

    import(&scene, "paystack", &report(&[("s2", "b"), ("s2", "c")])).await;
    scene.expect(Books::sold(3)).await;
    scene.finish().await;
}

/// Resolves the one open exception of this kind, and gives the path that did it.
pub async fn resolve(scene: &Scene, kind: &str, action: &str) -> String {
    let open = scene.shop().open_exceptions().await.unwrap();
    let id =
        &open.iter().find(|exception| exception["kind"] == kind).unwrap_or_else(|| panic!("{kind}: {open:?}"))["id"];
    let decision = json!({"action": action, "reason": "checked against the bank statement"});
    let path = format!("/exceptions/{id}/resolve");
    scene.shop().post(&path, &decision).await.unwrap();
    path
}

#[tokio::test]
async fn each_difference_has_its_exception_and_a_way_out() {
    let scene = start(plan()).await;
    sell(&scene, &["a", "b", "c"]).await;
    let differing = report(&[("s1", "a"), ("s2", "a"), ("s1", "b"), ("s1", "c"), ("s1", "x")])
        .replace("b,25000.00,475.00,24525.00", "b,24000.00,475.00,23525.00")
        .replace("c,25000.00,475.00,24525.00", "c,25000.00,500.00,24500.00");
    let differing = format!("{differing}Total,,,,,1.00,\n");

    import(&scene, "paystack", &differing).await;
    import(&scene, "paystack", &report(&[("s1", "c")])).await;
    let books = Books::sold(3).holding(NET, "settled_twice").holding(NET, "settlement_unknown");
    let books = books.holding(NET - 100_000, "settlement_amount_mismatch").with_exception("settlement_fee_mismatch");
    scene.expect(books.with_exception("settlement_conflict").with_exception("settlement_total_mismatch")).await;

    resolve(&scene, "settled_twice", "void").await;
    resolve(&scene, "settlement_amount_mismatch", "accept").await;
    for kind in ["settlement_unknown", "settlement_conflict", "settlement_fee_mismatch", "settlement_total_mismatch"] {
        resolve(&scene, kind, "dismiss").await;
    }
    assert_eq!(import(&scene, "paystack", differing.split("Total").next().unwrap()).await["already_imported"], 5);

    scene.expect(Books { suspense: NET, ..Books::sold(3) }).await;
    assert_eq!(money(&scene, "paystack").await, [4 * NET - 102_500, 3 * FEE + 2500, 100_000]);
    let timeline = &scene.shop().get("/explain/b").await.unwrap()["timeline"];
    let told = each(timeline, "detail");
    assert!(
        told.iter().any(|detail| detail.starts_with("Settlement s1 of") && detail.contains("NGN 23,525.00")),
        "{told:?}"
    );
    scene.finish().await;
}
