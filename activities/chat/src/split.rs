//! Splitting Markdown into messages, so that each is whole by itself.

use rig_lifecycle::messages::CUT_SHORT;

use crate::Draft;

const MAX_PARTS: usize = 4;

/// The messages that say a draft. `dialect` turns Markdown into the service's own markup.
pub(crate) fn compose(draft: &Draft, max: usize, dialect: impl Fn(&str) -> String) -> Vec<String> {
    let Draft { speaker, text, quote, action, needs } = draft;
    let lead = speaker.map_or_else(|| text.to_string(), |name| format!("**{name}:** {text}"));
    let gap =
        if text.is_empty() && !quote.trim_start().starts_with(['`', '#', '-', '>']) { "" } else { "\n" };
    let mut parts = split(&dialect(&format!("{lead}{gap}{}", quote.trim())), max);
    let cut = parts.split_off(MAX_PARTS.min(parts.len())).first().map(|_| format!("{CUT_SHORT}\n"));
    let ping = needs.map(|user| format!("<@{user}> "));
    let end = format!("{}{}{}", cut.unwrap_or_default(), ping.unwrap_or_default(), dialect(action));
    match parts.last_mut() {
        Some(last) if units(last) + units(&end) < max => *last = format!("{last}\n{end}").trim().to_owned(),
        _ => parts.extend(split(&end, max)),
    }
    parts
}

/// Each part has at most `max` UTF-16 units. A code block that is split is closed, and opened again.
fn split(text: &str, max: usize) -> Vec<String> {
    let (mut parts, mut part, mut fence) = (Vec::new(), String::new(), None::<Fence>);
    for line in text.trim().lines().flat_map(|line| pieces(line, max / 2)) {
        let after = match &fence {
            Some(open) => Some(open.clone()).filter(|open| !open.is_closed_by(line)),
            None => Fence::opened_by(line),
        };
        let closing = after.as_ref().map_or(0, |fence| fence.ticks.len() + 1);
        if units(&part) + units(line) + closing > max {
            parts.push(close(std::mem::take(&mut part), fence.as_ref()));
            part.extend(fence.iter().map(|fence| format!("{}{}\n", fence.ticks, fence.language)));
        }
        part.extend([line, "\n"]);
        fence = after;
    }
    parts.push(close(part, fence.as_ref()));
    parts.retain(|part| !part.is_empty());
    parts
}

pub(crate) fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

#[derive(Clone)]
struct Fence {
    ticks: String,
    language: String,
}

impl Fence {
    fn opened_by(line: &str) -> Option<Self> {
        let (line, rest) = (line.trim(), line.trim().trim_start_matches('`'));
        let count = line.len() - rest.len();
        ((3..=40).contains(&count) && !rest.contains('`'))
            .then(|| Self { ticks: "`".repeat(count), language: rest.chars().take(20).collect() })
    }

    fn is_closed_by(&self, line: &str) -> bool {
        line.trim().starts_with(&self.ticks) && line.trim().trim_start_matches('`').is_empty()
    }
}

fn close(part: String, fence: Option<&Fence>) -> String {
    (part + fence.map_or("", |fence| &fence.ticks)).trim().to_owned()
}

/// A line that is too long is broken at a space, where it has one.
fn pieces(mut line: &str, max_bytes: usize) -> Vec<&str> {
    let mut pieces = Vec::new();
    while line.len() > max_bytes {
        let end = line.floor_char_boundary(max_bytes);
        let piece;
        (piece, line) = line.split_at(line[..end].rfind(' ').map_or(end, |space| space + 1));
        pieces.push(piece);
    }
    pieces.push(line);
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_block_is_closed_and_opened_again() {
        let code: String = (0..60).map(|n| format!("let 🦀{n} = {n};\n")).collect();
        let parts = split(&format!("Look:\n```rust\n{code}```\nWhy?"), 300);
        assert!(parts.len() > 2 && parts.iter().all(|part| units(part) <= 300), "{parts:?}");
        assert!(parts.iter().all(|part| part.matches("```").count() == 2), "{parts:?}");
        assert!(parts[1].starts_with("```rust\nlet") && parts.last().unwrap().ends_with("```\nWhy?"));
        let lines: Vec<_> =
            parts.iter().flat_map(|part| part.lines()).filter(|it| it.starts_with("let")).collect();
        assert_eq!(lines, code.lines().collect::<Vec<_>>());
    }

    #[test]
    fn any_text_fits_and_an_open_block_is_closed() {
        assert_eq!(split("```\nopen", 100), ["```\nopen\n```"]);
        assert_eq!(split(" \n", 100), [""; 0]);
        let parts = split(&"🦀".repeat(500), 100);
        assert!(parts.iter().all(|part| units(part) <= 100));
        assert_eq!(parts.concat().matches('🦀').count(), 500);
    }
}
