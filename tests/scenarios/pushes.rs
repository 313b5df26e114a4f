//! Commits that cannot be pushed as they are.

use crate::{story::*, working_copy::WorkingCopy};

#[tokio::test]
async fn a_branch_that_is_in_the_way_is_named_and_the_work_is_kept() {
    let story = Story::with_rig(token()).await;
    story.maintainer().create_branch("rig").await;
    let issue = story.label_issue("script: git rev-parse main > base.txt").await;
    story.comment_with(issue, "beside a branch such as rig; rename that one").await;

    WorkingCopy::of(&story, "acme/app").await.run("git push -q origin :rig").await;
    story.maintainer().comment(issue, "/rig resume").await;
    let (_, head) = story.awaits_approval(issue).await;
    let base = story.maintainer().get("branches/main").await;
    let seen = story.maintainer().file(&head, "base.txt").await.unwrap();
    assert_eq!(seen.trim(), text(&base["commit"]["sha"]), "the clone has a local branch for the base");
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn a_huge_file_goes_back_to_the_agent() {
    let story = Story::with_rig(token()).await;
    let issue = story.label_issue("script: truncate -s 270M run.log").await;
    story.agent_is_told("270 MiB  run.log").await;
    story.maintainer().comment(issue, "/rig\nscript: git reset --hard main; echo small > small.txt").await;
    let (_, head) = story.awaits_approval(issue).await;
    assert_eq!(story.maintainer().file(&head, "run.log").await, None);
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn so_does_a_commit_that_is_too_large_for_a_checkpoint() {
    let story = Story::with_rig(token()).await;
    let issue = story.label_issue("script: head -c 270M /dev/urandom > run.bin").await;
    let cleaning = story.model().hold(|call| call.body["messages"].to_string().contains("over 256 MiB"));
    cleaning.arrived().await;
    story.maintainer().comment(issue, "/rig\nscript: git reset --hard main; echo small > small.txt").await;
    cleaning.release();

    let (_, head) = story.awaits_approval(issue).await;
    assert_eq!(story.maintainer().file(&head, "run.bin").await, None);
    story.finish().await;
}
