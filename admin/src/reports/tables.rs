//! The reports as people read them. The command line and the console only draw these tables.

use paidonce_shared::money::{Currency, Money};

use super::{
    balances::{Balance, Balances},
    period::Covered,
    statement::{Aged, Statement},
};

pub struct Table {
    pub title: String,
    pub header: Vec<&'static str>,
    /// How many columns hold words. The rest hold figures.
    pub labels: usize,
    pub rows: Vec<Vec<String>>,
}

impl Covered {
    pub fn in_words(&self) -> String {
        let minute = |moment: &String| moment.get(..16).unwrap_or(moment).replace('T', " ");
        let from = self.from.as_ref().map_or("the beginning".into(), minute);
        let until = self.until.as_ref().map_or("now".into(), minute);
        let caution = if self.closed { "" } else { " The period is still open, so its figures can change." };
        format!("From {from} until {until}, in {}.{caution}", self.time_zone)
    }
}

impl Balances {
    pub fn tables(&self) -> Vec<Table> {
        let row = |Balance { account, currency, opening, debits, credits, closing, .. }: &Balance| {
            let balance = |amount: i128| {
                let side = ["Cr", "", "Dr"][(amount.signum() + 1) as usize];
                format!("{} {side}", money(amount.abs(), *currency)).trim_end().to_owned()
            };
            vec![
                account.clone(),
                balance(*opening),
                money(*debits, *currency),
                money(*credits, *currency),
                balance(*closing),
            ]
        };
        let header = vec!["Account", "Opening", "Debits", "Credits", "Closing"];
        vec![Table { title: "Balances".into(), header, labels: 1, rows: self.data.iter().map(row).collect() }]
    }
}

impl Statement {
    pub fn tables(&self) -> Vec<Table> {
        let fees = self.fees.iter().map(|fees| {
            [fees.charged, fees.borne_by_payers, fees.cost].map(|amount| money(amount, fees.currency)).into()
        });
        let header = vec!["Charged", "Borne by payers", "Cost"];
        let since = self.unsettled_since.split('T').next().unwrap_or_default();
        let mut tables: Vec<Table> = self.providers.iter().map(opening_to_closing).collect();
        tables.extend([
            Table { title: "Fees".into(), header, labels: 0, rows: fees.collect() },
            by_age(format!("Unsettled payments, of those booked since {since}"), &self.unsettled),
            by_age("Held money".into(), &self.held),
        ]);
        tables
    }
}

fn opening_to_closing(provider: &Balance) -> Table {
    let mut movements: Vec<(String, i128)> =
        provider.movements.iter().map(|(purpose, net)| (plural(purpose), *net)).collect();
    movements.sort_by_key(|(_, net)| *net < 0);
    let lines = [("Opening".into(), provider.opening)]
        .into_iter()
        .chain(movements)
        .chain([("Closing".into(), provider.closing)]);
    Table {
        title: format!("{} in {}", provider.account, provider.currency),
        header: vec!["Movement", "Amount"],
        labels: 1,
        rows: lines.map(|(name, amount)| vec![name, money(amount, provider.currency)]).collect(),
    }
}

/// `payment` as `Payments`.
fn plural(purpose: &str) -> String {
    let (first, rest) = purpose.split_at(purpose.ceil_char_boundary(1));
    format!("{}{rest}s", first.to_uppercase())
}

fn by_age(title: String, rows: &[Aged]) -> Table {
    let row =
        |row: &Aged| vec![row.account.clone(), row.age.clone(), row.count.to_string(), money(row.amount, row.currency)];
    Table { title, header: vec!["Account", "Age", "Count", "Amount"], labels: 2, rows: rows.iter().map(row).collect() }
}

fn money(amount: i128, currency: Currency) -> String {
    let too_large = |_| format!("{currency} {amount} minor units");
    i64::try_from(amount).map_or_else(too_large, |amount| Money::new(amount, currency).to_string())
}
