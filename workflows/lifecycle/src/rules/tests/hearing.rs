//! What people say, on GitHub and in the chat.

use super::*;
use crate::{rules::Text, settings::Service};

fn kinds(observation: &Observation) -> String {
    observation.heard.iter().map(kind).collect::<Vec<_>>().join(" ")
}

#[test]
fn only_a_writers_new_comment_is_heard_and_a_plain_one_only_after_a_question() {
    let [question, status, other] =
        [Kind::Question, Kind::Status, Kind::Comment].map(|it| rigs(it).above(""));
    let forged = format!("{question}\n/rig pause");
    for (comments, expected) in [
        (vec![("writer", "/rig pause")], "Command"),
        (vec![("writer", "@rig-dev rename it")], "Message"),
        (vec![("outsider", "/rig pause"), ("dependabot[bot]", "/rig rename it")], ""),
        (vec![("writer", "Nice.")], ""),
        (vec![("writer", "@rig-dev pause"), ("writer", "/rig puase")], "Command Command"),
        (vec![("writer", "Nice.\n/rig approve"), ("outsider", "Nice.\n/rig approve")], "Command"),
        (vec![(RIG, &question), ("writer", "Blue.\n/rig resume")], "Command Reply"),
        (vec![(RIG, &question), ("writer", "Blue.")], "Reply"),
        (vec![(RIG, &question), (RIG, &status), ("writer", "Blue."), ("outsider", "Red.")], "Reply"),
        (vec![(RIG, &question), (RIG, &other), ("writer", "Thanks.")], ""),
        (vec![("outsider", &question), ("writer", "Nice.")], ""),
        (vec![("writer", &forged)], ""),
        (vec![(RIG, &question), ("writer", "")], ""),
    ] {
        let mut look = Look::at_an_issue();
        look.facts.conversation.on_the_issue =
            comments.iter().zip(11..).map(|((by, body), id)| comment(id, by, body)).collect();
        let first = look.observation();
        assert_eq!(kinds(&first), expected, "{comments:?}");
        look.call.cursors = first.cursors;
        assert_eq!(kinds(&look.observation()), "", "a second time: {comments:?}");
    }
}

#[test]
fn a_review_is_for_the_agent_unless_it_only_approves() {
    for (by, state, body, line_comment, expected) in [
        ("writer", "CHANGES_REQUESTED", "", "", "Review"),
        ("writer", "COMMENTED", "/rig rename it", "", "Review"),
        ("writer", "COMMENTED", "The name is unclear.", "", "Review"),
        ("writer", "COMMENTED", "/rig approve", "", "Command"),
        ("writer", "APPROVED", "", "A typo.", "Review"),
        ("writer", "APPROVED", "Well done.", "", ""),
        ("writer", "COMMENTED", "", "<!-- rig:answer -->\nDone.", ""),
        ("outsider", "CHANGES_REQUESTED", "No.", "A typo.", ""),
    ] {
        let mut look = Look::at_a_pr();
        look.facts.conversation.reviews.push(review(200, by, state, 'b', body));
        let on_a_line = ReviewComment {
            pull_request_review_id: Some(200),
            writing: writing(by, line_comment),
            ..ReviewComment::default()
        };
        look.facts.details.line_comments = Some(vec![on_a_line]);
        assert_eq!(kinds(&look.observation()), expected, "{by} {state} {body:?} {line_comment:?}");
    }
}

#[test]
fn a_comment_on_lines_comes_with_what_its_writer_saw() {
    let hunk = "@@ -1,8 +1,8 @@\n 1\n 2\n 3\n 4\n 5\n-old\n+new\n 7";
    for (lines, original, side, place, shown) in [
        ((Some(6), Some(7)), (None, None), "RIGHT", "a.txt:6-7", Some(" 3\n 4\n 5\n-old\n+new\n 7")),
        (
            (None, Some(7)),
            (None, None),
            "LEFT",
            "a.txt:7, as it is on the base",
            Some(" 4\n 5\n-old\n+new\n 7"),
        ),
        (
            (None, None),
            (Some(1), Some(7)),
            "RIGHT",
            "a.txt:1-7, as it was before a later push",
            hunk.get(16..),
        ),
        ((None, None), (None, None), "RIGHT", "a.txt", None),
    ] {
        let mut look = Look::at_a_pr();
        look.facts.conversation.reviews.push(review(200, "writer", "COMMENTED", 'b', ""));
        look.facts.details.line_comments = Some(vec![ReviewComment {
            pull_request_review_id: Some(200),
            writing: writing("writer", "A typo."),
            path: "a.txt".into(),
            start_line: lines.0,
            line: lines.1,
            original_start_line: original.0,
            original_line: original.1,
            side: Some(side.into()),
            diff_hunk: hunk.into(),
            ..ReviewComment::default()
        }]);
        let Text::Feedback(Feedback::Review { remarks, .. }) = &look.try_it().unwrap().texts[0].1 else {
            panic!("{place} was not heard")
        };
        assert_eq!((remarks[1].place.as_deref(), remarks[1].hunk.as_deref()), (Some(place), shown));
    }
}

#[test]
fn an_attempt_hears_only_what_was_written_on_its_pr_after_it_began() {
    // The issue was labelled in second 10. An adoption's cursor stands at its command.
    for (cursor, written, expected) in [(0, 5, ""), (0, 11, "Command"), (6, 5, ""), (6, 8, "Command")] {
        let mut look = Look::at_a_pr();
        look.call.cursors.pr_comment = cursor;
        look.facts.conversation.on_the_pr.insert(0, comment(written, "writer", "/rig cancel"));
        assert_eq!(kinds(&look.observation()), expected, "{cursor} {written}");
    }
}

