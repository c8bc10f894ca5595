//! The settlement share of a decision's reads and writes. Lines are added to a batch only under the batch's lock,
//! which no live payment takes.

use std::collections::HashSet;

use paidonce_shared::{config::Account, db::column, sql};
use sqlx::PgConnection;

use super::with_returns;
use crate::{
    observation::Observation,
    rules::{Fact, Input, LineState, Payment, Return, Settlement, SettlementEffects, SettlementLine},
    statement::{LineKind, LineReport, Statement},
};

#[derive(Default)]
pub(super) struct Wanted<'a> {
    pub settlements: Vec<Settlement>,
    /// Those that the facts' lines could name.
    payments: Vec<Payment>,
    /// Name and batch of each reported line.
    claims: Vec<(&'a str, i64)>,
    line_ids: Vec<i64>,
}

impl<'a> Wanted<'a> {
    /// Locks the batches and the payments that facts about settlement concern.
    pub async fn lock(tx: &mut PgConnection, inputs: &'a [Input]) -> sqlx::Result<Self> {
        let mut wanted = Self::default();
        for Input { account, fact, .. } in inputs {
            match fact {
                Fact::Settled(statement) => wanted.add_statement(tx, account, statement).await?,
                Fact::RematchLines(ids) => wanted.add_lines(tx, account, ids).await?,
                Fact::LineDecided { line, .. } => {
                    let batch = sqlx::query_as(sql!("settlement/lock_settlement_of_line")).bind(line);
                    wanted.settlements.extend(batch.fetch_optional(&mut *tx).await?);
                    wanted.add_lines(tx, account, &[*line]).await?;
                }
                Fact::Observed(_)
                | Fact::WrongMode(_)
                | Fact::Rematch(_)
                | Fact::Decided { .. }
                | Fact::RefundRequested { .. }
                | Fact::Stepped(..) => {}
            }
        }
        wanted.settlements.sort_by_key(|batch| batch.id);
        wanted.settlements.dedup_by_key(|batch| batch.id);
        Ok(wanted)
    }

    async fn add_statement(
        &mut self,
        tx: &mut PgConnection,
        account: &Account,
        Statement { batches, lines }: &'a Statement,
    ) -> sqlx::Result<()> {
        let mut locked: Vec<Settlement> = sqlx::query_as(sql!("settlement/lock_settlements"))
            .bind(&account.merchant)
            .bind(account.provider_name())
            .bind(&account.name)
            .bind(column(batches, |batch| &batch.name))
            .bind(column(batches, |batch| batch.currency))
            .bind(column(batches, |batch| batch.settled_on))
            .fetch_all(&mut *tx)
            .await?;
        locked.sort_by(|a, b| (&a.name, a.currency).cmp(&(&b.name, b.currency)));
        let ids = column(batches, |batch| {
            let found = locked.binary_search_by_key(&(&batch.name, batch.currency), |row| (&row.name, row.currency));
            locked[found.expect("each batch was inserted or found")].id
        });
        self.claims.extend(lines.iter().map(|(batch, line)| (&*line.name, ids[*batch])));
        self.settlements.extend(locked);
        self.payments.extend(lock_named_payments(tx, account, &names_in(lines).collect::<Vec<_>>(), &[]).await?);
        Ok(())
    }

    async fn add_lines(&mut self, tx: &mut PgConnection, account: &Account, ids: &[i64]) -> sqlx::Result<()> {
        let lines: Vec<(LineKind, String, Option<String>, Option<i64>)> =
            sqlx::query_as(sql!("settlement/read_line_names")).bind(ids).fetch_all(&mut *tx).await?;
        self.line_ids.extend(ids);
        let names =
            lines.iter().flat_map(|(kind, name, id, _)| [name].into_iter().chain(id).map(|name| (*kind, &**name)));
        let payment_ids: Vec<i64> = lines.iter().filter_map(|(.., payment_id)| *payment_id).collect();
        self.payments.extend(lock_named_payments(tx, account, &names.collect::<Vec<_>>(), &payment_ids).await?);
        Ok(())
    }

    /// Locks the lines, and adds these payments to `payments`. A payment that commits between the two locks can take
    /// a known line with it, which a statement would then book again: so such payments are looked for afterwards.
    pub async fn lock_lines(
        &mut self,
        tx: &mut PgConnection,
        inputs: &[Input],
        payments: &mut Vec<Payment>,
        orphans: &[Return],
    ) -> sqlx::Result<Vec<SettlementLine>> {
        loop {
            payments.append(&mut self.payments);
            payments.sort_by_key(|payment| payment.id);
            payments.dedup_by_key(|payment| payment.id);
            let lines = self.lock_lines_of(tx, inputs, payments, orphans).await?;
            for Input { account, fact, .. } in inputs {
                if let Fact::Settled(statement) = fact {
                    self.payments.extend(lock_latecomers(tx, account, statement, payments, &lines).await?);
                }
            }
            if self.payments.is_empty() {
                return Ok(lines);
            }
        }
    }

