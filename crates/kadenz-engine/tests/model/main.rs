//! The engine, run by a model of its driver against a model of a cluster.

mod admission;
mod backup;
mod cluster;
mod dice;
mod driver;
mod expected;
mod graphs;
mod losses;
mod passwords;
mod property;
mod rehearsal;
mod rules;
mod state;
mod user;
