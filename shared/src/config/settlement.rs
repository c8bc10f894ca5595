//! How an account's settlements reach us, and how its reports are written.

use std::{collections::BTreeMap, time::Duration};

use anyhow::ensure;
use serde::Deserialize;

use crate::{money::Currency, words};

words! {
    /// What a column of a settlement report holds. Each word is also its header in Paidonce's own format.
    pub enum Column { SettlementId, SettledAt, Reference, ProviderId, Kind, Amount, Fee, Net, Currency }
}

words! {
    /// Whether 03/04/2027 is in April or in March.
    pub enum DateOrder { DayFirst, MonthFirst }
}

words! {
    pub enum DecimalMark { Point, Comma }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SettlementSettings {
    /// Whether to ask the provider's API for settlements, where it has them.
    pub fetch: bool,
    #[serde(deserialize_with = "super::timing::duration")]
    pub unsettled_after: Duration,
    /// The headers of the provider's report, where they are not ours.
    pub columns: BTreeMap<Column, String>,
    /// Whether the report with those headers counts in kobo.
    pub minor_units: bool,
    /// For reports that have no column for it.
    pub currency: Option<Currency>,
    pub date_order: Option<DateOrder>,
    pub decimal_mark: Option<DecimalMark>,
}

impl Default for SettlementSettings {
    fn default() -> Self {
        Self {
            fetch: true,
            // Covers a week's delay and a holiday.
            unsettled_after: Duration::from_hours(10 * 24),
            columns: BTreeMap::new(),
            minor_units: false,
            currency: None,
            date_order: None,
            decimal_mark: None,
        }
    }
}

impl SettlementSettings {
    pub(super) fn validate(&self) -> anyhow::Result<()> {
        for (column, header) in &self.columns {
            ensure!(header.contains(char::is_alphanumeric), "settlement.columns.{column} must name a header");
        }
        let has_own_amounts = self.columns.contains_key(&Column::Amount);
        ensure!(!self.minor_units || has_own_amounts, "settlement.minor_units needs settlement.columns.amount");
        Ok(())
    }
}
