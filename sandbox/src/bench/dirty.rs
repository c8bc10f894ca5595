//! Traffic as it really comes: many merchants and providers, repeats, mismatches and bodies that cannot be read.

use anyhow::Result;

use super::load::Request;
use super::traffic::{self, CURRENCY, Item, MERCHANT, PRICE};
use super::{Bench, Figures, Order, Rig, Tally, pipeline};
use crate::providers::{Account, Callback, Pay, Provider};
use crate::stage::{Plan, Role};

const MERCHANTS: usize = 50;

/// What the simulated generic provider calls itself. A seeded order's account is named after its provider.
const GENERIC: &str = "examplepay";

/// A repeat is of one of this many latest callbacks, so that some meet their first copy in the same batch.
const REPEATS_REACH_BACK: usize = 2000;

#[derive(Clone, Copy)]
enum Kind {
    Paid,
    Underpaid,
    UnknownReference,
    Unreadable,
    Repeat,
}

impl Kind {
    /// The stride spreads each kind over every hundred callbacks.
    fn of(number: usize) -> Self {
        match number * 37 % 100 {
            0..84 => Self::Paid,
            84..87 => Self::Underpaid,
            87..89 => Self::UnknownReference,
            89 => Self::Unreadable,
            _ => Self::Repeat,
        }
    }
}

pub async fn run(bench: &Bench<'_>) -> Result<Figures> {
    const NAME: &str = "callback to its outcome";
    let merchants = (1..MERCHANTS).map(|number| format!("{MERCHANT}-{number}")).chain([MERCHANT.to_owned()]);
    let rig = Rig::start(bench, merchants.fold(bench.plan(), with_signed_providers)).await?;

    let (count, mut dice) = (bench.payments(), fastrand::Rng::with_seed(1));
    let (mut orders, mut callbacks, mut held) = (Vec::new(), Vec::<Request>::new(), Vec::new());
    let (mut paid, mut unreadable) = (0, 0);
    for number in 0..count {
        let merchant = &rig.merchants()[dice.usize(..MERCHANTS)];
        let (label, account) = dice.choice(&merchant.accounts).expect("every merchant has accounts");
        let (name, kind) = (traffic::name(number), Kind::of(number));
        let callback = match kind {
            Kind::Paid => {
                paid += 1;
                payment(account, &name, PRICE)
            }
            Kind::Underpaid => payment(account, &name, *held.push_mut(PRICE / 2)),
            Kind::UnknownReference => payment(account, &name, *held.push_mut(PRICE)),
            Kind::Unreadable => {
                unreadable += 1;
                account.callback(format!(r#"{{"cut short": "{name}"#))
            }
            Kind::Repeat => {
                callbacks.push(callbacks[dice.usize(number.saturating_sub(REPEATS_REACH_BACK)..number)].clone());
                continue;
            }
        };
        callbacks.push(Request::callback(&merchant.name, label, &callback));
        if matches!(kind, Kind::Paid | Kind::Underpaid) {
            orders.push(Order { merchant: &merchant.name, account: label, name });
        }
    }
    rig.seed_orders(&orders, Item::Entitlement).await?;

    let (flow, mut figures) = (rig.flow(NAME, Role::Ingest, &callbacks).await?, Figures::default());
    let rate = flow.add_to(&mut figures, NAME, bench);
    rig.add_peak_memory(&mut figures).await;
    rig.finish(Tally { dead_letters: unreadable, ..held.into_iter().fold(Tally::sold(paid), Tally::holding) }).await?;
    pipeline::add_share_of_clean(bench, rate, &mut figures).await?;
    Ok(figures)
}

/// The others' callbacks are only a reason to look up, which `outgoing` measures.
fn with_signed_providers(plan: Plan, merchant: String) -> Plan {
    Provider::ALL.into_iter().filter(|provider| provider.supports().signed_body).fold(plan, |plan, provider| {
        let name = if provider == Provider::Generic { GENERIC.to_owned() } else { provider.to_string() };
        plan.account(&merchant, &name, provider)
    })
}

fn payment(account: &Account, name: &str, amount: i64) -> Callback {
    if account.provider() == Provider::Stripe {
        traffic::stripe_payment(account, name, amount)
    } else {
        account.pay(Pay::new(name, amount, CURRENCY)).callbacks.swap_remove(0)
    }
}
