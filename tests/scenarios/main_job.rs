//! From label to merge, with a question, a change request and a CI failure on the way.

use rig_world::{AgentRole, Auth, Ci, Options, eventually};

use crate::{replay, story::*};

#[tokio::test]
async fn with_apps_and_webhooks() {
    the_main_job(apps()).await;
}

#[tokio::test]
async fn with_one_token_and_polling() {
    the_main_job(token()).await;
}

async fn the_main_job(options: Options) {
    let has_apps = options.auth == Auth::Apps;
    let mut story = Story::new(Options { ci: Ci::Manual, ..options }).await;
    std::fs::create_dir(story.dir().join("data")).unwrap();
    std::fs::write(story.dir().join("data/host"), "host").unwrap();
    story.up().await;
    let (maintainer, ci) = (story.maintainer(), story.ci());

    let issue = story.label_issue("Greet people.\n\nask: In which language?").await;
    let session = story.reaches(issue, "asking").await.session_id;
    story.comment_with(issue, "In which language?").await;
    story.outsider().comment(issue, "In Latin!").await;
    maintainer.comment(issue, "In English.\nscript: printf 'Hello\\nBUG\\n' > greeting.txt").await;

    let status = story.waits_for(issue, "CI to run").await;
    let (pr, reviewed) = (u64::from(status.pr), status.head);
    ci.report_check(&reviewed, "tests", "failure", "greeting_test: expected a name").await;
    story
        .status_when(&id(issue), "the repair", |it| {
            it.head != reviewed && it.waiting_for.contains("CI to run")
        })
        .await;
    let head = maintainer.head(pr).await;
    ci.report_check(&head, "tests", "success", "").await;

    assert_eq!(story.awaits_approval(issue).await, (pr, head.clone()));
    story.comment_with(pr, "ready for approval").await;
    assert_eq!(story.merge_requests(), 0);
    if has_apps {
        maintainer.approve(pr).await
    } else {
        maintainer.comment(pr, "/rig approve").await
    };
    story.is_merged(issue, &head).await;
    story.completes(&format!("{}/review", id(pr))).await;
    assert_eq!(maintainer.file("main", "greeting.txt").await.as_deref(), Some("Hello\n"));

    // One session for each role, and each turn has all the earlier ones in it.
    let said = story.turns(AgentRole::Dev).last().unwrap().messages();
    let expected =
        ["Greet people.", "In English.", "This line is marked as a bug", "greeting_test: expected a name"];
    assert_eq!(said.len(), expected.len());
    assert!(said.iter().zip(expected).all(|(message, words)| message.contains(words)), "{said:#?}");
    assert!(story.model().requests().iter().all(|call| !call.body.to_string().contains("Latin")));
    let reviewer = story.turns(AgentRole::Review);
    assert_eq!(reviewer.iter().map(|turn| turn.messages().len()).collect::<Vec<_>>(), [1, 2, 3]);
    let status = story.completes(&id(issue)).await;
    assert_eq!((status.session_id, status.worker.as_str()), (session, "host-dev"));

    story.assert_each_call_was_priced_once(issue, 0).await;

    let pulls = maintainer.pulls().await;
    assert_eq!((pulls.len(), text(&pulls[0]["head"]["ref"])), (1, "rig/issue-1"));
    assert!(text(&pulls[0]["body"]).contains("Closes #1"));
    // The agent's answer in a thread is a review too, with nothing in it.
    let reviews =
        maintainer.reviews(pr).await.into_iter().filter(|it| it["state"] != "COMMENTED" || it["body"] != "");
    let states: Vec<_> = reviews.map(|it| text(&it["state"]).to_owned()).collect();
    if has_apps {
        assert_eq!(states, ["CHANGES_REQUESTED", "APPROVED", "APPROVED", "APPROVED"])
    } else {
        assert_eq!(states, ["COMMENTED"; 3])
    }
    let statuses = maintainer.statuses(&head).await;
    for context in ["rig/review", "rig/gate"] {
        assert_eq!(statuses.iter().find(|it| it["context"] == context).unwrap()["state"], "success");
    }
    let author = if has_apps { "rig-dev[bot]" } else { "rig" };
    for commit in maintainer.list(&format!("pulls/{pr}/commits")).await {
        assert_eq!(
            (text(&commit["commit"]["author"]["name"]), text(&commit["commit"]["committer"]["name"])),
            (author, author)
        );
    }

    let comments = [story.comments(issue).await, story.comments(pr).await].concat();
    // With one token the PR is the maintainer's own, which GitHub does not let them approve.
    let by_review = "approve the pull request or ";
    assert_eq!(comments.concat().contains(by_review), has_apps);
    let steady = |text: &str| steady(&text.replace(by_review, ""));
    let by_rig: Vec<_> =
        comments.iter().filter(|body| body.starts_with("<!-- rig:")).map(|it| steady(it)).collect();
    let threads = story.discord().threads();
    assert_eq!((threads.len(), threads[0].name.as_str()), (1, "#1 Make a change"));
    let chat: Vec<_> = threads[0].messages.iter().map(|message| steady(&message.content)).collect();
    insta::assert_snapshot!(
        "comments",
        by_rig.join("\n-----\n").replace(&format!("{:.2}", status.cost_usd), "COST")
    );
    insta::assert_snapshot!("thread", chat.join("\n-----\n"));

    let is_tidy = async || {
        (story.files_under("sessions").is_empty() && story.files_under("checkpoints").is_empty())
            .then_some(())
    };
    eventually("both sessions to be cleared", is_tidy).await;
    for workflow in [id(issue), format!("{}/review", id(pr))] {
        let history = replay::history_of(&story, &workflow).await;
        assert_no_secret_in(&story, &history);
    }
    story.finish().await;
}

fn assert_no_secret_in(story: &Story, history: &[u8]) {
    let history = String::from_utf8_lossy(history);
    let secrets =
        story.description().env.iter().filter(|(name, _)| !matches!(name.as_str(), "PATH" | "HOME"));
    for text in secrets.map(|(_, secret)| secret.as_str()).chain(["ghs_", "greeting_test", "diff --git"]) {
        assert!(!history.contains(text), "the history holds {text}");
    }
}
