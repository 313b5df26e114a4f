//! Exit codes that a script can act on. Any other failure is 1.

use std::process::ExitCode;

#[derive(Clone, Copy, Debug)]
pub enum Exit {
    /// The arguments or the settings are wrong. clap uses this code too.
    BadInput = 2,
    NoSuchItem = 3,
    /// Temporal or the conductor.
    Unreachable = 4,
}

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
struct Coded {
    exit: Exit,
    cause: anyhow::Error,
}

#[derive(Debug, thiserror::Error)]
#[error("the command has printed why")]
struct AlreadySaid;

impl Exit {
    /// Exit code 1, and no further word.
    pub fn already_said() -> anyhow::Error {
        AlreadySaid.into()
    }
    pub fn because(self, cause: anyhow::Error) -> anyhow::Error {
        Coded { exit: self, cause }.into()
    }
}

/// Prints the error with its causes.
pub fn report(error: anyhow::Error) -> ExitCode {
    if error.is::<AlreadySaid>() {
        return ExitCode::FAILURE;
    }
    let (code, error) = match error.downcast() {
        Ok(Coded { exit, cause }) => (ExitCode::from(exit as u8), cause),
        Err(error) => (ExitCode::FAILURE, error),
    };
    eprintln!("rig: {error}");
    error.chain().skip(1).for_each(|cause| eprintln!("  because: {cause}"));
    code
}
