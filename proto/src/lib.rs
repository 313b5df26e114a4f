//! rig's public contract: the signals, their payload, the `status` query and the conductor's gRPC service.

mod phase;
mod signal;

pub use generated::*;
pub use phase::Phase;
pub use signal::{Signal, UnknownSignal};

pub const STATUS_QUERY: &str = "status";

/// For gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.binpb"));

#[allow(clippy::all)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/rig.v1.rs"));
    include!(concat!(env!("OUT_DIR"), "/strict/rig.v1.serde.rs"));
    include!(concat!(env!("OUT_DIR"), "/lenient/rig.v1.serde.rs"));
}
