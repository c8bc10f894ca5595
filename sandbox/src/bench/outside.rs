//! Calls to a provider: the sweep, lookups, payouts and refunds. The simulated Paystack shares the machine.

use std::process::Stdio;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::load::Request;
use super::traffic::{self, CURRENCY, Item, MERCHANT, PRICE};
use super::{Bench, Figures, Rig, Tally, usage};
use crate::providers::{Account, Call, Pay, Provider};
use crate::stage::Role;

const PAYSTACK: &str = "paystack";

/// In place of the provider's own limit, which would be all that was measured.
const REQUESTS_PER_SECOND: u32 = 1_000_000;

/// Of each payout, and of each refund, which is then a partial one.
const AMOUNT: i64 = PRICE / 5;

/// Orders that were paid at the provider, with no callback.
async fn paid_in_silence<'a>(bench: &'a Bench<'a>, count: usize) -> Result<(Rig<'a>, Account)> {
    let limit = format!("merchants.{MERCHANT}.accounts.{PAYSTACK}.requests_per_second");
    let plan = bench.plan().merchant(MERCHANT, &[Provider::Paystack]).set(&limit, REQUESTS_PER_SECOND);
    let rig = Rig::start(bench, plan).await?;
    rig.seed(0..count, PAYSTACK, Item::Entitlement).await?;
    let paystack = rig.merchant(MERCHANT).account(PAYSTACK).clone();
    paystack.add_history((0..count).map(|number| Pay::new(traffic::name(number), PRICE, CURRENCY)));
    Ok((rig, paystack))
}

pub async fn sweep(bench: &Bench<'_>) -> Result<Figures> {
    const NAME: &str = "payments found by reconcile, to entitlement";
    let (count, mut figures) = (bench.payments(), Figures::default());
    let (rig, _) = paid_in_silence(bench, count).await?;
    let sweeping = async {
        let began = Instant::now();
        let ran = usage::run(rig.command(&["reconcile", "--account", PAYSTACK]), Stdio::piped()).await?;
        rig.idle().await?;
        Ok((began.elapsed(), ran.peak_memory))
    };
    let (took, peak) = rig.phase(NAME, sweeping).await?;
    figures.rate(NAME, count, took);
    figures.memory("peak memory of the command", peak);
    rig.add_peak_memory(&mut figures).await;
    rig.finish(Tally::sold(count)).await?;
    Ok(figures)
}

pub async fn outgoing(bench: &Bench<'_>) -> Result<Figures> {
    const LOOKUPS: &str = "lookups, to entitlement";
    let (count, mut figures) = (bench.share(20), Figures::default());
    let (rig, paystack) = paid_in_silence(bench, count).await?;
    let looking_up = async {
        sqlx::query(include_str!("../../sql/bench/make_lookups_due.sql")).execute(&rig.database).await?;
        // The wait for the relay's next round is no part of the rate.
        rig.until(async || Ok(paystack.calls(Call::Lookup) > 0)).await?;
        let began = Instant::now();
        rig.idle().await?;
        Ok(began.elapsed())
    };
    figures.rate(LOOKUPS, count, rig.phase(LOOKUPS, looking_up).await?);

    let recipient = json!({"bank_code": "058", "account_number": "0123456789", "name": "Ngozi Eze"});
    let payout = json!({"account": PAYSTACK, "amount": AMOUNT, "currency": CURRENCY, "recipient": recipient});
    send_money(&rig, "payouts", vec![payout; count], &mut figures).await?;
    let payments: Vec<String> =
        sqlx::query_scalar("SELECT provider || ':' || provider_id FROM payments").fetch_all(&rig.database).await?;
    let refunds = payments.iter().map(|payment| json!({"payment": payment, "amount": AMOUNT})).collect();
    send_money(&rig, "refunds", refunds, &mut figures).await?;
    rig.add_peak_memory(&mut figures).await;

    let at_provider = paystack.read(|book| [book.transfers.len(), book.refunds.len()]);
    ensure!(at_provider == [count; 2], "the provider has {at_provider:?} transfers and refunds, of {count} each");
    let accepted = "SELECT ARRAY[(SELECT count(*) FROM payouts WHERE state = 'accepted'),
        (SELECT count(*) FROM returns WHERE state = 'accepted')]";
    let accepted: Vec<i64> = sqlx::query_scalar(accepted).fetch_one(&rig.database).await?;
    ensure!(accepted == [count as i64; 2], "{accepted:?} payouts and refunds are accepted, of {count} each");
    rig.finish(Tally::sold(count)).await?;
    Ok(figures)
}

async fn send_money(rig: &Rig<'_>, kind: &str, bodies: Vec<Value>, figures: &mut Figures) -> Result<()> {
    let (name, shop) = (format!("{kind}, from PUT to accepted by the provider"), &rig.merchant(MERCHANT).shop);
    let put = |(number, body): (usize, &Value)| {
        Request::api(shop, "PUT", &format!("/{kind}/{}", traffic::name(number)), &body.to_string())
    };
    let flow = rig.flow(&name, Role::Admin, &bodies.iter().enumerate().map(put).collect::<Vec<_>>()).await?;
    figures.rate(format!("PUT {kind}"), bodies.len(), flow.answers.took);
    figures.rate(name, bodies.len(), flow.took);
    Ok(())
}
