//! A diff's lines, in pieces for the template to escape and colour.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use rig_proto::FileDiff;
use syntect::{
    easy::ScopeRegionIterator,
    parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet},
};

const FOLDED_OVER_LINES: u32 = 400;
/// A grammar can take very long over one line of minified code.
const MAX_COLOURED_LINE_BYTES: usize = 500;
/// What is left after this time stays plain, so that any diff opens at once.
const PATIENCE: Duration = Duration::from_millis(300);
/// The first that is on a piece's scopes gives it its class.
const CLASSES: [(&str, &str); 8] = [
    ("comment", "comment"),
    ("string", "string"),
    ("constant", "constant"),
    ("keyword.operator", ""),
    ("keyword", "keyword"),
    ("storage", "keyword"),
    ("entity.name", "entity"),
    ("markup.heading", "entity"),
];

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_no_newlines);

pub struct File {
    pub diff: FileDiff,
    pub lines: Vec<Line>,
}

pub struct Line {
    /// `hunk`, `added`, `removed` or `same`.
    pub kind: &'static str,
    /// In the old file for a line that is removed, and otherwise in the new one.
    pub number: Option<u32>,
    /// Each has its class, which is empty for plain text.
    pub pieces: Vec<(&'static str, String)>,
}

impl File {
    pub fn is_folded(&self) -> bool {
        is_folded(&self.diff)
    }
}

fn is_folded(diff: &FileDiff) -> bool {
    diff.is_ignored || diff.additions + diff.deletions > FOLDED_OVER_LINES
}

pub fn highlight(diffs: Vec<FileDiff>) -> Vec<File> {
    let mut files: Vec<_> = diffs.into_iter().map(|diff| File { diff, lines: Vec::new() }).collect();
    let deadline = Instant::now() + PATIENCE;
    for folded in [false, true] {
        for file in files.iter_mut().filter(|it| it.is_folded() == folded) {
            file.lines = lines(&file.diff, deadline);
        }
    }
    files
}

fn lines(diff: &FileDiff, deadline: Instant) -> Vec<Line> {
    let name = diff.path.rsplit('/').next().unwrap_or_default();
    let by_ending = || SYNTAXES.find_syntax_by_extension(name.rsplit('.').next()?);
    let syntax = SYNTAXES
        .find_syntax_by_extension(name)
        .or_else(by_ending)
        .unwrap_or(SYNTAXES.find_syntax_plain_text());
    let (mut old, mut new) = (Side::at(0, syntax), Side::at(0, syntax));
    let line = |text: &str| {
        let (text, has_time) = (revealed(text), Instant::now() < deadline);
        let (kind, (number, pieces)) = match text.split_at_checked(1).unwrap_or((" ", "")) {
            ("+", code) => ("added", new.read(code, has_time)),
            ("-", code) => ("removed", old.read(code, has_time)),
            (" ", code) => ("same", (old.read(code, has_time), new.read(code, has_time)).1),
            _ => {
                let start = |sign| {
                    text.split(' ').find_map(|it| it.strip_prefix(sign)?.split(',').next()?.parse().ok())
                };
                if let (true, Some(from), Some(to)) = (text.starts_with("@@"), start('-'), start('+')) {
                    (old, new) = (Side::at(from, syntax), Side::at(to, syntax));
                }
                return Line { kind: "hunk", number: None, pieces: vec![("", text)] };
            }
        };
        Line { kind, number: Some(number), pieces }
    };
    diff.patch.lines().map(line).collect()
}

/// Characters that reorder or hide text can make code read as what it is not.
pub fn revealed(text: &str) -> String {
    let is_hidden = |c: char| {
        (c.is_control() && !matches!(c, '\t' | '\n'))
            || matches!(c, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2028}'..='\u{2029}' | '\u{2060}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
    };
    let mut shown = String::with_capacity(text.len());
    text.chars().for_each(|c| if is_hidden(c) { shown.extend(c.escape_unicode()) } else { shown.push(c) });
    shown
}

/// One version of a hunk. Each is parsed by itself, since a line that is removed may open a string or a comment.
struct Side {
    number: u32,
    state: ParseState,
    scopes: ScopeStack,
}

impl Side {
    fn at(number: u32, syntax: &SyntaxReference) -> Self {
        Self { number, state: ParseState::new(syntax), scopes: ScopeStack::new() }
    }

    fn read(&mut self, code: &str, has_time: bool) -> (u32, Vec<(&'static str, String)>) {
        self.number = self.number.saturating_add(1);
        let coloured =
            (has_time && code.len() <= MAX_COLOURED_LINE_BYTES).then(|| self.pieces(code)).flatten();
        (self.number - 1, coloured.unwrap_or_else(|| vec![("", code.to_owned())]))
    }

    fn pieces(&mut self, code: &str) -> Option<Vec<(&'static str, String)>> {
        static SCOPES: LazyLock<[(Scope, &str); 8]> =
            LazyLock::new(|| CLASSES.map(|(name, class)| (Scope::new(name).expect("a valid scope"), class)));
        let (changes, mut pieces) =
            (self.state.parse_line(code, &SYNTAXES).ok()?, Vec::<(&str, String)>::new());
        for (text, change) in ScopeRegionIterator::new(&changes, code) {
            self.scopes.apply(change).ok()?;
            let is_on =
                |(scope, _): &&(Scope, &str)| self.scopes.scopes.iter().any(|it| scope.is_prefix_of(*it));
            let class = SCOPES.iter().find(is_on).map_or("", |it| it.1);
            match pieces.last_mut() {
                Some((last, so_far)) if *last == class || text.is_empty() => so_far.push_str(text),
                _ => pieces.push((class, text.to_owned())),
            }
        }
        Some(pieces)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_numbered_and_coloured_and_hide_nothing() {
        let patch = "@@ -7,2 +9,2 @@ fn a\n /* old\n-still */ 1\n+*/ let é = \"\u{202e}\";\r\n\\ No newline at end of file".into();
        let diff = FileDiff { path: "src/a.rs".into(), patch, ..FileDiff::default() };
        let shown = |it: Line| {
            let pieces = it
                .pieces
                .iter()
                .filter(|it| !it.1.is_empty())
                .map(|(class, text)| format!("[{class}|{text}]"));
            format!("{} {:?} {}", it.kind, it.number, pieces.collect::<String>())
        };
        let lines: Vec<_> =
            lines(&diff, Instant::now() + Duration::from_secs(3600)).into_iter().map(shown).collect();
        insta::assert_snapshot!(lines.join("\n"));
    }
}
