//! The sandbox, the workspaces that it confines, and the proxy that is its only network.
//!
//! Whatever a sandbox can write is touched only from inside it, and whatever comes out is untrusted. Secrets stay in
//! the worker: the proxy adds them to requests on their way out.

mod bubblewrap;
mod caps;
mod container;
mod folders;
mod host;
mod layout;
pub mod process;
mod proxy;
mod registries;
mod running;
mod sandbox;
mod seatbelt;
mod toolchains;
mod unconfined;
mod warm;
mod watchdog;
mod workspace;

pub use caps::Caps;
pub use container::EngineSettings;
pub use folders::{Folder, open_folder};
pub use host::{Access, Host, Settings};
pub use proxy::{
    AllowedHosts, Endpoint, Metered, ModelApi, ModelCall, ModelRoute, Proxy, RemoteServer, Routes, Spent,
    Target, ToolRequest, ToolRequests,
};
pub use running::Running;
pub use sandbox::Purpose;
pub use warm::WarmCopy;
pub use workspace::{Confined, Workspace};
