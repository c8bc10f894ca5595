//! What will happen in a storm, drawn from its seed alone.

use fastrand::Rng;

use crate::drill::journal::{Item, Order};
use crate::providers::{Provider, Supports};

/// Those whose callbacks count by themselves are commoner, since each of the others costs a lookup.
const PROVIDERS: [(u32, Provider); 6] = [
    (40, Provider::Paystack),
    (15, Provider::Stripe),
    (17, Provider::Monnify),
    (16, Provider::Generic),
    (6, Provider::Flutterwave),
    (6, Provider::Velvpay),
];

const BASKETS: [(u32, &[Item]); 4] =
    [(40, &[Item::Box]), (15, &[Item::Letter]), (35, &[Item::Ebook]), (10, &[Item::Box, Item::Letter, Item::Ebook])];

/// How many in a hundred stories have each plot, other than the plain one.
const TWISTS: [(u32, Plot); 14] = [
    (2, Plot::DeclinedFirst),
    (2, Plot::AttemptSavedLate),
    (2, Plot::PayerBearsFee),
    (1, Plot::Abandoned),
    (1, Plot::PaidTwice),
    (1, Plot::PaidAtTwoProviders),
    (1, Plot::WrongAmount),
    (1, Plot::WrongCurrency),
    (1, Plot::UnknownReference),
    (1, Plot::Cancelled),
    (2, Plot::RefundedByShop),
    (1, Plot::RefundedInDashboard),
    (1, Plot::Disputed),
    (2, Plot::Payout),
];

/// Each twist is first told this often, so that the shortest storm has them all.
const OPENING_ROUNDS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plot {
    Plain,
    DeclinedFirst,
    /// The callback and the attempt race.
    AttemptSavedLate,
    PayerBearsFee,
    Abandoned,
    /// Under one reference.
    PaidTwice,
    PaidAtTwoProviders,
    WrongAmount,
    WrongCurrency,
    UnknownReference,
    /// Paid after the shop cancelled it.
    Cancelled,
    RefundedByShop,
    RefundedInDashboard,
    Disputed,
    Payout,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Story {
    pub number: usize,
    pub plot: Plot,
    pub provider: Provider,
    pub order: Order,
    /// For the story's smaller choices.
    pub dice: Rng,
}

impl Plot {
    fn payments(self) -> usize {
        match self {
            Self::Abandoned | Self::Payout => 0,
            Self::PaidTwice | Self::PaidAtTwoProviders => 2,
            _ => 1,
        }
    }

    fn is_possible(self, supports: Supports) -> bool {
        match self {
            Self::PayerBearsFee => supports.payer_borne_fee,
            Self::WrongCurrency => supports.other_currencies,
            Self::RefundedByShop | Self::RefundedInDashboard => supports.refunds,
            Self::Disputed => supports.disputes,
            Self::Payout => supports.payouts,
            _ => true,
        }
    }
}

/// Stories with exactly that many payments between them.
pub fn stories(dice: &mut Rng, payments: usize) -> Vec<Story> {
    let plain = 100 - TWISTS.iter().map(|(weight, _)| weight).sum::<u32>();
    let plots = [&[(plain, Plot::Plain)], &TWISTS[..]].concat();
    let mut opening = TWISTS.iter().map(|(_, plot)| *plot).cycle().take(TWISTS.len() * OPENING_ROUNDS);
    let (mut stories, mut left) = (Vec::new(), payments);
    while left > 0 {
        let (plot, provider) = (opening.next().unwrap_or_else(|| weighted(dice, &plots)), weighted(dice, &PROVIDERS));
        let plot = if plot.payments() <= left { plot } else { Plot::Plain };
        let provider = if plot.is_possible(provider.supports()) { provider } else { Provider::Paystack };
        let order = Order::new(dice.i64(500..50_000) * 100, weighted(dice, &BASKETS));
        let order = Order { cancelled: plot == Plot::Cancelled, ..order };
        stories.push(Story { number: stories.len() + 1, plot, provider, order, dice: dice.fork() });
        left -= plot.payments();
    }
    dice.shuffle(&mut stories);
    stories
}

pub fn weighted<T: Copy>(dice: &mut Rng, choices: &[(u32, T)]) -> T {
    let mut roll = dice.u32(..choices.iter().map(|(weight, _)| weight).sum::<u32>());
    let chosen = choices.iter().find(|(weight, _)| roll.checked_sub(*weight).map(|rest| roll = rest).is_none());
    chosen.expect("the roll is below the sum of the weights").1
}

/// True that many times in a hundred.
pub fn chance(dice: &mut Rng, percent: u32) -> bool {
    dice.u32(..100) < percent
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_fixes_the_stories_and_their_payments_add_up() {
        let told = |seed, payments| stories(&mut Rng::with_seed(seed), payments);
        for payments in [1, 5, 6, 500] {
            assert_eq!(told(7, payments).iter().map(|story| story.plot.payments()).sum::<usize>(), payments);
        }
        assert_eq!(told(7, 100), told(7, 100));
        assert_ne!(told(7, 100), told(8, 100));
        assert!(TWISTS.iter().all(|(_, plot)| told(7, 100).iter().any(|story| story.plot == *plot)));
    }
}
