//! The dashboard, in Chromium.

use fantoccini::key::Key;
use rig_world::{AgentRole, CLIENT_ID, CLIENT_SECRET, Requests, Role, eventually};
use serde_json::json;
use temporalio_client::UntypedWorkflow;

use crate::{browser::Browser, story::*};

also_with!(codex: an_item_is_followed_live_and_steered_to_its_merge);

pub const MARKUP: &str = "<img src=x onerror=alert(1)><script>alert(2)</script>";

pub async fn label(story: &Story, title: &str, body: &str) -> u64 {
    let issue = story.maintainer().open_issue(title, body).await;
    story.maintainer().add_label(issue, READY).await;
    issue
}

pub async fn signed_in_as_the_operator(story: &Story) -> Browser {
    let browser = Browser::start(story).await;
    browser.open("/").await;
    browser.sees("main", "rig dashboard").await;
    browser.open(text(&story.json(&["dashboard"]).await["url"])).await;
    browser.sees("h1", "Board").await;
    browser
}

async fn an_item_is_followed_live_and_steered_to_its_merge() {
    let mut story = Story::new(apps()).await;
    story.use_own_temporal();
    story.up().await;
    assert!(story.processes[0].output().contains(&format!("Dashboard: {}/sign-in?token=", story.rig_url())));
    let browser = signed_in_as_the_operator(&story).await;
    browser.sees("#board", "Nothing here yet").await;
    browser.inspect("empty-board").await;

    let issue = label(&story, MARKUP, &format!("ask: Is {MARKUP} safe?")).await;
    browser.sees("[data-group=attention]", MARKUP).await;
    browser.tab_to("<img").await;
    browser.type_keys(&Key::Enter.to_string()).await;
    browser.sees("h1", MARKUP).await;
    browser.sees(".said", &format!("Is {MARKUP} safe?")).await;
    assert_eq!(browser.count("main img, main script").await, 0);
    let inline = "const it = document.createElement('script'); it.text = 'window.ran = true'; document.body.append(it); return !!window.ran";
    assert_eq!(browser.run(inline).await, false, "the policy forbids inline scripts");

    let turn = story.model().hold(|call| call.role == AgentRole::Dev);
    browser.tab_to("text").await;
    browser.type_keys(&format!("script: echo BUG > a.txt{}{}", Key::Tab, Key::Enter)).await;
    browser.sees(".banner", "Sent.").await;
    turn.release();
    browser.sees(".used", "echo BUG > a.txt").await;
    let (pr, first) = story.awaits_approval(issue).await;
    browser.sees("#facts h2", &format!("Review {}", &first[..7])).await;
    browser.sees(".wrote", "the operator").await;
    browser.sees(".gate [data-state=met]", "CI is green").await;
    browser.sees(".gate [data-state=waiting]", "Approved").await;
    browser.sees(".finding", "fixed").await;
    browser.sees("#facts table", "review 2").await;
    assert_eq!(browser.count(".links a").await, 4, "the issue, the PR, the thread and Temporal");
    browser.inspect("item").await;

    // This page shows no change, so it approves none.
    story.maintainer().put_file(&format!("rig/issue-{issue}"), "later.txt", "").await;
    let head = story.awaits_approval_after(issue, &first).await;
    browser.sees("#timeline", &format!("Someone else pushed {}", &head[..7])).await;
    assert_eq!(browser.count("[name=head]").await, 0);
    assert_eq!(
        browser.post("/items/acme/app/1", &format!("signal=HUMAN_APPROVED&id=1&head={first}")).await,
        409
    );
    browser.fill("textarea", "A draft").await;
    browser.press("Pause").await;
    browser.sees(".standing", "paused").await;
    browser.sees("#advice", "Press Resume to go on").await;
    assert_eq!(browser.run("return document.querySelector('textarea').value").await, "A draft");
    browser.press("Resume").await;
    browser.press("Review the change").await;
    browser.sees(".summary", &head[..7]).await;
    browser.press("Approve").await;
    browser.sees("main", "Nothing waits").await;
    story.is_merged(issue, &head).await;
    story.comment_with(pr, "approved").await;

    let other = story
        .label_issue("script: mkdir -p .github/workflows; echo 'on: push' > .github/workflows/a.yml")
        .await;
    story.reaches(other, "approval").await;
    browser.open(&format!("/items/acme/app/{other}")).await;
    browser.press("Review the change").await;
    browser.sees("#workflows", "+on: push").await;
    browser.inspect("workflow-approval").await;
    browser.press(&id(other)).await;
    browser.press("Cancel").await;
    browser.press("Yes, end").await;
    browser.sees(".standing", "cancelled").await;

    browser.press("Fleet").await;
    browser.sees(".workers", "review").await;
    browser.press("Pause everything").await;
    browser.sees(".banner", "Everything is paused").await;
    assert!(story.run(&["status"]).await.1.contains("paused"));
    browser.inspect("fleet").await;
    story.json(&["digest"]).await;
    browser.press("Cost").await;
    browser.sees("#paused", "Everything is paused").await;
    browser.press("Today").await;
    browser.sees("#by-item", "acme/app#1").await;
    browser.sees(".figures", "1 merged").await;
    assert_eq!(
        browser.run("return fetch(document.querySelector('[href$=json]').href).then(it => it.status)").await,
        200
    );
    browser.sees(".bars", "acme/app").await;
    browser.inspect("cost").await;
    browser.press("report.md").await;
    browser.sees("body", "### Merged").await;
    for address in ["/items/acme/app/x", "/cost?days=many", "/sign-out"] {
        browser.open(address).await;
        browser.sees("main", "not one of the dashboard's").await;
    }
    browser.close().await;
    story.finish().await;
}

