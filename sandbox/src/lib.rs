//! Private servers, simulated providers and faults, for trying Paidonce from outside.
