//! Any other provider, read by the pointers and words in its configuration. It has callbacks only.

use anyhow::Context;
use paidonce_shared::{
    config::{self, Account, GenericCurrency, GenericUnit},
    money::Unit,
};

use super::{
    Abilities, Adapter,
    json::{Field, Object, Read},
    reading::{optional_id, paid, unpaid, waiting_by_words},
};
use crate::observation::{Observation, PaymentReport, Report};

pub struct Generic(config::Generic);

impl Generic {
    pub fn new(account: &Account) -> anyhow::Result<Self> {
        account.settings.generic.clone().map(Self).with_context(|| format!("{} is missing", account.path("generic")))
    }

    fn payment(&self, event: &Object) -> Read<Option<Observation>> {
        let Self(settings) = self;
        let reference = optional_id(event.pointer(&settings.reference))?;
        let config::Generic { status, succeeded, failed, pending, .. } = settings;
        if let Some(status) = waiting_by_words(event.pointer(status), succeeded, failed, pending)? {
            return Ok(unpaid(reference, status));
        }
        let currency = match &settings.currency {
            GenericCurrency::Always(currency) => *currency,
            GenericCurrency::At(pointer) => event.pointer(pointer).currency()?,
        };
        let unit = match settings.unit {
            GenericUnit::Major => Unit::Major,
            GenericUnit::Minor => Unit::Minor { exponent: settings.exponent.unwrap_or(currency.exponent()) },
        };
        Ok(paid(PaymentReport {
            provider_id: event.pointer(&settings.id).id()?,
            reference,
            alias: None,
            received: event.pointer(&settings.amount).money(unit, currency)?,
            fee: settings.fee.as_ref().map_or(Ok(None), |fee| event.pointer(fee).fee(unit, currency))?,
            payer_fee: None,
            paid_at: settings.paid_at.as_ref().map_or(Ok(None), |time| event.pointer(time).optional(Field::time))?,
            reversed: false,
        }))
    }
}

impl Adapter for Generic {
    fn abilities(&self) -> Abilities {
        Abilities::default()
    }

    fn read_callback(&self, body: &[u8]) -> Read<Report> {
        let event = Object::parse(body)?;
        let event_type = self.0.event_type.as_ref().map(|pointer| event.pointer(pointer).word().map(String::from));
        let event_type = event_type.transpose()?;
        let is_payment = event_type.as_ref().is_none_or(|word| self.0.payment_events.contains(word));
        let observation = if is_payment { self.payment(&event)? } else { None };
        Ok(Report { mode: None, observations: Vec::from_iter(observation) })
    }
}
