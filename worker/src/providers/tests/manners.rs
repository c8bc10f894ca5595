//! The HTTP client, seen through the adapters: what it sends, when it holds back, and what it admits to not knowing.

use std::{
    assert_matches,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
};

use futures_util::future::join_all;

use super::{server::*, *};

const EMPTY_LIST: &str = r#"{"status":true,"data":[]}"#;
const RECIPIENT: &str = r#"{"status":true,"data":{"recipient_code":"RCP_1"}}"#;

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let server = Server::start(|_| reply(307, "location: /elsewhere\r\n", "")).await;
    assert_matches!(server.adapter("paystack", "").check_key(soon()).await, Err(CallError::Unclear(_)));
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn a_huge_answer_is_cut_off() {
    let server = Server::start(|_| ok(&" ".repeat(9 << 20))).await;
    let error = server.adapter("paystack", "").check_key(soon()).await.unwrap_err();
    assert_eq!(error, CallError::Unclear("the provider's answer is over 8 MiB".into()));
}

#[tokio::test]
async fn silence_ends_at_the_deadline_or_the_timeout() {
    let half_an_answer = Reply::Bytes("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n{".into());
    let late = Err(CallError::Unclear("the provider did not answer in time".into()));
    for answer in [Reply::Silence, half_an_answer] {
        let server = Server::with_routes(vec![("", answer)]).await;
        let patient = server.adapter("paystack", "[timing]\nprovider_timeout = '1h'");
        assert_eq!(patient.check_key(Instant::now() + Duration::from_millis(300)).await, late);
        let hasty = server.adapter("paystack", "[timing]\nprovider_timeout = '100ms'");
        assert_eq!(hasty.check_key(Instant::now() + Duration::from_hours(1)).await, late);
    }
}

#[tokio::test]
async fn nothing_starts_after_the_deadline_and_money_not_just_before_it() {
    let server = Server::with_routes(vec![("/transferrecipient", ok(RECIPIENT))]).await;
    let paystack = server.adapter("paystack", "");
    assert_matches!(paystack.check_key(Instant::now()).await, Err(CallError::NotSent { .. }));
    assert_eq!(server.requests().len(), 0);
    let sent = paystack.send_payout(&payout(), Instant::now() + Duration::from_secs(1)).await;
    assert_matches!(sent, Err(CallError::NotSent { .. }));
    assert!(server.requests().iter().all(|request| request.line == "POST /transferrecipient"));
}

#[tokio::test]
async fn retry_after_pauses_that_account_alone() {
    for (status, header) in [(429, "600"), (503, "600"), (429, "Fri, 01 Jan 2100 00:00:00 GMT")] {
        let server = Server::start(move |_| reply(status, &format!("retry-after: {header}\r\n"), "")).await;
        let paystack = server.adapter("paystack", "");
        let first = paystack.check_key(soon()).await;
        assert_eq!(matches!(first, Err(CallError::NotSent { .. })), status == 429);
        let held = paystack.look_up(&by_reference("r"), soon()).await;
        assert_matches!(held, Err(CallError::NotSent { retry_after: Some(wait), .. }) if wait > Duration::from_mins(5));
        assert_eq!(server.requests().len(), 1);
        server.adapter("paystack", "").check_key(soon()).await.unwrap_err();
        assert_eq!(server.requests().len(), 2);
    }
}

#[tokio::test]
async fn calls_past_the_rate_limit_are_not_sent() {
    let server = Server::start(|_| ok(EMPTY_LIST)).await;
    let paystack = server.adapter("paystack", "requests_per_second = 1");
    let deadline = Instant::now() + Duration::from_secs(3);
    let results = join_all((0..20).map(|_| paystack.check_key(deadline))).await;
    let held = results.iter().filter(|result| matches!(result, Err(CallError::NotSent { retry_after: Some(_), .. })));
    // A burst of four, then one a second at most.
    let sent = server.requests().len();
    assert!((4..=7).contains(&sent) && sent + held.count() == 20, "{results:?}");
}

