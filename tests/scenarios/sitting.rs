//! Approving several items at once.

use serde_json::json;

use crate::story::*;

#[tokio::test]
async fn a_code_approves_exactly_the_heads_that_the_parent_listed() {
    let story = Story::with_rig(apps()).await;
    let maintainer = story.maintainer();
    let (parent, mut children) = (maintainer.open_issue("An epic", "").await, Vec::<u64>::new());
    for (title, script) in
        [("Lower | one", "echo 1 > a"), ("Upper", "echo 2 > a"), ("Moves", "touch b"), ("Last", "touch c")]
    {
        let blocker = if title == "Upper" { format!("Blocked by #{}\n", children[0]) } else { String::new() };
        let child = maintainer.open_issue(title, &format!("{blocker}script: {script}")).await;
        let id = &maintainer.issue(child).await["id"];
        maintainer.post(&format!("issues/{parent}/sub_issues"), json!({ "sub_issue_id": id })).await;
        children.push(child);
    }
    let [lower, upper, moves, last] = children[..] else { unreachable!() };
    maintainer.add_label(parent, READY).await;
    let mut heads = Vec::new();
    for child in &children {
        heads.push(story.awaits_approval(*child).await.1);
    }
    for head in &heads {
        story.comment_with(parent, &format!("| ready for approval at `{}` |", &head[..7])).await;
    }
    let table = story.comment_with(parent, "`Lower / one`").await;
    let command = table[table.find("/rig approve all").unwrap()..].split('`').next().unwrap();
    assert!(story.reaches(parent, "working").await.is_stalled);

    maintainer.comment(parent, "/rig approve all").await;
    assert!(story.comment_with(parent, "without a code").await.contains(command));
    maintainer.comment(parent, "/rig approve all 0123456789ab").await;
    story.comment_with(parent, "no code of this issue's").await;
    story.outsider().comment(parent, command).await;

    maintainer.put_file(&format!("rig/issue-{moves}"), "later", "").await;
    let moved = story.awaits_approval_after(moves, &heads[2]).await;
    story.run(&["pause", &last.to_string()]).await;
    story.reaches(last, "paused").await;
    assert_eq!(story.merge_requests(), 0);
    maintainer.comment(parent, command).await;
    let answer = story.comment_with(parent, "was left out").await;
    assert!(
        answer.contains(&format!("#{moves} was left out"))
            && answer.contains(&format!("#{upper}: `maintainer` approved")),
        "{answer}"
    );
    // The upper one has another head by the time that it lands, and is not asked about again.
    for issue in [lower, upper] {
        assert_eq!(story.completes(&id(issue)).await.phase, "done");
    }

    story.run(&["resume", &last.to_string()]).await;
    story.awaits_approval(last).await;
    assert_eq!(story.run(&["approve", &moves.to_string(), "999"]).await.0, 3, "a slip approves nothing");
    assert_eq!(story.awaits_approval(moves).await.1, moved);
    let (code, said) =
        story.run(&["approve", &moves.to_string(), &lower.to_string(), &last.to_string()]).await;
    assert!(
        code == 1 && said.contains("`later` changed") && said.contains(&format!("left out:\n{}", id(lower))),
        "{said}"
    );
    assert_eq!(story.completes(&id(parent)).await.phase, "done");
    story.finish().await;
}
