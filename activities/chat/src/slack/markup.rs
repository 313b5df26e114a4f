//! Between Markdown and Slack's own markup.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::{Captures, Regex};

/// Whatever comes out mentions nobody: every `<` that is not a web link's is escaped.
pub fn from_markdown(markdown: &str) -> String {
    // Discord's small print.
    let markdown = markdown.replace("\n-# ", "\n");
    let (mut out, mut lists, mut link) = (String::new(), Vec::<Option<u64>>::new(), None);
    let (mut quotes, mut depth) = (Vec::new(), 0);
    for event in Parser::new_ext(&markdown, Options::ENABLE_STRIKETHROUGH) {
        match event {
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => out += &escape(&text),
            Event::Code(code) => out += &format!("`{}`", escape(&code)),
            Event::SoftBreak | Event::HardBreak | Event::Rule => out.push('\n'),
            Event::Start(Tag::Strong | Tag::Heading { .. }) | Event::End(TagEnd::Strong) => out.push('*'),
            Event::End(TagEnd::Heading(_)) => out += "*\n",
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => out.push('_'),
            Event::Start(Tag::Strikethrough) | Event::End(TagEnd::Strikethrough) => out.push('~'),
            Event::End(TagEnd::Paragraph) => out += if lists.is_empty() { "\n\n" } else { "\n" },
            Event::Start(Tag::CodeBlock(_)) => out = format!("{}\n```\n", out.trim_end()),
            Event::End(TagEnd::CodeBlock) => out = format!("{}\n```\n", out.trim_end_matches('\n')),
            Event::Start(Tag::List(first)) => lists.push(first),
            Event::End(TagEnd::List(_)) => {
                lists.pop();
                out += "\n\n";
            }
            Event::Start(Tag::Item) => {
                let indent = "    ".repeat(lists.len().saturating_sub(1));
                let number =
                    lists.last_mut().and_then(Option::as_mut).map(|next| std::mem::replace(next, *next + 1));
                out = format!(
                    "{}\n{indent}{} ",
                    out.trim_end(),
                    number.map_or("•".into(), |it| format!("{it}."))
                );
            }
            Event::Start(Tag::BlockQuote(_)) => quotes.push(out.trim_end().len()),
            Event::End(TagEnd::BlockQuote(_)) => {
                let quoted = out.split_off(quotes.pop().unwrap_or_default().min(out.len()));
                out.extend(quoted.trim().lines().map(|line| format!("\n> {line}")).chain(["\n".into()]));
            }
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                depth += 1;
                link.get_or_insert((out.len(), dest_url));
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                depth -= 1;
                let is_on_the_web = |url: &str| url.starts_with("https://") || url.starts_with("http://");
                if let Some((start, url)) = link.take_if(|_| depth == 0).filter(|(_, url)| is_on_the_web(url))
                {
                    let (label, url) = (out.split_off(start), escape(&url).replace('|', "%7C"));
                    out += &if label == url || label.is_empty() {
                        format!("<{url}>")
                    } else {
                        format!("<{url}|{label}>")
                    };
                }
            }
            _ => {}
        }
    }
    out.trim().to_owned()
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// What a person typed, without Slack's escapes and its links. Mentions stay as they are.
pub fn to_text(sent: &str) -> String {
    static LINK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"<((?:https?|mailto):[^|>]*)(?:\|([^>]*))?>").expect("a valid pattern"));
    let unlinked =
        LINK.replace_all(sent, |found: &Captures| match found.get(2).map(|label| label.as_str()) {
            // Slack has made a link of something like `main.rs`.
            Some(label) if found[1].ends_with(label) => label.to_owned(),
            Some(label) => format!("[{label}]({})", &found[1]),
            None => found[1].to_owned(),
        });
    unlinked.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

/// A command that was copied from one of rig's messages has no real mention, and may still be code.
pub fn as_command(content: String) -> String {
    let bare = content.strip_prefix('`').and_then(|it| it.strip_suffix('`')).unwrap_or(&content);
    bare.strip_prefix("@rig ")
        .or(bare.strip_prefix("/rig "))
        .map(|rest| format!("/rig {rest}"))
        .unwrap_or(content)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_becomes_slacks_markup_and_mentions_nobody() {
        for (markdown, expected) in [
            ("**Dev-E:** *so* ~~not~~ `a<b`", "*Dev-E:* _so_ ~not~ `a&lt;b`"),
            ("<!channel> <@U1>", "&lt;!channel&gt; &lt;@U1&gt;"),
            ("&lt;!here&gt;", "&lt;!here&gt;"),
            (
                "[all](!channel) [me](@U1) <https://a.b/?c&d> [e](https://a.b)",
                "all me <https://a.b/?c&amp;d> <https://a.b|e>",
            ),
            ("Look:\n```js\nif (a < b) {}\n```\nWell?", "Look:\n```\nif (a &lt; b) {}\n```\nWell?"),
            ("# Plan\n1. one\n   - inner\n2. two\n\n> said", "*Plan*\n1. one\n    • inner\n2. two\n> said"),
            ("Answer.\n-# Here", "Answer.\nHere"),
        ] {
            assert_eq!(from_markdown(markdown), expected);
        }
    }

    #[test]
    fn what_people_typed_comes_back_as_they_typed_it() {
        let sent =
            "a &amp;&amp; b &gt; <http://main.rs|main.rs> <https://a.b|docs> <https://a.b> &amp;lt; <@U1>";
        assert_eq!(to_text(sent), "a && b > main.rs [docs](https://a.b) https://a.b &lt; <@U1>");
        let typed = ["`@rig approve abc`", "@rig pause", "`code` and `more`"].map(|it| as_command(it.into()));
        assert_eq!(typed, ["/rig approve abc", "/rig pause", "`code` and `more`"]);
    }

    proptest::proptest! {
        #[test]
        fn no_markdown_makes_a_mention(markdown in r"([<>!@\[\]()`*#&;é \n-]|channel|lt|1\. |https://a){0,30}") {
            let text = from_markdown(&markdown);
            assert!(text.split('<').skip(1).all(|rest| rest.starts_with("http")), "{text}");
        }
    }
}
