//! What Paidonce's roles have in common.
