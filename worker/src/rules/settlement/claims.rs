//! Tells the lines of a statement that we already have from those that are new.
//!
//! A line is known by its batch and by what it names, never by its file or its row. Lines that look alike are
//! counted off one to one, so two equal refunds stay two, and the same two in any later report add nothing.

use std::collections::{HashMap, HashSet};

use paidonce_shared::records::exceptions::ExceptionKind;

use super::{LineState, Settlement, SettlementLine, matching::Directory};
use crate::{
    rules::{
        Input, Payment,
        desk::{Desk, Draft},
    },
    statement::{BatchReport, LineKind, LineReport, Statement},
};

impl Desk<'_> {
    pub(in crate::rules) fn settled(&mut self, input: &Input, statement: &Statement) {
        let batches: Vec<usize> = statement.batches.iter().map(|batch| self.batch_reported(input, batch)).collect();
        let as_line =
            |(batch, line): &(usize, LineReport)| unclaimed(input, &self.settlements[batches[*batch]].now, line);
        let reported: Vec<SettlementLine> = statement.lines.iter().map(as_line).collect();
        let known = pair_off(&reported, &self.lines, &Directory::of(&self.payments));

        let mut last_nth: HashMap<(String, i64, LineKind), i32> = HashMap::new();
        if known.contains(&None) {
            for Draft { now: line, .. } in &self.lines {
                let last = last_nth.entry((line.name.clone(), line.settlement_id, line.kind)).or_default();
                *last = line.nth.max(*last);
            }
        }
        let before: Vec<Settlement> = batches.iter().map(|batch| self.settlements[*batch].now.clone()).collect();
        for ((line, known), (batch, _)) in reported.into_iter().zip(known).zip(&statement.lines) {
            if let Some(position) = known {
                self.line_repeated(input, position, line);
                continue;
            }
            let batch = &mut self.settlements[batches[*batch]].now;
            (batch.lines, batch.net) = (batch.lines + 1, batch.net + line.net);
            let nth = last_nth.entry((line.name.clone(), line.settlement_id, line.kind)).or_default();
            *nth += 1;
            let now = SettlementLine { id: self.new_id(), nth: *nth, ..line };
            self.lines.push(Draft { stored: None, now });
        }
        for (before, batch) in before.iter().zip(batches) {
            let now = &self.settlements[batch].now;
            if !before.is_empty() && now.lines > before.lines {
                let detail = format!(
                    "Settlement {} went from {} to {} lines, which added a net of {}.",
                    now.name,
                    before.lines,
                    now.lines,
                    now.money(now.net - before.net),
                );
                self.effects.history.push(input.line(now.subject(), detail));
            }
        }
    }

    fn batch_reported(&mut self, input: &Input, report: &BatchReport) -> usize {
        let account = &input.account;
        let position = self.settlements.iter().position(|Draft { now, .. }| {
            (&now.name, now.currency, &now.merchant, &*now.provider)
                == (&report.name, report.currency, &account.merchant, account.provider_name())
        });
        let position = position.expect("the books hold each batch that the facts name");
        let batch = &mut self.settlements[position].now;
        if batch.is_empty() {
            let detail = format!("Settlement {} of {} was reported.", batch.name, report.settled_on);
            self.effects.history.push(input.line(batch.subject(), detail));
        }
        if let Some(stated) = report.stated {
            (batch.stated_net, batch.deductions) = (Some(stated.net), stated.deductions);
        }
        let kind = ExceptionKind::SettlementTotalMismatch;
        match report.totals_row_exceeds_by {
            Some(0) if batch.unexplained() == 0 => {
                self.effects.close(&batch.merchant, batch.subject(), kind, "matched")
            }
            None | Some(0) => {}
            Some(excess) => {
                let detail = format!(
                    "The totals row after settlement {} is {} {} than the lines above it. Only the lines were booked.",
                    batch.name,
                    batch.money(excess.abs()),
                    if excess > 0 { "more" } else { "less" },
                );
                self.effects.raise(batch.about(excess), kind, detail);
            }
        }
        position
    }

    /// The first report stands, and a person is told once if a later one differs.
    fn line_repeated(&mut self, input: &Input, position: usize, again: SettlementLine) {
        let line = &mut self.lines[position].now;
        if line.state != LineState::Matched && line.name == again.name && line.provider_id.is_none() {
            line.provider_id.clone_from(&again.provider_id);
        }
        if figures(line) == figures(&again) {
            self.effects.settlement.repeated += 1;
            return;
        }
        self.effects.settlement.conflicting += 1;
        if !std::mem::replace(&mut line.conflicted, true) {
            let told = |line: &SettlementLine| {
                let [amount, fee, net] = figures(line).map(|figure| line.money(figure));
                format!("{amount} with a fee of {fee} and a net of {net}")
            };
            let detail = format!(
                "Settlement {} had {} as {}, and a later report has it as {}. The first stands.",
                line.settlement,
                line.name,
                told(line),
                told(&again),
            );
            self.effects.history.push(input.line(line.subject(), &detail));
            self.effects.raise(line.about(None), ExceptionKind::SettlementConflict, detail);
        }
    }
}

