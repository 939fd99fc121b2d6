//! The engine, run by a model of its driver against a model of a cluster.

mod admission;
mod cluster;
mod dice;
mod driver;
mod graphs;
mod property;
mod rehearsal;
mod rules;
