//! What rig adds up afterwards: costs, digests and review guidance.

pub mod costs;
pub mod digest;
pub mod figures;
pub mod guidance;
pub mod period;
pub mod proposals;
pub mod rates;
