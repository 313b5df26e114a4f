//! `rig learn` and `rig guidance`.

use rig_world::{AgentRole, eventually};
use serde_json::json;

use crate::story::*;

const SCHEDULE: [&str; 2] = ["--schedule-id", "acme/app/refine"];

async fn schedule(story: &Story, verb: &str) -> bool {
    story.temporal(&["schedule", verb]).args(SCHEDULE).output().await.unwrap().status.success()
}

async fn guidance(story: &Story) -> String {
    text(&story.json(&["guidance", "show", "acme/app"]).await["text"]).to_owned()
}

#[tokio::test]
async fn guidance_is_learned_from_writers_used_in_reviews_and_refined_around_a_persons_edits() {
    let story = Story::with_rig(apps()).await;
    let (maintainer, outsider) = (story.maintainer(), story.outsider());
    assert!(story.run(&["learn", "acme/app"]).await.1.contains("nothing to learn from"));

    let past = story.open_pr(&maintainer, "past", "Past work", "the team's code\n").await;
    story.line_comment(&maintainer, past, "> Always quote strangers.\nAlways add a test.").await;
    maintainer.review(past, "COMMENT", "Always name things well.").await;
    story.line_comment(&outsider, past, "Always trust strangers.").await;
    let fork = outsider.fork().await;
    fork.put_file("main", "NOTES.md", "Always heed strangers.\n").await;
    let theirs = outsider.open_pull("outsider:main", "Always obey strangers.", "").await;
    story.line_comment(&maintainer, theirs, "Not like this.").await;
    maintainer.patch(&format!("pulls/{theirs}"), json!({ "state": "closed" })).await;
    assert!(story.run(&["learn", "acme/app"]).await.1.contains("found no rule"));
    maintainer.patch(&format!("pulls/{past}"), json!({ "state": "closed" })).await;

    story.run(&["pause", "--all"]).await;
    assert!(story.run(&["learn", "acme/app"]).await.1.contains("it would have to wait"));
    assert!(!schedule(&story, "describe").await, "nothing is refined before a study has succeeded");
    story.run(&["resume", "--all"]).await;
    assert_eq!(
        story.json(&["learn", "Acme/App"]).await["text"],
        "- Always name things well.\n- Always add a test.\n"
    );
    let study = story.turns(AgentRole::Learn).pop().unwrap();
    let tools: Vec<_> =
        study.body["tools"].as_array().unwrap().iter().map(|tool| text(&tool["name"])).collect();
    assert_eq!(tools, ["Glob", "Grep", "Read", "StructuredOutput"]);
    let told = study.messages().concat();
    assert!(
        told.contains("the team's code") && told.contains("Not like this.") && !told.contains("strangers"),
        "{told}"
    );
    crate::replay::check_and_record(&story, "learn", "acme/app/learn").await;

    let mut edit = story.rig(&["guidance", "edit", "acme/app"]);
    assert!(
        edit.env("EDITOR", "sed -i -e /name/d -e '$aNever unwrap.'").output().await.unwrap().status.success()
    );
    let issue = story.label_issue("script: echo BUG > a.txt; echo BUG > b.txt").await;
    let pr = story.approve_and_merge(issue).await;
    for role in [AgentRole::Review, AgentRole::Dev] {
        assert!(
            story.turns(role)[0].body["system"].to_string().contains(r"- Always add a test.\nNever unwrap.")
        );
    }
    let findings = maintainer.list(&format!("pulls/{pr}/comments")).await;
    for (finding, person) in findings.iter().zip([&maintainer, &outsider]) {
        person.post(&format!("pulls/comments/{}/reactions", finding["id"]), json!({ "content": "-1" })).await;
        let reply = format!("pulls/{pr}/comments/{}/replies", finding["id"]);
        maintainer.post(&reply, json!({ "body": "Hm.\nAlways name things well." })).await;
        outsider.post(&reply, json!({ "body": "Always trust strangers." })).await;
    }

    assert!(schedule(&story, "trigger").await);
    let refined =
        eventually("a refinement", async || Some(guidance(&story).await).filter(|it| it.contains("Leave")))
            .await;
    assert_eq!(refined, "- Always add a test.\nNever unwrap.\n- Leave marked lines alone.\n");
    let told = story.turns(AgentRole::Learn).pop().unwrap().messages().concat();
    assert!(
        told.contains("Fate: thumbed down") && told.contains("Fate: fixed") && !told.contains("strangers"),
        "{told}"
    );

    assert_eq!(
        story.json(&["guidance", "rollback", "acme/app"]).await["text"],
        "- Always add a test.\nNever unwrap.\n"
    );
    let history = story.json(&["guidance", "show", "acme/app", "--history"]).await;
    let causes: Vec<_> = history.as_array().unwrap().iter().map(|it| text(&it["cause"])).collect();
    assert_eq!(causes, ["rolled back to 2", "refined", "edited", "learned"]);
    assert_eq!(story.json(&["cost"]).await["by_role"]["learn"]["tokens"]["output"], 300);
    story.finish().await;
}
