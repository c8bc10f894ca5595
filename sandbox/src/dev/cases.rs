//! Makes a few things go wrong, in the ways that they really do, so that the console has work in it.

use anyhow::Result;
use serde_json::json;

use super::walkthrough::{PRICE, new_order_name};
use crate::providers::Pay;
use crate::shop::parcel_order;
use crate::stage::Merchant;

pub async fn leave_for_the_console(merchant: &Merchant) -> Result<()> {
    let (short, paystack) = (new_order_name(), merchant.account("paystack"));
    merchant.shop.open(&short, &parcel_order(PRICE, "NGN", "warehouse"), "paystack").await?;
    paystack.deliver(&paystack.pay(Pay::new(&short, PRICE - 100, "NGN"))).await?;

    let mistyped = new_order_name().replace("order", "odrer");
    paystack.deliver(&paystack.pay(Pay::new(mistyped, PRICE, "NGN"))).await?;

    let charge =
        json!({"id": 1, "status": "success", "reference": new_order_name(), "amount": 12.5, "currency": "NGN"});
    paystack.send(&paystack.callback(json!({"event": "charge.success", "data": charge}).to_string())).await?;
    Ok(())
}
