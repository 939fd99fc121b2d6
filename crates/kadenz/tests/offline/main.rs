//! Tests of the `kadenz` binary that need no cluster.
#![cfg(test)]

mod commands;
mod desk;
mod health;
mod packages;
