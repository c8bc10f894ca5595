//! What a provider does with a request that comes twice. Adapters declare it, and whoever sends obeys it.

use std::time::Duration;

use time::OffsetDateTime;

/// Whether a request whose answer was lost may be sent again under the same reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resend {
    /// The provider would act twice, or nothing says that it would not.
    Never,
    /// The provider refuses or replays the reference for at least this long after the first send.
    Within(Duration),
}

impl Resend {
    pub fn allows(self, first_sent_at: OffsetDateTime, now: OffsetDateTime) -> bool {
        match self {
            Self::Never => false,
            Self::Within(window) => now < first_sent_at + window,
        }
    }
}
