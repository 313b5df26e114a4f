//! rig's models, against the replies of GitHub's that PyGithub and octocrab have recorded for their own tests.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Deployment, deployments::DeploymentStatus, merging::Progress, model::*};

type Reader = fn(&Value) -> serde_json::Result<()>;

/// For each kind of reply: the pattern of its path within a repo, the field that holds it, and its model.
const KINDS: [(&str, &str, Reader); 18] = [
    ("", "", read::<Repository>),
    ("/branches/[^/]+", "", read::<Branch>),
    (r"/issues(/\d+(/sub_issues|/parent|/dependencies/block\w+)?)?", "", read::<Issue>),
    (r"/issues(/\d+)?/events", "", read::<IssueEvent>),
    (r"/issues(/\d+)?/comments(/\d+)?", "", read::<Comment>),
    (r"(/issues/\d+)?/labels", "", read::<Label>),
    (r"/pulls(/\d+)?", "", read::<Pull>),
    (r"/pulls/\d+/reviews(/\d+)?", "", read::<Review>),
    (r"/pulls(/\d+)?/comments(/\d+)?", "", read::<ReviewComment>),
    (r"(/pulls/\d+)?/commits", "", read::<Commit>),
    (r"/git/commits/\w+", "", read::<GitCommit>),
    ("/compare/.+", "", read::<Comparison>),
    (r"/commits/\w+/status", "statuses", read::<CommitStatus>),
    (r"/commits/\w+/check-runs|/check-runs/\d+|/actions/runs/\d+/jobs", "check_runs jobs", read::<CheckRun>),
    (r"/check-runs/\d+/annotations", "", read::<Annotation>),
    (r"/actions(/workflows/[^/]+)?/runs(/\d+)?", "workflow_runs", read::<WorkflowRun>),
    (r"/deployments(/\d+)?", "", read::<Deployment>),
    (r"/deployments/\d+/statuses", "", read::<DeploymentStatus>),
];

/// PyGithub's recordings go back to 2012, and some were shortened by hand. They may lack these fields, each of which
/// GitHub's description now requires of the schema beside it. serde finds any other fault before a missing field.
const MAY_BE_MISSING: [(&str, &str); 9] = [
    ("commit", "branch-with-protection"),
    ("default_branch", "full-repository"),
    ("full_name", "full-repository"),
    ("labels", "pull-request-simple"),
    ("number", "issue"),
    ("protected", "branch-with-protection"),
    ("repository_url", "issue"),
    ("slug", "team-simple"),
    ("workflow_id", "workflow-run"),
];

fn read<T: DeserializeOwned>(reply: &Value) -> serde_json::Result<()> {
    T::deserialize(reply).map(drop)
}

fn installed(path: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.tools").join(path);
    assert!(folder.exists(), "{} is missing: run `./dev test`, which installs it", folder.display());
    folder
}

/// The reply itself, or else the items of its list.
fn objects_in<'a>(reply: &'a Value, fields: &str) -> &'a [Value] {
    let held = fields.split(' ').find_map(|field| reply.get(field)).unwrap_or(reply);
    held.as_array().map_or(std::slice::from_ref(held), Vec::as_slice)
}

/// An exchange is ten lines: the scheme, method, host, port, path, headers and body, then the status, headers and body.
fn successful_replies(recording: &str) -> Vec<(&str, Value)> {
    let lines: Vec<_> = recording.lines().collect();
    let is_an_exchange = |it: &&[&str]| it[0] == "https" && ["200", "201"].contains(&it[7]);
    lines
        .windows(10)
        .filter(is_an_exchange)
        .filter_map(|it| Some((it[4], serde_json::from_str(it[9]).ok()?)))
        .collect()
}

#[test]
fn pygithubs_recordings_are_read() {
    let patterns = KINDS.map(|(path, ..)| {
        Regex::new(&format!(r"^/(repos/[^/]+/[^/?]+|repositories/\d+)({path})(\?.*)?$")).unwrap()
    });
    let (mut counts, mut failures) = (BTreeMap::from_iter(KINDS.map(|(path, ..)| (path, 0))), Vec::new());
    for file in fs::read_dir(installed("recordings/pygithub")).unwrap().map(|entry| entry.unwrap().path()) {
        for (path, reply) in successful_replies(&String::from_utf8_lossy(&fs::read(&file).unwrap())) {
            let Some(((kind, fields, read), _)) =
                KINDS.iter().zip(&patterns).find(|(_, it)| it.is_match(path))
            else {
                continue;
            };
            // A shortened list may end with a null.
            for object in objects_in(&reply, fields).iter().filter(|it| !it.is_null()) {
                match read(object).map_err(|error| error.to_string()) {
                    Ok(()) => *counts.entry(kind).or_default() += 1,
                    Err(why)
                        if MAY_BE_MISSING
                            .iter()
                            .any(|(field, _)| why == format!("missing field `{field}`")) => {}
                    Err(why) => failures.push(format!("{:?} {path}: {why}", file.file_name().unwrap())),
                }
            }
        }
    }
    println!("{counts:#?}");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(counts.values().all(|count| *count > 0), "a kind has no recording");
}

#[test]
fn github_now_sends_each_field_that_a_recording_may_lack() {
    let description =
        fs::read(installed("node_modules/@octokit/openapi/generated/api.github.com.json")).unwrap();
    let description: Value = serde_json::from_slice(&description).unwrap();
    for (field, schema) in MAY_BE_MISSING {
        assert!(
            description["components"]["schemas"][schema]["required"]
                .as_array()
                .unwrap()
                .contains(&field.into()),
            "{schema}.{field}"
        );
    }
}

#[test]
fn octocrabs_recordings_are_read() {
    let files: [(&str, &str, Reader); 19] = [
        ("check_run_annotations", "", read::<Annotation>),
        ("commit_check_runs", "check_runs", read::<CheckRun>),
        ("get_pull_request_review", "", read::<Review>),
        ("get_pull_request_review_comments", "", read::<ReviewComment>),
        ("issue_comment_edited_webhook_event", "comment", read::<Comment>),
        ("issues_labeled_webhook_event", "issue", read::<Issue>),
        ("issues_remove_label", "", read::<Label>),
        ("pr_stacks_merge_async", "", read::<Progress>),
        ("pr_stacks_merge_async_merged", "", read::<Progress>),
        ("pull_request_closed_webhook_event", "pull_request", read::<Pull>),
        ("pull_request_commits", "", read::<Commit>),
        ("pull_request_commits_empty_author_object", "", read::<Commit>),
        ("pull_request_review_comment", "", read::<ReviewComment>),
        ("pull_requests_list", "", read::<Pull>),
        ("repo_branch", "", read::<Branch>),
        ("repo_compare_commits", "", read::<Comparison>),
        ("repo_deployment_statuses", "", read::<DeploymentStatus>),
        ("repo_deployments", "", read::<Deployment>),
        ("repos_list_commits", "", read::<Commit>),
    ];
    let mut failures = Vec::new();
    for (name, fields, read) in files {
        let reply = serde_json::from_slice(
            &fs::read(installed("recordings/octocrab").join(format!("{name}.json"))).unwrap(),
        )
        .unwrap();
        assert!(!objects_in(&reply, fields).is_empty(), "{name}");
        failures.extend(
            objects_in(&reply, fields)
                .iter()
                .filter_map(|it| read(it).err())
                .map(|error| format!("{name}: {error}")),
        );
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
