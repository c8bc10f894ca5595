//! Completes the generated OpenAPI description with what no one handler says: errors, scopes, examples,
//! and the calls that Paidonce makes to destinations.

use http::StatusCode;
use paidonce_shared::config::{Scope, Topic};
use serde_json::{Map, Value, json};
use strum::VariantArray;
use utoipa::{
    OpenApi,
    openapi::security::{Http, HttpAuthScheme, SecurityScheme},
};

use crate::problem::Problem;

/// By the name of the schema. A test holds each to its schema, and wants one for every body.
const EXAMPLES: &str = include_str!("examples.json");

/// Each status, what it means, and a `detail` that it can come with.
const ERRORS: &[(u16, &str, &str)] = &[
    (400, "The body is not JSON", "the body is not JSON: expected value at line 1 column 1"),
    (401, "The key is missing or unknown", "send a configured key as Authorization: Bearer KEY"),
    (403, "The key lacks a scope", "this needs a key with the scope triage"),
    (404, "The key's merchant has no such thing", "there is no such order"),
    (409, "It conflicts with what is stored", "this order already exists with a different body, and cannot be changed"),
    (413, "The body is too large", "the body is over 1 MiB"),
    (422, "A value is not acceptable; `field` names it", "items[0].destination: a parcel needs one"),
    (500, "A fault in Paidonce", "the request failed; the log says why"),
    (502, "The provider gave no clear answer; send the request again", "the call to the provider failed"),
    (503, "The database is away", "the database did not answer; it is safe to send the request again"),
];
/// The calls that wait for a provider, and pass its failure on.
const ASK_A_PROVIDER: &[&str] = &["put_attempt", "reconcile"];

#[derive(OpenApi)]
#[openapi(security(("key" = [])), components(schemas(Problem)), info(
    title = "Paidonce",
    description = "Amounts are integers in ISO 4217 minor units, and the key decides the merchant. Every creation is a \
        PUT to a name that you choose, so after a timeout or a 503, send the same request again.",
))]
pub struct Description;

pub fn complete(mut generated: utoipa::openapi::OpenApi) -> Value {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    generated.components.get_or_insert_default().add_security_scheme("key", bearer);
    let mut description = json!(generated);
    let examples: Value = serde_json::from_str(EXAMPLES).expect("a test reads the examples");
    for (path, methods) in fields(&mut description["paths"]) {
        for (method, operation) in fields(methods) {
            operation.get_mut("requestBody").into_iter().for_each(|body| add_example(body, &examples));
            for (status, response) in fields(&mut operation["responses"]) {
                add_example(response, &examples);
                if response["description"].as_str().is_none_or(str::is_empty) {
                    response["description"] = success(method, status).into();
                }
            }
            let scopes = scopes(method, operation["operationId"].as_str().unwrap_or_default());
            operation["security"] = scopes.iter().map(|scope| json!({"key": [scope]})).collect();
            for (status, ..) in ERRORS {
                if can_fail_with(*status, method, path, operation) {
                    operation["responses"][status.to_string()] =
                        json!({"$ref": format!("#/components/responses/{status}")});
                }
            }
        }
    }
    description["components"]["responses"] = ERRORS.iter().map(error).collect::<Map<_, _>>().into();
    description["webhooks"]["fulfilment.requested"] = webhook("fulfilment.requested", DELIVERY);
    for &topic in Topic::VARIANTS {
        description["webhooks"][topic.as_str()] = webhook(topic.as_str(), notification(topic));
    }
    description
}

fn fields(object: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    object.as_object_mut().into_iter().flatten()
}

/// Any one of these lets a key make the call. A test tries every call with every scope.
fn scopes(method: &str, operation: &str) -> &'static [Scope] {
    use Scope::{Orders, Payouts, Read, Refunds, Triage};
    match operation {
        "put_order" | "cancel_order" | "put_attempt" => &[Orders],
        "check_attempt" => &[Orders, Triage],
        "put_refund" => &[Refunds],
        "put_payout" => &[Payouts],
        "get_refund" => &[Read, Triage, Refunds],
        "get_payout" | "list_payouts" => &[Read, Triage, Payouts],
        "pause_outgoing" => &[Triage, Payouts, Refunds],
        "get_callback" | "list_audit_trail" | "export_ledger" | "list_settlements" => &[Triage],
        _ if method == "get" => &[Read, Triage],
        _ => &[Triage],
    }
}

fn success(method: &str, status: &str) -> &'static str {
    match (method, status) {
        ("put", "201") => "Created",
        ("put", _) => "Created earlier, by the same request",
        _ => "Success",
    }
}

fn can_fail_with(status: u16, method: &str, path: &str, operation: &Value) -> bool {
    let (has_body, is_named) = (operation.get("requestBody").is_some(), path.contains('{'));
    match status {
        400 | 413 => has_body,
        404 => is_named || path.ends_with("/explain") || method == "post",
        409 => method != "get",
        422 => has_body || operation.get("parameters").is_some(),
        502 => ASK_A_PROVIDER.iter().any(|name| operation["operationId"] == *name),
        _ => true,
    }
}

