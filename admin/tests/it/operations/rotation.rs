//! Each secret can be replaced while its old value still works. Callbacks' secrets are in `ingest.rs`.

use paidonce_sandbox::secrets;
use paidonce_sandbox::shop::Warehouse;
use paidonce_sandbox::stage::Role;
use reqwest::Method;

use super::*;

fn secret_file(scene: &Scene, value: &str) -> Value {
    let file = scene.folder().join(secrets::random());
    std::fs::write(&file, value).unwrap();
    json!({"file": file})
}

async fn roll_out(scene: &Scene, role: Role, edit: impl FnOnce(&mut Value)) {
    scene.edit_config(|config| edit(&mut config["merchants"]["acme"])).unwrap();
    replace(scene.node(role), &[]).await;
}

#[tokio::test]
async fn a_delivery_passes_at_a_destination_that_has_either_secret() {
    let scene = start(plan()).await;
    let updated = Warehouse::start(secrets::random(), true).await.unwrap();
    let sign_with_both = |acme: &mut Value| {
        let warehouse = &mut acme["destinations"]["warehouse"];
        warehouse["previous_secret"] = warehouse["secret"].take();
        warehouse["secret"] = secret_file(&scene, &updated.secret());
    };
    roll_out(&scene, Role::Fulfilment, sign_with_both).await;
    scene.open("o-1").await;
    scene.pay("o-1").await;
    scene.expect(Books::sold(1)).await;

    roll_out(&scene, Role::Fulfilment, |acme| acme["destinations"]["warehouse"]["url"] = updated.url().into()).await;
    scene.open("o-2").await;
    scene.pay("o-2").await;
    scene.expect(Books { parcels: 1, ..Books::sold(2) }).await;
    assert_eq!(updated.parcels().len(), 1);
    scene.finish().await;
}

#[tokio::test]
async fn an_api_key_works_beside_its_successor_until_it_is_removed() {
    let scene = start(plan()).await;
    scene.open("o-1").await;
    let (old, new) = (scene.shop(), scene.shop().with_key(&secrets::random().repeat(2)));
    let answers = async || {
        let calls =
            tokio::join!(old.call(Method::GET, "/orders/o-1", None), new.call(Method::GET, "/orders/o-1", None));
        [calls.0.unwrap().status, calls.1.unwrap().status]
    };
    let successor = json!({"secret": secret_file(&scene, new.key()), "scopes": ["read"]});

    roll_out(&scene, Role::Admin, |acme| acme["keys"]["next"] = successor.clone()).await;
    assert_eq!(answers().await, [200, 200]);
    roll_out(&scene, Role::Admin, |acme| acme["keys"] = json!({"next": successor})).await;
    assert_eq!(answers().await, [401, 200]);
    scene.finish().await;
}
