//! `/openapi.json` describes every route, and its examples and Paidonce's real messages fit its schemas.

use std::path::Path;

use paidonce_sandbox::loopback;
use paidonce_sandbox::stage::Role;
use serde_json::{Map, Value, json};

use crate::harness::*;
use crate::statements::files_under;

async fn description(scene: &Scene) -> Value {
    let url = format!("{}/openapi.json", scene.node(Role::Admin).url());
    loopback::client().unwrap().get(url).send().await.unwrap().json().await.unwrap()
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn elements(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn resolved<'a>(description: &'a Value, part: &'a Value) -> &'a Value {
    part["$ref"].as_str().map_or(part, |to| description.pointer(&to[1..]).unwrap_or_else(|| panic!("{to} is missing")))
}

/// The schema itself, and those that it takes in whole.
fn parts<'a>(description: &'a Value, schema: &'a Value) -> Vec<&'a Value> {
    let schema = resolved(description, schema);
    elements(&schema["allOf"]).flat_map(|part| parts(description, part)).chain([schema]).collect()
}

/// Stricter than JSON Schema in one way: a field that the schema does not name is a fault.
fn check(description: &Value, schema: &Value, value: &Value) -> Result<(), String> {
    let (parts, mut properties) = (parts(description, schema), Map::new());
    let its_type = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    for part in parts {
        let allows = |keyword: &str, wanted: &Value| {
            part.get(keyword).is_none_or(|one| one == wanted || elements(one).any(|each| each == wanted))
        };
        let fits_a_choice = part.get("oneOf").or(part.get("anyOf"));
        let fits_a_choice =
            fits_a_choice.is_none_or(|all| elements(all).any(|one| check(description, one, value).is_ok()));
        (allows("type", &its_type.into()) && allows("enum", value) && fits_a_choice)
            .ok_or_else(|| format!("{value} is not {part}"))?;
        if let Some(missing) = elements(&part["required"]).find(|name| value.get(text(name)).is_none()) {
            return Err(format!("{missing} is missing"));
        }
        elements(value).try_for_each(|element| check(description, &part["items"], element))?;
        properties.extend(entries(&part["properties"]).map(|(name, schema)| (name.clone(), schema.clone())));
    }
    entries(value).filter(|_| !properties.is_empty()).try_for_each(|(name, value)| {
        let schema = properties.get(name).ok_or_else(|| format!("{name} is not described"))?;
        check(description, schema, value).map_err(|fault| format!("{name}: {fault}"))
    })
}

#[tokio::test]
async fn every_route_is_described_with_its_errors_and_examples_that_fit() {
    let scene = start(plan()).await;
    let (description, mut faults) = (description(&scene).await, Vec::new());

    for file in files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")) {
        for route in std::fs::read_to_string(file).unwrap().split("\"/v1/").skip(1) {
            // A wildcard only lets a name have slashes in it.
            let path = format!("/v1/{}", route.split('"').next().unwrap().trim_end_matches("/{*rest}"));
            faults.extend(description["paths"].get(&path).is_none().then(|| format!("{path} is not described")));
        }
    }
    for (path, methods) in entries(&description["paths"]).chain(entries(&description["webhooks"])) {
        for (method, operation) in entries(methods) {
            assert!(operation["summary"].is_string(), "{method} {path} has no summary");
            let responses = entries(&operation["responses"]).map(|(_, response)| resolved(&description, response));
            let bodies = responses.chain([&operation["requestBody"]]).flat_map(|body| entries(&body["content"]));
            for (_, body) in bodies.filter(|(media_type, _)| media_type.ends_with("json")) {
                let fault = check(&description, &body["schema"], &body["example"]).err();
                faults.extend(fault.map(|fault| format!("the example for {method} {path}: {fault}")));
            }
            if let Some(path) = path.strip_prefix("/v1") {
                let method = method.to_uppercase().parse().unwrap();
                let answer = scene.shop().with_key("unknown").call(method, path, None).await.unwrap();
                let problem = resolved(&description, &operation["responses"]["401"]);
                assert_eq!(answer.body, problem["content"]["application/problem+json"]["example"], "{path}");
            }
        }
    }

    assert!(faults.is_empty(), "{faults:#?}");
    scene.finish().await;
}

#[tokio::test]
async fn every_amount_that_a_caller_gives_is_described_with_its_bounds() {
    let scene = start(plan()).await;
    let description = description(&scene).await;

    for name in ["NewOrder", "NewPayout", "NewRefund"] {
        let schema = &description["components"]["schemas"][name];
        let amount = &schema["properties"]["amount"];
        assert!(amount["minimum"] == 1 && amount["maximum"] == 999_999_999_999_999_i64, "{name}: {amount}");
        assert!(elements(&schema["required"]).any(|field| field == "amount"), "{name}");
    }
    scene.finish().await;
}

#[tokio::test]
async fn every_call_takes_the_scopes_that_it_is_described_with_and_no_other() {
    let scopes = ["read", "orders", "refunds", "payouts", "triage"];
    let key_with = |scope: &str| format!("a-key-whose-one-scope-is-{scope}-and-no-other");
    let plan = scopes.into_iter().fold(plan(), |plan, scope| {
        let key = json!({"secret": {"env": scope}, "scopes": [scope]});
        plan.env(scope, &key_with(scope)).set(&format!("merchants.acme.keys.{scope}"), key)
    });
    let scene = start(plan).await;
    let (description, mut faults) = (description(&scene).await, Vec::new());

    for (path, methods) in entries(&description["paths"]).filter(|(path, _)| path.starts_with("/v1")) {
        for (method, operation) in entries(methods) {
            let (mut address, body) =
                (format!("{}?", &path[3..]), &operation["requestBody"]["content"]["application/json"]);
            for parameter in elements(&operation["parameters"]).filter(|parameter| parameter["required"] == true) {
                address = match text(&parameter["in"]) {
                    "path" => address.replace(&format!("{{{}}}", text(&parameter["name"])), "1"),
                    _ => format!("{address}{}=paystack&", text(&parameter["name"])),
                };
            }
            for scope in scopes {
                let (shop, verb) = (scene.shop().with_key(&key_with(scope)), method.to_uppercase().parse().unwrap());
                let mut request = shop.request(verb, &address);
                if let Some(example) = body.get("example") {
                    request = request.json(example);
                }
                let status = request.send().await.unwrap().status();
                let is_described = elements(&operation["security"]).any(|way| way["key"][0] == scope);
                faults.extend((is_described == (status == 403)).then(|| format!("{method} {path}, {scope}: {status}")));
            }
        }
    }

    assert!(faults.is_empty(), "{faults:#?}");
    scene.finish().await;
}

#[tokio::test]
async fn real_answers_deliveries_and_notifications_fit_the_description() {
    let topics = json!(["order.paid", "refund.succeeded", "payout.succeeded", "exception.opened"]);
    let scene = start(plan().set("merchants.acme.destinations.warehouse.notify", topics)).await;
    let (description, paystack) = (description(&scene).await, scene.paystack());
    scene.open("o-1").await;
    let paid = scene.pay("o-1").await;
    scene.pay("stray").await;
    scene.expect(Books::sold(1).holding(PRICE, "unknown_reference")).await;
    let refund = paystack.refund_in_dashboard(paid.id, 100).unwrap();
    paystack.deliver(&paystack.complete_refund(refund.id).unwrap()).await.unwrap();
    let payout = &description["paths"]["/v1/payouts/{key}"]["put"]["requestBody"]["content"]["application/json"];
    scene.shop().put("/payouts/p-1", &payout["example"]).await.unwrap();
    becomes("the transfer", async || paystack.transfers().len(), 1).await;
    paystack.deliver(&paystack.complete_transfer(paystack.transfers()[0].id).unwrap()).await.unwrap();
    becomes("the calls", async || scene.warehouse().calls().len(), 5).await;

    let fits = |described: &Value, body: &Value| {
        assert_eq!(check(&description, &described["content"]["application/json"]["schema"], body), Ok(()), "{body}");
    };
    for call in scene.warehouse().calls() {
        fits(&description["webhooks"][text(&call.body["type"])]["post"]["requestBody"], &call.body);
    }
    for (path, name) in [
        ("/orders/{order}", "o-1"),
        ("/attempts/{reference}", "o-1"),
        ("/payouts/{key}", "p-1"),
        ("/explain/{query}", "o-1"),
        ("/exceptions", ""),
        ("/ledger/balances", ""),
        ("/reports/settlement", ""),
    ] {
        let answer = scene.shop().get(&format!("{}{name}", path.split('{').next().unwrap())).await.unwrap();
        fits(&description["paths"][format!("/v1{path}")]["get"]["responses"]["200"], &answer);
    }
    scene.finish().await;
}