fn error((status, meaning, detail): &(u16, &str, &str)) -> (String, Value) {
    let example = StatusCode::from_u16(*status).ok().map(|status| Problem::new(status, detail));
    let problem = json!({"schema": {"$ref": "#/components/schemas/Problem"}, "example": example});
    (status.to_string(), json!({"description": meaning, "content": {"application/problem+json": problem}}))
}

fn add_example(body: &mut Value, examples: &Value) {
    let Some(content) = body.pointer_mut("/content/application~1json") else { return };
    let name = content["schema"]["$ref"].as_str().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let example = match name.strip_prefix("List_") {
        Some(row) => examples.get(row).map(|row| json!({"data": [row], "next": null})),
        None => examples.get(name).cloned(),
    };
    if let Some(example) = example {
        content["example"] = example;
    }
}

/// What it tells, and each field of its `data` beside `merchant`. A `?` marks one that can be null.
type Message = (&'static str, &'static [&'static str]);

const DELIVERY: Message = ("Ship or grant one item of a paid order", &["key", "order", "item", "kind", "data"]);

fn notification(topic: Topic) -> Message {
    const ORDER: &[&str] = &["order", "payment", "amount", "currency"];
    const RETURN: &[&str] = &["order?", "payment", "refund?", "provider_id?", "amount", "currency"];
    const PAYOUT: &[&str] = &["payout", "amount", "currency"];
    match topic {
        Topic::OrderPaid => ("An order is paid", ORDER),
        Topic::OrderRefunded => ("All of an order's payment has gone back", ORDER),
        Topic::RefundSucceeded => ("A refund is complete", RETURN),
        Topic::RefundFailed => ("A refund has failed", RETURN),
        Topic::DisputeOpened => ("A payer disputes a payment", RETURN),
        Topic::DisputeWon => ("The merchant keeps a disputed payment", RETURN),
        Topic::DisputeLost => ("A disputed payment is charged back", RETURN),
        Topic::PayoutSucceeded => ("A payout is complete", PAYOUT),
        Topic::PayoutFailed => ("A payout has failed", PAYOUT),
        Topic::PayoutReversed => ("A payout has come back", PAYOUT),
        Topic::ExceptionOpened => ("Something needs a person", &["id", "kind", "reference?", "amount?", "currency?"]),
    }
}

fn webhook(kind: &str, (summary, names): Message) -> Value {
    let samples = json!({
        "merchant": "acme", "key": "item-5f0c2a7d9b1e4c68a3d7f2b90e6c1a45", "order": "o-1", "item": "box",
        "kind": if names.contains(&"item") { "parcel" } else { "amount_mismatch" }, "data": {"sku": "B-12"},
        "payment": "paystack:5000000001", "refund": "r-1", "provider_id": "7000000001", "payout": "p-1",
        "amount": 2_500_000, "currency": "NGN", "id": 12, "reference": "acme-1",
    });
    let (mut properties, mut example) = (Map::new(), Map::new());
    for marked in ["merchant"].iter().chain(names) {
        let name = marked.trim_end_matches('?');
        let of_type = if samples[name].is_number() { "integer" } else { "string" };
        let schema = match name {
            "data" => json!({"description": "The item's `data`, exactly as it was saved"}),
            _ if marked.ends_with('?') => json!({"type": [of_type, "null"]}),
            _ => json!({"type": of_type}),
        };
        properties.insert(name.into(), schema);
        example.insert(name.into(), samples[name].clone());
    }
    let schema = json!({"type": "object", "required": ["type", "timestamp", "data"], "properties": {
        "type": {"type": "string", "enum": [kind]},
        "timestamp": {"type": "string", "format": "date-time"},
        "data": {"type": "object", "required": example.keys().collect::<Vec<_>>(), "properties": properties},
    }});
    let headers = [
        ("webhook-id", "The key, which is the same at every try. Keep it under a unique constraint"),
        ("Idempotency-Key", "The key again"),
        ("webhook-timestamp", "When this try was signed, in Unix seconds"),
        ("webhook-signature", "As Standard Webhooks describes, with the destination's secret"),
    ]
    .map(|(name, meaning)| {
        json!({"name": name, "in": "header", "required": true, "description": meaning, "schema": {"type": "string"}})
    });
    let example = json!({"type": kind, "timestamp": "2027-01-05T10:00:05.120Z", "data": example});
    json!({"post": {
        "operationId": kind, "summary": summary, "tags": ["Deliveries"], "security": [], "parameters": headers,
        "requestBody": {"required": true, "content": {"application/json": {"schema": schema, "example": example}}},
        "responses": {
            "2XX": {"description": "It is stored, now or earlier"},
            "4XX": {"description": "Nothing was done"},
            "5XX": {"description": "The outcome is unknown. Only an idempotent destination gets it again unasked"},
        },
    }})
}
