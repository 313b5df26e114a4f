//! People as they really write.

use rig_world::{AgentRole, BOT_ROLE, MAINTAINER, TASKS_CHANNEL};
use serde_json::json;

use crate::story::*;

#[tokio::test]
async fn a_mistyped_command_is_answered_for_free_and_a_polite_one_is_obeyed() {
    let story = Story::with_rig(apps()).await;
    let request = format!("<@&{BOT_ROLE}> Count\nscript: seq 9 > steps.txt");
    story.chat().say(MAINTAINER, TASKS_CHANNEL, &request).await;
    let (issue, _) = story.issue_titled("Count").await;
    let (pr, head) = story.awaits_approval(issue).await;
    let maintainer = story.maintainer();

    let range = json!({
        "commit_id": head, "path": "steps.txt", "start_line": 6, "start_side": "RIGHT", "line": 7, "side": "RIGHT",
        "body": "Swap these.",
    });
    maintainer.post(&format!("pulls/{pr}/comments"), range).await;
    let message = story.agent_is_told("Swap these.").await.messages().pop().unwrap();
    assert!(message.contains("<hunk from=\"steps.txt:6-7\">\n+3\n+4\n+5\n+6\n+7\n</hunk>"), "{message}");
    let head = story.awaits_approval_after(issue, &head).await;

    let turns = story.turns(AgentRole::Dev).len();
    maintainer.comment(pr, "/rig aprove").await;
    story.comment_with(pr, "Did you mean `/rig approve`?").await;
    maintainer.comment(pr, &format!("> It is ready.\r\n\r\n@rig-dev approve {head}, please")).await;
    story.is_merged(issue, &head).await;
    assert_eq!(story.turns(AgentRole::Dev).len(), turns);
    story.finish().await;
}

#[tokio::test]
async fn a_pr_that_was_cancelled_can_be_adopted_again() {
    let story = Story::with_rig(apps()).await;
    let issue = story.label_issue("").await;
    let (pr, _) = story.awaits_approval(issue).await;
    story.maintainer().comment(pr, "/rig cancel please").await;
    assert_eq!(story.completes(&id(issue)).await.phase, "cancelled");

    story.maintainer().comment(pr, "/rig adopt").await;
    let (_, head) = story.awaits_approval(issue).await;
    story.maintainer().comment(pr, &format!("`/rig approve {head}`")).await;
    story.is_merged(issue, &head).await;
    story.finish().await;
}
