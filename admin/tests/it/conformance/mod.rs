//! What every adapter must do with money coming in, judged against the simulated provider's own record.

mod callbacks;
mod checkout;
mod lookups;
mod manners;
mod sweeps;
