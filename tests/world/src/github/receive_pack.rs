//! Judges a `git push` before git sees it, and words a refusal as GitHub does.

use anyhow::Result;
use axum::response::{IntoResponse, Response};

use super::{callers::Caller, forge::Forge, rules::PushRefusal};

const FLUSH: &str = "0000";
/// The side bands of git's protocol.
const REPORT: char = '\u{1}';
const MESSAGE: char = '\u{2}';

/// The reply to a push that is refused. One refused ref fails them all.
pub fn refusal(forge: &Forge, caller: &Caller, request: &[u8]) -> Result<Option<Response>> {
    let (lines, pack) = read_packets(request);
    if !pack.is_empty() {
        forge.git.store_pack(pack)?;
    }
    let updates: Vec<_> = lines.iter().filter_map(|line| read_update(line)).collect();
    for (name, after) in &updates {
        let (message, reason) = match forge.push_refusal(name, after, caller)? {
            None => continue,
            Some(PushRefusal::Workflow(why)) => (None, why),
            Some(PushRefusal::Protection(why)) => (
                Some(format!("GH006: Protected branch update failed for {name}.\n\n- {why}")),
                "protected branch hook declined".to_owned(),
            ),
            Some(PushRefusal::Ruleset(why)) => (
                Some(format!("GH013: Repository rule violations found for {name}.\n\n- {why}")),
                "push declined due to repository rule violations".to_owned(),
            ),
        };
        let refused: Vec<_> =
            updates.iter().map(|(name, _)| packet(&format!("ng {name} {reason}\n"))).collect();
        let mut reply = [&packet("unpack ok\n"), &refused.concat(), FLUSH].concat();
        if lines.iter().any(|line| line.contains("side-band-64k")) {
            let message = message.map(|text| packet(&format!("{MESSAGE}error: {text}\n")));
            reply = [&message.unwrap_or_default(), &packet(&format!("{REPORT}{reply}")), FLUSH].concat();
        }
        return Ok(Some(
            ([("content-type", "application/x-git-receive-pack-result")], reply).into_response(),
        ));
    }
    Ok(None)
}

/// The lines up to the first flush, and the pack that follows it.
fn read_packets(mut rest: &[u8]) -> (Vec<String>, &[u8]) {
    let length = |bytes: &[u8]| usize::from_str_radix(std::str::from_utf8(bytes.get(..4)?).ok()?, 16).ok();
    let mut lines = Vec::new();
    while let Some(line) = length(rest).and_then(|end| rest.get(4..end)) {
        lines.push(String::from_utf8_lossy(line).into_owned());
        rest = &rest[4 + line.len()..];
    }
    (lines, rest.strip_prefix(FLUSH.as_bytes()).unwrap_or_default())
}

/// The ref and its new id in `OLD NEW REF`, which capabilities may follow.
fn read_update(line: &str) -> Option<(&str, &str)> {
    let mut words = line.split('\0').next()?.split_whitespace().skip(1);
    let after = words.next().filter(|id| id.bytes().all(|digit| digit.is_ascii_hexdigit()))?;
    Some((words.next()?, after))
}

fn packet(text: &str) -> String {
    format!("{:04x}{text}", text.len() + 4)
}