    /// All the lines of these payments, those that the facts claim, and those that wait under a name in the facts.
    async fn lock_lines_of(
        &self,
        tx: &mut PgConnection,
        inputs: &[Input],
        payments: &[Payment],
        orphans: &[Return],
    ) -> sqlx::Result<Vec<SettlementLine>> {
        let mut names: Vec<&str> = orphans.iter().filter_map(|back| back.provider_id.as_deref()).collect();
        for input in inputs {
            if let Fact::Observed(Observation::Payment(paid)) = &input.fact {
                names.extend(
                    [&paid.provider_id].into_iter().chain(&paid.reference).chain(&paid.alias).map(String::as_str),
                );
            } else if let Fact::Observed(Observation::Return(back)) = &input.fact {
                names.push(&back.provider_id);
            } else if let Fact::Settled(statement) = &input.fact {
                names.extend(statement.lines.iter().flat_map(|(_, line)| line.names()));
            }
        }
        if names.is_empty() && payments.is_empty() && self.line_ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut merchants = column(inputs, |input| &input.account.merchant);
        merchants.dedup();
        sqlx::query_as(sql!("settlement/lock_lines"))
            .bind(column(payments, |payment| payment.id))
            .bind(names)
            .bind(column(&self.claims, |(name, _)| *name))
            .bind(column(&self.claims, |(_, batch)| *batch))
            .bind(&self.line_ids)
            .bind(merchants)
            .fetch_all(tx)
            .await
    }
}

fn names_in(lines: &[(usize, LineReport)]) -> impl Iterator<Item = (LineKind, &str)> {
    lines.iter().flat_map(|(_, line)| line.names().map(|name| (line.kind, name)))
}

async fn lock_named_payments(
    tx: &mut PgConnection,
    account: &Account,
    names: &[(LineKind, &str)],
    ids: &[i64],
) -> sqlx::Result<Vec<Payment>> {
    if names.is_empty() && ids.is_empty() {
        return Ok(Vec::new());
    }
    let of_returns = names.iter().filter(|(kind, _)| *kind == LineKind::Return).map(|(_, name)| *name);
    let payments = sqlx::query_as(sql!("settlement/lock_named_payments"))
        .bind(&account.merchant)
        .bind(account.provider_name())
        .bind(column(names, |(_, name)| *name))
        .bind(of_returns.collect::<Vec<_>>())
        .bind(ids)
        .fetch_all(&mut *tx)
        .await?;
    with_returns(tx, payments).await
}

/// The payments beyond `locked` that have taken one of the lines, or that answer to a name which had no answer.
async fn lock_latecomers(
    tx: &mut PgConnection,
    account: &Account,
    statement: &Statement,
    locked: &[Payment],
    lines: &[SettlementLine],
) -> sqlx::Result<Vec<Payment>> {
    let is_new = |id: &i64| locked.binary_search_by_key(id, |payment| payment.id).is_err();
    let ids: Vec<i64> = lines.iter().filter_map(|line| line.payment_id).filter(is_new).collect();
    let answered: HashSet<&str> = locked.iter().flat_map(Payment::names).collect();
    let names: Vec<_> = names_in(&statement.lines).filter(|(_, name)| !answered.contains(name)).collect();
    let mut found = lock_named_payments(tx, account, &names, &ids).await?;
    found.retain(|payment| is_new(&payment.id));
    Ok(found)
}

pub(super) async fn write(tx: &mut PgConnection, effects: &SettlementEffects) -> sqlx::Result<()> {
    let SettlementEffects { new_lines, changed_lines, settlements, .. } = effects;
    // A line that leaves its payment does so before another takes its place.
    let (settling, others): (Vec<_>, Vec<_>) = changed_lines.iter().partition(|line| line.state == LineState::Matched);
    for lines in [others, settling].iter().filter(|lines| !lines.is_empty()) {
        sqlx::query(sql!("settlement/update_lines"))
            .bind(column(lines, |line| line.id))
            .bind(column(lines, |line| &line.account))
            .bind(column(lines, |line| line.provider_id.as_deref()))
            .bind(column(lines, |line| line.payment_id))
            .bind(column(lines, |line| line.return_id))
            .bind(column(lines, |line| line.state))
            .bind(column(lines, |line| line.objection))
            .bind(column(lines, |line| line.dismissed))
            .bind(column(lines, |line| line.conflicted))
            .execute(&mut *tx)
            .await?;
    }
    if !new_lines.is_empty() {
        sqlx::query(sql!("settlement/claim_lines"))
            .bind(column(new_lines, |line| line.id))
            .bind(column(new_lines, |line| line.settlement_id))
            .bind(column(new_lines, |line| &line.merchant))
            .bind(column(new_lines, |line| &line.provider))
            .bind(column(new_lines, |line| &line.account))
            .bind(column(new_lines, |line| line.kind))
            .bind(column(new_lines, |line| &line.name))
            .bind(column(new_lines, |line| line.provider_id.as_deref()))
            .bind(column(new_lines, |line| line.nth))
            .bind(column(new_lines, |line| line.amount))
            .bind(column(new_lines, |line| line.fee))
            .bind(column(new_lines, |line| line.net))
            .bind(column(new_lines, |line| line.currency))
            .bind(column(new_lines, |line| line.payment_id))
            .bind(column(new_lines, |line| line.return_id))
            .bind(column(new_lines, |line| line.state))
            .bind(column(new_lines, |line| line.objection))
            .bind(column(new_lines, |line| line.dismissed))
            .bind(column(new_lines, |line| line.conflicted))
            .execute(&mut *tx)
            .await?;
    }
    if !settlements.is_empty() {
        sqlx::query(sql!("settlement/update_settlements"))
            .bind(column(settlements, |batch| batch.id))
            .bind(column(settlements, |batch| batch.lines))
            .bind(column(settlements, |batch| batch.net))
            .bind(column(settlements, |batch| batch.stated_net))
            .bind(column(settlements, |batch| batch.deductions))
            .execute(tx)
            .await?;
    }
    Ok(())
}
