//! What each callback means. A row gives the event's type, what it changes in a base object, and the result.

use paidonce_shared::provider::Mode;
use serde_json::{Value, json};

use super::*;

/// 2027-01-15T08:00:00Z
const TIME: i64 = 1_800_000_000;
const GENERIC: &str = "generic = { name = 'other', signature = { scheme = 'standard-webhooks' }, id = '/data/id', \
    reference = '/data/a~1b/0', amount = '/data/sum', unit = 'major', currency = '/data/currency', fee = '/data/fee', \
    paid_at = '/data/at', status = '/data/state', succeeded = ['ok'], failed = ['no'], pending = ['wait'], \
    event_type = '/type', payment_events = ['payment'] }";

fn read(adapter: &dyn Adapter, body: &[u8]) -> String {
    adapter.read_callback(body).map_or_else(|fault| format!("! {fault}").replace('"', ""), |report| describe(&report))
}

#[track_caller]
fn check(provider: &str, envelope: fn(&str, Value) -> Value, base: Value, cases: &[(&str, Value, &str)]) {
    let adapter = adapter(provider, if provider == "generic" { GENERIC } else { "" });
    for (event_type, changes, want) in cases {
        let mut object = base.clone();
        object.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let body = envelope(event_type, object).to_string();
        assert_eq!(read(&*adapter, body.as_bytes()), *want, "{event_type} {changes}");
    }
}

fn event_and_data(event_type: &str, data: Value) -> Value {
    json!({"event": event_type, "data": data})
}

fn stripe_event(event_type: &str, object: Value) -> Value {
    json!({"type": event_type, "created": TIME, "livemode": true, "data": {"object": object}})
}

fn monnify_event(event_type: &str, data: Value) -> Value {
    json!({"eventType": event_type, "eventData": data})
}

#[test]
#[rustfmt::skip]
fn paystack_payments() {
    let base = json!({"id": 7, "status": "success", "reference": "r", "amount": 5000, "currency": "NGN"});
    let charge = "charge.success";
    let bad_reference = "! data.reference must be 1 to 255 bytes with no control characters";
    check("paystack", event_and_data, base, &[
        (charge, json!({"paid_at": "2027-01-15T09:00:00.000+01:00"}), "paid 7 NGN 50.00 ref=r at=1800000000"),
        (charge, json!({"id": "7", "amount": "5000", "metadata": 0, "fees": null}), "paid 7 NGN 50.00 ref=r"),
        (charge, json!({"id": u64::MAX, "reference": ""}), "paid 18446744073709551615 NGN 50.00"),
        (charge, json!({"fees": 75, "requested_amount": 4925}), "paid 7 NGN 50.00 ref=r fee=75 payer_fee=75"),
        (charge, json!({"fees": 75, "requested_amount": 4000}), "paid 7 NGN 50.00 ref=r fee=75"),
        (charge, json!({"currency": "XOF"}), "paid 7 XOF 50 ref=r"),
        (charge, json!({"amount": 0}), ""),
        (charge, json!({"status": "abandoned"}), "abandoned r"),
        (charge, json!({"status": "reversed"}), "ask Returns(Id(7))"),
        (charge, json!({"status": "sideways"}), "! data.status has the unknown value sideways"),
        (charge, json!({"status": "paid by ada@example.com"}), "! data.status has an unknown value"),
        (charge, json!({"amount": 50.5}), "! data.amount is not a whole number of minor units"),
        (charge, json!({"amount": -1}), "! data.amount is negative"),
        (charge, json!({"currency": null}), "! data.currency is missing"),
        (charge, json!({"id": 7.5}), "! data.id is not text or a whole number"),
        (charge, json!({"id": ""}), "! data.id must be 1 to 255 bytes with no control characters"),
        (charge, json!({"reference": "a\u{0}b"}), bad_reference),
        (charge, json!({"reference": "a".repeat(256)}), bad_reference),
        (charge, json!({"paid_at": "yesterday"}), "! data.paid_at is not a time"),
        ("subscription.create", json!({"amount": []}), ""),
        ("transfer.success", json!({"fee_charged": 10}), "transfer Succeeded sum=NGN 50.00 fee=10"),
        ("transfer.reversed", json!({"status": "reversed"}), "transfer Reversed sum=NGN 50.00"),
    ]);
}

