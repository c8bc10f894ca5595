//! Settlement: claims each line of a provider's statement once, matches it, and moves its net to the bank.
//!
//! A line never changes a payment or an order, so it can ship nothing. A line that matches nothing is held in
//! suspense, and is matched again whenever a payment that it could name is on the desk.

mod claims;
mod matching;
mod positions;
mod records;

use std::collections::{HashMap, HashSet};

use paidonce_shared::{
    calls::{CallKind, Lane, NewCall},
    records::exceptions::ExceptionKind,
};

use self::matching::{Directory, explain, fee_objection, place};
pub use self::records::{LineDecision, LineState, Settlement, SettlementEffects, SettlementLine};
use super::{
    Effects, Input, Payment, Refusal,
    desk::{Desk, Draft},
    ledger::SettledFee,
};

impl Desk<'_> {
    pub(super) fn line_decided(&mut self, input: &Input, id: i64, decision: LineDecision) -> Result<(), Refusal> {
        let is_it = |line: &SettlementLine| line.id == id && line.merchant == input.account.merchant;
        let position = self.lines.iter().position(|line| is_it(&line.now)).ok_or(Refusal::NotFound)?;
        let slot = self.lines[position].now.slot();
        let is_taken = self.lines.iter().any(|line| line.now.state == LineState::Matched && line.now.slot() == slot);
        let line = &mut self.lines[position].now;
        let payment = self.payments.iter().map(|payment| &payment.now).find(|known| Some(known.id) == line.payment_id);
        let has_its_payment = payment.is_some() || line.payment_id.is_none();
        (has_its_payment && line.state != LineState::Void).ok_or(Refusal::NotFound)?;
        let happened = match decision {
            LineDecision::Accept => {
                let differs = line.objection == Some(ExceptionKind::SettlementAmountMismatch);
                (differs && !is_taken).ok_or(Refusal::NothingToSettle)?;
                (line.state, line.dismissed) = (LineState::Matched, true);
                // Its fee is accepted with it.
                line.objection = payment.and_then(|payment| fee_objection(line, payment));
                "Accepted the settlement line. The difference stays on the provider's account."
            }
            LineDecision::Dismiss => {
                line.dismissed = true;
                "Dismissed. The settlement line stays booked as it is."
            }
            LineDecision::Reopen => {
                line.objection.ok_or(Refusal::NoLongerDiffers)?;
                line.dismissed = false;
                "Reopened."
            }
            LineDecision::Void => {
                let batch = self.settlements.iter_mut().find(|batch| batch.now.id == line.settlement_id);
                let batch = &mut batch.ok_or(Refusal::NotFound)?.now;
                (batch.lines, batch.net) = (batch.lines - 1, batch.net - line.net);
                line.state = LineState::Void;
                self.effects.close(&line.merchant, line.subject(), ExceptionKind::SettlementConflict, "void");
                "Voided the settlement line: it did not reach the bank."
            }
        };
        self.effects.history.push(input.line(line.subject(), happened));
        Ok(())
    }

    /// Matches every line on the desk and books what moved. Gives the fees that lines put on payments.
    pub(super) fn settle_lines(&mut self) -> HashMap<i64, SettledFee> {
        let mut fees: HashMap<i64, SettledFee> = HashMap::new();
        if self.lines.is_empty() && self.settlements.is_empty() {
            return fees;
        }
        let directory = Directory::of(&self.payments);
        let matched = self.lines.iter().filter(|line| line.now.state == LineState::Matched);
        let mut taken: HashSet<_> = matched.map(|line| line.now.slot()).collect();
        for draft in &mut self.lines {
            let objection = draft.now.objection;
            match draft.now.state {
                LineState::Held | LineState::Foreign => place(&mut draft.now, &directory, &mut taken),
                LineState::Matched | LineState::Void => {}
            }
            let payment = draft.now.payment_id.and_then(|id| directory.get(id));
            if let Some(payment) = payment {
                if draft.now.state == LineState::Matched {
                    draft.now.objection = fee_objection(&draft.now, payment);
                }
                let fee = fees.entry(payment.id).or_default();
                fee.stored = fee.stored.or(draft.stored.as_ref().and_then(|line| line.fee_of(payment)));
                fee.now = fee.now.or(draft.now.fee_of(payment));
            }
            // A dismissal covers only what the person saw.
            draft.now.dismissed &= draft.now.objection == objection;
            if draft.is_changed() {
                self.effects.entries.extend(positions::for_line(draft, payment));
                update_exception(&mut self.effects, draft, payment);
            }
        }
        self.lines.retain(Draft::is_changed);
        self.effects.entries.extend(positions::for_batches(&self.settlements, &self.lines));
        self.file_lines();
        fees
    }

    fn file_lines(&mut self) {
        let mut waiting = HashSet::new();
        for Draft { stored, now } in self.lines.drain(..) {
            // Its payment may be committing at this moment, and then neither sees the other.
            if stored.is_none() && now.state != LineState::Matched && waiting.insert(now.settlement_id) {
                let lane = Lane::new(CallKind::Recheck, &now.merchant, &now.account);
                self.effects.calls.push(NewCall::now(lane, now.settlement_subject()));
            }
            let changes = &mut self.effects.settlement;
            if stored.is_some() { &mut changes.changed_lines } else { &mut changes.new_lines }.push(now);
        }
        for Draft { stored, now } in self.settlements.drain(..).filter(Draft::is_changed) {
            let (kind, unexplained) = (ExceptionKind::SettlementTotalMismatch, now.unexplained());
            if stored.map_or(0, |stored| stored.unexplained()) != unexplained {
                if unexplained == 0 {
                    self.effects.close(&now.merchant, now.subject(), kind, "matched");
                } else {
                    let detail = format!(
                        "The provider paid {} for settlement {}, whose lines come to {}. {} is in suspense.",
                        now.money(now.stated_net.unwrap_or_default()),
                        now.name,
                        now.money(now.net),
                        now.money(unexplained),
                    );
                    self.effects.raise(now.about(unexplained), kind, detail);
                }
            }
            self.effects.settlement.settlements.push(now);
        }
    }
}

/// Keeps an exception open for exactly as long as the line waits for a person.
fn update_exception(effects: &mut Effects, line: &Draft<SettlementLine>, payment: Option<&Payment>) {
    let Draft { stored, now } = line;
    let waiting = |line: &SettlementLine| line.objection.filter(|_| !line.dismissed && line.state != LineState::Void);
    let (was, is) = (stored.as_ref().and_then(waiting), waiting(now));
    if was == is {
        return;
    }
    if let Some(kind) = was {
        let resolution = match now.state {
            LineState::Void => "void",
            LineState::Matched if stored.as_ref().is_some_and(|line| line.state != now.state) => "matched",
            LineState::Matched | LineState::Held if now.dismissed => "dismissed",
            LineState::Matched => "matched",
            LineState::Held | LineState::Foreign => "superseded",
        };
        effects.close(&now.merchant, now.subject(), kind, resolution);
    }
    if let Some(kind) = is {
        effects.raise(now.about(payment), kind, explain(now, kind, payment));
    }
}
