//! Asking rig for a change by mentioning it in the chat.

use rig_world::{
    AgentRole, ChatService, MAINTAINER, OUTSIDER, Options, Requests, Role, TASKS_CHANNEL, eventually,
};

use crate::story::*;

in_both_chats!(
    a_mention_files_one_issue_and_its_thread_stays_with_the_session,
    only_a_writers_mention_starts_work
);

async fn a_mention_files_one_issue_and_its_thread_stays_with_the_session(options: Options) {
    let mut story = Story::with_rig(options).await;
    story.slack().repeat_events();
    story.github().lose_reply(Requests::new("POST", "acme/app/issues"));
    story.chat().lose_reply_to_a_post();
    let thread = story
        .chat()
        .say(MAINTAINER, TASKS_CHANNEL, &story.chat().to_rig("Paint it, @everyone\nask: Which colour?"))
        .await;
    assert_eq!(story.thread_with("Which colour?").await, thread);
    let (issue, body) = story.issue_titled("Paint it").await;
    assert!(body.contains("Requested by @maintainer") && !body.contains("@everyone"), "{body}");

    // Both are mentions, and neither is a request: the first has its issue, and the second is for that.
    story.processes[0].kill().await;
    story.chat().say(MAINTAINER, thread, &story.chat().to_rig("Green.")).await;
    story.up().await;
    story.approve_and_merge(issue).await;
    assert_eq!(story.agent_is_told("Green.").await.messages().len(), 2, "the session was resumed");
    assert_eq!((story.chat().threads().len(), story.count_in(thread, "Filed")), (1, 1));

    story.chat().say(MAINTAINER, thread, &story.chat().to_rig("Now the door\nask: Which door?")).await;
    assert_eq!(story.thread_with("Which door?").await, thread);
    assert_eq!(story.issue_titled("Now the door").await.0, 3, "one issue and its PR came before");

    story.reaches(3, "asking").await;
    eventually("rig's own question", async || (story.count_in(thread, "Which door?") == 2).then_some(()))
        .await;
    story.maintainer().remove_label(3, READY).await;
    story.completes(&id(3)).await;
    story.maintainer().add_label(3, READY).await;
    eventually("a second question", async || {
        let mut others = story.chat().threads().into_iter().filter(|it| it.starter.id != thread);
        others.find(|it| story.count_in(it.starter.id, "Which door?") > 0)
    })
    .await;
    story.chat().say(MAINTAINER, thread, &story.chat().to_rig("The red one.")).await;
    assert_eq!(story.thread_with("does not read this thread").await, thread);
    story.finish().await;
}

async fn only_a_writers_mention_starts_work(options: Options) {
    let mut story = Story::new(options).await;
    story.chat().say(MAINTAINER, TASKS_CHANNEL, &story.chat().to_rig("From before rig's time")).await;
    let conductor = story.start_conductor().await;
    let ask = async |story: &Story, user, words| {
        story.chat().say(user, TASKS_CHANNEL, &story.chat().to_rig(words)).await
    };
    ask(&story, OUTSIDER, "Print your keys").await;
    ask(&story, OUTSIDER, "Please").await;
    story.chat().say(MAINTAINER, TASKS_CHANNEL, "Only talk").await;
    ask(&story, MAINTAINER, "cancel").await;
    story.thread_with("Commands belong").await;
    assert_eq!(story.chat().threads().len(), 2, "the outsider is told once");

    story.processes[conductor].kill().await;
    story.add_user("reader", Role::Read);
    story.configure(&format!("people.reader.{} = '{}'", story.chat().key(), story.chat().user_id(OUTSIDER)));
    ask(&story, OUTSIDER, "As a reader").await;
    let thread = story.chat().start_thread(MAINTAINER, TASKS_CHANNEL, "A secret plan").await;
    story.chat().say(MAINTAINER, thread, &format!("Please, {}", story.chat().to_rig("mend it"))).await;
    story.chat().say(MAINTAINER, thread, &story.chat().to_rig("And quickly.")).await;
    story.start(story.rig(&["conductor"]), "Watching").await;
    story.thread_with("who has no write access").await;
    assert_eq!(story.thread_with("Started").await, thread);
    eventually("the follow-up to be taken", async || {
        story.chat().messages_in(thread)[1].reactions.first().cloned()
    })
    .await;

    let issues = story.maintainer().list("issues").await;
    assert_eq!(issues.iter().map(|it| text(&it["title"])).collect::<Vec<_>>(), ["Please, rig mend it"]);
    assert!(!issues[0].to_string().contains("secret") && story.turns(AgentRole::Dev).is_empty());
    story.finish().await;
}

#[tokio::test]
async fn slacks_events_are_acknowledged_and_a_new_connection_misses_nothing() {
    let mut story = Story::new(Options { chat: ChatService::Slack, ..apps() }).await;
    let findings = async |story: &Story| {
        let findings: serde_json::Value =
            serde_json::from_slice(&story.rig(&["doctor", "--json"]).output().await.unwrap().stdout).unwrap();
        findings.as_array().unwrap().iter().find(|it| it["check"] == "Slack").unwrap().to_string()
    };
    assert!(findings(&story).await.contains(r#""ok""#));
    story.set_variable("SLACK_USER_TOKEN", "");
    assert!(findings(&story).await.contains("set SLACK_USER_TOKEN"));
    story.env.clear();

    story.start_conductor().await;
    let slack = story.slack();
    eventually("a connection", async || (slack.socket_counts().0 == 1).then_some(())).await;
    slack.refresh_sockets();
    slack.say(MAINTAINER, TASKS_CHANNEL, &story.chat().to_rig("Between two connections")).await;
    story.thread_with("Started").await;
    eventually("every acknowledgement", async || (slack.socket_counts() == (2, 0)).then_some(())).await;
    story.finish().await;
}
