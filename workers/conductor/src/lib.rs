//! The conductor's own services: webhooks and polling, the router that turns both into signals, and its API.

mod api;
mod http;
pub mod intake;
mod metrics;
mod roster;
mod router;
mod supervisor;
mod watchdog;
mod workflow_worker;

pub use api::{Api, RepoCheck};
pub use http::{Endpoints, health_checks, serve};
pub use metrics::Metrics;
pub use roster::Roster;
pub use router::{Router, WakeUp};
pub use supervisor::Supervisor;
pub use workflow_worker::WorkflowWorker;

/// Digests are compared, so that the time taken says nothing of the token.
fn is_bearer(authorization: Option<&[u8]>, token: &secrecy::SecretString) -> bool {
    use secrecy::ExposeSecret;
    use sha2::{Digest, Sha256};
    authorization.map(Sha256::digest) == Some(Sha256::digest(format!("Bearer {}", token.expose_secret())))
}
