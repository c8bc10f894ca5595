//! Each role works with only what `compose/postgres/roles.sql` grants it, and can do no more.

use paidonce_sandbox::providers::Pay;
use paidonce_sandbox::shop::Reply;
use paidonce_sandbox::stage::Role;
use sqlx::{AssertSqlSafe, Executor, SqlSafeStr, Statement};

use super::*;
use crate::statements::files_under;

/// Runs statements as a role, and takes back whatever they did.
async fn attempt(scene: &Scene, role: &str, sql: &str) -> Result<(), String> {
    let mut tx = scene.database.begin().await.unwrap();
    let outcome =
        sqlx::raw_sql(AssertSqlSafe(format!("SET LOCAL ROLE paidonce_{role}; {sql}"))).execute(&mut *tx).await;
    outcome.map(drop).map_err(|refusal| refusal.to_string())
}

/// Planning a statement checks its privileges, so this reaches even those that are rarely run.
async fn refused_statements(scene: &Scene) -> Vec<String> {
    let mut refusals = Vec::new();
    for role in Role::ALL.map(Role::name) {
        // The API writes through the worker's code.
        let crates = if role == "admin" { vec!["admin", "worker"] } else { vec![role] };
        for file in crates.iter().flat_map(|name| files_under(&workspace().join(name).join("sql"))) {
            let sql = std::fs::read_to_string(&file).unwrap();
            // One that cannot be prepared is another test's concern.
            let Ok(prepared) = scene.database.prepare(AssertSqlSafe(&*sql).into_sql_str()).await else { continue };
            let count = prepared.parameters().map_or(0, |known| known.either(<[_]>::len, |count| count));
            let nulls = if count == 0 { String::new() } else { format!("({})", vec!["NULL"; count].join(", ")) };
            let name = format!("probe_{}", paidonce_sandbox::secrets::random());
            let plan = format!(
                "SET LOCAL plan_cache_mode = force_generic_plan; PREPARE {name} AS {sql}\n; EXPLAIN EXECUTE {name}{nulls}"
            );
            let refusal = attempt(scene, role, &plan).await.err().filter(|said| said.contains("permission denied"));
            refusals.extend(refusal.map(|refusal| format!("{role}: {}: {refusal}", file.display())));
        }
    }
    refusals
}

#[tokio::test]
async fn each_role_works_within_its_privileges() {
    let scene = start(plan().set("merchants.acme.destinations.warehouse.notify", json!(["exception.opened"]))).await;
    // Twice, as after an upgrade.
    for _ in 0..2 {
        sqlx::raw_sql(AssertSqlSafe(shipped("compose/postgres/roles.sql"))).execute(&scene.database).await.unwrap();
    }
    assert_eq!(refused_statements(&scene).await, Vec::<String>::new());
    for (role, forbidden) in [
        ("ingest", "SELECT FROM orders"),
        ("ingest", "SELECT body FROM events"),
        ("ingest", "DELETE FROM events"),
        ("ingest", "INSERT INTO ledger DEFAULT VALUES"),
        ("ingest", "UPDATE merchants SET outgoing_paused = false"),
        ("fulfilment", "INSERT INTO payouts DEFAULT VALUES"),
        ("fulfilment", "UPDATE orders SET state = 'paid'"),
        ("fulfilment", "SELECT customer_email FROM orders"),
        ("fulfilment", "SELECT body FROM events"),
        ("fulfilment", "SELECT names_mentioned_by(1)"),
        ("fulfilment", "DELETE FROM fulfilments"),
        ("worker", "DELETE FROM payments"),
        ("worker", "INSERT INTO payouts DEFAULT VALUES"),
        ("worker", "UPDATE ledger SET amount = 1"),
        ("admin", "DELETE FROM history"),
        ("admin", "DELETE FROM _sqlx_migrations"),
        ("admin", "ALTER TABLE ledger DISABLE TRIGGER append_only"),
    ] {
        let refusal = attempt(&scene, role, forbidden).await.expect_err(forbidden);
        assert!(refusal.contains("permission denied") || refusal.contains("must be owner"), "{role}: {refusal}");
    }

    for node in scene.nodes() {
        let (mut url, user) = (server_url(&scene, "DATABASE_URL"), format!("paidonce_{}", node.role.name()));
        let login = format!("ALTER ROLE {user} LOGIN PASSWORD '{}'", url.password().unwrap());
        sqlx::raw_sql(AssertSqlSafe(login)).execute(&scene.database).await.unwrap();
        url.set_username(&user).unwrap();
        replace(node, &[("DATABASE_URL", url.as_str())]).await;
    }
    let (paystack, courier) = (scene.paystack(), &scene.acme().courier);
    scene.open("sold").await;
    let sold = scene.pay("sold").await;
    paystack.deliver(&sold).await.unwrap();
    pay_at(paystack, Pay::new("unknown", 700, "NGN")).await;
    let mut books = Books::sold(1).holding(700, "unknown_reference");
    scene.expect(books.clone()).await;

    for (order, reply) in [("uncertain", Reply::Refuse(503)), ("dead", Reply::Refuse(400))] {
        courier.reply(reply);
        scene.open_with(order, "paystack", "courier").await;
        scene.pay(order).await;
        scene.drain().await;
    }
    books = Books { sales: 3 * PRICE, dead_letters: 1, ..books.with_exception("delivery_uncertain") };
    scene.expect(books).await;

    let refund = json!({"payment": scene.order("sold").await["payments"][0]["id"], "amount": 100});
    scene.shop().put("/refunds/r-1", &refund).await.unwrap();
    pay_out(&scene, "p-1").await;
    becomes("money sent", async || (paystack.refunds().len(), paystack.transfers().len()), (1, 1)).await;
    succeeds(&scene, &["reconcile"]).await;
    succeeds(&scene, &["outgoing", "pause", "--reason", "a test"]).await;
    scene.drain().await;
    for node in scene.nodes() {
        assert!(!node.log().contains("permission denied"), "{}", node.name);
    }
    scene.finish().await;
}