#[test]
#[rustfmt::skip]
fn paystack_refunds_and_disputes() {
    let base = json!({"status": "processed", "transaction_reference": "r", "amount": "2000", "currency": "NGN"});
    let refund = "refund.processed";
    check("paystack", event_and_data, base, &[
        (refund, json!({"merchant_note": REFUND}), "ask Returns(Reference(r))"),
        (refund, json!({"id": "3", "merchant_note": REFUND}), "refund 3 Returned NGN 20.00 of Reference(r) ours"),
        (refund, json!({"id": 3, "dispute": null}), "refund 3 Returned NGN 20.00 of Reference(r)"),
        (refund, json!({"id": 3, "merchant_note": "by ada@example.com"}), "ask Returns(Reference(r))"),
        (refund, json!({"id": 3, "dispute": 9}), "ask Returns(Reference(r))"),
    ]);
    let base = json!({"id": 9, "status": "resolved", "refund_amount": 2000, "currency": "NGN",
        "transaction": {"id": 7, "amount": 5000}});
    let resolve = "charge.dispute.resolve";
    check("paystack", event_and_data, base, &[
        ("charge.dispute.create", json!({"status": "pending"}), "dispute 9 Pending NGN 20.00 of Id(7)"),
        (resolve, json!({"resolution": "auto-accepted"}), "dispute 9 Returned NGN 20.00 of Id(7)"),
        (resolve, json!({"resolution": "declined", "refund_amount": 0}), "dispute 9 Kept NGN 50.00 of Id(7)"),
        (resolve, json!({}), "! data.resolution is missing"),
    ]);
}

#[test]
#[rustfmt::skip]
fn stripe_names_one_payment_alike_in_every_event() {
    let base = json!({"id": "pi_1", "status": "succeeded", "amount": 9000, "amount_received": 5000, "currency": "usd",
        "latest_charge": "ch_1", "created": 5, "metadata": {"reference": "r"}});
    let paid = "payment_intent.succeeded";
    check("stripe", stripe_event, base, &[
        (paid, json!({}), "paid pi_1 USD 50.00 ref=r alias=ch_1 at=1800000000"),
        (paid, json!({"currency": "jpy", "metadata": []}), "paid pi_1 JPY 5,000 alias=ch_1 at=1800000000"),
        (paid, json!({"currency": "ugx"}), "paid pi_1 UGX 50 ref=r alias=ch_1 at=1800000000"),
        (paid, json!({"currency": "mga"}), "paid pi_1 MGA 5,000.00 ref=r alias=ch_1 at=1800000000"),
        ("payment_intent.payment_failed", json!({"status": "requires_payment_method"}), "failed r"),
        ("payment_intent.processing", json!({"status": "processing"}), "pending r"),
        ("payout.paid", json!({}), ""),
    ]);
    let base = json!({"id": "cs_1", "mode": "payment", "payment_status": "paid", "payment_intent": "pi_1",
        "client_reference_id": "r", "amount_total": 5000, "currency": "usd", "metadata": {}});
    let completed = "checkout.session.completed";
    check("stripe", stripe_event, base, &[
        (completed, json!({}), "paid pi_1 USD 50.00 ref=r at=1800000000"),
        (completed, json!({"payment_status": "unpaid"}), "pending r"),
        (completed, json!({"amount_total": 0, "payment_intent": null}), ""),
        (completed, json!({"mode": "subscription", "payment_intent": null}), ""),
        (completed, json!({"payment_intent": null}), "! data.object.payment_intent is missing"),
        ("checkout.session.expired", json!({}), "abandoned r"),
    ]);
    let base = json!({"id": "ch_1", "payment_intent": "pi_1", "status": "succeeded", "captured": true,
        "amount_captured": 5000, "amount_refunded": 100, "currency": "usd", "metadata": {"reference": "r"}});
    check("stripe", stripe_event, base, &[
        ("charge.succeeded", json!({}), "paid pi_1 USD 50.00 ref=r alias=ch_1 at=1800000000"),
        ("charge.succeeded", json!({"payment_intent": null}), "paid ch_1 USD 50.00 ref=r alias=ch_1 at=1800000000"),
        ("charge.succeeded", json!({"captured": false}), "pending r"),
        ("charge.refunded", json!({}), "ask Returns(Id(pi_1))"),
    ]);
}