fn unclaimed(input: &Input, batch: &Settlement, report: &LineReport) -> SettlementLine {
    let is_another_shops = report.name_is_a_reference && !input.account.owns(&report.name);
    SettlementLine {
        id: 0,
        settlement_id: batch.id,
        settlement: batch.name.clone(),
        merchant: batch.merchant.clone(),
        provider: batch.provider.clone(),
        account: input.account.name.clone(),
        kind: report.kind,
        name: report.name.clone(),
        provider_id: report.provider_id.clone(),
        nth: 0,
        amount: report.amount,
        fee: report.fee,
        net: report.net,
        currency: batch.currency,
        payment_id: None,
        return_id: None,
        state: if is_another_shops { LineState::Foreign } else { LineState::Held },
        objection: None,
        dismissed: false,
        conflicted: false,
    }
}

fn figures(line: &SettlementLine) -> [i64; 3] {
    [line.amount, line.fee, line.net]
}

/// For each reported line, the position of the known line that it repeats. Equal figures are paired first.
fn pair_off(reported: &[SettlementLine], known: &[Draft<SettlementLine>], directory: &Directory) -> Vec<Option<usize>> {
    let mut pairs = vec![None; reported.len()];
    if known.is_empty() {
        return pairs;
    }
    let (mut by_name, mut by_payment) = (HashMap::<_, Vec<usize>>::new(), HashMap::<_, Vec<usize>>::new());
    for (position, Draft { now: line, .. }) in known.iter().enumerate() {
        line.names().for_each(|name| by_name.entry((line.settlement_id, name)).or_default().push(position));
        line.payment_id.iter().for_each(|id| by_payment.entry((line.settlement_id, *id)).or_default().push(position));
    }
    let mut paired = HashSet::new();
    for must_agree in [true, false] {
        for (line, pair) in reported.iter().zip(&mut pairs).filter(|(_, pair)| pair.is_none()) {
            let payments: Vec<i64> = directory.named_by(line).iter().map(|payment| payment.id).collect();
            let of_its_payments = payments.iter().filter_map(|id| by_payment.get(&(line.settlement_id, *id)));
            let namesakes = line.names().filter_map(|name| by_name.get(&(line.settlement_id, name)));
            *pair = of_its_payments.chain(namesakes).flatten().copied().find(|position| {
                let other = &known[*position].now;
                // Voiding a line makes room for its correction.
                let fits = if must_agree { figures(other) == figures(line) } else { other.state != LineState::Void };
                fits && is_about_the_same(other, line, &payments, directory) && paired.insert(*position)
            });
        }
    }
    pairs
}

/// The two are of one batch, and share a name or a payment. One report may use references and the other ids.
fn is_about_the_same(known: &SettlementLine, line: &SettlementLine, payments: &[i64], directory: &Directory) -> bool {
    let payment = known.payment_id.and_then(|id| directory.get(id));
    let has_the_same_payment = payment.is_some_and(|payment| payments.contains(&payment.id));
    let differ = |one: Option<&str>, other: Option<&str>| one.zip(other).is_some_and(|(one, other)| one != other);
    let have_two_ids = differ(known.provider_id.as_deref(), line.provider_id.as_deref());
    known.kind == line.kind
        && match line.kind {
            // A chargeback and its reversal share their names.
            LineKind::Return if (known.amount > 0) != (line.amount > 0) => false,
            _ if (&known.name, &known.provider_id) == (&line.name, &line.provider_id) => true,
            LineKind::Payment if known.settles_a_payment() => has_the_same_payment,
            LineKind::Return if differ(name_of_return(known, payment), name_of_return(line, payment)) => false,
            LineKind::Payment | LineKind::Return => has_the_same_payment || !have_two_ids,
            LineKind::Fee | LineKind::Adjustment => !have_two_ids,
        }
}

/// The line's name for its refund or chargeback: one that we know, or else the one of two that is not the payment's.
fn name_of_return<'a>(line: &'a SettlementLine, payment: Option<&Payment>) -> Option<&'a str> {
    let returns = payment.map_or_default(|payment| payment.returns.as_slice());
    let is_a_returns = |name: &&str| returns.iter().any(|back| back.provider_id.as_deref() == Some(name));
    let is_the_payments = |name: &str| payment.is_some_and(|payment| payment.names().any(|its| its == name));
    let unknown = || line.names().find(|name| line.provider_id.is_some() && !is_the_payments(name));
    line.names().find(is_a_returns).or_else(unknown)
}
