//! The fixed signatures here were made with OpenSSL, so they check our arithmetic from outside.

use super::{NotAuthentic::*, *};
use crate::config::Config;

const BODY: &[u8] = br#"{"id":"evt_1","amount":2500}"#;
const NOW: i64 = 1_800_000_000;
const BODY_SHA512: &str = "000ad6b2896020e2b652e5b4a995e4054479c89d9a09b913b17f391139af7f8e2def31ccab9fc2ca4999175bf58daa5f12c3d5b8b1eccac60034e07d38f702fc";
const TIMED_SHA512: &str = "c3ee0aa142f9e40372ec05c551cddc261d3f44c12f44c2ab4479a9642ee5ec1ec4c4b6f7b05ab2eb4c156988a82b3243d423528417173e850ac7eb08b0c7442a";
const TIMED_SHA256: &str = "c13028cf77607c78248fae72ee384af90d70138c9cf862c5fbb2b63bb24875fb";
const BODY_SHA256_BASE64: &str = "LjMx4YXXesplK82MCWX7QxfAPBXNY8Yo3Ndh9IjYXno=";
const VELVPAY: &str = "U2FsdGVkX18RIjNEVWZ3iLEO1Tz4YeIhf5MHqBdpLJn5akyvmFWAmgrufi62vZ4B";
const STANDARD_SECRET: &str = "whsec_cGFpZG9uY2UtZXhhbXBsZS1rZXktMDAwMQ==";
const GENERIC: &str = "generic = { name = 'other', id = '/id', reference = '/r', amount = '/a', unit = 'minor', \
    currency = 'NGN', status = '/s', succeeded = ['ok'], signature = ";

/// Settings name secrets as `<text>`, each of which becomes a file.
fn verifier(mode: &str, provider: &str, settings: &str) -> Verifier {
    let folder = tempfile::tempdir().unwrap();
    let mut text = format!("[merchants.m]\nmode = '{mode}'\n[merchants.m.accounts.a]\nprovider = '{provider}'\n");
    for (index, piece) in settings.split(['<', '>']).enumerate() {
        let file = folder.path().join(index.to_string());
        std::fs::write(&file, piece).unwrap();
        text += &if index % 2 == 0 { piece.to_owned() } else { format!("{{ file = {file:?} }}") };
    }
    Verifier::new(&Config::parse(&text).unwrap().accounts().next().unwrap()).unwrap()
}

fn check(verifier: &Verifier, headers: &[(&str, &str)], body: &[u8], now: i64) -> Result<(bool, String), NotAuthentic> {
    let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    let authentic = verifier.verify(&headers, body, now)?;
    Ok((authentic.body_is_signed, authentic.event_id.unwrap_or_default().into_owned()))
}

#[test]
fn a_signed_body_passes_and_a_changed_one_does_not() {
    let hmac = "{ scheme = 'hmac', header = 'X-Sig', algorithm = 'sha256', encoding = 'base64', prefix = 'sha256=' } }";
    let cases = [
        ("paystack", "api_key = <sk_live_a>".to_owned(), "x-paystack-signature", BODY_SHA512.to_owned(), ""),
        (
            "monnify",
            "api_key = <sk_live_a>\napi_user = 'u'".into(),
            "monnify-signature",
            BODY_SHA512.to_uppercase(),
            "",
        ),
        (
            "paystack",
            "api_key = <sk_live_a>\nwebhook_secrets = [<whsec_old>, <whsec_a>]".into(),
            "paystack-signature",
            format!("t={NOW},v1=k1:00ff,v1=k2:{TIMED_SHA512}"),
            "",
        ),
        (
            "stripe",
            "api_key = <sk_live_a>\nwebhook_secrets = [<whsec_a>, <whsec_new>]".into(),
            "stripe-signature",
            format!("t={NOW},v1=00,v1={TIMED_SHA256},v0=11"),
            "evt_1",
        ),
        (
            "generic",
            format!("webhook_secrets = [<shared>]\n{GENERIC}{hmac}"),
            "x-sig",
            format!("sha256={BODY_SHA256_BASE64}"),
            "",
        ),
    ];
    for (provider, settings, header, value, event_id) in cases {
        let verifier = verifier("live", provider, &settings);
        assert_eq!(check(&verifier, &[(header, &value)], BODY, NOW), Ok((true, event_id.into())), "{header}");
        assert_eq!(check(&verifier, &[(header, &value)], b"{}", NOW), Err(Mismatch), "{header}");
        assert_eq!(check(&verifier, &[(header, "")], BODY, NOW), Err(Mismatch), "{header}");
        assert_eq!(check(&verifier, &[], BODY, NOW), Err(Missing), "{header}");
    }
}

