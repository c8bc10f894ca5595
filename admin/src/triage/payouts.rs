//! Lists payouts, newest first.

use paidonce_shared::{config::Scope, sql};
use paidonce_worker::rules::Stage;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::read;
use crate::{
    app::App,
    auth::Caller,
    outgoing::{OutgoingState, PayoutView},
    paging::{List, Paging},
    problem::Problem,
};

#[derive(Clone, Copy, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PayoutFilter {
    #[param(inline)]
    pub state: Option<OutgoingState>,
}

#[derive(sqlx::FromRow)]
struct Listed {
    id: i64,
    #[sqlx(flatten)]
    payout: PayoutView,
}

pub async fn list(
    app: &App,
    caller: &Caller,
    filter: PayoutFilter,
    paging: &Paging,
) -> Result<List<PayoutView>, Problem> {
    caller.needs_any(&[Scope::Read, Scope::Payouts])?;
    let shown_as =
        |state| Stage::VARIANTS.iter().copied().filter(|stage| OutgoingState::from(*stage) == state).collect();
    let stages: Option<Vec<Stage>> = filter.state.map(shown_as);
    let query = sqlx::query_as::<_, Listed>(sql!("triage/list_payouts")).bind(&caller.merchant).bind(paging.after());
    let listed = read(app, query.bind(paging.rows_to_read()?).bind(stages)).await?;
    Ok(paging.page(listed, |listed| listed.id).map(|listed| listed.payout))
}
