//! Paidonce's API, console and command line.
