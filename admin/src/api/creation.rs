//! What a PUT to a caller's name comes to: 201 the first time, 200 for the same body, 409 for another.

use std::collections::HashMap;

use http::StatusCode;
use paidonce_shared::{db::column, names::fingerprint};
use serde::Serialize;
use sqlx::PgConnection;

use crate::problem::Problem;

/// The same for two bodies that mean the same, whatever their spacing and order of keys.
pub fn fingerprint_of(body: &impl Serialize) -> Result<[u8; 16], Problem> {
    let canonical =
        serde_json::to_value(body).map_err(|error| Problem::new(StatusCode::UNPROCESSABLE_ENTITY, error))?;
    Ok(fingerprint(&[canonical.to_string().as_bytes()]))
}

pub struct Put<Body> {
    pub merchant: String,
    pub name: String,
    pub request: [u8; 16],
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Created(i64),
    Repeated(i64),
    Changed,
    /// Something that it refers to does not exist.
    Orphaned,
}

/// The first PUT to each name, in one order everywhere, so that two pods cannot deadlock.
pub fn distinct<Body>(puts: &[Put<Body>]) -> Vec<&Put<Body>> {
    let mut distinct: Vec<&Put<Body>> = puts.iter().collect();
    distinct.sort_by(|a, b| (&a.name, &a.merchant).cmp(&(&b.name, &b.merchant)));
    distinct.dedup_by(|a, b| (&a.name, &a.merchant) == (&b.name, &b.merchant));
    distinct
}

/// Each PUT's outcome, given the merchant, name and id of the rows that were inserted for [`distinct`].
/// The others are read by a second statement, because the insert cannot see a row that it waited for.
pub async fn outcomes<Body>(
    tx: &mut PgConnection,
    puts: &[Put<Body>],
    inserted: &[(String, String, i64)],
    read_requests: &'static str,
) -> sqlx::Result<Vec<Outcome>> {
    let mut inserted: HashMap<(&str, &str), i64> =
        inserted.iter().map(|(merchant, name, id)| ((&**merchant, &**name), *id)).collect();
    let created: Vec<Option<i64>> = puts.iter().map(|put| inserted.remove(&(&*put.merchant, &*put.name))).collect();
    let others: Vec<&Put<Body>> =
        puts.iter().zip(&created).filter(|(_, id)| id.is_none()).map(|(put, _)| put).collect();
    let mut saved: Vec<(String, String, i64, Vec<u8>)> = Vec::new();
    if !others.is_empty() {
        let query = sqlx::query_as(read_requests).bind(column(&others, |put| &put.merchant));
        saved = query.bind(column(&others, |put| &put.name)).fetch_all(tx).await?;
    }
    let saved: HashMap<_, _> =
        saved.iter().map(|(merchant, name, id, request)| ((merchant, name), (*id, request))).collect();
    let outcome = |(put, created): (&Put<Body>, Option<i64>)| match (created, saved.get(&(&put.merchant, &put.name))) {
        (Some(id), _) => Outcome::Created(id),
        (None, Some((id, request))) if **request == put.request => Outcome::Repeated(*id),
        (None, Some(_)) => Outcome::Changed,
        (None, None) => Outcome::Orphaned,
    };
    Ok(puts.iter().zip(created).map(outcome).collect())
}