#[tokio::test]
async fn what_is_saved_takes_effect_and_two_savers_lose_nothing() {
    let mut story = Story::new(token()).await;
    story.configure("agent.review.effort = 'low'");
    story.maintainer().post("/orgs/acme/repos", json!({ "name": "site" })).await;
    story.up().await;
    let browser = signed_in_as_the_operator(&story).await;
    browser.press("Settings").await;
    browser.sees("#team", "set in rig.toml").await;
    assert_eq!(browser.count("[name='review.effort']:disabled, [name=discord]:disabled").await, 2);
    assert_eq!(browser.post("/settings", "shown:review.effort=low&review.effort=max").await, 400);

    assert_eq!(browser.post("/settings", "shown:dev.model=&dev.model=claude-sonnet-4-5").await, 200);
    browser.fill("[name='review.model']", "claude-haiku-4-5").await;
    browser.fill("#profile [name=effort]", "low").await;
    browser.press("Save defaults").await;
    browser.sees(".banner", "Saved").await;
    assert_eq!(browser.post("/settings", "login=maintainerr&shown:effort=&effort=high").await, 404);
    assert_eq!(browser.post("/settings", "login=maintainer&shown:effort=&effort=high").await, 200);
    // The profile's edit has outlasted the other form's save, and a reload, and still knows what it began from.
    browser.open("/settings").await;
    browser.press("Save profile").await;
    browser.sees("main", "meanwhile").await;
    assert_eq!(browser.run("return document.querySelector('textarea').value").await, "Effort: low\n");
    browser.inspect("conflict").await;

    browser.press("Back to the settings").await;
    browser.press("Review guidance").await;
    assert_eq!(browser.post("/settings/guidance/acme/app", "version=0&text=Theirs.").await, 200);
    browser.fill("textarea", "Mine.").await;
    browser.press("Save guidance").await;
    browser.sees("main", "changed the same lines").await;
    browser.press("Back to the guidance").await;
    browser.fill("textarea", "Mine.\nTheirs.").await;
    browser.press("Save guidance").await;
    browser.sees("summary", "2 edited by the operator").await;
    browser.inspect("guidance").await;
    story.awaits_approval(story.label_issue("").await).await;
    let (dev, review) = (&story.turns(AgentRole::Dev)[0].body, &story.turns(AgentRole::Review)[0].body);
    assert_eq!((text(&dev["model"]), text(&review["model"])), ("claude-sonnet-4-5", "claude-haiku-4-5"));
    assert!(review["system"].to_string().contains(r"Mine.\nTheirs."));
    assert_eq!(
        browser.post("/settings/guidance/acme/app", "version=2&text=Mine.%0ATheirs.%0ALater.").await,
        200
    );
    browser.press("1 edited").await;
    browser.press("Roll back to 1").await;
    browser.sees("summary", "4 rolled back to 1").await;
    assert_eq!(browser.run("return document.querySelector('textarea').value").await, "Theirs.\nLater.\n");

    browser.press("Settings").await;
    assert_eq!(browser.post("/settings/repos", "repo=acme/missing&is_enabled=true").await, 409);
    assert_eq!(browser.post("/settings/repos", "repo=acme/app&is_enabled=false").await, 409);
    browser.fill("#enable [name=repo]", "Acme/Site").await;
    browser.press("Enable").await;
    browser.sees(".repos", "acme/site").await;
    browser.inspect("settings").await;
    story
        .maintainer()
        .post("/repos/acme/site/issues", json!({ "title": "In the new repo", "labels": [READY] }))
        .await;
    browser.open("/?repo=acme/site").await;
    browser.sees("#board", "In the new repo").await;
    assert_eq!(browser.count(".items li").await, 1);
    assert_eq!(
        browser.post("/settings/repos", "repo=acme/site&is_enabled=false").await,
        409,
        "it has an item"
    );
    browser.close().await;
    story.finish().await;
}

