//! Skills are read from the base branch, because a CLI would load the clone's skills together with their hooks.

use anyhow::Result;
use rig_git::Mirror;
use rig_lifecycle::{names::Sha, text::cut};

use super::prompt::quoted;

const MAX_SKILLS: usize = 40;
const MAX_BYTES_ABOUT_EACH: usize = 600;

pub(super) fn folder(name: &str) -> String {
    format!(".claude/skills/{name}")
}

/// Lists the skills for the agent's instructions, each with the front matter that says what it is for.
pub(super) async fn list(mirror: &Mirror, base: &Sha, files: &[String]) -> Result<String> {
    let name_in = |path: &String| Some(path.strip_prefix(&folder(""))?.strip_suffix("/SKILL.md")?.to_owned());
    let mut listed = Vec::new();
    for name in files.iter().filter_map(name_in).take(MAX_SKILLS) {
        let skill = mirror.read(base, &format!("{}/SKILL.md", folder(&name))).await?;
        let about = skill
            .split("---")
            .map(|part| part.trim_matches(['\u{feff}', '\r', '\n', ' ']))
            .find(|part| !part.is_empty());
        listed.push(quoted("skill", Some(&name), &cut(about.unwrap_or_default(), MAX_BYTES_ABOUT_EACH)));
    }
    let heading = "\n# The repository's skills\n\nWhere one fits your task, read it with `use_skill` first, and follow it.\n\n";
    Ok(if listed.is_empty() { String::new() } else { format!("{heading}{}\n", listed.join("\n")) })
}
