use std::time::Duration;

use http::StatusCode;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// GitHub understood, and said no. Asking again will not help by itself.
    #[error("GitHub refused {request} ({}): {message}", status.as_u16())]
    Refused { request: String, status: StatusCode, message: String },
    #[error("GitHub's rate limit is used up for another {} s", wait.as_secs())]
    RateLimited { wait: Duration },
    /// The caller is to wait, and then look whether its write has happened.
    #[error("a write may not show on GitHub yet: {cause:#}")]
    InDoubt { cause: anyhow::Error, wait: Duration },
    /// A write may or may not have happened.
    #[error(transparent)]
    Unknown(#[from] anyhow::Error),
}

impl Error {
    /// GitHub's own words, if it refused with one of these statuses.
    pub fn refusal(&self, statuses: &[u16]) -> Option<&str> {
        match self {
            Error::Refused { status, message, .. } if statuses.contains(&status.as_u16()) => Some(message),
            _ => None,
        }
    }
}

pub trait Found<T> {
    /// Makes a value of "not there", "deleted" and "moved to another repo".
    fn found(self) -> Result<Option<T>>;
}

impl<T> Found<T> for Result<T> {
    fn found(self) -> Result<Option<T>> {
        match self {
            Err(error) if error.refusal(&[301, 307, 404, 410]).is_some() => Ok(None),
            other => other.map(Some),
        }
    }
}

pub trait Allowed<T> {
    /// Makes a value of "this account may not".
    fn allowed(self) -> Result<Option<T>>;
}

impl<T> Allowed<T> for Result<T> {
    fn allowed(self) -> Result<Option<T>> {
        match self {
            Err(error) if error.refusal(&[403]).is_some() => Ok(None),
            other => other.map(Some),
        }
    }
}
