//! Tests of the whole product, from outside, on a real PostgreSQL and RabbitMQ. One binary, so that they share
//! one pair of servers.

mod api;
mod bench;
mod cases;
mod commands;
mod conformance;
mod description;
mod dev;
mod drill;
mod examples;
mod fulfilment;
mod fuzz;
mod harness;
mod ingest;
mod install;
mod mismatches;
mod operations;
mod outages;
mod outgoing;
mod overload;
mod records;
mod repeats;
mod reports;
mod retention;
mod returns;
mod settlement;
mod settlement_api;
mod statements;
mod triage;
