//! What holds of rig's own parsers, whatever is typed.

use proptest::prelude::*;

use crate::{
    command::{Address, Command, address, has_a_misplaced_command, words_of},
    marker::{Kind, Marker},
    names::{RepoName, Sha},
    text::{clip, code_block, cut, defuse},
};

/// Random text seldom has a parser's own words, so they are mixed in.
fn text() -> impl Strategy<Value = String> {
    let words = [
        "/rig",
        "approve",
        "model",
        "`",
        "```",
        "<!--",
        " rig:",
        "status",
        "-->",
        "=",
        "/",
        "..",
        "@",
        "\n",
        "\r\n",
        " ",
        "> ",
        "abcdef0",
        "/RIG ",
        "@rig-dev ",
        "park until ",
        "for ",
        "99999999999",
        "h",
        "allow ",
        "all",
        "agent ",
        "effort ",
        "override ci",
        "#",
        "~~~",
        "İ",
        "\u{a0}",
        "\u{feff}",
        "<",
        "[",
        "](",
        "*",
        ":",
        "-",
    ];
    let piece = prop_oneof![3 => proptest::sample::select(words.to_vec()).prop_map(String::from), 1 => any::<String>()];
    proptest::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    #[test]
    fn a_quoted_or_fenced_line_and_one_below_other_text_is_no_command(typed in text()) {
        let is_command = |text: &str| matches!(address(text, Some("rig-dev")), Address::Command(_));
        let quoted: Vec<_> = typed.lines().map(|line| format!("> {line}")).collect();
        prop_assert!(!is_command(&quoted.join("\n")));
        for lead in ["```\n", "Please\n"] {
            prop_assert!(!is_command(&[lead, &typed].concat()));
        }
        prop_assert!(is_command(&["/RIG pause\r\n", &typed].concat()));
        prop_assert!(typed.contains(&words_of(&typed)));
    }

    #[test]
    fn whatever_is_typed_is_read_the_same_with_any_line_ending(typed in text()) {
        let unix = typed.replace('\r', "");
        let read = |text: &str| (address(text, Some("rig-dev")), has_a_misplaced_command(text, Some("rig-dev")));
        prop_assert_eq!(read(&unix), read(&unix.replace('\n', "\r\n")));
        if let Address::Command(Command::Park(until)) = address(&format!("/rig park {unix}"), None) {
            crate::until::Until::read(&until, jiff::Timestamp::UNIX_EPOCH);
        }
    }

    #[test]
    fn a_marker_is_read_back_whatever_follows_it_and_an_agent_can_write_none(typed in text(), value in "[a-z0-9./-]{0,20}[a-z]") {
        let marker = Marker::new(Kind::Review).with("cause", value);
        let body = marker.above(&typed);
        prop_assert_eq!(Marker::split(&body), Some((marker, typed.trim_start())));
        prop_assert!(Marker::split(&defuse(&body)).is_none() && Marker::split(&defuse(&typed)).is_none());
    }

    #[test]
    fn a_name_that_is_taken_is_safe_in_a_path_and_reads_the_same_again(typed in prop_oneof![text(), "[A-Za-z./_ -]{0,8}", "[0-9a-fA-F]{38,41}"]) {
        if let Ok(name) = typed.parse::<RepoName>() {
            prop_assert!(name.as_str().split('/').all(|part| !["", ".", ".."].contains(&part)));
            prop_assert_eq!(name.as_str().to_uppercase().parse::<RepoName>().ok(), Some(name));
        }
        if let Ok(sha) = typed.parse::<Sha>() {
            prop_assert!(sha.is_named_by(sha.short()) && sha.as_str().chars().all(|c| c.is_ascii_hexdigit()));
        }
    }

    #[test]
    fn shortened_text_fits_and_a_code_block_stays_closed(typed in text(), max in 3..40_usize) {
        prop_assert!(clip(&typed, max).len() <= max && !clip(&typed, max).contains('\n'));
        prop_assert!(cut(&typed, max).len() <= max + 40);
        let block = code_block("", &typed);
        prop_assert_eq!(block.matches(block.lines().next().unwrap()).count(), 2);
    }
}
