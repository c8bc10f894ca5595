//! Answers "what happened to this?" from any name that a customer, a shop or a provider might quote.

mod dossier;
mod timeline;
mod verdict;

use http::StatusCode;
use paidonce_shared::{config::Scope, money::Money, records::orders::OrderState};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use self::dossier::Dossier;
pub use self::{
    timeline::Moment,
    verdict::{Finding, Standing},
};
use super::{READ_DEADLINE, clock::Clock};
use crate::{app::App, auth::Caller, problem::Problem};

/// Above the longest email address.
const LONGEST_QUERY: usize = 320;

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub struct Explanation {
    pub query: String,
    /// What matters most. Its fields are here at the top.
    #[serde(flatten)]
    pub main: Finding,
    /// The rest, most urgent first.
    pub also: Vec<Finding>,
    /// Newest first; at most 20 of one customer's.
    pub orders: Vec<OrderSummary>,
    /// Oldest first, with the merchant's offset from UTC.
    pub timeline: Vec<Moment>,
    pub time_zone: String,
}

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub struct OrderSummary {
    pub id: String,
    pub state: OrderState,
    #[serde(flatten)]
    pub price: Money,
    /// Only with the scope `triage`.
    pub customer_email: Option<String>,
}

/// Names are pasted from messages, so space around one is dropped.
pub(super) fn tidy_query(query: &str) -> Result<&str, Problem> {
    let query = query.trim();
    let fits = (1..=LONGEST_QUERY).contains(&query.len()) && !query.contains(char::is_control);
    fits.then_some(query)
        .ok_or_else(|| Problem::invalid("query", format_args!("must be 1 to {LONGEST_QUERY} bytes of text")))
}

/// `None` if nothing goes by the name.
pub async fn find(app: &App, caller: &Caller, query: &str) -> Result<Option<Explanation>, Problem> {
    caller.needs(Scope::Read)?;
    let (query, clock) = (tidy_query(query)?, Clock::of(app, caller));
    let dossier = timeout(READ_DEADLINE, Dossier::gather(app, caller, query)).await.map_err(anyhow::Error::from)??;
    let mut findings = verdict::findings(&dossier, &clock, query).into_iter();
    let orders = dossier.orders.iter().map(|order| OrderSummary {
        id: order.name.clone(),
        state: order.state,
        price: order.price,
        customer_email: order.customer_email.clone().filter(|_| caller.has(Scope::Triage)),
    });
    Ok(findings.next().map(|main| Explanation {
        query: query.into(),
        main,
        also: findings.collect(),
        orders: orders.collect(),
        timeline: timeline::timeline(&dossier, &clock),
        time_zone: clock.zone_name().into(),
    }))
}

/// For a reference that a provider chose, which may be missing or unfit to search by.
pub async fn find_if_named(app: &App, caller: &Caller, name: Option<&str>) -> Result<Option<Explanation>, Problem> {
    match name.filter(|name| tidy_query(name).is_ok()) {
        Some(name) => find(app, caller, name).await,
        None => Ok(None),
    }
}

pub async fn explain(app: &App, caller: &Caller, query: &str) -> Result<Explanation, Problem> {
    find(app, caller, query).await?.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, nothing_found(caller)))
}

pub fn nothing_found(caller: &Caller) -> String {
    format!(
        "No order, attempt, payment, refund or payout goes by this name{}. If the provider's dashboard shows a payment, \
         `paidonce reconcile` fetches it. If it shows none, the money has not reached the provider, and the payer should \
         ask their bank.",
        if caller.has(Scope::Triage) { "" } else { ", and a search by customer needs the scope triage" }
    )
}
