//! Which model works, and how hard it thinks.

use rig_world::{AgentRole, Requests, Role};

use crate::story::*;

fn newest(story: &Story, role: AgentRole) -> String {
    let body = story.turns(role).pop().unwrap().body;
    format!("{} {}", text(&body["model"]), text(&body["output_config"]["effort"]))
}

#[tokio::test]
async fn the_item_wins_over_its_starter_who_wins_over_the_role_and_the_team() {
    let mut story = Story::new(apps()).await;
    story.configure(
        "agent = { model = 'claude-opus-4-6', effort = 'low', review.model = 'claude-sonnet-4-6' }\n\
         people.Colleague = { effort = 'medium', dev.model = 'claude-opus-4-7' }",
    );
    // The reviewer must hear of the item's choice before it takes a push for a person's.
    story.configure("timing.settle = '1m'\npolicy.ci = ['ci']");
    story.up().await;
    let (colleague, triager) =
        (story.add_user("colleague", Role::Write), story.add_user("triager", Role::Triage));
    let both = || [AgentRole::Dev, AgentRole::Review].map(|role| newest(&story, role));

    story.awaits_approval(story.label_issue("").await).await;
    assert_eq!(both(), ["claude-opus-4-6 low", "claude-sonnet-4-6 low"]);

    let issue = colleague.open_issue("Another change", "").await;
    triager.add_label(issue, "effort:max").await;
    colleague.add_label(issue, READY).await;
    let (pr, head) = story.awaits_approval(issue).await;
    assert_eq!(both(), ["claude-opus-4-7 medium", "claude-sonnet-4-6 medium"]);

    // All three come while a look is between reading the labels and reading the comments.
    let look = story.github().hold(Requests::new("GET", &format!("issues/{pr}/comments")));
    story.signal(issue, "REFRESH", None).await;
    look.arrived().await;
    colleague.add_label(issue, "Model:claude-opus-4-5").await;

    colleague.comment(pr, "/rig effort high").await;
    colleague.comment(pr, "/rig Once more.").await;
    look.release();
    let head = story.awaits_approval_after(issue, &head).await;
    assert_eq!(both(), ["claude-opus-4-5 high", "claude-opus-4-5 high"]);

    colleague.comment(pr, "/rig model claude-sonnet-4-6").await;
    colleague.comment(pr, "/rig And again.").await;
    story.awaits_approval_after(issue, &head).await;
    assert_eq!(newest(&story, AgentRole::Dev), "claude-sonnet-4-6 high");
    story.finish().await;
}
