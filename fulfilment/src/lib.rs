//! Fulfils each item of a paid order, once.
