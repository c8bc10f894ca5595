//! The providers, and the few facts about each that are needed before any of its bytes are read.

use std::time::Duration;

use crate::words;

words! {
    pub enum Provider { Paystack, Stripe, Flutterwave, Monnify, Velvpay, Generic }
}

words! {
    pub enum Mode { Live, Test }
}

impl Provider {
    /// How long after an event the provider can still send it again.
    pub fn resend_window(self) -> Duration {
        Duration::from_hours(match self {
            Self::Stripe => 30 * 24,
            Self::Paystack => 72,
            Self::Flutterwave | Self::Monnify => 2,
            // Unknown for both, so the ladder that Standard Webhooks suggests.
            Self::Velvpay | Self::Generic => 76,
        })
    }

    /// The mode that a key is marked with, if it is marked.
    pub fn mode_of_key(self, key: &str) -> Option<Mode> {
        let (test, live): (&[&str], &[&str]) = match self {
            Self::Paystack | Self::Stripe => (&["sk_test_", "rk_test_"], &["sk_live_", "rk_live_"]),
            Self::Flutterwave => (&["FLWSECK_TEST"], &["FLWSECK-"]),
            Self::Monnify => (&["MK_TEST_"], &["MK_PROD_"]),
            Self::Velvpay => (&["PK_TEST_", "SK_TEST_"], &["PK_LIVE_", "SK_LIVE_"]),
            Self::Generic => (&[], &[]),
        };
        let marked = |marks: &[&str]| marks.iter().any(|mark| key.starts_with(mark));
        marked(test).then_some(Mode::Test).or(marked(live).then_some(Mode::Live))
    }
}
