//! The promise "Tested together", checked on the repo's own commits.

use std::{collections::BTreeMap, process::Command};

use rig_world::World;

use crate::text;

/// What rig says on a trial whose round stopped after some had landed.
const ADMISSION: &str = "CI has not passed the base as it is now";

fn git(world: &World, args: &[&str]) -> String {
    let output = Command::new("git").arg("--git-dir").arg(world.github().git_folder()).args(args).output();
    let output = output.expect("git runs");
    assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Each with its tree, newest first.
fn commits(world: &World, args: &[&str]) -> Vec<(String, String)> {
    let log = git(world, &[&["log", "--format=%H %T"], args].concat());
    log.lines().filter_map(|line| line.split_once(' ')).map(|(id, tree)| (id.into(), tree.into())).collect()
}

/// Each commit of the base must have a tree that CI passed elsewhere. Within a round it may be on the way to one, if
/// that is the next to be reached or rig has said that it stopped short.
pub async fn untested_landings(world: &World, since: &str) -> Vec<String> {
    let (people, landed) =
        (world.maintainer(), commits(world, &["--first-parent", &format!("{since}..main")]));
    // A trial has one merge for each rider.
    let way_to = |commit: &str| {
        commits(world, &["--first-parent", "--merges", commit, "^main"]).into_iter().map(|it| it.1)
    };

    // Trials lose their branches, so this goes through all objects.
    let objects =
        git(world, &["cat-file", "--batch-all-objects", "--batch-check=%(objecttype) %(objectname)"]);
    let ids = objects.lines().filter_map(|line| line.strip_prefix("commit "));
    let mut passed = BTreeMap::<_, Vec<_>>::new();
    for (id, tree) in commits(world, &["--no-walk"].into_iter().chain(ids).collect::<Vec<_>>()) {
        if landed.iter().any(|it| it.1 == tree)
            && landed.iter().all(|it| it.0 != id)
            && people.get(&format!("commits/{id}/check-runs")).await["check_runs"][0]["conclusion"]
                == "success"
        {
            passed.entry(tree).or_default().push(id);
        }
    }
    let mut admitted = Vec::new();
    for pull in people
        .list("pulls?state=all")
        .await
        .iter()
        .filter(|it| text(&it["head"]["ref"]).starts_with("rig/train/"))
    {
        let comments = people.comments(pull["number"].as_u64().unwrap_or_default()).await;
        if comments.iter().any(|it| text(&it["body"]).contains(ADMISSION)) {
            admitted.extend(way_to(text(&pull["head"]["sha"])));
        }
    }

    let (mut on_the_way, mut violations) = (Vec::new(), Vec::new());
    for (id, tree) in &landed {
        match passed.get(tree) {
            Some(tested) => on_the_way = tested.iter().flat_map(|it| way_to(it)).collect(),
            None if on_the_way.contains(tree) || admitted.contains(tree) => {}
            None => violations.push(format!(
                "CI had not passed the tree of {}",
                git(world, &["log", "-1", "--oneline", id]).trim()
            )),
        }
    }
    violations
}
