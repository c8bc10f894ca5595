//! `explain`, `exceptions`, `dlq` and `trail`.

use super::*;

/// Runs the command, whose words are split at spaces, and checks its exit status and what it prints.
async fn run(scene: &Scene, command: &str, status: i32, says: &[&str]) -> String {
    let output = scene.run(&command.split(' ').collect::<Vec<_>>()).await.unwrap();
    assert_eq!(output.status, Some(status), "{command}: {}", output.text());
    assert_says(output.text(), says);
    output.stdout
}

#[tokio::test]
async fn a_person_works_both_queues_from_the_terminal() {
    let scene = start(plan()).await;
    let (exception, letter) = (scene.pay_short("short").await, scene.pay_undeliverable("stuck").await);

    run(&scene, "explain short", 0, &["NGN 1.00 short", "Next: Accept it", "Africa/Lagos", "credit suspense"]).await;
    run(&scene, "explain nobody", 1, &["goes by this name"]).await;
    run(&scene, "exceptions list --kind amount_mismatch", 0, &["short", "NGN 24,999.00"]).await;
    run(&scene, &format!("exceptions show {exception}"), 0, &["accept, attach, refund, dismiss"]).await;
    run(&scene, &format!("exceptions resolve {exception} --action attach --reason x"), 2, &["--order"]).await;
    let resolve = format!("exceptions resolve {exception} 999 --action accept --reason goodwill");
    run(&scene, &resolve, 1, &["resolved (accept)", "999: there is no such exception"]).await;
    run(&scene, "dlq list", 0, &["delivery_failed", "stuck", "503"]).await;
    run(&scene, &format!("dlq show {letter}"), 0, &["fulfilment.requested"]).await;
    run(&scene, "dlq replay", 2, &["--cause"]).await;
    run(&scene, "dlq replay --cause delivery_failed --dry-run", 0, &["would replay 1 dead letter", "1 parcel sent"])
        .await;
    scene.expect(Books { sales: PRICE + SHORT, parcels: 1, dead_letters: 1, ..Books::empty() }).await;
    run(&scene, &format!("dlq replay {letter} --reason mended"), 0, &["Replayed 1 dead letter"]).await;

    scene.expect(Books { sales: PRICE + SHORT, ..Books::sold(2) }).await;
    run(&scene, "trail --actor shop", 0, &["Reason: goodwill", "Reason: mended"]).await;
    let story: Value = serde_json::from_str(&run(&scene, "explain stuck --json", 0, &[]).await).unwrap();
    assert_eq!(story["standing"], "concluded");
    scene.finish().await;
}

#[tokio::test]
async fn a_whole_cause_goes_in_batches_with_progress_and_its_text_cannot_steer_the_terminal() {
    let scene = start(plan()).await;
    let letters = r"WITH stored AS (
            INSERT INTO events (fingerprint, merchant, account, provider, body_is_signed, body)
            SELECT int4send(n), 'acme', 'paystack', 'paystack', true, '\x1b5b324a' FROM generate_series(1, 1200) AS n
            RETURNING id
        )
        INSERT INTO dead_letters (merchant, kind, item, cause, error, tries)
        SELECT 'acme', 'event', id, 'unreadable', E'\u001b[2J\nforged', 1 FROM stored";
    sqlx::query(letters).execute(&scene.database).await.unwrap();

    for command in ["dlq list --limit 2", "dlq show 1"] {
        let printed = run(&scene, command, 0, &["[2J forged"]).await;
        assert!(!printed.contains('\u{1b}'), "{printed:?}");
    }
    run(&scene, "dlq replay --cause unreadable", 1, &["500 of 1,200", "still unreadable", "1,190 more stay open"])
        .await;
    run(&scene, "dlq discard --cause unreadable --reason noise", 0, &["Discarded 1,200 dead letters"]).await;

    scene.expect(Books::empty()).await;
    assert_eq!(scene.count("SELECT count(*) FROM history WHERE actor = 'shop'").await, 1200);
    scene.finish().await;
}
