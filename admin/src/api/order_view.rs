//! An order as the API shows it: its attempts, payments and fulfilments.

use std::collections::HashMap;

use axum::Json;
use paidonce_shared::{
    config::Scope,
    money::{Currency, Money},
    names::fulfilment_key,
    records::{
        deliveries::DeliveryState,
        exceptions::ExceptionKind,
        orders::{Item, OrderState},
    },
    sql,
};
use paidonce_worker::rules::{AttemptState, Disposition};
use serde::{Deserialize, Serialize};
use sqlx::types::Json as Stored;
use utoipa::ToSchema;

use super::input::Name;
use crate::{
    app::{App, State},
    auth::Caller,
    problem::Problem,
};

#[derive(Serialize, ToSchema)]
pub struct OrderView {
    pub id: String,
    pub state: ShownState,
    pub amount: i64,
    pub currency: Currency,
    /// What went to sales.
    pub credited: i64,
    /// Completed refunds of the credited payment.
    pub refunded: i64,
    pub attempts: Vec<AttemptSummary>,
    pub payments: Vec<PaymentView>,
    pub fulfilments: Vec<FulfilmentView>,
}

paidonce_shared::words! {
    pub enum ShownState { Open, Paid, Refunded, Cancelled }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AttemptSummary {
    pub reference: String,
    pub state: AttemptState,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PaymentView {
    /// Names the payment in a refund.
    pub id: String,
    pub provider_id: String,
    pub account: String,
    pub reference: Option<String>,
    pub amount: i64,
    pub currency: Currency,
    pub fee: Option<i64>,
    pub disposition: Disposition,
    pub held_for: Option<ExceptionKind>,
    pub credited: i64,
    pub refunded: i64,
    pub charged_back: i64,
}

#[derive(Serialize, ToSchema)]
pub struct FulfilmentView {
    pub item: String,
    pub key: String,
    pub state: DeliveryState,
}

#[derive(sqlx::FromRow)]
struct Row {
    state: OrderState,
    #[sqlx(flatten)]
    price: Money,
    items: Stored<Vec<Item>>,
    attempts: Stored<Vec<AttemptSummary>>,
    payments: Stored<Vec<PaymentView>>,
    fulfilments: Stored<HashMap<String, DeliveryState>>,
}

impl OrderView {
    pub fn new(id: String, Money { amount, currency }: Money) -> Self {
        let (attempts, payments, fulfilments) = Default::default();
        Self {
            id,
            state: ShownState::Open,
            amount,
            currency,
            credited: 0,
            refunded: 0,
            attempts,
            payments,
            fulfilments,
        }
    }

    pub async fn read(app: &App, caller: &Caller, name: &str) -> Result<Self, Problem> {
        let row: Row = app.find(sql!("order_view"), caller, name).await?.ok_or_else(|| Problem::not_found("order"))?;
        let (state, until_claimed) = match row.state {
            OrderState::Open => (ShownState::Open, None),
            OrderState::Cancelled => (ShownState::Cancelled, None),
            OrderState::Paid | OrderState::Refunding => (ShownState::Paid, Some(DeliveryState::Pending)),
            OrderState::Refunded => (ShownState::Refunded, Some(DeliveryState::Cancelled)),
        };
        let fulfilments = row.items.0.into_iter().filter_map(|item| {
            let state = row.fulfilments.get(&item.key).copied().or(until_claimed)?;
            Some(FulfilmentView { key: fulfilment_key(&caller.merchant, name, &item.key), item: item.key, state })
        });
        let paid_by = row.payments.iter().find(|payment| payment.disposition == Disposition::Credited);
        Ok(Self {
            state,
            credited: paid_by.map_or(0, |payment| payment.credited),
            refunded: paid_by.map_or(0, |payment| payment.refunded),
            fulfilments: fulfilments.collect(),
            attempts: row.attempts.0,
            payments: row.payments.0,
            ..Self::new(name.into(), row.price)
        })
    }
}

/// Read an order
#[utoipa::path(get, path = "/v1/orders/{order}", tag = "Orders", params(("order" = String, Path)),
    responses((status = 200, body = OrderView)))]
pub async fn get_order(app: State, caller: Caller, Name(name): Name) -> Result<Json<OrderView>, Problem> {
    caller.needs(Scope::Read)?;
    Ok(Json(OrderView::read(&app, &caller, &name).await?))
}