#[test]
fn the_replay_window_holds_in_both_directions() {
    let stripe = verifier("live", "stripe", "api_key = <sk_live_a>\nwebhook_secrets = [<whsec_a>]");
    let header = format!("t={NOW},v1={TIMED_SHA256}");
    for (skew, passes) in [(300, true), (-300, true), (301, false), (-301, false)] {
        let outcome = check(&stripe, &[("stripe-signature", &header)], BODY, NOW + skew);
        assert_eq!(outcome.err(), (!passes).then_some(Stale), "{skew}");
    }
}

#[test]
fn a_paystack_signing_secret_shuts_out_the_api_key() {
    let paystack = verifier("live", "paystack", "api_key = <sk_live_a>\nwebhook_secrets = [<whsec_a>]");
    assert_eq!(check(&paystack, &[("x-paystack-signature", BODY_SHA512)], BODY, NOW), Err(Missing));
}

#[test]
fn standard_webhooks_agree_with_the_reference_library() {
    let theirs = standardwebhooks::Webhook::new(STANDARD_SECRET).unwrap().sign("msg_1", NOW, BODY).unwrap();
    let time = NOW.to_string();
    assert_eq!(StandardKey::new(&STANDARD_SECRET.into()).unwrap().sign("msg_1", &time, BODY), theirs);

    let settings = format!("webhook_secrets = [<{STANDARD_SECRET}>]\n{GENERIC}{{ scheme = 'standard-webhooks' }} }}");
    let generic = verifier("live", "generic", &settings);
    let signature = format!("v1a,AAAA {theirs}");
    let headers = |id| [("webhook-id", id), ("webhook-timestamp", &*time), ("webhook-signature", &*signature)];
    assert_eq!(check(&generic, &headers("msg_1"), BODY, NOW), Ok((true, "msg_1".into())));
    assert_eq!(check(&generic, &headers("msg_2"), BODY, NOW), Err(Mismatch));
    assert_eq!(check(&generic, &headers("msg_1"), BODY, NOW + 301), Err(Stale));
}

#[test]
fn proof_that_does_not_cover_the_body_says_so() {
    let velvpay = "api_key = <SK_LIVE_a>\napi_user = 'PK_LIVE_b'\nencryption_key = <EK_c>";
    let with_token = format!("{velvpay}\nwebhook_secrets = [<token>]");
    let cases = [
        ("flutterwave", "api_key = <k>\nwebhook_secrets = [<hash>]", vec![("verif-hash", "hash")]),
        ("velvpay", &with_token, vec![("authorization", "Bearer token")]),
        ("velvpay", velvpay, vec![("reference-id", "ref-1"), ("api-key", VELVPAY)]),
    ];
    for (provider, settings, mut headers) in cases {
        let verifier = verifier("live", provider, settings);
        assert_eq!(check(&verifier, &headers, BODY, NOW), Ok((false, String::new())), "{headers:?}");
        headers[0].1 = "other";
        assert_eq!(check(&verifier, &headers, BODY, NOW), Err(Mismatch), "{headers:?}");
    }
}

#[test]
fn unsigned_callbacks_pass_only_as_hints_and_a_wrong_signature_still_fails() {
    let monnify = verifier("test", "monnify", "api_key = <k>\napi_user = 'u'\nunsigned_callbacks = true");
    assert_eq!(check(&monnify, &[], BODY, NOW), Ok((false, String::new())));
    assert_eq!(check(&monnify, &[("monnify-signature", "00")], BODY, NOW), Err(Mismatch));
}
