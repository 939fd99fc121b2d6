//! Tests of the `kadenz` binary against a real API server, with one module for each topic.
//! They are one program, so that they share one sandbox.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod apply;
mod bundles;
mod chaos;
mod compat;
mod connecting;
mod controller;
mod direct;
mod endings;
mod environments;
mod everyday;
mod fleet;
mod flux_files;
mod gc;
mod harness;
mod init;
mod inspect;
mod kudo;
mod limits;
mod manual;
mod popular;
mod requests;
mod safety;
mod sandbox;
mod sources;
mod stacks;
mod tenants;
mod ui;
