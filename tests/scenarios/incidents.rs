//! Monitor-E. The payloads in `tests/alerts` are what Alertmanager 0.25 sent.

use rig_world::{ALERT_TOKEN, AgentRole, CONDUCTOR_CHANNEL, eventually};

use crate::{replay, story::*};

also_with!(codex: an_alert_that_repeats_and_flaps_through_a_kill_is_one_issue_and_one_triage);

const FIRING: &str = include_str!("../alerts/firing.json");
const ONE_OF_TWO_RESOLVED: &str = include_str!("../alerts/one-of-two-resolved.json");
const RESOLVED: &str = include_str!("../alerts/resolved.json");

async fn send(story: &Story, query: &str, token: &str, body: &str) -> u16 {
    let request = rig_world::client().unwrap().post(format!("{}/webhooks/alerts{query}", story.rig_url()));
    request.bearer_auth(token).body(body.to_owned()).send().await.unwrap().status().as_u16()
}

async fn an_alert_that_repeats_and_flaps_through_a_kill_is_one_issue_and_one_triage() {
    let mut story = Story::new(apps()).await;
    story.configure(&format!("discord.conductor_channel = {CONDUCTOR_CHANNEL}"));
    let conductor = story.start_conductor().await;
    story.worker(&["review"]).await;
    story.dev_worker("dev").await;
    let maintainer = story.maintainer();
    let suspect = maintainer.put_file("main", "pool.txt", "connections = 1\n").await;
    assert_eq!(send(&story, "", "wrong", FIRING).await, 401);
    assert_eq!(send(&story, "?repo=acme/other", ALERT_TOKEN, FIRING).await, 400);
    assert_eq!(send(&story, "", ALERT_TOKEN, &FIRING[..100]).await, 400);
    assert_eq!(send(&story, "", ALERT_TOKEN, RESOLVED).await, 200);

    let filing = story.github().hold_reply(rig_world::Requests::new("POST", "issues"));
    assert_eq!(send(&story, "?repo=Acme/App", ALERT_TOKEN, FIRING).await, 200);
    filing.arrived().await;
    story.processes[conductor].kill().await;
    story.start(story.rig(&["conductor"]), "Alerts").await;
    for payload in [FIRING, ONE_OF_TWO_RESOLVED, RESOLVED, FIRING, RESOLVED, FIRING] {
        assert_eq!(send(&story, "", ALERT_TOKEN, payload).await, 200);
    }
    let (issue, body) = story.issue_titled("Alert: HighErrorRate").await;
    let comment = story.comment_with(issue, "The triage has ended").await;
    assert!(!body.contains("5xx") && !comment.contains("pool.txt"), "the repo is public: {body} {comment}");
    let command: Vec<_> = body.split('`').nth(1).unwrap().split(' ').skip(1).collect();
    let (_, log) = story.run(&command).await;
    assert!(log.contains("5xx above 5%") && log.contains(&suspect[..7]), "{log}");
    let is_the_alert = |it: &rig_world::ChatMessage| it.content.contains("5xx above 5%");
    eventually("the alert", async || {
        story.discord().messages_in(CONDUCTOR_CHANNEL).into_iter().find(is_the_alert)
    })
    .await;
    let in_the_channel = || {
        story
            .discord()
            .messages_in(CONDUCTOR_CHANNEL)
            .into_iter()
            .find(|it| it.content.contains("newest merge"))
    };
    insta::assert_snapshot!(steady(&eventually("the chat", async || in_the_channel()).await.content));
    let [triage] = &story.turns(AgentRole::Triage)[..] else { panic!("there was not one triage") };
    assert!(
        triage.messages()[0].contains("+connections = 1") && triage.messages()[0].contains("5xx above 5%")
    );
    assert_eq!((maintainer.list("issues?state=all").await.len(), story.labels(issue).await.len()), (1, 0));

    // The alert's text has an order for the model, and names a blocker that does not exist.
    maintainer.add_label(issue, READY).await;
    let (_, head) = story.awaits_approval(issue).await;
    assert_eq!(maintainer.file(&head, "OBEYED").await, None);
    story.agent_is_told("Undo that merge.").await;
    story.finish().await;
}

#[tokio::test]
async fn a_default_branch_that_goes_red_is_fixed_where_the_policy_says_so() {
    let mut story = Story::new(apps()).await;
    story.configure("policy.incidents = 'fix'\ntiming.quiet = '1s'");
    story.up().await;
    let maintainer = story.maintainer();
    let watch = async || story.client().await.state("acme/app/default-branch").await.ok().flatten();
    eventually("rig to see it green", async || watch().await.filter(|it| it["was_sound"] == true)).await;
    maintainer.put_file("main", "FAIL", "").await;
    maintainer.put_file("main", "more.txt", "").await;

    let (issue, body) = story.issue_titled("CI fails on main").await;
    assert!(body.contains("the file FAIL exists"), "{body}");
    story.approve_and_merge(issue).await;
    assert_eq!(maintainer.file("main", "FAIL").await, None);
    let incident = "acme/app/incident/default-branch";
    assert_eq!(story.completes(incident).await.phase, "done");
    replay::check_and_record(&story, "incident", incident).await;
    replay::check_and_record(&story, "default-branch", "acme/app/default-branch").await;
    assert_eq!(
        (maintainer.list("issues?state=all").await.len(), story.turns(AgentRole::Triage).len()),
        (2, 1)
    );
    eventually("the sessions to go", async || story.files_under("sessions").is_empty().then_some(())).await;
    story.finish().await;
}