#[tokio::test]
async fn signed_in_with_github_a_person_has_their_own_rights_and_no_other_site_has_them() {
    let mut story = Story::new(apps()).await;
    let site = story.rig_url();
    story.configure(&format!(
        "dashboard = {{ url = '{site}', client_id = '{CLIENT_ID}', admins = ['Maintainer'] }}"
    ));
    story.set_variable("GITHUB_CLIENT_SECRET", CLIENT_SECRET);
    story.start_conductor().await;
    story.waits_for(label(&story, "Public work", "").await, "a worker").await;
    let (browser, tokens) = (Browser::start(&story).await, &story.description().tokens);
    let sign_in = async |token: &str| {
        browser.open(&format!("{}/login?token={token}", story.github().url())).await;
        browser.open("/sign-in").await;
    };
    let (pause, pause_all) = (("/items/acme/app/1", "signal=PAUSE&id=1"), ("/fleet", "is_paused=true"));

    browser.open("/items/acme/app/1").await;
    browser.sees("main", "Sign in with GitHub").await;
    browser.inspect("sign-in").await;
    assert_eq!(browser.post(pause.0, pause.1).await, 401);
    browser.open("/sign-in/github?code=of-someone-else&state=x").await;
    browser.sees("main", "began in another browser").await;

    sign_in(&tokens.outsider).await;
    browser.press("Public work").await;
    browser.sees("main", "only writers read the conversation").await;
    assert_eq!(browser.count("main form, .timeline li").await, 0);
    assert_eq!(browser.run("return fetch('/settings/guidance/acme/app').then(it => it.status)").await, 403);
    assert_eq!(browser.run("return fetch('/items/acme/app/1/log').then(it => it.status)").await, 403);
    for (path, form) in [
        pause,
        pause_all,
        ("/settings", "login=outsider"),
        ("/settings/guidance/acme/app", "version=0&text=x"),
    ] {
        assert_eq!(browser.post(path, form).await, 403, "{path}");
    }

    sign_in(&story.github().add_user("writer", Role::Write)).await;
    browser.sees(".who", "writer").await;
    assert_eq!(browser.post("/settings", "login=writer&shown:autofix=&autofix=off").await, 200);
    for (path, form) in [
        pause_all,
        ("/settings", "login="),
        ("/settings", "login=maintainer"),
        ("/settings/repos", "repo=a/b&is_enabled=true"),
    ] {
        assert_eq!(browser.post(path, form).await, 403, "{path}");
    }
    assert_eq!(browser.post(pause.0, pause.1).await, 200);
    story.reaches(1, "paused").await;
    story.github().make_private_on_free_plan();
    story.maintainer().delete("collaborators/writer").await;
    assert_eq!(browser.post(pause.0, "signal=RESUME&id=2").await, 403, "lost access counts at once");
    browser.open("/items/acme/app/1").await;
    browser.sees("main", "cannot read any of the repositories").await;

    sign_in(&tokens.maintainer).await;
    browser.sees(".who", "maintainer").await;
    browser.open(&format!("{}/login?token=none", story.github().url())).await;
    let forge = format!(
        "document.body.innerHTML = '<form method=post action={site}/fleet><input name=is_paused value=true></form>'"
    );
    browser.run(&format!("{forge}; document.forms[0].submit()")).await;
    browser.sees("main", "came from another site").await;
    assert_eq!(browser.post(pause.0, "signal=RESUME&id=3").await, 200);
    assert_eq!(browser.post(pause_all.0, pause_all.1).await, 200);
    browser.open("/items/acme/app/1").await;
    browser.sees("#controls", "Pause").await;
    let temporal = story.client().await.client();
    temporal.get_workflow_handle::<UntypedWorkflow>(id(1)).terminate(Default::default()).await.unwrap();
    browser.open("/").await;
    browser.sees("[data-group=cancelled]", "stopped in Temporal").await;
    browser.open("/").await;
    let cookies = browser.cookies().await;
    let with_a_copy = async || {
        rig_world::client().unwrap().get(&site).header("cookie", &cookies).send().await.unwrap().status()
    };
    assert_eq!(with_a_copy().await, 200);
    browser.press("Sign out").await;
    browser.sees("h1", "Sign in").await;
    assert_eq!(with_a_copy().await, 401);

    let rebound =
        rig_world::client().unwrap().get(&site).header("host", "elsewhere.example").send().await.unwrap();
    assert_eq!(rebound.status(), 421);
    assert!(rebound.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
    let asked_as_a_person = |it: &&rig_world::GitHubRequest| {
        it.actor == "writer" && !Requests::new("GET", "/user").matches(&it.method, &it.path)
    };
    assert_eq!(story.github().requests().iter().filter(asked_as_a_person).count(), 0);
    let files = story.files_under("store").into_iter().map(|file| std::fs::read_to_string(file).unwrap());
    assert!(
        files.chain([story.processes[0].output()]).all(|text| !text.contains("ghu_")),
        "no person's token is kept"
    );
    browser.close().await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn a_full_board_has_what_needs_a_person_first_and_every_item_on_one_of_its_pages() {
    let mut story = Story::new(apps()).await;
    story.configure("caps.open_prs = 5\ntiming.poll = '2s'");
    story.start_conductor().await;
    story.worker(&["review", "--name", "review-0"]).await;
    story.dev_worker("dev-0").await;
    story.approve_and_merge(label(&story, "Cache the avatar lookups", "script: touch cache").await).await;
    story.awaits_approval(label(&story, "Retry uploads that time out", "script: touch retry").await).await;
    story
        .reaches(
            label(&story, "Add a dark theme to the settings screen", "ask: Follow the system?").await,
            "asking",
        )
        .await;
    let _turn = story.model().hold(|call| call.role == AgentRole::Dev);
    let working = label(&story, "Move the export job to the new queue", "").await;
    story.reaches(working, "working").await;
    story
        .reaches(
            label(&story, "Delete the old export queue", &format!("Blocked by #{working}")).await,
            "parked",
        )
        .await;
    let browser = signed_in_as_the_operator(&story).await;
    browser.sees("[data-group=parked]", "Delete the old").await;
    browser.inspect("board").await;
    browser.press("Delete the old").await;
    browser.sees(".relatives", "working").await;
    browser.inspect("parked-item").await;

    story.set_policy("platform = 'macos'").await;
    for number in 0..60 {
        label(&story, &format!("Chore {number}"), "").await;
    }
    browser.open("/").await;
    browser.sees("[data-group=queued] .count", "60").await;
    let items = async || {
        browser
            .run("return [...document.querySelectorAll('.items .name')].map(it => it.innerText)")
            .await
            .as_array()
            .unwrap()
            .clone()
    };
    let first = items().await;
    browser.press("Next page").await;
    browser.sees("nav", "First page").await;
    let all = eventually("the second page", async || {
        Some([first.clone(), items().await].concat()).filter(|it| it.len() == 65)
    })
    .await;
    assert_eq!(
        (first.len(), all.iter().map(ToString::to_string).collect::<std::collections::BTreeSet<_>>().len()),
        (50, 65)
    );
    assert_eq!(browser.count("[rel=next]").await, 0);
    browser.close().await;
    story.finish().await;
}
