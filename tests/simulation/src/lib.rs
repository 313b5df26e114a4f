//! The real machines and the real rules, against an in-memory forge, under disorder drawn from a seed.
#![cfg(test)]

mod automation;
mod calls;
mod dice;
mod driver;
mod facts;
mod forge;
mod people;
mod promises;
mod scenario;
mod seeds;
mod world;
