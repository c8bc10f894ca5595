//! The console's guards, as plain HTTP sees them.

use paidonce_sandbox::stage::Role;
use reqwest::header::{CONTENT_SECURITY_POLICY, COOKIE, LOCATION, SET_COOKIE};
use reqwest::{Client, RequestBuilder, Response, redirect};

use super::*;
use crate::settlement;

struct Visitor {
    http: Client,
    url: String,
    cookie: String,
}

impl Visitor {
    fn new(scene: &Scene) -> Self {
        let http = Client::builder().no_proxy().tls_certs_only([]).redirect(redirect::Policy::none()).build().unwrap();
        Self { http, url: scene.node(Role::Admin).url(), cookie: String::new() }
    }

    async fn signed_in(scene: &Scene, shop: &Shop) -> Self {
        let visitor = Self::new(scene);
        let answer = visitor.post("/sign-in", &[("key", shop.key())]).send().await.unwrap();
        let cookie = answer.headers()[SET_COOKIE].to_str().unwrap();
        assert_says(cookie, &["HttpOnly", "SameSite=Lax", "Secure"]);
        assert!(!cookie.contains(shop.key()));
        Self { cookie: cookie.split(';').next().unwrap().to_owned(), ..visitor }
    }

    async fn get(&self, path: &str) -> Response {
        self.http.get(format!("{}{path}", self.url)).header(COOKIE, &self.cookie).send().await.unwrap()
    }

    async fn read(&self, path: &str) -> String {
        self.get(path).await.error_for_status().unwrap().text().await.unwrap()
    }

    fn post(&self, path: &str, form: &[(&str, &str)]) -> RequestBuilder {
        self.http.post(format!("{}{path}", self.url)).header(COOKIE, &self.cookie).form(form)
    }

    async fn token(&self) -> String {
        self.read("/").await.split(r#"name="token" value=""#).nth(1).unwrap().split('"').next().unwrap().to_owned()
    }
}

async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn a_change_needs_a_session_its_token_and_its_keys_scope() {
    let scene = start(plan_with_keys()).await;
    let path = format!("/exceptions/{}", scene.pay_short("o-1").await);
    let stranger = Visitor::new(&scene);
    let (clerk, viewer) = (
        Visitor::signed_in(&scene, &scene.key_of("clerk")).await,
        Visitor::signed_in(&scene, &scene.key_of("viewer")).await,
    );
    let other = Visitor::signed_in(&scene, &scene.merchant("other").shop).await;
    let accept = |visitor: &Visitor, token: &str| {
        visitor.post(&path, &[("token", token), ("action", "accept"), ("reason", "x")])
    };
    let token = clerk.token().await;

    assert_says(stranger.get(&path).await.headers()[LOCATION].to_str().unwrap(), &["/sign-in?next=%2Fexceptions"]);
    for (what, request, want) in [
        ("a wrong key", stranger.post("/sign-in", &[("key", "wrong")]), 403),
        (
            "plain HTTP",
            stranger.post("/sign-in", &[("key", scene.shop().key())]).header("origin", "http://pay.example"),
            403,
        ),
        ("no session", accept(&stranger, &token), 303),
        ("no token", accept(&clerk, ""), 403),
        ("another session's token", accept(&clerk, &viewer.token().await), 403),
        ("another site", accept(&clerk, &token).header("sec-fetch-site", "same-site"), 403),
        ("too narrow a key", accept(&viewer, &viewer.token().await), 403),
        ("another merchant", accept(&other, &other.token().await), 404),
    ] {
        assert_eq!(status(request).await, want, "{what}");
    }
    for page in ["/callbacks/1", "/audit-trail"] {
        assert_eq!([viewer.get(page).await.status(), clerk.get(page).await.status()], [403, 200], "{page}");
    }

    assert_eq!(status(clerk.post("/sign-out", &[("token", &token)])).await, 303);
    accept(&clerk, &token).send().await.unwrap();
    sqlx::query("UPDATE sessions SET expires_at = now()").execute(&scene.database).await.unwrap();
    assert_eq!(viewer.get("/").await.status(), 303);
    scene.expect(Books::empty().holding(SHORT, "amount_mismatch")).await;
    scene.finish().await;
}

#[tokio::test]
async fn outgoing_money_is_paused_and_resumed_with_a_reason() {
    let scene = start(plan()).await;
    let visitor = Visitor::signed_in(&scene, scene.shop()).await;
    let token = visitor.token().await;

    for (switch, reason, want, paused) in
        [("pause", "", 422, false), ("pause", "A leak", 303, true), ("resume", "Mended", 303, false)]
    {
        assert_eq!(
            status(visitor.post("/payouts", &[("token", &token), ("switch", switch), ("reason", reason)])).await,
            want
        );
        assert_eq!(scene.shop().get("/outgoing").await.unwrap()["paused"], paused);
        assert_eq!(visitor.read("/").await.contains("are paused"), paused);
    }

    assert_says(visitor.read("/audit-trail").await, &["Reason: A leak", "Reason: Mended"]);
    scene.finish().await;
}

#[tokio::test]
async fn text_from_a_provider_stays_text_on_every_page() {
    let scene = start(plan()).await;
    let reference = r#"<i class="x">&"#;
    scene.pay(reference).await;
    let exception = format!("/exceptions/{}", scene.exception_of(reference).await);
    let visitor = Visitor::signed_in(&scene, scene.shop()).await;

    for page in ["/exceptions", &exception, "/search?q=%3Ci", "/search?q=%3Ci+class%3D%22x%22%3E%26", "/callbacks/1"] {
        let html = visitor.read(page).await;
        assert!(html.contains("&lt;i class=") && !html.contains("<i "), "{page}: {html}");
    }

    for page in ["/", "/sign-in", "/exceptions/999"] {
        let answer = visitor.get(page).await;
        assert_says(
            answer.headers()[CONTENT_SECURITY_POLICY].to_str().unwrap(),
            &["default-src 'none'", "frame-ancestors 'none'"],
        );
        assert_says(answer.text().await.unwrap(), &["<!DOCTYPE html>"]);
    }
    scene.finish().await;
}

#[tokio::test]
async fn an_upload_needs_its_token_and_books_only_when_told_to() {
    let scene = start(plan()).await;
    settlement::sell(&scene, &["a"]).await;
    let desk = Visitor::signed_in(&scene, scene.shop()).await;
    let (token, report) = (desk.token().await, settlement::report(&[("<b>s1", "a")]));
    let upload = |token: &str, step: &str| {
        let part =
            |(name, value)| format!("--part\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n");
        let parts = [("token", token), ("account", "paystack"), ("file", &report), ("step", step)].map(part);
        let request = desk.http.post(format!("{}/settlements", desk.url)).header(COOKIE, &desk.cookie);
        request.header("content-type", "multipart/form-data; boundary=part").body(parts.concat() + "--part--")
    };

    assert_eq!(status(upload("", "import")).await, 403);
    let page = upload(&token, "dry_run").send().await.unwrap().text().await.unwrap();
    assert_says(&page, &["Nothing was booked", "NGN 24,525.00"]);
    assert_eq!(settlement::money(&scene, "paystack").await[0], 0);

    assert_eq!(status(upload(&token, "import")).await, 200);
    assert_eq!(settlement::money(&scene, "paystack").await[0], settlement::NET);
    assert_says(&desk.read("/settlements").await, &["&lt;b&gt;s1"]);
    scene.finish().await;
}