#[test]
#[rustfmt::skip]
fn stripe_refunds_and_disputes() {
    let base = json!({"id": "x_1", "payment_intent": "pi_1", "charge": "ch_1", "amount": 2000, "currency": "usd"});
    let closed = "charge.dispute.closed";
    let prevented = |sums: Value| json!({"status": "prevented", "balance_transactions": sums});
    check("stripe", stripe_event, base, &[
        ("refund.updated", json!({"status": "succeeded", "metadata": {"reference": REFUND}}),
            "refund x_1 Returned USD 20.00 of Id(pi_1) ours"),
        ("refund.failed", json!({"status": "failed", "payment_intent": null}), "refund x_1 Kept USD 20.00 of Alias(ch_1)"),
        ("charge.dispute.created", json!({"status": "needs_response"}), "dispute x_1 Pending USD 20.00 of Id(pi_1)"),
        (closed, json!({"status": "lost"}), "dispute x_1 Returned USD 20.00 of Id(pi_1)"),
        (closed, json!({"status": "won"}), "dispute x_1 Kept USD 20.00 of Id(pi_1)"),
        (closed, prevented(json!([{"amount": -2000}])), "dispute x_1 Returned USD 20.00 of Id(pi_1)"),
        (closed, prevented(json!([])), "dispute x_1 Kept USD 20.00 of Id(pi_1)"),
    ]);
}

#[test]
#[rustfmt::skip]
fn monnify_payments_refunds_and_transfers() {
    let base = json!({"transactionReference": "MNFY|7", "paymentReference": "r", "paymentStatus": "PAID",
        "amountPaid": 1024.09, "currency": "NGN"});
    let paid = "SUCCESSFUL_TRANSACTION";
    let on_time = "paid MNFY|7 NGN 1,024.09 ref=r at=1800000000";
    check("monnify", monnify_event, base, &[
        (paid, json!({"paidOn": "2027-01-15 09:00:00.0"}), on_time),
        (paid, json!({"paidOn": "2027-01-15 09:00:00"}), on_time),
        (paid, json!({"paidOn": "15/01/2027 9:00:00 AM"}), on_time),
        (paid, json!({"paidOn": "15/01/2027 09:00:00 AM"}), on_time),
        (paid, json!({"paidOn": "2027-01-15T08:00:00.000+0000"}), on_time),
        (paid, json!({"paidOn": "2027-01-15T08:00:00.000+00:00"}), on_time),
        (paid, json!({"paidOn": "15/01/2027 9:00:00 PM"}), "paid MNFY|7 NGN 1,024.09 ref=r at=1800043200"),
        (paid, json!({"totalPayable": "1024.09", "settlementAmount": "1000.00"}),
            "paid MNFY|7 NGN 1,024.09 ref=r fee=2409 payer_fee=2409"),
        (paid, json!({"paymentStatus": "OVERPAID", "totalPayable": 1000, "settlementAmount": 1000}),
            "paid MNFY|7 NGN 1,024.09 ref=r fee=2409"),
        (paid, json!({"amountPaid": "10.001"}), "! eventData.amountPaid is not a whole number of minor units"),
        ("REJECTED_PAYMENT", json!({}), "failed r"),
        ("SETTLEMENT", json!({}), ""),
        ("SUCCESSFUL_REFUND", json!({"refundReference": "d", "refundStatus": "COMPLETED", "refundAmount": 5, "currency": null}),
            "refund d Returned NGN 5.00 of Id(MNFY|7)"),
        ("REVERSED_DISBURSEMENT", json!({"reference": PAYOUT, "status": "REVERSED", "amount": 10, "fee": 0.125}),
            "transfer Reversed sum=NGN 10.00 fee=13"),
    ]);
}

