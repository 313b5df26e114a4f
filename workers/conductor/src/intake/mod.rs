//! The ways in which rig hears of changes. None of them decides anything: each only says where to look.

pub mod alerts;
mod body;
pub mod bridge;
pub mod chat;
pub mod events;
pub mod linear;
pub mod poller;
