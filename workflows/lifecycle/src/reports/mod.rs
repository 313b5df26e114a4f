//! What rig adds up afterwards: costs, digests and review guidance.

pub mod costs;
pub mod digest;
pub mod guidance;
pub mod period;
pub mod rates;
