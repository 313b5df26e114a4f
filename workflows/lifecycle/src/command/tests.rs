use super::*;

const BOT: Option<&str> = Some("rig-dev");

#[test]
fn a_command_counts_however_it_is_typed() {
    let approve = |sha: Option<&str>| Command::Approve(sha.map(String::from));
    let allow = |hosts: &[&str]| Command::Allow(hosts.iter().map(|it| it.to_string()).collect());
    for (comment, expected) in [
        ("/rig approve", approve(None)),
        ("\u{feff}  /Rig APPROVE.\r\nThanks!", approve(None)),
        ("/rig approve `ABCDEF1`", approve(Some("abcdef1"))),
        ("/rig approve please", approve(None)),
        ("/rig\u{a0}approve abcdef1, thank you! 🙏", approve(Some("abcdef1"))),
        ("/rig please cancel", Command::Cancel),
        ("/rig: pause now :+1:", Command::Pause),
        ("@rig-dev approve", approve(None)),
        ("@Rig-Dev[bot], please review.", Command::Review),
        ("@rig-dev /rig rerun", Command::Rerun),
        ("> `abcdef1` is ready for approval.\n> Comment `/rig cancel`.\n\n/rig approve", approve(None)),
        ("`/rig approve abcdef1`", approve(Some("abcdef1"))),
        ("/rig override ci", Command::OverrideCi),
        ("/rig model `Opus`", Command::Model("opus".parse().ok())),
        ("/rig park until 2030-01-31 09:00, please.", Command::Park("until 2030-01-31 09:00".into())),
        ("@rig-dev park 2h", Command::Park("2h".into())),
        ("/rig allow Example.com.", allow(&["example.com"])),
        (
            "/rig allow `a.example.com`, https://b.example.com:8443/x",
            allow(&["a.example.com", "b.example.com:8443"]),
        ),
        ("> Ready?\n/rig approve", approve(None)),
        ("> The docs say:\n/rig approve\n\nIs that right?", Command::Help(Help::Misplaced)),
        ("/rig help", Command::Help(Help::List)),
        ("/rig", Command::Help(Help::List)),
        ("@rig-dev status?", Command::Help(Help::List)),
    ] {
        assert_eq!(address(comment, BOT), Address::Command(expected), "{comment:?}");
    }
}

#[test]
fn what_is_nearly_a_command_is_asked_about() {
    for (comment, meant) in [
        ("/rig aprove", "approve"),
        ("/rig approved abcdef1", "approve"),
        ("/rig approve abc", "approve"),
        ("/rig approve?", "approve"),
        ("/rig approve, but fix the typo first", "approve"),
        ("@rig-dev merge it", "approve"),
        ("/rig aprove\nLooks good.", "approve"),
        ("/rig puase", "pause"),
        ("/rig pause - I want to look first", "pause"),
        ("/rig stop", "pause"),
        ("/rig cancel this PR", "cancel"),
        ("/rig rerun tests", "rerun"),
        ("/rig overide ci", "override"),
        ("/rig override", "override"),
        ("/rig effort huge", "effort"),
        ("/rig agent nobody", "agent"),
        ("/rig model --help", "model"),
        ("/rig allow *.com", "allow"),
    ] {
        let asked = Address::Command(Command::Help(Help::DidYouMean(meant.into())));
        assert_eq!(address(comment, BOT), asked, "{comment:?}");
        assert!(!is_command(comment, BOT), "{comment:?}");
    }
}

#[test]
fn other_words_to_rig_are_for_the_agent() {
    for comment in [
        "/rig approve once the typo is fixed",
        "/rig cancel the old timer too",
        "/rig stop logging the token",
        "/rig help the parser with long lines",
        "/rig allow retries",
        "/rig allow example.com in the CORS list",
        "/rig model the data first",
        "/rig Models:\n- rename them",
        "/rig dark",
        "/rig revert",
        "/rig thanks",
        "/rig\nRename it.",
        "@rig-dev park the cursor at the end",
        "Could you, @Rig-Dev, rename it?",
        "> Which colour?\n\n/rig blue",
    ] {
        assert_eq!(address(comment, BOT), Address::Agent, "{comment:?}");
    }
}

#[test]
fn talk_about_a_command_never_counts_and_only_a_bare_one_is_answered() {
    for (comment, is_answered) in [
        ("Fine.\n/rig approve", true),
        ("```\ncode\n```\n/rig approve", true),
        ("`/rig approve` does it", false),
        ("`/rig approve`\ndoes not work for me", false),
        ("Type this:\n`/rig approve`", false),
        ("Type this:\n~~~\n/rig approve\n~~~", false),
        ("```\n/rig approve\n```", false),
        ("```/rig approve```", false),
        ("> /rig approve", false),
        (">>> They wrote:\n/rig approve", false),
        ("> @rig-dev rename it\nI disagree", false),
        ("cc @rig-developers", false),
        ("@rig-developers approve", false),
        ("/rigid approve", false),
        ("", false),
    ] {
        let found = (address(comment, BOT), has_a_misplaced_command(comment, BOT));
        assert_eq!(found, (Address::Others, is_answered), "{comment:?}");
    }
}
