//! Carries out a person's decision on an exception, once however often it is asked for.
//! Whatever touches money goes through the rules and their one writer, in the transaction that locks the exception.

use anyhow::{Context, bail, ensure};
use paidonce_shared::{
    config::Scope,
    db::transact,
    names::derived_key,
    records::{
        SubjectKind,
        deliveries::{self, DeliveryState},
        exceptions::ExceptionKind,
        history,
    },
    sql,
};
use paidonce_worker::{
    books::Applied,
    rules::{Decision, Effects, Fact, Input, LineDecision, Outgoing, Source, Step},
};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use super::{
    actions::{Action, Matter},
    decided,
    exceptions::{self, Exception},
};
use crate::{
    app::App,
    auth::Caller,
    checks::{check_reason, check_refundable, check_text},
    problem::Problem,
};

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolution {
    /// One of the exception's `actions`.
    pub action: Action,
    /// For the audit trail.
    pub reason: String,
    /// The order to attach the payment to.
    pub order: Option<String>,
}

/// Sending money back takes the same scope here as through the refunds API.
pub fn scopes_for(action: Action) -> &'static [Scope] {
    if action == Action::Refund { &[Scope::Triage, Scope::Refunds] } else { &[Scope::Triage] }
}

impl Resolution {
    pub fn check(&self, caller: &Caller) -> Result<(), Problem> {
        scopes_for(self.action).iter().try_for_each(|scope| caller.needs(*scope))?;
        check_reason(&self.reason)?;
        match (self.action, &self.order) {
            (Action::Attach, Some(order)) => check_text("order", order),
            (Action::Attach, None) => Err(Problem::invalid("order", "name the order to attach the payment to")),
            (_, Some(_)) => Err(Problem::invalid("order", "only attach takes an order")),
            (_, None) => Ok(()),
        }
    }
}

pub async fn resolve(app: &App, caller: &Caller, id: i64, resolution: &Resolution) -> Result<Exception, Problem> {
    resolution.check(caller)?;
    // Another merchant's exception is refused before it can be locked.
    exceptions::show(app, caller, id).await?;
    transact(|| async {
        let mut tx = app.db().begin().await?;
        let exception: Exception = sqlx::query_as(sql!("triage/lock_exception")).bind(id).fetch_one(&mut *tx).await?;
        let case = Case { app, caller, exception, resolution };
        if !case.exception.is_open() && !case.exception.actions().contains(&resolution.action) {
            return case.check_is_a_repeat(&mut tx).await;
        }
        let applied = case.act(&mut tx).await?;
        if !applied.as_ref().is_some_and(|applied| case.stays_open_after(&applied.effects)) {
            sqlx::query(sql!("triage/resolve_exception")).bind(id).bind(resolution.action).execute(&mut *tx).await?;
        }
        // An attachment that changed nothing is a second click, and is kept out of the audit trail.
        if resolution.action == Action::Attach
            && applied.iter().all(|applied| applied.effects.changed_payments.is_empty())
        {
            return Ok(());
        }
        tx.commit().await?;
        if let Some(applied) = applied {
            app.books.committed(applied);
        }
        Ok(())
    })
    .await?;
    exceptions::show(app, caller, id).await
}

struct Case<'a> {
    app: &'a App,
    caller: &'a Caller,
    exception: Exception,
    resolution: &'a Resolution,
}

/// A record's account, and the name by which the rules know it.
#[derive(sqlx::FromRow)]
struct Located {
    account: String,
    provider: String,
    name: String,
}

