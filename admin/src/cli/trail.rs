//! `paidonce trail`

use super::{
    Output,
    client::Api,
    listing::{Page, listed},
    table::{table, when},
};
use crate::triage::trail::{Deed, TrailFilter};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only what this key did, by its name
    #[arg(long)]
    actor: Option<String>,
    #[command(flatten)]
    page: Page,
}

pub async fn run(Arguments { actor, page }: Arguments, output: Output) -> anyhow::Result<()> {
    let trail = page.read(&Api::from_env()?, "audit-trail", &TrailFilter { actor }).await?;
    let row = |deed: &Deed| {
        [
            when(deed.at),
            deed.actor.clone(),
            deed.reference.clone().unwrap_or_else(|| deed.subject.clone()),
            deed.detail.clone(),
        ]
    };
    let rows = |deeds: &[Deed]| table(["WHEN", "WHO", "ABOUT", "WHAT AND WHY"], deeds.iter().map(row));
    output.report(&trail, |trail| listed(trail, "Nobody has done anything yet.", rows))
}
