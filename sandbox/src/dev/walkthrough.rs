//! One order from checkout to parcel, with the provider repeating itself. Every figure shown is read back from
//! the running system, and the walk-through fails if one is not what Paidonce promises.

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use reqwest::StatusCode;
use serde_json::Value;

use crate::providers::Pay;
use crate::shop::{Call, Shop, parcel_order};
use crate::stage::{Merchant, Stage};
use crate::{secrets, wait};

/// NGN 25,000, in kobo.
pub const PRICE: i64 = 2_500_000;
const IN_A_ROW: usize = 10;
const AT_ONCE: usize = 20;

/// A name that no earlier run on the same data has used.
pub fn new_order_name() -> String {
    format!("order-{}", &secrets::random()[..6])
}

pub async fn run(stage: &Stage, merchant: &Merchant) -> Result<()> {
    let (shop, paystack, order) = (&merchant.shop, merchant.account("paystack"), new_order_name());
    let parcels =
        || merchant.warehouse.parcels().into_iter().filter(|parcel| parcel.order() == order).collect::<Vec<Call>>();

    println!("\n1. The shop saves {order}: one parcel, {}.", naira(PRICE));
    shop.open(&order, &parcel_order(PRICE, "NGN", "warehouse"), "paystack").await?;

    println!(
        "2. The customer pays. A simulated Paystack sends the callback {IN_A_ROW} times in a row, then {AT_ONCE} at once."
    );
    let paid = paystack.pay(Pay::new(&order, PRICE, "NGN"));
    let callback = paid.callbacks.first().context("Paystack announces a payment")?;
    let mut answers = Vec::new();
    for _ in 0..IN_A_ROW {
        answers.push(paystack.send(callback).await?);
    }
    answers.extend(try_join_all((0..AT_ONCE).map(|_| paystack.send(callback))).await?);
    ensure!(answers.iter().all(|answer| *answer == StatusCode::OK), "the callbacks were answered {answers:?}");
    println!("     answers     {} x 200 OK", answers.len());

    let paid = order_once(shop, &order, "the parcel", |order| order["fulfilments"][0]["state"] == "done").await?;
    show_credits_and_parcels(&paid, &parcels())?;

    println!("3. The customer pays a second time by mistake: a genuine payment, for an order that is already paid.");
    paystack.deliver(&paystack.pay(Pay::new(&order, PRICE, "NGN"))).await?;
    let twice = order_once(shop, &order, "the second payment", |order| !order["payments"][1].is_null()).await?;
    let exceptions = shop.open_exceptions().await?;
    let exception = exceptions.iter().find(|exception| exception["reference"] == *order);
    let exception = exception.context("the second payment raised no exception")?;
    let (kind, held) =
        (exception["kind"].as_str().unwrap_or_default(), exception["amount"].as_i64().unwrap_or_default());
    println!("     exception   {kind}: {} held in suspense until someone decides", naira(held));
    ensure!((kind, held) == ("second_payment", PRICE), "that is not the exception that was expected");
    show_credits_and_parcels(&twice, &parcels())?;

    let audit = stage.run(&["audit"]).await?;
    ensure!(audit.status == Some(0), "paidonce audit found a fault:\n{}", audit.text());
    println!("4. paidonce audit checks every promise against the stored records: all hold.");
    Ok(())
}

/// The order, as soon as `holds` is true of it.
async fn order_once(shop: &Shop, order: &str, what: &str, holds: fn(&Value) -> bool) -> Result<Value> {
    wait::find(what, async || shop.order(order).await.ok().filter(holds)).await
}

fn show_credits_and_parcels(order: &Value, parcels: &[Call]) -> Result<()> {
    let payments = order["payments"].as_array().context("the order lists no payments")?;
    let credits = payments.iter().filter(|payment| payment["disposition"] == "credited").count();
    let credited = order["credited"].as_i64().context("the order shows no credit")?;
    println!("     credits     {credits}, of {}", naira(credited));
    println!(
        "     parcels     {}, signed, with key {}",
        parcels.len(),
        parcels.first().map_or("none", |parcel| &parcel.key)
    );
    ensure!((credits, credited, parcels.len()) == (1, PRICE, 1), "one credit and one parcel were expected");
    Ok(())
}

fn naira(kobo: i64) -> String {
    let mut whole = (kobo / 100).to_string();
    for position in (1..whole.len()).rev().skip(2).step_by(3) {
        whole.insert(position, ',');
    }
    format!("NGN {whole}.{:02}", kobo % 100)
}

#[cfg(test)]
mod tests {
    #[test]
    fn kobo_are_shown_as_grouped_naira() {
        for (kobo, shown) in
            [(5, "NGN 0.05"), (99_900, "NGN 999.00"), (2_500_000, "NGN 25,000.00"), (123_456_789, "NGN 1,234,567.89")]
        {
            assert_eq!(super::naira(kobo), shown);
        }
    }
}
