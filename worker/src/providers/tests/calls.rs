//! Each provider's API, with the answers on which money depends.

use std::assert_matches;

use serde_json::{Value, json};

use super::{server::*, *};

fn data(data: Value) -> Reply {
    let meta = json!({"page": 1, "pageCount": 1, "next": null, "page_info": {"current_page": 1, "total_pages": 1}});
    ok(&json!({"data": data, "meta": meta, "has_more": false}).to_string())
}

fn monnify(body: Value) -> Reply {
    ok(&json!({"requestSuccessful": true, "responseCode": "0", "responseBody": body}).to_string())
}

/// The routes, after those of the steps that come before a payout.
async fn serve(routes: Vec<(&'static str, Reply)>) -> Server {
    let first = vec![
        ("/login", monnify(json!({"accessToken": "t"}))),
        ("/transferrecipient", data(json!({"recipient_code": "RCP_1"}))),
    ];
    Server::with_routes([first, routes].concat()).await
}

async fn look_up(provider: &str, query: PaymentQuery, routes: Vec<(&'static str, Reply)>) -> String {
    let found = serve(routes).await.adapter(provider, "").look_up(&query, soon()).await;
    found.map_or_else(|error| kind(&error), |report| describe(&report))
}

fn kind(error: &CallError) -> String {
    format!("{error:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}

fn paystack_transaction(id: u64, status: &str) -> Value {
    json!({"id": id, "status": status, "reference": "r", "amount": 5000, "currency": "NGN"})
}

#[tokio::test]
#[rustfmt::skip]
async fn only_a_definite_answer_proves_that_a_payout_failed() {
    let cases = [
        ("paystack", 400, r#"{"status":false,"code":"insufficient_balance"}"#, "Refused"),
        ("paystack", 400, r#"{"status":false,"code":"duplicate_transfer_reference"}"#, "Duplicate"),
        ("paystack", 400, r#"{"status":false,"message":"Invalid key"}"#, "BadKey"),
        ("paystack", 400, r#"{"status":false,"message":"Request timed out"}"#, "Unclear"),
        ("paystack", 400, "<html>", "Unclear"),
        ("paystack", 408, r#"{"status":false}"#, "Unclear"),
        ("paystack", 500, r#"{"status":false,"code":"insufficient_balance"}"#, "Unclear"),
        ("paystack", 200, r#"{"status":true,"data":{}}"#, "Unclear"),
        ("paystack", 401, "", "BadKey"),
        ("paystack", 429, "", "NotSent"),
        ("flutterwave", 400, r#"{"status":"error","message":"Account resolve failed"}"#, "Refused"),
        ("flutterwave", 400, r#"{"status":"error","message":"Payout with this ref already exists"}"#, "Duplicate"),
        ("flutterwave", 400, r#"{"status":"error","data":{"id":1,"status":"FAILED"}}"#, "Unclear"),
        ("flutterwave", 503, r#"{"status":"error"}"#, "Unclear"),
        ("monnify", 200, r#"{"requestSuccessful":false,"responseCode":"D04"}"#, "Refused"),
        ("monnify", 400, r#"{"responseCode":"D05"}"#, "Duplicate"),
        ("monnify", 400, r#"{"responseCode":"D07","responseMessage":"Duplicate request"}"#, "NotSent"),
        ("monnify", 400, r#"{"responseCode":"99"}"#, "Unclear"),
    ];
    for (provider, status, body, want) in cases {
        let server = serve(vec![("", reply(status, "", body))]).await;
        let error = server.adapter(provider, "").send_payout(&payout(), soon()).await.unwrap_err();
        assert_eq!(kind(&error), want, "{provider} {status} {body}");
    }
}

#[tokio::test]
#[rustfmt::skip]
async fn only_the_provider_can_say_that_it_has_no_such_transfer() {
    let retried = json!([{"reference": format!("{PAYOUT}_RETRY_1"), "status": "SUCCESSFUL"}]);
    let cases = [
        ("paystack", reply(404, "", r#"{"status":false,"message":"Transfer not found"}"#), true),
        ("paystack", reply(404, "", "<html>Not found</html>"), false),
        ("flutterwave", data(retried), true),
        ("flutterwave", ok(r#"{"status":"success","data":null}"#), false),
        ("monnify", reply(404, "", r#"{"responseCode":"D02"}"#), true),
        ("monnify", reply(404, "", r#"{"status":404,"error":"Not Found"}"#), false),
    ];
    for (provider, answer, is_clear) in cases {
        let found = serve(vec![("", answer)]).await.adapter(provider, "").find_payout(PAYOUT, soon()).await;
        assert_eq!(found.ok(), is_clear.then_some(None), "{provider}");
    }
}

#[tokio::test]
async fn refunds_go_with_the_exact_amount_and_our_reference() {
    let cases = [
        ("paystack", "7", r#""amount":102409,"#),
        ("stripe", "pi_7", "payment_intent=pi_7&amount=102409&"),
        ("flutterwave", "7", r#""amount":1024.09,"#),
        ("monnify", "MNFY|7", r#""refundAmount":1024.09,"#),
    ];
    for (provider, id, amount) in cases {
        let server = serve(vec![("", Reply::HangUp)]).await;
        let refund = RefundRequest { reference: REFUND.into(), payment: known(id), money: payout().money };
        assert_matches!(server.adapter(provider, "").send_refund(&refund, soon()).await, Err(CallError::Unclear(_)));
        let sent = server.requests().pop().unwrap();
        assert!(sent.body.contains(amount) && sent.body.contains(REFUND), "{sent:?}");
        assert_eq!(sent.headers.contains(&format!("idempotency-key: {REFUND}")), provider == "stripe");
        assert_eq!(sent.headers.contains(&format!("authorization: Bearer {KEY}")), provider != "monnify");
        assert_eq!(server.count("refund"), 1);
    }
}

#[tokio::test]
#[rustfmt::skip]
async fn a_reversed_paystack_payment_comes_with_what_explains_it() {
    let refund = |transaction: u64, dispute: Value| json!([
        {"id": 3, "transaction": transaction, "dispute": dispute, "status": "processed", "amount": 2000, "currency": "NGN"}
    ]);
    let lost = json!([{"id": 9, "status": "resolved", "resolution": "merchant-accepted", "refund_amount": 2000,
        "transaction": paystack_transaction(7, "reversed")}]);
    let with_dispute = "paid 7 NGN 50.00 ref=r; dispute 9 Returned NGN 20.00 of Id(7)";
    let cases = [
        ("reversed", refund(7, Value::Null), json!([]), "paid 7 NGN 50.00 ref=r; refund 3 Returned NGN 20.00 of Id(7)"),
        ("reversed", refund(7, json!(9)), lost, with_dispute),
        ("reversed", refund(7, json!(9)), json!([]), with_dispute),
        ("reversed", refund(8, Value::Null), json!([]), "paid 7 NGN 50.00 ref=r reversed=true"),
        ("reversal-pending", json!([]), json!([]), "Unclear"),
    ];
    for (status, refunds, disputes, want) in cases {
        let routes = vec![
            ("/transaction/verify/r", data(paystack_transaction(7, status))),
            ("/refund?transaction=7", data(refunds)),
            ("/dispute?transaction=7", data(disputes)),
        ];
        assert_eq!(look_up("paystack", by_reference("r"), routes).await, want);
    }
}

#[tokio::test]
async fn a_page_keeps_its_readable_rows_and_its_cursor() {
    let rows = [(1, "success"), (2, "sideways"), (3, "reversed")].map(|(id, status)| paystack_transaction(id, status));
    let server = serve(vec![("next=a%3D", ok(&json!({"data": rows, "meta": {"next": "b"}}).to_string()))]).await;
    let period = Period { from: OffsetDateTime::UNIX_EPOCH, to: OffsetDateTime::UNIX_EPOCH };
    let page = server.adapter("paystack", "").list_payments(period, Some("a="), soon()).await.unwrap();
    let rows: Vec<_> =
        page.rows.into_iter().map(|row| row.map(|it| describe(&it)).map_err(|it| it.provider_id)).collect();
    assert_eq!(rows, [Ok("paid 1 NGN 50.00 ref=r".into()), Err(Some("2".into())), Ok("ask Returns(Id(3))".into())]);
    assert_eq!(page.next.as_deref(), Some("b"));
}

#[tokio::test]
async fn stripe_lookups_bring_the_fee_and_any_refunds() {
    let intent = |refunded: u64, settled_in: &str| {
        let entry = json!({"fee": 175, "currency": settled_in});
        json!({"id": "pi_1", "status": "succeeded", "amount_received": 5000, "currency": "usd",
            "metadata": {"reference": r"it's\"},
            "latest_charge": {"id": "ch_1", "created": 5, "amount_refunded": refunded, "balance_transaction": entry}})
    };
    let query = "query=metadata%5B%27reference%27%5D%3A%27it%5C%27s%5C%5C%27";
    let searched = look_up("stripe", by_reference(r"it's\"), vec![(query, data(json!([intent(0, "usd")])))]).await;
    assert_eq!(searched, r"paid pi_1 USD 50.00 ref=it's\ alias=ch_1 fee=175 at=5");

    let refund = json!({"id": "re_1", "payment_intent": "pi_1", "status": "succeeded", "amount": 1, "currency": "usd"});
    let routes = vec![
        ("/sessions/cs_1", ok(r#"{"payment_intent":"pi_1"}"#)),
        ("/payment_intents/pi_1", ok(&intent(1, "eur").to_string())),
        ("starting_after=re_1", data(json!([]))),
        ("/refunds?payment_intent=pi_1", ok(&json!({"data": [refund], "has_more": true}).to_string())),
        ("/disputes?payment_intent=pi_1", data(json!([]))),
    ];
    let checkout = PaymentQuery::Reference { reference: r"it's\".into(), checkout_id: Some("cs_1".into()) };
    let want = r"paid pi_1 USD 50.00 ref=it's\ alias=ch_1 at=5; refund re_1 Returned USD 0.01 of Id(pi_1)";
    assert_eq!(look_up("stripe", checkout, routes).await, want);
}

#[tokio::test]
async fn a_flutterwave_reference_can_hold_several_payments() {
    let charge = |id: Value, reference: &str| {
        json!({"id": id, "tx_ref": reference, "flw_ref": "N/A", "status": "successful", "amount": 1000,
            "charged_amount": 1014.5, "app_fee": 14.5, "merchant_fee": 0, "currency": "NGN"})
    };
    let listed = json!([charge(json!("1"), "r"), charge(json!("2"), "r"), charge(json!("3"), "other")]);
    let routes = vec![
        ("/verify_by_reference", data(charge(json!(1), "r"))),
        ("/v3/transactions?", data(listed)),
        ("/v3/refunds", data(json!([]))),
        ("/v3/chargebacks", data(json!([]))),
    ];
    let want = [1, 2].map(|id| format!("paid {id} NGN 1,014.50 ref=r fee=1450 payer_fee=1450")).join("; ");
    assert_eq!(look_up("flutterwave", by_reference("r"), routes).await, want);
}

#[tokio::test]
async fn a_flutterwave_payment_that_is_found_late_comes_with_its_refunds() {
    let charge = json!({"id": 7, "status": "successful", "amount": 50, "currency": "NGN", "created_at": 5});
    let refunds = json!([{"id": 1, "transaction_id": 7, "status": "completed-mpgs", "amount_refunded": 50}]);
    let routes =
        vec![("/7/verify", data(charge)), ("/v3/refunds", data(refunds)), ("/v3/chargebacks", data(json!([])))];
    let want = "paid 7 NGN 50.00 at=5; refund 1 Returned NGN 50.00 of Id(7)";
    assert_eq!(look_up("flutterwave", PaymentQuery::Id("7".into()), routes).await, want);
}

#[tokio::test]
async fn a_late_flutterwave_payment_waits_while_its_refunds_cannot_be_listed() {
    let charge = json!({"id": 7, "status": "successful", "amount": 50, "currency": "NGN", "created_at": 5});
    let routes = vec![("/7/verify", data(charge))];
    assert_eq!(look_up("flutterwave", PaymentQuery::Id("7".into()), routes).await, "Unclear");
}

#[tokio::test]
async fn an_unpaid_velvpay_checkout_hides_no_payment_under_its_reference() {
    let collection = |id, status| data(json!({"txId": id, "referenceId": "r", "status": status, "amount": 5000}));
    let routes = vec![("=FR-1", collection("FR-1", "pending")), ("=r", collection("FR-2", "confirmed"))];
    let query = PaymentQuery::Reference { reference: "r".into(), checkout_id: Some("FR-1".into()) };
    assert_eq!(look_up("velvpay", query, routes).await, "paid FR-2 NGN 50.00 ref=r");
}

#[tokio::test]
async fn a_flutterwave_refund_is_done_only_when_paid_out() {
    let refunds = json!([
        {"id": 1, "transaction_id": 7, "status": "completed", "amount_refunded": 1, "comment": REFUND},
        {"id": 2, "flw_ref": "FLW-7", "status": "completed-mpgs", "amount_refunded": 2},
        {"id": 3, "tx_id": 7, "status": "completed-momo", "amount_refunded": 3, "meta": r#"{"disburse_status":"failed"}"#},
        {"id": 4, "transaction_id": 8, "flw_ref": "FLW-8", "status": "unheard-of"},
    ]);
    let chargebacks = json!([{"id": 5, "flw_ref": "FLW-7", "status": "declined", "amount": 5}]);
    let server = serve(vec![("/v3/refunds", data(refunds)), ("/v3/chargebacks", data(chargebacks))]).await;
    let found = server.adapter("flutterwave", "").returns_of(&known("7"), soon()).await.unwrap();
    let want = [
        "refund 1 Pending NGN 1.00 of Id(7) ours",
        "refund 2 Returned NGN 2.00 of Id(7)",
        "refund 3 Kept NGN 3.00 of Id(7)",
        "dispute 5 Pending NGN 5.00 of Id(7)",
    ];
    assert_eq!(describe(&found), want.join("; "));
}

#[tokio::test]
async fn a_list_of_refunds_that_may_be_incomplete_is_an_error() {
    let endless = ok(r#"{"data":[{"id":"x"}],"has_more":true,"meta":{"page":1,"pageCount":2}}"#);
    for provider in ["paystack", "stripe", "flutterwave"] {
        let adapter = serve(vec![("", endless.clone())]).await.adapter(provider, "requests_per_second = 100000");
        assert_matches!(adapter.returns_of(&known("7"), soon()).await, Err(CallError::Unclear(_)));
    }
}

#[tokio::test]
async fn monnify_tells_a_refund_from_a_reversal() {
    let refund =
        json!({"refundReference": "d", "transactionReference": "M", "refundStatus": "COMPLETED", "refundAmount": 5});
    for (status, want) in [
        ("REVERSED", "paid M NGN 50.00 reversed=true"),
        ("REFUNDED", "paid M NGN 50.00; refund d Returned NGN 5.00 of Id(M)"),
    ] {
        let paid =
            json!({"transactionReference": "M", "paymentStatus": status, "amountPaid": "50.00", "currency": "NGN"});
        let routes = vec![("/query", monnify(paid)), ("/refunds", monnify(json!({"content": [refund], "last": true})))];
        assert_eq!(look_up("monnify", PaymentQuery::Id("M".into()), routes).await, want);
    }
}

#[tokio::test]
async fn velvpay_is_read_by_the_configured_path_and_words() {
    let paid = data(json!({"txId": "FR-7", "referenceId": "r", "status": "settled", "amount": 5000, "date": "today"}));
    let server = serve(vec![("GET /v9/payment/collection/transaction/details?transaction_id=r", paid)]).await;
    let usual = server.adapter("velvpay", "velvpay.base_path = '/v9'");
    assert_matches!(usual.look_up(&by_reference("r"), soon()).await, Err(CallError::Unclear(why)) if why.contains("settled"));
    let told = server.adapter("velvpay", "velvpay = { base_path = '/v9', succeeded = ['settled'] }");
    assert_eq!(describe(&told.look_up(&by_reference("r"), soon()).await.unwrap()), "paid FR-7 NGN 50.00 ref=r");
}