#[test]
#[rustfmt::skip]
fn unsigned_bodies_yield_only_questions() {
    let cases = [
        ("flutterwave", r#"{"event":"charge.completed","data":{"id":7,"status":"successful"}}"#, "ask Payment(Id(7))"),
        ("flutterwave", r#"{"event":"charge.completed","data":{"id":"../x","tx_ref":"r"}}"#, "ask Payment(Reference(r))"),
        ("flutterwave", r#"{"id":7,"txRef":"r"}"#, "ask Payment(Id(7))"),
        ("flutterwave", r#"{"event":"transfer.completed","data":{"reference":"p"}}"#, "ask Transfer(p)"),
        ("flutterwave", r#"{"id":3,"AmountRefunded":5,"FlwRef":"F","TransactionId":1}"#, "ask Returns(Alias(F))"),
        ("flutterwave", r#"{"event":"chargeback.lost","data":{"flw_ref":"F"}}"#, "ask Returns(Alias(F))"),
        ("flutterwave", r#"{"event":"subscription.cancelled"}"#, ""),
        ("flutterwave", r#"{"type":"charge.completed","data":{"id":"chg_1"}}"#,
            "! event is missing: this is not a callback of Flutterwave's v3 API"),
        ("velvpay", r#"{"status":"success","data":{"txId":"FR-7","status":"successful"}}"#, "ask Payment(Id(FR-7))"),
        ("velvpay", r#"{"referenceId":"r"}"#, "ask Payment(Reference(r))"),
        ("velvpay", r#"{"data":{"link":"x"}}"#, "! data.referenceId is missing"),
    ];
    for (provider, body, want) in cases {
        assert_eq!(read(&*adapter(provider, ""), body.as_bytes()), want, "{body}");
    }
}

#[test]
#[rustfmt::skip]
fn generic_follows_its_pointers_and_words() {
    let base = json!({"id": 7, "a/b": ["r"], "sum": "19.99", "currency": "usd", "state": "ok"});
    check("generic", |event_type, data| json!({"type": event_type, "data": data}), base, &[
        ("payment", json!({"fee": 0.585, "at": TIME}), "paid 7 USD 19.99 ref=r fee=59 at=1800000000"),
        ("payment", json!({"a/b": [], "at": TIME * 1000}), "paid 7 USD 19.99 at=1800000000"),
        ("payment", json!({"state": "no"}), "failed r"),
        ("payment", json!({"state": "wait"}), "pending r"),
        ("payment", json!({"state": "maybe"}), "! /data/state has the unknown value maybe"),
        ("payment", json!({"sum": null}), "! /data/sum is missing"),
        ("ping", json!({}), ""),
    ]);
}

#[test]
fn the_mode_comes_from_the_event() {
    let paystack = r#"{"event":"refund.pending","data":{"transaction_reference":"r","domain":"test"}}"#;
    for (provider, body) in [("paystack", paystack), ("stripe", r#"{"type":"x","livemode":false}"#)] {
        assert_eq!(adapter(provider, "").read_callback(body.as_bytes()).unwrap().mode, Some(Mode::Test));
    }
}

#[test]
fn amounts_never_pass_through_a_float_and_other_fields_are_never_parsed() {
    let deep = "[".repeat(400_000) + &"]".repeat(400_000);
    let body = |amount: &str| {
        format!(
            r#"{{"event": "charge.success", "data": {{"metadata": {deep}, "name": "\ud800", "n": 1e999,
                "id": 7, "status": "success", "reference": "a\/b", "amount" : {amount} , "currency": "NGN"}}}}"#
        )
    };
    let paystack = adapter("paystack", "");
    assert_eq!(read(&*paystack, body("5000.0").as_bytes()), "paid 7 NGN 50.00 ref=a/b");
    let almost = read(&*paystack, body("5000.00000000000000001").as_bytes());
    assert_eq!(almost, "! data.amount is not a whole number of minor units");
}

#[test]
fn a_body_that_is_no_object_is_unreadable_and_is_not_quoted() {
    let deep = "{\"a\":".repeat(200_000);
    for provider in ["paystack", "stripe", "flutterwave", "monnify", "velvpay"] {
        let adapter = adapter(provider, "");
        for body in [b"".as_slice(), b"\"ada@example.com\"", b"[1]", b"{\"a\":\"\xff\"}", deep.as_bytes()] {
            let got = read(&*adapter, body);
            assert!(got.starts_with("! the body is not a JSON object (line 1") && !got.contains("ada"), "{got}");
        }
    }
}
