//! The `rig` binary.

mod agents;
mod cli;
mod clients;
mod conductor;
mod dashboard;
mod doctor;
mod exit;
mod heartbeat;
mod pinned;
mod process;
mod sign_in;
mod telemetry;
mod up;
mod worker;

use std::process::ExitCode;

use clap::Parser;

#[tokio::main]
async fn main() -> ExitCode {
    // Two providers are linked in, and rustls will not choose between them.
    rustls::crypto::aws_lc_rs::default_provider().install_default().expect("nothing else installs one");
    match cli::Cli::parse().run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => exit::report(error),
    }
}
