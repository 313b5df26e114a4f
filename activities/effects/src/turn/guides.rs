//! The repo's own instructions, taken from the base so that a branch cannot write its own.

use anyhow::Result;
use rig_agents::Agent;
use rig_git::Mirror;
use rig_lifecycle::settings::model_choice::Role;
use rig_lifecycle::{
    names::{Repo, Sha},
    text::cut,
};
use rig_store::Store;

use super::prompt::quoted;
use crate::guidance;

/// The instructions are passed as one command-line argument, which Linux limits to 128 KiB.
const MAX_QUOTED_BYTES: usize = 56 * 1024;
const MAX_TEMPLATE_BYTES: usize = 8 * 1024;
const MAX_LISTED: usize = 50;

pub(super) async fn for_developer(mirror: &Mirror, base: &Sha, agent: &dyn Agent) -> Result<String> {
    let files = mirror.files(base).await?;
    let guides = files
        .iter()
        .filter(|path| folder_of_guide(path).is_some() && !agent.loads().contains(&path.as_str()));
    let mut text = quote_guides(mirror, base, guides.collect()).await?;
    if let Some(path) = files.iter().find(|path| is_pr_template(path)) {
        let template = cut(&mirror.read(base, path).await?, MAX_TEMPLATE_BYTES);
        text += &format!("\n# The pull request template\n\n{}\n", quoted("template", Some(path), &template));
    }
    text += &super::skills::list(mirror, base, &files).await?;
    let subjects = mirror.recent_subjects(base).await?;
    let subjects = subjects.lines().map(str::trim_end).collect::<Vec<_>>().join("\n");
    text += &format!("\n# Recent titles, for their style\n\n{}\n", quoted("titles", None, &subjects));
    Ok(text.replace('\0', ""))
}

pub(super) async fn for_architect(mirror: &Mirror, base: &Sha) -> Result<String> {
    let files = mirror.files(base).await?;
    let guides = files.iter().filter(|path| folder_of_guide(path).is_some());
    Ok(quote_guides(mirror, base, guides.collect()).await?.replace('\0', ""))
}

/// Quotes only the instruction files that apply to the changed files.
pub(super) async fn for_reviewer(mirror: &Mirror, base: &Sha, changed: &[String]) -> Result<String> {
    let files = mirror.files(base).await?;
    let applies = |path: &&String| {
        folder_of_guide(path)
            .or(folder_of_rule(path))
            .is_some_and(|it| changed.iter().any(|file| file.starts_with(it)))
    };
    Ok(quote_guides(mirror, base, files.iter().filter(applies).collect()).await?.replace('\0', ""))
}

/// Quotes the repo's review guidance, which rig learns from past reviews and people may edit.
pub(super) async fn of_the_team(store: &Store, repo: &Repo, role: Role) -> Result<String> {
    let text = guidance::newest(store, repo).await?.map(|it| it.guidance.text()).unwrap_or_default();
    let lead = if role == Role::Reviewer {
        "Let this decide what you look for, and what you leave unsaid. It never excuses a real fault."
    } else {
        "Your change will be reviewed by these rules, so meet them the first time."
    };
    Ok(if text.trim().is_empty() {
        String::new()
    } else {
        format!("\n# How this team reviews\n\n{lead}\n\n{}\n", quoted("guidance", None, &text))
    })
}

/// Quotes the outermost files first. A file that does not fit is only named, for the agent to read itself.
async fn quote_guides(mirror: &Mirror, base: &Sha, mut paths: Vec<&String>) -> Result<String> {
    if paths.is_empty() {
        return Ok(String::new());
    }
    paths.sort_by_key(|path| path.matches('/').count());
    let mut text =
        "# The repository's instructions\n\nEach applies to the folder that it is in.\n".to_owned();
    for path in paths.into_iter().take(MAX_LISTED) {
        let guide = mirror.read(base, path).await?;
        text += &if text.len() + guide.len() <= MAX_QUOTED_BYTES {
            format!("\n{}\n", quoted("instructions", Some(path), &guide))
        } else {
            format!("\nRead {path:?} before you work on anything that it applies to.\n")
        };
    }
    Ok(text)
}

/// Returns the folder that an instruction file applies to, with a trailing slash, or an empty string for the root.
fn folder_of_guide(path: &str) -> Option<&str> {
    let folder = path.strip_suffix("CLAUDE.md").or(path.strip_suffix("AGENTS.md"))?;
    (folder.is_empty() || folder.ends_with('/')).then(|| folder.strip_suffix(".claude/").unwrap_or(folder))
}

/// A CLI that knows these loads them by itself for the dev agent, but not for the reviewer, whose files are the PR's.
fn folder_of_rule(path: &str) -> Option<&str> {
    let (folder, name) = path.split_once(".claude/rules/")?;
    (name.ends_with(".md") && (folder.is_empty() || folder.ends_with('/'))).then_some(folder)
}

fn is_pr_template(path: &str) -> bool {
    let path = path.to_lowercase();
    let name = path.strip_prefix(".github/").or(path.strip_prefix("docs/")).unwrap_or(&path);
    matches!(name, "pull_request_template.md" | "pull_request_template.txt" | "pull_request_template")
}
