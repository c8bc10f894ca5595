//! Stripe.

mod read;

use super::{Abilities, Adapter, json::Read};
use crate::observation::Report;

pub struct Stripe;

impl Adapter for Stripe {
    fn abilities(&self) -> Abilities {
        Abilities::default()
    }

    fn read_callback(&self, body: &[u8]) -> Read<Report> {
        read::callback(body)
    }
}
