//! What a reader sees of a text on GitHub's rendered page.
//!
//! Whoever labels an outsider's issue vouches for what they could read. Markdown has many places for words that they
//! could not: comments, link targets and titles, an image's description, and characters that have no glyph.

use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

/// GitHub draws these blocks as pictures.
const DRAWN: [&str; 5] = ["geojson", "math", "mermaid", "stl", "topojson"];
const MAX_LANGUAGE_BYTES: usize = 12;
/// Text is kept apart from markup by standing these in for its own `<`, `>` and `"`, as a renderer escapes them.
const ESCAPES: [(char, char); 3] = [('<', '\u{e000}'), ('>', '\u{e001}'), ('"', '\u{e002}')];

/// `None` if every word of the text shows.
pub fn visible_part(markdown: &str) -> Option<String> {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        let unseen =
            "audio iframe math noembed noframes noscript object rp script select style svg template video";
        let elements: String =
            unseen.split(' ').map(|it| format!(r"<{it}[ \t\n/>].*?(?:</{it}>|$)|")).collect();
        Regex::new(&format!(r#"(?si)<!--.*?(?:-->|$)|{elements}<[a-z/!?](?:"[^"]*"|'[^']*'|[^>])*(?:>|$)"#))
            .expect("a valid pattern")
    });
    static PLAIN_TAG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)</?(?:b|br|code|details|em|i|kbd|p|pre|strong|summary) ?/?>")
            .expect("a valid pattern")
    });
    let source = without_invisible_characters(markdown);
    let shown = MARKUP.replace_all(&render(&source), "").into_owned();
    let shown: String =
        shown.chars().map(|c| ESCAPES.iter().find(|it| it.1 == c).map_or(c, |it| it.0)).collect();
    let letters = |text: &str| {
        PLAIN_TAG.replace_all(text, "").chars().filter(|c| c.is_alphabetic()).collect::<String>()
    };
    (source != markdown || letters(&shown) != letters(&source)).then(|| shown.trim().to_owned())
}

/// Emoji need a joiner or a selector now and then, and one alone can hide nothing.
pub fn without_invisible_characters(text: &str) -> String {
    static INVISIBLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\p{Default_Ignorable_Code_Point}\p{Co}]+").expect("a valid pattern"));
    let is_of_an_emoji = |run: &str| ["\u{200d}", "\u{fe0f}", "\u{fe0f}\u{200d}"].contains(&run);
    INVISIBLE
        .replace_all(
            text,
            |run: &regex::Captures| if is_of_an_emoji(&run[0]) { run[0].to_owned() } else { String::new() },
        )
        .into_owned()
}

/// The text that Markdown shows, with its raw HTML still in it.
fn render(markdown: &str) -> String {
    let escape = |text: &str| -> String {
        without_invisible_characters(text)
            .chars()
            .map(|c| ESCAPES.iter().find(|it| it.0 == c).map_or(c, |it| it.1))
            .collect()
    };
    let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES | Options::ENABLE_MATH;
    let (mut page, mut unseen_depth) = (String::new(), 0);
    for event in Parser::new_ext(markdown, options) {
        match event {
            Event::Start(_) if unseen_depth > 0 => unseen_depth += 1,
            Event::End(_) if unseen_depth > 0 => unseen_depth -= 1,
            _ if unseen_depth > 0 => {}
            Event::Start(Tag::Image { .. } | Tag::FootnoteDefinition(_)) => unseen_depth = 1,
            Event::Start(Tag::CodeBlock(kind)) => {
                let info = if let CodeBlockKind::Fenced(info) = &kind { info.as_ref() } else { "" };
                let language = info
                    .split_whitespace()
                    .next()
                    .filter(|it| it.len() <= MAX_LANGUAGE_BYTES)
                    .unwrap_or_default();
                if DRAWN.contains(&&*language.to_lowercase()) {
                    unseen_depth = 1;
                } else {
                    page += &format!("```{}\n", escape(language));
                }
            }
            Event::End(TagEnd::CodeBlock) => page += "```\n\n",
            Event::Start(Tag::Heading { level, .. }) => page += &format!("{} ", "#".repeat(level as usize)),
            Event::Start(Tag::Item) => page += "- ",
            Event::End(TagEnd::TableCell) => page += " | ",
            Event::End(TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Table | TagEnd::List(_)) => {
                page += "\n\n"
            }
            Event::End(TagEnd::Item | TagEnd::TableHead | TagEnd::TableRow)
            | Event::SoftBreak
            | Event::HardBreak => page += "\n",
            Event::Text(text) => page += &escape(&text),
            Event::Code(code) => page += &format!("`{}`", escape(&code)),
            // A formula can hide words with a macro or in a comment.
            Event::InlineMath(math) | Event::DisplayMath(math) if !math.contains(['\\', '%']) => {
                page += &format!("${}$", escape(&math))
            }
            Event::Html(html) | Event::InlineHtml(html) => page += &html,
            _ => {}
        }
    }
    page
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_that_the_page_does_not_show_are_left_out() {
        for hiding in [
            "Seen. <!-- HIDDEN -->",
            "Seen.\r\n\r\n<!--\r\nHIDDEN\r\n\r\nHIDDEN",
            "Seen.\n\n<div><!--\n\nHIDDEN --> HIDDEN\n\n<!-- -->",
            "Seen.\n\n[//]: # (HIDDEN)",
            "Seen.\n\n[^note]: HIDDEN",
            "[Seen.](https://example.com/HIDDEN 'HIDDEN')",
            "Seen. ![HIDDEN *HIDDEN*](a.png)",
            "Seen. <img alt='> HIDDEN' src=a.png>",
            "Seen.\n\n<video>HIDDEN</video>",
            "Seen. <?HIDDEN?>",
            "```sh HIDDEN\nSeen.\n```",
            "Seen.\n```Mermaid\n%% HIDDEN\n```",
            "| Seen. |\n|-|\n| a | HIDDEN |",
            r"Seen. $\phantom{HIDDEN}$",
            "Seen.\u{e0048}\u{e0049}",
            "Seen.&#xe0048;&#xe0049;",
        ] {
            let shown = visible_part(hiding).unwrap_or_else(|| panic!("{hiding:?} passed whole"));
            assert!(
                shown.contains("Seen.") && !shown.contains("HIDDEN") && shown.is_ascii(),
                "{hiding:?} gave {shown:?}"
            );
        }
    }

    #[test]
    fn a_text_that_shows_whole_is_left_alone() {
        for whole in [
            "# Crash\r\n\r\n1. Run **it** on https://example.com/a\r\n2. See `Vec<u8>`\r\n",
            "```html\n<!-- in the open -->\n```",
            "<details><summary>Log</summary>\n\nIt costs $5, or $6 ❤\u{fe0f} 漢字\n\n</details>",
            "",
        ] {
            assert_eq!(visible_part(whole), None, "{whole:?}");
        }
    }
}
