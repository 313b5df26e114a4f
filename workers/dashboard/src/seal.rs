//! What a browser is given to keep or to bring back, signed so that the conductor need keep nothing.

use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::{DecodingKey, EncodingKey, Header, Validation, decode, encode};
use serde::{Deserialize, Serialize};

pub struct Seal(EncodingKey, DecodingKey);

/// One never passes for another.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Purpose {
    Link,
    OperatorsSession,
    PersonsSession,
    /// A sign-in with GitHub that has begun.
    Handshake,
}

#[derive(Clone, Serialize, Deserialize)]
struct Claims {
    aud: String,
    exp: i64,
    sub: String,
    /// It tells two sessions of one person apart, so that one can end.
    #[serde(default)]
    jti: String,
}

impl Purpose {
    pub fn lifetime(self) -> SignedDuration {
        match self {
            Self::Link | Self::PersonsSession => SignedDuration::from_hours(24),
            Self::OperatorsSession => SignedDuration::from_hours(30 * 24),
            Self::Handshake => SignedDuration::from_mins(10),
        }
    }
}

impl Seal {
    pub fn new(key: &str) -> Self {
        Self(EncodingKey::from_secret(key.as_bytes()), DecodingKey::from_secret(key.as_bytes()))
    }

    /// `address` ends with a slash.
    pub fn link(&self, address: &str) -> String {
        format!("{address}sign-in?token={}", self.close(Purpose::Link, "", Timestamp::now()))
    }

    pub(crate) fn close(&self, purpose: Purpose, content: &str, now: Timestamp) -> String {
        let claims = Claims {
            aud: format!("{purpose:?}"),
            exp: (now + purpose.lifetime()).as_second(),
            sub: content.into(),
            jti: uuid::Uuid::new_v4().to_string(),
        };
        encode(&Header::default(), &claims, &self.0).expect("any key signs an HMAC")
    }

    pub(crate) fn open(&self, purpose: Purpose, token: &str) -> Option<String> {
        let mut validation = Validation::default();
        validation.set_audience(&[format!("{purpose:?}")]);
        decode::<Claims>(token, &self.1, &validation).ok().map(|token| token.claims.sub)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_opens_only_in_time_for_its_purpose_and_with_its_key() {
        let (seal, now, purpose) = (Seal::new("one"), Timestamp::now(), Purpose::PersonsSession);
        let (token, old) =
            (seal.close(purpose, "a", now), seal.close(purpose, "a", now - SignedDuration::from_hours(25)));
        assert_eq!(seal.open(purpose, &token).as_deref(), Some("a"));
        let refused = [
            seal.open(purpose, &old),
            seal.open(Purpose::OperatorsSession, &token),
            Seal::new("two").open(purpose, &token),
        ];
        assert_eq!(refused, [None, None, None]);
    }
}
