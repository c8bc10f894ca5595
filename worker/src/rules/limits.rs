//! Whether a payout is within its account's limits.

use std::collections::BTreeMap;

use paidonce_shared::{
    config::PayoutLimits,
    money::{Currency, Money},
};

/// The text follows the name of the request's field that is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OverLimit {
    #[error("the account's payout_limits allow no payouts in it")]
    Currency,
    #[error("is over the limit of {0} for one payout")]
    Each(Money),
    #[error("only {left} is left of the daily limit of {limit}")]
    Daily { left: Money, limit: Money },
}

/// An account that has any limits pays only in their currencies, or another currency would be a way round them.
pub fn check_payout_limits(
    limits: &BTreeMap<Currency, PayoutLimits>,
    payout: Money,
    paid_out_in_last_day: i64,
) -> Result<(), OverLimit> {
    let Some(&PayoutLimits { each, daily }) = limits.get(&payout.currency) else {
        return limits.is_empty().ok_or(OverLimit::Currency);
    };
    let money = |amount| Money::new(amount, payout.currency);
    if let Some(each) = each {
        (payout.amount <= each).ok_or(OverLimit::Each(money(each)))?;
    }
    if let Some(daily) = daily {
        let left = (daily - paid_out_in_last_day).max(0);
        (payout.amount <= left).ok_or(OverLimit::Daily { left: money(left), limit: money(daily) })?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_payout_may_reach_a_limit_and_not_pass_it() {
        let naira = |amount| Money::new(amount, Currency::NGN);
        let dollar = Money::new(100, "USD".parse().unwrap());
        let limits = |each, daily| BTreeMap::from([(Currency::NGN, PayoutLimits { each, daily })]);
        let (none, both) = (BTreeMap::new(), limits(Some(100), Some(250)));
        let only = |left| Err(OverLimit::Daily { left: naira(left), limit: naira(250) });
        for (limits, payout, paid_out, want) in [
            (&none, dollar, 9000, Ok(())),
            (&both, dollar, 0, Err(OverLimit::Currency)),
            (&both, naira(100), 150, Ok(())),
            (&both, naira(101), 0, Err(OverLimit::Each(naira(100)))),
            (&both, naira(101), 250, Err(OverLimit::Each(naira(100)))),
            (&both, naira(100), 151, only(99)),
            // The limit was lowered after more than that had left.
            (&both, naira(1), 300, only(0)),
            (&limits(Some(100), None), naira(100), 9000, Ok(())),
            (&limits(None, Some(250)), naira(250), 0, Ok(())),
            (&limits(None, Some(250)), naira(251), 0, only(250)),
            (&limits(None, None), naira(9000), 9000, Ok(())),
        ] {
            assert_eq!(check_payout_limits(limits, payout, paid_out), want, "{payout} after {paid_out}: {limits:?}");
        }
    }
}