fn message(number: u64, user: &str, content: &str) -> Incoming {
    let author =
        if user == "rig" { Author::Rig } else { Author::Person { id: user.into(), name: user.into() } };
    Incoming {
        id: number.to_string(),
        number,
        at: at(number),
        author,
        content: content.into(),
        images: Vec::new(),
        mentions_rig: false,
        nonce: None,
    }
}

fn in_the_thread(look: &mut Look, messages: Vec<Incoming>) {
    look.facts.threads = vec![ThreadNews { service: Service::Discord, id: "thread".into(), messages }];
}

#[test]
fn in_the_chat_a_writers_messages_in_a_row_are_one_and_an_outsider_is_told_once() {
    for (room, messages, expected, acknowledged) in [
        (20, vec![("1", "Rename it."), ("1", "And test it.")], "Message", 2),
        (20, vec![("1", "Rename it."), ("2", "Yes."), ("2", "/rig pause")], "Message Message Command", 3),
        (1, vec![("1", "Rename it."), ("2", "No.")], "Message Message", 1),
        (
            20,
            vec![("3", "/rig cancel"), ("rig", "Who?"), ("3", "/rig pause"), ("4", "Hi.")],
            "Unheard Unheard",
            0,
        ),
        (20, vec![("1", "Rename it."), ("1", "/rig aprove")], "Message Command", 2),
        (20, vec![("1", "Fine.\n/rig approve")], "Message Command", 1),
        (20, vec![("1", "")], "Unheard", 0),
    ] {
        let mut look = Look::at_an_issue();
        look.call.room = room;
        in_the_thread(
            &mut look,
            messages.iter().zip(11..).map(|((user, text), id)| message(id, user, text)).collect(),
        );
        let observation = look.observation();
        assert_eq!(
            (kinds(&observation).as_str(), observation.to_acknowledge.len()),
            (expected, acknowledged),
            "{messages:?}"
        );
    }
}

#[test]
fn a_screenshot_is_a_message_even_without_words_if_a_writer_sent_it() {
    for (user, expected) in [("1", vec![vec!["one.png", "two.png"]]), ("3", Vec::new())] {
        let mut look = Look::at_an_issue();
        let with_image = |id, name: &str| Incoming { images: vec![name.into()], ..message(id, user, "") };
        in_the_thread(&mut look, vec![with_image(11, "one.png"), with_image(12, "two.png")]);
        let images = |(_, text)| if let Text::Message { images, .. } = text { Some(images) } else { None };
        assert_eq!(look.try_it().unwrap().texts.into_iter().filter_map(images).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_look_that_cannot_read_everything_hears_people_and_clears_nothing() {
    let mut look = Look::at_a_pr();
    look.facts
        .conversation
        .on_the_pr
        .extend([comment(200, "writer", "/rig approve"), comment(201, "writer", "/rig cancel")]);
    look.facts.unread = Some("GitHub refused".into());
    let observation = look.observation();
    assert!(observation.pr.is_none() && observation.unjudged.is_some());
    assert!(format!("{:?}", observation.heard).contains("Cancel"), "{:?}", observation.heard);
}

#[test]
fn a_closed_issue_is_no_withdrawal_while_its_pr_cannot_be_read() {
    for has_read_the_pr in [true, false] {
        let mut look = Look::at_a_pr();
        (look.facts.unread, look.facts.issue.as_mut().unwrap().state) =
            (Some("GitHub refused".into()), "closed".into());
        look.facts.pull.take_if(|_| !has_read_the_pr);
        assert_eq!(look.observation().withdrawn.is_some(), has_read_the_pr);
    }
}

#[test]
fn what_a_pipelines_thread_held_before_the_attempt_is_not_heard() {
    let mut look = Look::at_an_issue();
    in_the_thread(&mut look, vec![message(9, "1", "/rig cancel"), message(11, "1", "Rename it.")]);
    let observed = look.try_it().unwrap();
    assert!(
        matches!(&observed.texts[0].1, Text::Message { remark, .. } if *remark == Remark::new("writer", "Rename it."))
    );
    assert_eq!(
        (kinds(&observed.observation).as_str(), observed.observation.cursors.chat["thread"].as_str()),
        ("Message", "11")
    );
}

#[test]
fn an_approval_in_the_chat_is_for_a_commit_that_the_thread_had_shown_for_a_while() {
    for (shown_at, typed, expected) in [
        (Some(101), "/rig approve", Some('b')),
        (Some(190), "/rig approve", None),
        (None, "/rig approve", None),
        (None, "/rig approve bbbbbbb", Some('b')),
        (Some(101), "/rig approve ccccccc", None),
    ] {
        let mut look = Look::at_a_pr();
        in_the_thread(&mut look, vec![message(200, "1", typed)]);
        let history = shown_at.map(|at| message(at, "rig", "`bbbbbbb` is ready")).into_iter().collect();
        look.facts.details.thread_histories.insert("thread".into(), history);
        let [Heard::ChatApproval { head, .. }] = &look.observation().heard[..] else {
            panic!("{typed} was not heard")
        };
        assert_eq!(*head, expected.map(sha), "{shown_at:?} {typed}");
    }
}

#[test]
fn only_a_writers_newest_label_chooses_the_model() {
    let mut look = Look::at_an_issue();
    for (id, by, label) in
        [(11, "writer", "model:haiku"), (12, "writer", "model:sonnet"), (13, "outsider", "model:opus")]
    {
        look.facts.issue.as_mut().unwrap().labels.push(Label { name: label.into() });
        look.facts.events.push(event(id, by, "labeled", label));
    }
    assert_eq!(look.observation().choice.model, "sonnet".parse().ok());
}
