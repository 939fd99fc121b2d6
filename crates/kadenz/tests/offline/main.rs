//! Tests of the `kadenz` binary that need no cluster.
#![cfg(test)]

mod commands;
mod health;
mod packages;
mod work_dir;
