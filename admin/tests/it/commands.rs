//! `check`, `migrate` and `serve`: a mistake stops the start, and the message names it.

use std::fs;

use paidonce_sandbox::stage::Output;
use serde_json::{Value, json};

use crate::harness::*;

async fn run_with(scene: &Scene, arguments: &[&str], variable: &str, value: &str) -> Output {
    let mut command = scene.command(arguments);
    command.env(variable, value);
    Output::of(command).await.unwrap()
}

fn assert_fails_naming(output: &Output, cause: &str) {
    assert!(output.status == Some(1) && output.text().contains(cause), "{cause} is not named: {output:?}");
}

#[tokio::test]
async fn a_mistake_in_the_file_fails_check_and_the_start_by_name() {
    let scene = start(plan()).await;
    let check = scene.run(&["check"]).await.unwrap();
    assert_eq!(check.status, Some(0), "{}", check.text());
    let (blank, missing) = (scene.folder().join("blank-secret"), scene.folder().join("missing-secret"));
    fs::write(&blank, " \n").unwrap();
    let mut original = Value::Null;
    scene.edit_config(|config| original = config.clone()).unwrap();

    for (key, value, cause) in [
        ("api_keey", json!({"env": "ANY"}), "api_keey"),
        ("api_key", json!({"env": "NO_SUCH_VARIABLE"}), "NO_SUCH_VARIABLE"),
        ("api_key", json!({"file": missing}), "missing-secret"),
        ("api_key", json!({"file": blank}), "blank-secret"),
    ] {
        let edit = |config: &mut Value| {
            *config = original.clone();
            config["merchants"]["acme"]["accounts"]["paystack"][key] = value;
        };
        scene.edit_config(edit).unwrap();
        assert_fails_naming(&scene.run(&["check"]).await.unwrap(), cause);
        assert_fails_naming(&scene.run(&["serve", "worker"]).await.unwrap(), cause);
    }
    scene.edit_config(|config| *config = original).unwrap();
    scene.finish().await;
}

#[tokio::test]
async fn check_names_a_mistake_in_the_environment_and_repeats_no_secret() {
    let scene = start(plan()).await;
    let api_key = &scene.paystack().env()[0].0;
    let wrong_password = |variable: &str| {
        let mut url = url::Url::parse(&scene.environment()[variable]).unwrap();
        url.set_password(Some("hush")).unwrap();
        url.to_string()
    };

    for (variable, value, cause) in [
        ("PAIDONCE_CONFIG", "nowhere.toml", "nowhere.toml"),
        ("DATABASE_URL", &wrong_password("DATABASE_URL"), "DATABASE_URL"),
        ("AMQP_URL", &wrong_password("AMQP_URL"), "AMQP_URL"),
        ("SANDBOX_ACME_SHOP", "hush", "SANDBOX_ACME_SHOP"),
        ("SANDBOX_ACME_WAREHOUSE", "whsec_hush!", "destinations.warehouse"),
        (api_key, "sk_test_hush", "is a test key"),
        (api_key, "sk_live_hush", "wrong key in merchants.acme.accounts.paystack.api_key"),
    ] {
        let check = run_with(&scene, &["check"], variable, value).await;
        assert_fails_naming(&check, cause);
        assert!(!check.text().contains("hush"), "{check:?}");
    }
    scene.finish().await;
}

#[tokio::test]
async fn a_merchants_mode_is_fixed_at_its_first_start() {
    let scene = start(plan()).await;

    let into_test_mode = |config: &mut Value| config["merchants"]["acme"]["mode"] = "test".into();
    scene.edit_config(into_test_mode).unwrap();

    let api_key = &scene.paystack().env()[0].0;
    assert_fails_naming(&run_with(&scene, &["serve", "worker"], api_key, "sk_test_example").await, "live");
    scene.finish().await;
}

#[tokio::test]
async fn migrating_again_changes_nothing_and_wrong_usage_exits_2() {
    let scene = start(plan()).await;
    scene.open("o-1").await;
    scene.pay("o-1").await;

    assert_eq!(scene.run(&["migrate"]).await.unwrap().status, Some(0));
    assert_eq!(scene.run(&["serve", "kitchen"]).await.unwrap().status, Some(2));

    scene.expect(Books::sold(1)).await;
    scene.finish().await;
}
