//! Authenticates and stores payment providers' callbacks.
