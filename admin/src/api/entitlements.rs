//! What a customer has been granted.

use axum::Json;
use paidonce_shared::{config::Scope, db::transact, names::fulfilment_key, records::orders::Item, sql};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use time::OffsetDateTime;

use super::input::Query;
use crate::{
    app::State,
    auth::Caller,
    checks::check_text,
    paging::{List, Paging},
    problem::Problem,
};

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Whose {
    /// The id or the email that the orders were saved with.
    customer: String,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Entitlement {
    key: String,
    order: String,
    item: String,
    #[schema(value_type = Option<Value>)]
    data: Option<Box<RawValue>>,
    #[serde(with = "time::serde::rfc3339::option")]
    granted_at: Option<OffsetDateTime>,
}

#[derive(sqlx::FromRow)]
struct Order {
    id: i64,
    name: String,
    #[sqlx(json)]
    items: Vec<Item>,
    granted: Vec<String>,
    granted_at: Option<OffsetDateTime>,
}

/// List a customer's entitlements
///
/// Those of fully refunded orders are left out. `limit` counts orders.
#[utoipa::path(get, path = "/v1/entitlements", tag = "Orders", params(Whose, Paging),
    responses((status = 200, body = List<Entitlement>)))]
pub async fn list_entitlements(
    app: State,
    caller: Caller,
    Query(whose): Query<Whose>,
    Query(paging): Query<Paging>,
) -> Result<Json<List<Entitlement>>, Problem> {
    caller.needs(Scope::Read)?;
    check_text("customer", &whose.customer)?;
    let rows = paging.rows_to_read()?;
    let orders: Vec<Order> = transact(|| async {
        let mut tx = app.db().begin().await?;
        let query = sqlx::query_as(sql!("entitlements")).bind(&caller.merchant).bind(&whose.customer);
        Ok(query.bind(paging.after()).bind(rows).fetch_all(&mut *tx).await?)
    })
    .await?;
    let List { data: orders, next } = paging.page(orders, |order| order.id);
    let mut data = Vec::new();
    for Order { name, items, granted, granted_at, .. } in orders {
        data.extend(items.into_iter().filter(|item| granted.contains(&item.key)).map(|item| Entitlement {
            key: fulfilment_key(&caller.merchant, &name, &item.key),
            order: name.clone(),
            item: item.key,
            data: item.data,
            granted_at,
        }));
    }
    Ok(Json(List { data, next }))
}
