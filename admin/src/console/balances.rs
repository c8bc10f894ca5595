//! The ledger's balances, each on the side that its account usually has.

use maud::{Html, html};
use paidonce_shared::money::Money;

use super::{
    Session,
    parts::{money, table},
};
use crate::{app::State, problem::Problem, reports::balances::Balance, triage::overview::balances};

pub async fn show(app: State, session: Session) -> Result<Html, Problem> {
    let balances = balances(&app, &session).await?;
    let heads = ["Account", "#Debits", "#Credits", "#Balance"];
    Ok(session.page(
        "/balances",
        "Balances",
        html! {
            p.lead { "Everything in the ledger, from the first entry to now." }
            @for alike in balances.chunk_by(|a, b| a.currency == b.currency) {
                h2 { (alike[0].currency) }
                (table(heads, alike.iter().map(row), ""))
            }
            @if balances.is_empty() { p.card.empty { "Nothing has been booked yet." } }
        },
    ))
}

fn row(balance: &Balance) -> [Html; 4] {
    let Balance { account, currency, debits, credits, closing, .. } = balance;
    let amount = |sum: i128| money(sum.try_into().ok().map(|amount| Money::new(amount, *currency)));
    let net = if matches!(account.as_str(), "sales" | "suspense") { -closing } else { *closing };
    let name = html! { strong { (account) } p.quiet { (meaning(account)) } };
    [name, amount(*debits), amount(*credits), html! { strong { (amount(net)) } }]
}

fn meaning(account: &str) -> &'static str {
    match account {
        "sales" => "Payments that paid an order",
        "suspense" => "Money that arrived and is held",
        "fees" => "What providers charged",
        "refunds" => "Sales given back",
        "chargebacks" => "Disputes lost",
        "payouts" => "Paid out to bank accounts",
        "payouts_in_flight" => "Payouts that a provider has accepted",
        "bank" => "Settled into your bank",
        _ if account.starts_with("provider:") => "What the provider holds for you",
        _ => "",
    }
}
