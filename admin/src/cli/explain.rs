//! `paidonce explain`

use reqwest::Method;

use super::{
    Output,
    client::{Api, send},
    table::{one_line, table, when},
};
use crate::triage::explain::{Explanation, Finding, Standing};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  paidonce explain INV/2027/0001\n  paidonce explain ada@example.com --json")]
pub struct Arguments {
    /// An order, a reference, a provider's id, a payout or refund key, or a customer's email or id
    query: String,
}

pub async fn run(arguments: Arguments, output: Output) -> anyhow::Result<()> {
    let request = Api::from_env()?.request(Method::GET, &["explain"]).query(&[("q", arguments.query)]);
    output.report(&send(request).await?.json().await?, describe)
}

pub fn describe(explanation: &Explanation) -> String {
    let also: String = explanation.also.iter().map(|finding| format!("\nAlso: {}", said(finding, false))).collect();
    let rows = explanation.timeline.iter().map(|moment| {
        let about = moment
            .about
            .as_ref()
            .filter(|_| explanation.orders.len() > 1)
            .map_or_default(|about| format!("[{about}] "));
        let by = moment.actor.as_ref().map_or_default(|actor| format!(" (by {actor})"));
        [when(moment.at), moment.what.clone(), format!("{about}{}{by}", moment.detail)]
    });
    format!("{}{also}\n{}", said(&explanation.main, true), table([&explanation.time_zone, "WHAT", "DETAIL"], rows))
}

fn said(finding: &Finding, is_main: bool) -> String {
    let mut text = one_line(&finding.verdict) + "\n";
    if is_main || finding.standing != Standing::Concluded {
        text += &format!("Next: {}\n", one_line(&finding.next_step));
    }
    text.extend(finding.exception.map(|id| format!("      paidonce exceptions show {id}\n")));
    text.extend(finding.dead_letter.map(|id| format!("      paidonce dlq show {id}\n")));
    text
}