#[tokio::test]
async fn a_reference_stays_one_step_of_the_path() {
    let server = Server::start(|_| reply(400, "", r#"{"status":false,"code":"transaction_not_found"}"#)).await;
    let paystack = server.adapter("paystack", "");
    assert_eq!(paystack.look_up(&by_reference("../a b+c?d#é%2e"), soon()).await, Ok(Report::default()));
    for dots in [".", ".."] {
        assert_matches!(paystack.look_up(&by_reference(dots), soon()).await, Err(CallError::Refused(_)));
    }
    assert_eq!(paystack.look_up(&PaymentQuery::Id("export".into()), soon()).await, Ok(Report::default()));
    let lines: Vec<_> = server.requests().into_iter().map(|request| request.line).collect();
    assert_eq!(lines, ["GET /transaction/verify/..%2Fa%20b%2Bc%3Fd%23%C3%A9%252e"]);
}

#[tokio::test]
async fn money_goes_once_on_a_connection_of_its_own() {
    let server = Server::with_routes(vec![("/transferrecipient", ok(RECIPIENT)), ("/transfer", Reply::HangUp)]).await;
    assert_matches!(server.adapter("paystack", "").send_payout(&payout(), soon()).await, Err(CallError::Unclear(_)));
    let [recipient, transfer] = server.requests().try_into().unwrap();
    assert_ne!(recipient.connection, transfer.connection);
}

#[tokio::test]
async fn a_failure_before_the_money_is_never_unclear() {
    // Bound but not listening, so that it refuses connections and nobody else takes the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed = adapter("flutterwave", &format!("api_url = 'http://{}'", socket.local_addr().unwrap()));
    let refused = closed.send_payout(&payout(), soon()).await;
    assert_matches!(refused, Err(CallError::NotSent { cause, .. }) if !cause.contains("127.0.0.1"));
    for provider in ["paystack", "monnify"] {
        for answer in [Reply::HangUp, reply(500, "", ""), ok("{}")] {
            let server = Server::with_routes(vec![("", answer)]).await;
            let sent = server.adapter(provider, "").send_payout(&payout(), soon()).await;
            assert_matches!(sent, Err(CallError::NotSent { .. }));
            assert_eq!(server.requests().len(), 1);
        }
    }
}

#[tokio::test]
async fn an_error_keeps_its_code_and_drops_what_is_private() {
    let body = format!(
        r#"{{"status":false,"code":"invalid_params",
            "message":"Account 0123456789 of Ada Obi's (OKAFOR, ada@example.com) is closed\n{KEY} https://a.example"}}"#
    );
    let server = Server::start(move |_| reply(400, "", &body)).await;
    let error = server.adapter("paystack", "").send_payout(&payout(), soon()).await.unwrap_err();
    assert_eq!(error, CallError::Refused("Account … of … is closed … [invalid_params] (HTTP 400)".into()));
}

/// Logins give the tokens 1, 2, 3…, and only those from `first_good` up are accepted.
async fn monnify_with_tokens(first_good: &'static AtomicUsize) -> Server {
    let issued = AtomicUsize::new(0);
    Server::start(move |request| {
        if request.line.contains("/login") {
            let token = issued.fetch_add(1, SeqCst) + 1;
            return ok(&format!(r#"{{"responseBody":{{"accessToken":"{token}","expiresIn":3599}}}}"#));
        }
        let token = request.headers.lines().find_map(|line| line.strip_prefix("authorization: Bearer ")?.parse().ok());
        let is_good = token >= Some(first_good.load(SeqCst));
        reply(if is_good { 200 } else { 401 }, "", r#"{"responseBody":{"reference":"p","status":"PENDING"}}"#)
    })
    .await
}

#[tokio::test]
async fn monnify_logs_in_once_for_many_calls_and_once_more_when_refused() {
    static FIRST_GOOD: AtomicUsize = AtomicUsize::new(1);
    let server = monnify_with_tokens(&FIRST_GOOD).await;
    let monnify = server.adapter("monnify", "requests_per_second = 1000");
    for logins in [1, 2] {
        FIRST_GOOD.store(logins, SeqCst);
        assert_eq!(join_all((0..8).map(|_| monnify.check_key(soon()))).await, vec![Ok(()); 8]);
        assert_eq!(server.count("/login"), logins);
    }
    FIRST_GOOD.store(usize::MAX, SeqCst);
    assert_matches!(monnify.check_key(soon()).await, Err(CallError::BadKey(_)));
    assert_eq!(server.count("/login"), 3);
}

#[tokio::test]
async fn a_refused_token_does_not_repeat_a_payout_by_itself() {
    static FIRST_GOOD: AtomicUsize = AtomicUsize::new(1);
    let server = monnify_with_tokens(&FIRST_GOOD).await;
    let monnify = server.adapter("monnify", "");
    monnify.check_key(soon()).await.unwrap();
    FIRST_GOOD.store(2, SeqCst);
    assert_matches!(monnify.send_payout(&payout(), soon()).await, Err(CallError::NotSent { .. }));
    assert_eq!(server.count("/disbursements"), 1);
    assert_matches!(monnify.send_payout(&payout(), soon()).await, Ok(_));
}