impl Case<'_> {
    /// The rules have raised it again, and not as a new exception in its place.
    fn stays_open_after(&self, effects: &Effects) -> bool {
        let this = (&self.exception.kind, &self.exception.subject);
        self.exception.is_open()
            && effects.exceptions.iter().any(|raised| (&raised.kind, &raised.subject) == this)
            && !effects.closings.iter().any(|closed| (&closed.kind, &closed.subject) == this)
    }

    async fn check_is_a_repeat(&self, tx: &mut PgConnection) -> anyhow::Result<()> {
        let earlier = self.exception.resolution.as_deref().unwrap_or_default();
        ensure!(
            self.exception.was_resolved_by(self.resolution.action),
            Problem::conflict(format_args!("this exception is already resolved ({earlier})"))
        );
        if let Some(order_id) = self.order_id(tx).await? {
            let query =
                sqlx::query_scalar(sql!("triage/is_attached")).bind(self.exception.subject.id()?).bind(order_id);
            let is_same: bool = query.fetch_one(tx).await?;
            ensure!(is_same, Problem::conflict("the payment has already been attached to another order"));
        }
        Ok(())
    }

    async fn act(&self, tx: &mut PgConnection) -> anyhow::Result<Option<Applied>> {
        let (action, matter) = (self.resolution.action, self.exception.matter());
        ensure!(self.exception.actions().contains(&action), self.not_offered());
        let happened = match (matter, action) {
            (Matter::HeldPayment, _) => return self.decide_payment(tx).await.map(Some),
            // A conflict is about a later report, so dismissing it says nothing of the line itself.
            (Matter::SettlementLine, _)
                if action == Action::Void || self.exception.kind != ExceptionKind::SettlementConflict =>
            {
                return self.decide_line(tx).await.map(Some);
            }
            (Matter::Payout | Matter::Refund, Action::SendAgain) => {
                return self.step(tx, Step::SendAgain).await.map(Some);
            }
            (_, Action::MarkSucceeded) => return self.step(tx, Step::MarkSucceeded).await.map(Some),
            (_, Action::MarkFailed) => return self.step(tx, Step::MarkFailed).await.map(Some),
            (Matter::Delivery, Action::SendAgain) => self.deliver_again(tx).await?,
            (Matter::Delivery, Action::MarkDelivered) => {
                sqlx::query(sql!("triage/mark_delivered")).bind(self.exception.subject.id()?).execute(&mut *tx).await?;
                "Marked as delivered.".into()
            }
            (Matter::Inquiry, Action::Dismiss) => self.stop_asking(tx).await?,
            (Matter::Payout | Matter::Refund | Matter::SettlementLine | Matter::Notice, Action::Dismiss) => {
                self.renew_patience(tx).await?;
                format!("Dismissed exception {} ({}).", self.exception.id, self.exception.kind)
            }
            _ => bail!(self.not_offered()),
        };
        history::add(tx, &[decided(self.caller, &self.exception.subject, &happened, Some(&self.resolution.reason))])
            .await?;
        Ok(None)
    }

    fn not_offered(&self) -> Problem {
        let offered: Vec<&str> = self.exception.actions().iter().map(|action| action.as_str()).collect();
        Problem::invalid("action", format_args!("this exception takes {}", offered.join(" or ")))
    }

    async fn decide_payment(&self, tx: &mut PgConnection) -> anyhow::Result<Applied> {
        let located = self.locate(tx, sql!("triage/locate_payment")).await?;
        let payment = located.name.clone();
        let fact = match self.resolution.action {
            Action::Attach => {
                let order_id = self.order_id(tx).await?.context("an attachment names its order")?;
                Fact::Decided { payment, decision: Decision::Attach { order_id } }
            }
            Action::Accept => Fact::Decided { payment, decision: Decision::Accept },
            Action::Reopen => Fact::Decided { payment, decision: Decision::Reopen },
            Action::Refund => {
                // A refund that fails raises a new exception, and so is asked for again under a new key.
                let key = derived_key("held", &[&self.exception.id.to_string(), &located.provider, &payment]);
                Fact::RefundRequested { payment, key, amount: None }
            }
            Action::Dismiss => Fact::Decided { payment, decision: Decision::Dismiss },
            Action::SendAgain | Action::MarkDelivered | Action::MarkSucceeded | Action::MarkFailed | Action::Void => {
                bail!(self.not_offered())
            }
        };
        self.apply(tx, &located, fact).await
    }

    async fn decide_line(&self, tx: &mut PgConnection) -> anyhow::Result<Applied> {
        let decision = match self.resolution.action {
            Action::Accept => LineDecision::Accept,
            Action::Void => LineDecision::Void,
            Action::Dismiss => LineDecision::Dismiss,
            Action::Reopen => LineDecision::Reopen,
            Action::Attach
            | Action::Refund
            | Action::SendAgain
            | Action::MarkDelivered
            | Action::MarkSucceeded
            | Action::MarkFailed => bail!(self.not_offered()),
        };
        let located = self.locate(tx, sql!("triage/locate_line")).await?;
        self.apply(tx, &located, Fact::LineDecided { line: self.exception.subject.id()?, decision }).await
    }

    async fn step(&self, tx: &mut PgConnection, step: Step) -> anyhow::Result<Applied> {
        let (located, outgoing) = if self.exception.matter() == Matter::Refund {
            let located = self.locate(tx, sql!("triage/locate_refund")).await?;
            let refund = Outgoing::Refund { payment: located.name.clone(), id: self.exception.subject.id()? };
            (located, refund)
        } else {
            let located = self.locate(tx, sql!("triage/locate_payout")).await?;
            let payout = Outgoing::Payout { reference: located.name.clone() };
            (located, payout)
        };
        // A request in flight is not yet in the dashboard that the person checked. Some providers would pay a
        // refund twice, and a shop that is told of a failure may pay again.
        let could_double =
            step == Step::MarkFailed || (step == Step::SendAgain && self.exception.matter() == Matter::Refund);
        let is_under_way = self.renew_patience(tx).await?;
        ensure!(
            !(could_double && is_under_way),
            Problem::conflict("a call to the provider about it is under way; try again in a moment")
        );
        self.apply(tx, &located, Fact::Stepped(outgoing, step)).await
    }

    async fn deliver_again(&self, tx: &mut PgConnection) -> anyhow::Result<String> {
        let query = sqlx::query_as(sql!("triage/send_again")).bind([self.exception.subject.id()?]);
        let pending = query.bind(DeliveryState::Uncertain).fetch_all(&mut *tx).await?;
        ensure!(!pending.is_empty(), Problem::conflict("the delivery's body has been erased, so it cannot be sent"));
        deliveries::send(tx, &pending).await?;
        Ok("Cleared to be sent again, under the same key.".into())
    }

    /// While its call remained, the exception would be raised again.
    async fn stop_asking(&self, tx: &mut PgConnection) -> anyhow::Result<String> {
        let subject = &self.exception.subject;
        sqlx::query(sql!("triage/stop_asking")).bind(&self.caller.merchant).bind(subject).execute(&mut *tx).await?;
        if subject.kind() == Some(SubjectKind::Attempt) {
            sqlx::query(sql!("triage/expire_attempt")).bind(subject.id()?).execute(tx).await?;
        }
        Ok("Dismissed. The provider is no longer asked about it.".into())
    }

    /// Says whether a call about the subject is under way.
    async fn renew_patience(&self, tx: &mut PgConnection) -> sqlx::Result<bool> {
        let query = sqlx::query_scalar(sql!("triage/renew_patience")).bind(&self.caller.merchant);
        Ok(query.bind(&self.exception.subject).fetch_all(tx).await?.contains(&true))
    }

    async fn order_id(&self, tx: &mut PgConnection) -> anyhow::Result<Option<i64>> {
        let Some(order) = &self.resolution.order else { return Ok(None) };
        let query = sqlx::query_scalar(sql!("triage/order_id")).bind(&self.caller.merchant).bind(order);
        Ok(Some(query.fetch_optional(tx).await?.ok_or_else(|| Problem::not_found("order").about("order"))?))
    }

    async fn locate(&self, tx: &mut PgConnection, query: &'static str) -> anyhow::Result<Located> {
        Ok(sqlx::query_as(query).bind(self.exception.subject.id()?).fetch_one(tx).await?)
    }

    async fn apply(&self, tx: &mut PgConnection, located: &Located, fact: Fact) -> anyhow::Result<Applied> {
        let connected = self.app.books.accounts.stored_as(&self.caller.merchant, &located.account, &located.provider);
        let connected = connected.map_err(Problem::conflict)?;
        if self.resolution.action == Action::Refund {
            check_refundable(connected, "action")?;
        }
        let source = Source::Caller { name: self.caller.name.clone(), reason: Some(self.resolution.reason.clone()) };
        self.app.books.apply(tx, &[Input { account: connected.account.clone(), source, fact }]).await
    }
}
