//! Where Temporal Cloud differs from a server of one's own.

use std::time::Duration;

use crate::search_attributes;

fn is_cloud(address: &str) -> bool {
    let host = address.trim_end_matches(|c: char| c.is_ascii_digit() || ":/".contains(c)).to_lowercase();
    host.ends_with(".tmprl.cloud") || host.ends_with(".api.temporal.io")
}

/// A cancel arrives only in the reply to a heartbeat, so they are frequent, except on Temporal Cloud, which bills each.
pub(crate) fn heartbeat_interval(address: &str, timeout: Duration) -> Duration {
    if is_cloud(address) { (timeout / 3).min(Duration::from_secs(20)) } else { Duration::from_secs(1) }
}

pub(crate) fn how_to_add_search_attributes(address: &str, namespace: &str) -> String {
    if is_cloud(address) {
        let each =
            search_attributes().map(|(name, kind)| format!(" --search-attribute {name}={kind}")).concat();
        format!("tcld namespace search-attributes add --namespace {namespace}{each}")
    } else {
        let each = search_attributes().map(|(name, kind)| format!(" --name {name} --type {kind}")).concat();
        format!("temporal operator search-attribute create --address {address} --namespace {namespace}{each}")
    }
}

pub(crate) fn how_to_create_namespace(address: &str, namespace: &str) -> String {
    if is_cloud(address) {
        "`tcld namespace create`, or on Temporal Cloud's own pages".into()
    } else {
        format!(
            "temporal operator namespace create --address {address} --namespace {namespace} --retention 90d"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn temporal_cloud_gets_its_own_tool_and_few_heartbeats() {
        for (address, timeout, tool, seconds) in [
            ("127.0.0.1:7233", 60, "temporal operator", 1),
            ("tmprl.cloud.example.com:7233", 60, "temporal operator", 1),
            ("rig.a1b2c.tmprl.cloud:7233", 60, "tcld namespace", 20),
            ("https://us-east-1.aws.api.temporal.io:7233/", 600, "tcld namespace", 20),
            ("Rig.A1B2C.Tmprl.Cloud", 6, "tcld namespace", 2),
        ] {
            let command = how_to_add_search_attributes(address, "rig");
            assert!(command.starts_with(tool) && command.ends_with("KeywordList"), "{command}");
            assert!(how_to_create_namespace(address, "rig").contains(tool), "{address}");
            assert_eq!(
                heartbeat_interval(address, Duration::from_secs(timeout)).as_secs(),
                seconds,
                "{address}"
            );
        }
    }
}
