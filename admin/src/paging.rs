//! Lists are read a page at a time, from a cursor, so a page costs the same however long the list is.

use serde::{Deserialize, Serialize};

use crate::problem::Problem;

const DEFAULT_LIMIT: i64 = 50;
const MAX_LIMIT: i64 = 1000;

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// From 1 to 1000; 50 by default.
    limit: Option<i64>,
    /// The last page's `next`.
    #[param(value_type = Option<String>)]
    after: Option<i64>,
}

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub struct List<T> {
    pub data: Vec<T>,
    pub next: Option<String>,
}

impl<T> List<T> {
    pub fn whole(data: Vec<T>) -> Self {
        Self { data, next: None }
    }

    pub fn map<U>(self, change: impl FnMut(T) -> U) -> List<U> {
        List { data: self.data.into_iter().map(change).collect(), next: self.next }
    }
}

impl Paging {
    pub fn after(&self) -> i64 {
        self.after.unwrap_or(0)
    }

    /// One more than a page, to learn whether another follows.
    pub fn rows_to_read(&self) -> Result<i64, Problem> {
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT);
        (1..=MAX_LIMIT)
            .contains(&limit)
            .ok_or_else(|| Problem::invalid("limit", format_args!("must be from 1 to {MAX_LIMIT}")))?;
        Ok(limit + 1)
    }

    pub fn page<T>(&self, mut data: Vec<T>, id: impl Fn(&T) -> i64) -> List<T> {
        let is_cut = data.len() as i64 > self.limit.unwrap_or(DEFAULT_LIMIT) && data.pop().is_some();
        List { next: data.last().filter(|_| is_cut).map(|last| id(last).to_string()), data }
    }
}
