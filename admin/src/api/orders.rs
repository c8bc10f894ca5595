//! Saves and cancels orders.

use std::collections::HashSet;

use axum::Json;
use http::StatusCode;
use paidonce_shared::{
    batcher::Writer,
    config::{Merchant, Scope},
    db::{Database, column, transact},
    money::{Currency, Money},
    queue::weight_of,
    records::{
        Subject, SubjectKind,
        history::{self, Line},
        orders::{Item, ItemKind, OrderState},
    },
    sql,
};
use serde::{Deserialize, Serialize};

use super::{
    Writing,
    creation::{self, Outcome, Put},
    input::{Body, Name},
    order_view::OrderView,
};
use crate::{
    app::State,
    auth::Caller,
    checks::{amount_schema, check_amount, check_text},
    problem::Problem,
};

/// Far above a real basket. Each item is a row and perhaps a delivery.
const MAX_ITEMS: usize = 1000;

#[derive(Deserialize, Serialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewOrder {
    #[schema(schema_with = amount_schema)]
    amount: i64,
    currency: Currency,
    items: Vec<Item>,
    customer: Option<Customer>,
}

#[derive(Default, Deserialize, Serialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct Customer {
    /// Text or a whole number.
    #[serde(default, deserialize_with = "text_or_number")]
    id: Option<String>,
    email: Option<String>,
}

fn text_or_number<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected text or a whole number")]
    enum Id {
        Text(String),
        Number(u64),
    }
    Ok(Option::deserialize(deserializer)?.map(|id| match id {
        Id::Text(text) => text,
        Id::Number(number) => number.to_string(),
    }))
}

impl NewOrder {
    fn check(&self, merchant: &Merchant) -> Result<(), Problem> {
        check_amount(self.amount)?;
        (1..=MAX_ITEMS)
            .contains(&self.items.len())
            .ok_or_else(|| Problem::invalid("items", format_args!("must hold 1 to {MAX_ITEMS} items")))?;
        let mut keys = HashSet::new();
        for (index, item) in self.items.iter().enumerate() {
            let field = |name| std::fmt::from_fn(move |f| write!(f, "items[{index}].{name}"));
            check_text(field("key"), &item.key)?;
            keys.insert(&item.key).ok_or_else(|| Problem::invalid(field("key"), "is the key of an earlier item"))?;
            match (&item.destination, item.kind) {
                (None, ItemKind::Parcel) => return Err(Problem::invalid(field("destination"), "a parcel needs one")),
                (Some(name), _) if !merchant.destinations.contains_key(name) => {
                    return Err(Problem::not_one_of(field("destination"), merchant.destinations.keys()));
                }
                (None, ItemKind::Entitlement) | (Some(_), _) => {}
            }
        }
        let customer = self
            .customer
            .iter()
            .flat_map(|customer| [("customer.id", &customer.id), ("customer.email", &customer.email)]);
        customer
            .filter_map(|(field, text)| Some((field, text.as_ref()?)))
            .try_for_each(|(field, text)| check_text(field, text))
    }
}

pub struct OrderRow {
    price: Money,
    items: String,
    customer: Customer,
}

pub struct OrderWriter {
    pub db: Database,
}

impl Writer for OrderWriter {
    type Item = Put<OrderRow>;
    type Answer = Outcome;

    fn weight(put: &Put<OrderRow>) -> i32 {
        weight_of(put.body.items.len())
    }

    async fn write(&self, puts: &[Put<OrderRow>]) -> anyhow::Result<Vec<Outcome>> {
        let new = creation::distinct(puts);
        let mut tx = self.db.begin().await?;
        let inserted = sqlx::query_as(sql!("insert_orders"))
            .bind(column(&new, |put| &put.merchant))
            .bind(column(&new, |put| &put.name))
            .bind(column(&new, |put| put.body.price.amount))
            .bind(column(&new, |put| put.body.price.currency))
            .bind(column(&new, |put| &put.body.items))
            .bind(column(&new, |put| put.body.customer.id.as_deref()))
            .bind(column(&new, |put| put.body.customer.email.as_deref()))
            .bind(column(&new, |put| &put.request[..]))
            .fetch_all(&mut *tx)
            .await?;
        let outcomes = creation::outcomes(&mut tx, puts, &inserted, sql!("order_requests")).await?;
        tx.commit().await?;
        Ok(outcomes)
    }
}

/// Save an order
#[utoipa::path(put, path = "/v1/orders/{order}", tag = "Orders", params(("order" = String, Path)), request_body = NewOrder,
    responses((status = 201, body = OrderView), (status = 200, body = OrderView)))]
pub async fn put_order(
    app: State,
    writers: Writing,
    caller: Caller,
    Name(name): Name,
    Body(order): Body<NewOrder>,
) -> Result<(StatusCode, Json<OrderView>), Problem> {
    caller.needs(Scope::Orders)?;
    order.check(app.merchant(&caller))?;
    let (request, price) = (creation::fingerprint_of(&order)?, Money::new(order.amount, order.currency));
    let items = serde_json::to_string(&order.items).map_err(anyhow::Error::from)?;
    let body = OrderRow { price, items, customer: order.customer.unwrap_or_default() };
    match writers.orders.submit(Put { merchant: caller.merchant.clone(), name: name.clone(), request, body }).await? {
        Outcome::Created(_) => Ok((StatusCode::CREATED, Json(OrderView::new(name, price)))),
        Outcome::Repeated(_) => Ok((StatusCode::OK, Json(OrderView::read(&app, &caller, &name).await?))),
        Outcome::Changed | Outcome::Orphaned => Err(Problem::changed("order")),
    }
}

/// Cancel an order that is not paid
///
/// A payment that still arrives for it is held.
#[utoipa::path(post, path = "/v1/orders/{order}/cancel", tag = "Orders", params(("order" = String, Path)),
    responses((status = 200, body = OrderView)))]
pub async fn cancel_order(app: State, caller: Caller, Name(name): Name) -> Result<Json<OrderView>, Problem> {
    caller.needs(Scope::Orders)?;
    transact(|| async {
        let mut tx = app.db().begin().await?;
        let order =
            sqlx::query_as(sql!("lock_order")).bind(&caller.merchant).bind(&name).fetch_optional(&mut *tx).await?;
        let (id, state): (i64, OrderState) = order.ok_or_else(|| Problem::not_found("order"))?;
        match state {
            OrderState::Open => {}
            OrderState::Cancelled => return Ok(()),
            OrderState::Paid | OrderState::Refunding | OrderState::Refunded => {
                return Err(Problem::conflict("the order has been paid: refund its payment instead").into());
            }
        }
        sqlx::query(sql!("cancel_order")).bind(id).execute(&mut *tx).await?;
        let line = Line::new(&caller.merchant, Subject::new(SubjectKind::Order, id), "request", "Cancelled the order.");
        history::add(&mut tx, &[line.by(&caller.name)]).await?;
        Ok(tx.commit().await?)
    })
    .await?;
    Ok(Json(OrderView::read(&app, &caller, &name).await?))
}
