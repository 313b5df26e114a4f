//! When a browser's last visit ended. The browser keeps that, in a cookie.

use axum::http::HeaderMap;
use cookie::{Cookie, SameSite};
use jiff::{SignedDuration, Timestamp};

const COOKIE: &str = "rig-visit";
/// Coming back sooner goes on with the same visit, so that its news stays on the board.
const ABSENCE: SignedDuration = SignedDuration::from_mins(30);
const FIRST_NEWS: SignedDuration = SignedDuration::from_hours(24);

/// Returns the time that is news from, which is `None` at a first visit, and the cookie for the next page.
pub fn last(headers: &HeaderMap, now: Timestamp) -> (Option<Timestamp>, String) {
    let value = crate::sign_in::cookies(headers, COOKIE).pop().unwrap_or_default();
    let time = |text: &str| Timestamp::from_second(text.parse().ok()?).ok();
    let (since, seen) = value.split_once('.').unwrap_or_default();
    let since = time(seen).filter(|seen| now.duration_since(*seen) > ABSENCE).or(time(since));
    let value =
        format!("{}.{}", since.map(|it| it.as_second().to_string()).unwrap_or_default(), now.as_second());
    let cookie =
        Cookie::build((COOKIE, value)).path("/").http_only(true).same_site(SameSite::Lax).permanent();
    (since, cookie.to_string())
}

pub fn news_from(last: Option<Timestamp>, now: Timestamp) -> Timestamp {
    last.unwrap_or(now - FIRST_NEWS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_visit_ends_after_half_an_hour_away() {
        for (cookie, since) in
            [("", None), (".9000", None), ("100.9000", Some(100)), ("100.5000", Some(5000)), ("x.y", None)]
        {
            let headers = HeaderMap::from_iter([(
                axum::http::header::COOKIE,
                format!("{COOKIE}={cookie}").parse().unwrap(),
            )]);
            assert_eq!(
                last(&headers, Timestamp::from_second(10_000).unwrap()).0.map(|it| it.as_second()),
                since,
                "{cookie}"
            );
        }
    }
}
