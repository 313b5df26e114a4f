//! A webhook's body is read before its sender is authenticated, so its size and its time are limited.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    http::StatusCode,
};
use futures::StreamExt;
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;
use tokio::sync::{Semaphore, SemaphorePermit};

/// GitHub sends no larger payload.
const MAX_BYTES: usize = 25 * 1024 * 1024;
/// A body up to this size needs no permit. Nearly all real payloads fit, so large ones cannot crowd them out.
const SMALL_BYTES: usize = 256 * 1024;
/// GitHub gives up after ten seconds.
const TIMEOUT: Duration = Duration::from_secs(10);

/// Lets two large bodies be in memory at a time.
static ROOM: Semaphore = Semaphore::const_new(2);

pub(super) struct Received {
    pub bytes: Vec<u8>,
    _room: Option<SemaphorePermit<'static>>,
}

impl Received {
    /// The signature is an HMAC-SHA256 in hex. It is compared in constant time.
    pub fn is_signed(&self, secret: &SecretString, signature: Option<&str>) -> bool {
        let mac = Hmac::<Sha256>::new_from_slice(secret.expose_secret().as_bytes())
            .expect("any key length will do");
        signature
            .and_then(|it| hex::decode(it).ok())
            .is_some_and(|it| mac.chain_update(&self.bytes).verify_slice(&it).is_ok())
    }
}

pub(super) async fn read(body: Body) -> Result<Received, (StatusCode, &'static str)> {
    let too_large = (StatusCode::PAYLOAD_TOO_LARGE, "The body is over 25 MB.\n");
    let announced = body.size_hint().lower().try_into().unwrap_or(usize::MAX);
    if announced > MAX_BYTES {
        return Err(too_large);
    }
    let whole = async {
        let (mut chunks, mut bytes, mut room) = (body.into_data_stream(), Vec::new(), None);
        while let Some(chunk) = chunks.next().await {
            bytes.extend_from_slice(&chunk.map_err(|_| (StatusCode::BAD_REQUEST, "The body broke off.\n"))?);
            if bytes.len() > MAX_BYTES {
                return Err(too_large);
            } else if bytes.len() > SMALL_BYTES && room.is_none() {
                room = ROOM.acquire().await.ok();
                bytes.reserve_exact(announced.saturating_sub(bytes.len()));
            }
        }
        Ok(Received { bytes, _room: room })
    };
    let late = (StatusCode::REQUEST_TIMEOUT, "The body did not arrive within ten seconds.\n");
    tokio::time::timeout(TIMEOUT, whole).await.unwrap_or(Err(late))
}
