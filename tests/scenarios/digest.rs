//! `rig digest`.

use std::{fs, path::Path};

use jiff::{Timestamp, ToSpan};
use rig_lifecycle::reports::period::day_of;
use rig_world::{Requests, Role, TASKS_CHANNEL, eventually};
use serde_json::{Value, json};

use crate::story::*;

const TABLES: [&str; 3] = ["pull_requests", "pr_reviews", "pr_comments"];

/// What SQLite answers, once it has loaded the CSV files without a complaint.
fn ask_sqlite(folder: &Path, query: &str) -> Value {
    let imports = TABLES.map(|table| format!(".import --csv {table}.csv {table}"));
    let output = std::process::Command::new("sqlite3")
        .args(["-json", ":memory:"])
        .args(imports)
        .arg(query)
        .current_dir(folder)
        .output();
    let output = output.expect("sqlite3 is missing: run `./dev test`, which installs it");
    assert!(output.stderr.is_empty(), "{}", printed(&output));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[tokio::test]
async fn a_digest_is_data_first_and_names_the_repo_that_failed() {
    let mut story = Story::new(apps()).await;
    story.configure("digest.every = 'week'");
    let (maintainer, leaver) = (story.maintainer(), story.add_user("leaver", Role::Write));
    let formula = story.open_pr(&maintainer, "formula", "=1+1", "one\n").await;
    let orphan = story.open_pr(&leaver, "orphan", "A | b, \"c\" `d` <img src=x>", "two\n").await;
    let hard_text = "A \"quote\", a comma,\r\na line, and 🦀";
    leaver.comment(formula, hard_text).await;
    story.line_comment(&maintainer, orphan, "-2+3").await;
    leaver.approve(formula).await;
    maintainer.put(&format!("pulls/{formula}/merge"), json!({})).await;
    maintainer.patch(&format!("pulls/{orphan}"), json!({ "state": "closed" })).await;
    story.github().delete_user("leaver");
    story.use_shared_temporal().await;
    assert_eq!(story.run(&["digest"]).await.0, 4, "without a conductor it does not wait");
    story.start(story.rig(&["conductor"]), "Watching").await;

    story.github().fail(Requests::new("GET", "pulls/1/reviews"), 1, 502);
    let (code, said) =
        story.run(&["digest", "--repo", "Acme/App", "--repo", "acme/missing", "--out", "out"]).await;
    assert!(
        code == 1
            && said.contains("2 opened, 1 merged, 1 closed")
            && said.contains("Could not read acme/missing"),
        "{said}"
    );
    assert_eq!(story.count_in(TASKS_CHANNEL, "Could not read acme/missing"), 1);

    let out = &story.dir().join("out");
    let read = |name: &str| fs::read_to_string(out.join(name)).unwrap();
    insta::assert_snapshot!(
        "columns",
        TABLES.map(|table| read(&format!("{table}.csv")).lines().next().unwrap().to_owned()).join("\n")
    );
    let pulls = ask_sqlite(
        out,
        "select title, state, author, approved_by, events from pull_requests order by number",
    );
    assert_eq!(
        pulls[0],
        json!({ "title": "'=1+1", "state": "merged", "author": "maintainer", "approved_by": "ghost",
        "events": "created;updated;commented;reviewed;approved;merged" })
    );
    assert_eq!(pulls[1]["author"], "ghost");
    let comments = ask_sqlite(out, "select type, body from pr_comments order by pr_number");
    assert_eq!(
        comments,
        json!([{ "type": "issue", "body": hard_text }, { "type": "review", "body": "'-2+3" }])
    );
    for line in TABLES.map(|table| read(&format!("{table}.jsonl"))).concat().lines() {
        let row: Value = serde_json::from_str(line).unwrap();
        assert!(row.as_object().unwrap().values().all(|it| !it.is_array() && !it.is_object()), "{line}");
    }
    let [capture, summary] = ["repositories/acme__app.json", "summary.json"]
        .map(|it| serde_json::from_str::<Value>(&read(it)).unwrap());
    assert_eq!(capture["pull_requests"][0]["pull_request"]["title"], "=1+1");
    assert_eq!(
        (&summary["counts"]["reviews"], &summary["cost_usd"], &summary["tokens"]["input"]),
        (&json!(2), &json!(0.0), &json!(0))
    );

    let report = read("report.md");
    ["report.md", "summary.json", "repositories/acme__app.json"]
        .iter()
        .for_each(|name| fs::remove_file(out.join(name)).unwrap());
    assert_eq!(story.run(&["digest", "render", "out"]).await.0, 0);
    assert_eq!(read("report.md"), report);
    let lines: Vec<_> = report.lines().skip(1).filter(|line| !line.starts_with("Run ")).collect();
    insta::assert_snapshot!("report", steady(&lines.join("\n")));
    assert_eq!(story.run(&["digest", "--out", "out"]).await.0, 2, "a digest is not written over");

    // The Schedule's run covers the seven days before its own.
    assert!(
        story.temporal(&["schedule", "trigger", "--schedule-id", "digest"]).status().await.unwrap().success()
    );
    eventually("the scheduled digest", async || {
        (story.count_in(TASKS_CHANNEL, "Digest of") == 2).then_some(())
    })
    .await;
    let describe = story
        .temporal(&["schedule", "describe", "--schedule-id", "digest", "-o", "json"])
        .output()
        .await
        .unwrap();
    let info = &serde_json::from_slice::<Value>(&describe.stdout).unwrap()["info"];
    let [next, last] = [&info["futureActionTimes"][0], &info["recentActions"][0]["actualTime"]]
        .map(|it| text(it).parse::<Timestamp>().unwrap());
    assert_eq!(next.strftime("%a %H:%M").to_string(), "Mon 06:00");
    let run = text(&info["recentActions"][0]["startWorkflowResult"]["workflowId"]);
    let weekly: Value = story.client().await.result(run).await.unwrap();
    assert_eq!(
        [&weekly["from"], &weekly["to"]],
        [&json!(day_of(last) - 7.days()), &json!(day_of(last) - 1.day())]
    );
    assert_eq!(story.json(&["digest", "fetch", text(&weekly["run_id"])]).await, weekly);
    crate::replay::check_and_record(&story, "digest", run).await;
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn a_thousand_prs_are_all_there() {
    let mut story = Story::new(apps()).await;
    let maintainer = story.maintainer();
    let mut pr = story.open_pr(&maintainer, "again", "The first", "one\n").await;
    for _ in 1..1000 {
        maintainer.patch(&format!("pulls/{pr}"), json!({ "state": "closed" })).await;
        pr = maintainer.open_pull("again", "Another", "").await;
    }
    story.start_conductor().await;
    let ((terminal, screen), mut command) =
        (crate::start_up::terminal(), story.rig(&["digest", "--out", "out"]));
    let shown = tokio::task::spawn_blocking(move || {
        let mut shown = Vec::new();
        std::io::Read::read_to_end(&mut { terminal }, &mut shown).ok();
        String::from_utf8_lossy(&shown).into_owned()
    });
    assert!(command.env("TERM", "xterm").stderr(screen).status().await.unwrap().success());
    drop(command);
    assert!(shown.await.unwrap().contains("/1000 pull requests"));
    let counted =
        ask_sqlite(&story.dir().join("out"), "select count(distinct number) as count from pull_requests");
    assert_eq!(counted[0]["count"], 1000);
    story.finish().await;
}
