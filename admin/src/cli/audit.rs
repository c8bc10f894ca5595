//! `paidonce audit`

use anyhow::ensure;
use paidonce_shared::{db::Database, schema};

use super::Output;
use crate::audit::{Checked, audit};

pub async fn run(output: Output) -> anyhow::Result<()> {
    let db = Database::from_env()?;
    schema::check(&mut db.connect().await?).await?;
    let checked = audit(&db).await?;
    let broken = checked.iter().filter(|checked| checked.violations > 0).count();
    let line = |Checked { promise, violations, examples }: &Checked| match violations {
        0 => format!("ok    {promise}\n"),
        _ => format!("FAIL  {promise}: {violations} found\n        {}\n", examples.join("\n        ")),
    };
    output
        .report(&serde_json::json!({"ok": broken == 0, "promises": checked}), |_| checked.iter().map(line).collect())?;
    ensure!(broken == 0, "{broken} of {} promises do not hold", checked.len());
    Ok(())
}
