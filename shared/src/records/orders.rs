//! An order's state and items, as every role reads them.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::words;

words! {
    pub enum OrderState {
        Open,
        Paid,
        /// Paid, but a refund or dispute of all of it is under way, so undelivered items wait.
        Refunding,
        Refunded,
        Cancelled,
    }
}

words! {
    pub enum ItemKind {
        /// Delivered to a destination by a signed POST.
        Parcel,
        /// Granted in the database, and also delivered if it has a destination.
        Entitlement,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Item {
    /// Unique within the order.
    pub key: String,
    pub kind: ItemKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<String>,
    /// Any JSON, handed on exactly as written.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Value>)]
    pub data: Option<Box<RawValue>>,
}
