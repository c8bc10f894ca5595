//! Mutates real callbacks and feeds them to the parsers that we wrote. `FUZZ_ROUNDS` makes a run longer.

use fastrand::Rng;
use paidonce_sandbox::providers::{Account, Callback, Mode, Pay, Provider, Signing};
use paidonce_shared::config::Config;
use paidonce_shared::money::{Currency, MAX_AMOUNT, Money, Unit};
use paidonce_shared::signature::Verifier;
use paidonce_worker::observation::Observation;
use paidonce_worker::providers::connect;

const ODD: &[&str] = &[
    "null",
    "\"\"",
    "0",
    "-1",
    "1e400",
    "0.001",
    "18446744073709551616",
    "[]",
    "{}",
    "true",
    "\"\\u0000\"",
    "\"\\ud800\"",
    "\"9999-99-99\"",
    "99999999999999999",
    "\"é\"",
    ",",
    "\"",
    "t=",
    "v1=",
    ":",
    " ",
    "-9223372036854775808",
    "\"1e-30\"",
];

pub fn rounds() -> usize {
    std::env::var("FUZZ_ROUNDS").map_or(300, |rounds| rounds.parse().unwrap())
}

/// Half the time it replaces a whole value, so that the JSON stays valid and reaches the code behind the parser.
pub fn mutated(rng: &mut Rng, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..rng.usize(1..4) {
        let (at, odd) = (rng.usize(..=bytes.len()), ODD[rng.usize(..ODD.len())].bytes());
        let next = |from: usize, marks: &[u8]| (from..bytes.len()).find(|at| marks.contains(&bytes[*at]));
        let value = next(at, b":=").and_then(|mark| Some(mark + 1..next(mark, b",}")?));
        match (rng.u8(..6), value) {
            (0..3, Some(value)) => _ = bytes.splice(value, odd),
            (3, _) => bytes.truncate(at),
            (4, _) => bytes.insert(at, rng.u8(..)),
            _ => _ = bytes.splice(at..at, odd),
        }
    }
    bytes
}

fn callbacks_of(account: &Account) -> Vec<Callback> {
    let paid = account.pay(Pay::new("o-1", 102_409, "NGN"));
    let mut events = vec![account.decline(Pay::new("o-2", 5000, "NGN"))];
    if let Ok(refund) = account.refund_in_dashboard(paid.id, 10_000) {
        events.extend(account.complete_refund(refund.id));
    }
    events.extend(account.open_dispute(paid.id, 20_000));
    events.extend(account.settle("NGN"));
    events.into_iter().chain([paid]).flat_map(|event| event.callbacks).collect()
}

fn config_of(account: &Account) -> (Config, tempfile::TempDir) {
    let (folder, mut text) = (tempfile::tempdir().unwrap(), account.toml());
    for (variable, secret) in account.env() {
        let file = folder.path().join(&variable);
        std::fs::write(&file, secret).unwrap();
        text = text.replace(&format!("env = {variable:?}"), &format!("file = {file:?}"));
    }
    (Config::parse(&format!("[merchants.m]\nmode = 'live'\n[merchants.m.accounts.a]\n{text}")).unwrap(), folder)
}

fn assert_sane(observation: &Observation) {
    let (name, money) = match observation {
        Observation::Payment(paid) => (&*paid.provider_id, Some(paid.received)),
        Observation::Unpaid { reference, .. } => (&**reference, None),
        Observation::Return(back) => (&*back.provider_id, Some(back.money)),
        Observation::Transfer(transfer) => (&*transfer.reference, None),
        Observation::Question(question) => (question.about(), None),
    };
    assert!((1..=255).contains(&name.len()) && !name.contains('\0'), "{observation:?}");
    assert!(money.is_none_or(|money| (1..=MAX_AMOUNT).contains(&money.amount)), "{observation:?}");
}

#[tokio::test]
async fn no_mutation_passes_as_signed_panics_an_adapter_or_yields_nonsense() {
    let mut rng = Rng::with_seed(20_270_105);
    let schemes = [Provider::Paystack, Provider::Generic].map(|provider| (provider, Signing::Alternative));
    for (provider, signing) in Provider::ALL.map(|provider| (provider, Signing::Usual)).into_iter().chain(schemes) {
        let simulated = Account::start_with(provider, Mode::Live, signing, 0).await.unwrap();
        let (config, _secrets) = config_of(&simulated);
        let account = config.accounts().next().unwrap();
        let (verifier, adapter) = (Verifier::new(&account).unwrap(), connect(&account, &config.timing).unwrap());
        for callback in callbacks_of(&simulated) {
            let (headers, now) = (callback.headers(), time::OffsetDateTime::now_utc().unix_timestamp());
            let genuine: http::HeaderMap =
                headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            assert!(verifier.verify(&genuine, &callback.body, now).is_ok(), "{provider}");
            for _ in 0..rounds() {
                let (body, mut offered) = (mutated(&mut rng, &callback.body), genuine.clone());
                let (name, value) = &headers[rng.usize(..headers.len())];
                if let Ok(value) = http::HeaderValue::from_bytes(&mutated(&mut rng, value.as_bytes())) {
                    offered.insert(*name, value);
                }
                let is_signed = verifier.verify(&offered, &body, now).is_ok_and(|authentic| authentic.body_is_signed);
                assert!(!is_signed || body == callback.body, "{provider}: {offered:?}");
                adapter.read_callback(&body).iter().flat_map(|report| &report.observations).for_each(assert_sane);
            }
        }
    }
}

#[test]
fn an_amount_that_is_read_is_written_back_as_the_same_money() {
    let mut rng = Rng::with_seed(7);
    for _ in 0..rounds() * 30 {
        let text: String =
            (0..rng.usize(..34)).map(|_| char::from(rng.choice(*b"0001234567899..-+eE").unwrap())).collect();
        let unit = [Unit::Major, Unit::Minor { exponent: rng.u32(..4) }][rng.usize(..2)];
        if let Ok(money) = Money::parse(&text, unit, Currency::NGN) {
            assert_eq!(Money::parse(&money.written_in(unit).unwrap(), unit, Currency::NGN), Ok(money), "{text}");
        }
    }
}
