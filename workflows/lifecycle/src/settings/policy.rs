//! A repo's policy: `.github/rig.toml` on its default branch, over the operator's defaults.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};
use toml::Table;

use crate::{
    names::Platform,
    settings::{
        Caps,
        settings_file::{self, BadSettings},
    },
    text::MAX_COMMAND_BYTES,
};

pub const POLICY_PATH: &str = ".github/rig.toml";

const MAX_SMOKE_CHECKS: usize = 10;
const HIGHEST_STACK: usize = 20;

/// What instructs or configures a coding agent, wherever it lies. A change to one steers every later change.
const AGENT_FILES: [&str; 14] = [
    ".agents",
    ".claude",
    ".claude-plugin",
    ".codex",
    ".cursor",
    ".cursorrules",
    ".gemini",
    ".mcp.json",
    ".windsurfrules",
    "agents.md",
    "agents.override.md",
    "claude.local.md",
    "claude.md",
    "gemini.md",
];

const LOCK_FILES: [&str; 10] = [
    "*.lock",
    "bun.lockb",
    "go.sum",
    "gradle.lockfile",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "Package.resolved",
    "packages.lock.json",
    "pnpm-lock.yaml",
    ".terraform.lock.hcl",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub approval: ApprovalMode,
    pub protected_paths: Paths,
    pub merge: Merger,
    pub merge_method: Option<MergeMethod>,
    pub landing: LandingMode,
    /// How many PRs one stack may have. With 1, an item waits until its blockers have landed.
    pub max_stack: usize,
    pub ci: Ci,
    pub ci_ignore: Vec<String>,
    pub ci_repair: bool,
    pub review: ReviewScope,
    pub review_ignore: Paths,
    pub hold_labels: Vec<String>,
    pub max_repairs: u32,
    pub max_reviews: u32,
    pub budget_usd: f64,
    pub max_turn_minutes: u32,
    pub base: Option<String>,
    pub platform: Platform,
    pub draft: bool,
    /// Whether the agent's commits get a `Signed-off-by` line.
    pub sign_off: bool,
    /// `None` goes by the lock files.
    pub setup: Option<String>,
    /// A command that must pass on a commit before it is pushed.
    pub verify: Option<String>,
    /// For a parent and all its sub-issues. `None` is `budget_usd` for each of those.
    pub convoy_budget_usd: Option<f64>,
    /// Checks, or deployment environments.
    pub smoke: Vec<String>,
    pub incidents: Incidents,
    pub routine: Vec<super::routine::Routine>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LandingMode {
    /// A PR lands only where CI has passed it together with the base's tip.
    Train,
    /// A cleared head is merged as it is.
    Direct,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            approval: ApprovalMode::Human,
            protected_paths: Paths::default(),
            merge: Merger::Rig,
            merge_method: None,
            landing: LandingMode::Train,
            max_stack: 5,
            ci: Ci::All,
            ci_ignore: Vec::new(),
            ci_repair: true,
            review: ReviewScope::Requested,
            review_ignore: LOCK_FILES.map(String::from).to_vec().try_into().expect("valid patterns"),
            hold_labels: vec!["do-not-merge".into()],
            max_repairs: 3,
            max_reviews: 5,
            budget_usd: 20.0,
            max_turn_minutes: 60,
            base: None,
            platform: Platform::Linux,
            draft: false,
            sign_off: false,
            setup: None,
            verify: None,
            convoy_budget_usd: None,
            smoke: Vec::new(),
            incidents: Incidents::Report,
            routine: Vec::new(),
        }
    }
}

impl Policy {
    /// A broken file is an error, never the defaults: they may be looser than what its author meant.
    pub fn read(defaults: &Table, file: Option<&str>, caps: &Caps) -> Result<Self, BadSettings> {
        let mut table = defaults.clone();
        settings_file::overlay(&mut table, settings_file::parse(file.unwrap_or_default())?);
        let mut policy: Self = settings_file::read(table)?;
        policy.budget_usd = caps.budget_usd.map_or(policy.budget_usd, |cap| policy.budget_usd.min(cap));
        policy.max_turn_minutes = policy.max_turn_minutes.min(caps.max_turn_minutes.unwrap_or(u32::MAX));
        if !(policy.budget_usd.is_finite() && policy.budget_usd > 0.0) {
            return Err(BadSettings("`budget_usd` must be a number above 0".into()));
        }
        if policy.convoy_budget_usd.is_some_and(|usd| !(usd.is_finite() && usd > 0.0)) {
            return Err(BadSettings("`convoy_budget_usd` must be a number above 0".into()));
        }
        policy.convoy_budget_usd =
            policy.convoy_budget_usd.map(|usd| usd.min(caps.budget_usd.unwrap_or(usd)));
        if policy.smoke.len() > MAX_SMOKE_CHECKS {
            return Err(BadSettings(format!(
                "`smoke` may name at most {MAX_SMOKE_CHECKS} checks or environments"
            )));
        }
        if !(1..=HIGHEST_STACK).contains(&policy.max_stack) {
            return Err(BadSettings(format!("`max_stack` must be from 1 to {HIGHEST_STACK}")));
        }
        if !(1..=24 * 60).contains(&policy.max_turn_minutes) {
            return Err(BadSettings("`max_turn_minutes` must be from 1 to 1440".into()));
        }
        super::routine::check(&policy.routine).map_err(BadSettings)?;
        policy.verify.take_if(|command| command.trim().is_empty());
        for (key, command) in [("setup", &policy.setup), ("verify", &policy.verify)] {
            if command.as_ref().is_some_and(|command| command.len() > MAX_COMMAND_BYTES) {
                return Err(BadSettings(format!(
                    "`{key}` is over {MAX_COMMAND_BYTES} bytes; move it into a script in the repo"
                )));
            }
        }
        Ok(policy)
    }

    /// Whether a change to this file needs a person even with `approval = "auto"`.
    pub fn protects(&self, path: &str) -> bool {
        let lowercase = path.to_lowercase();
        lowercase.starts_with(".github/")
            || lowercase.split('/').any(|part| AGENT_FILES.contains(&part))
            || self.protected_paths.contains(path)
    }

    pub fn ignores_check(&self, name: &str) -> bool {
        self.ci_ignore.iter().any(|ignored| ignored.eq_ignore_ascii_case(name))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ApprovalMode {
    Human,
    Auto,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Merger {
    Rig,
    External,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MergeMethod {
    Squash,
    Merge,
    Rebase,
}

impl MergeMethod {
    pub const ALL: [Self; 3] = [Self::Squash, Self::Merge, Self::Rebase];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReviewScope {
    Requested,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Incidents {
    Off,
    Report,
    Fix,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value", into = "toml::Value")]
pub enum Ci {
    All,
    /// Every reported check must pass, and these must be among them.
    Named(Vec<String>),
    None,
}

impl From<Ci> for toml::Value {
    fn from(ci: Ci) -> Self {
        match ci {
            Ci::All => "all".into(),
            Ci::Named(names) => names.into(),
            Ci::None => "none".into(),
        }
    }
}

impl TryFrom<toml::Value> for Ci {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        match (value.as_str(), value.clone().try_into::<Vec<String>>()) {
            (Some("all"), _) => Ok(Ci::All),
            (Some("none"), _) => Ok(Ci::None),
            (_, Ok(names)) if !names.is_empty() => Ok(Ci::Named(names)),
            _ => Err(r#"expected "all", "none" or a list of check names"#),
        }
    }
}

/// Patterns as in `.gitignore`: one without a slash matches at any depth, and a folder covers what is in it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Paths {
    pub patterns: Vec<String>,
    globs: GlobSet,
}

impl Paths {
    pub fn contains(&self, path: &str) -> bool {
        self.globs.is_match(path)
    }
}

impl From<Paths> for Vec<String> {
    fn from(paths: Paths) -> Self {
        paths.patterns
    }
}

impl TryFrom<Vec<String>> for Paths {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        let mut set = GlobSetBuilder::new();
        for pattern in &patterns {
            let pattern = pattern.trim_end_matches('/');
            let anchored = if pattern.contains('/') {
                pattern.trim_start_matches("./").trim_start_matches('/').to_owned()
            } else {
                format!("**/{pattern}")
            };
            for glob in [format!("{anchored}/**"), anchored] {
                set.add(GlobBuilder::new(&glob).literal_separator(true).case_insensitive(true).build()?);
            }
        }
        set.build().map(|globs| Self { patterns, globs })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(file: &str) -> Result<Policy, BadSettings> {
        Policy::read(&Table::new(), Some(file), &Caps::default())
    }

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let policy = read("\u{feff}approval = \"auto\"\r\nbudget_usd = 5\r\n").unwrap();
        assert_eq!((policy.approval, policy.budget_usd), (ApprovalMode::Auto, 5.0));
    }

    #[test]
    fn errors_name_the_cause_and_the_cure() {
        let error = |file| read(file).unwrap_err().to_string();
        assert_eq!(error("aproval = 'auto'"), "unknown key `aproval`; the nearest known key is `approval`");
        assert_eq!(error("ci = []"), r#"expected "all", "none" or a list of check names (in `ci`)"#);
        assert_eq!(error("budget_usd = -1"), "`budget_usd` must be a number above 0");
        assert!(error("ci = ").contains("line 1"));
    }

    #[test]
    fn the_repo_overrides_the_operators_defaults_but_not_their_caps() {
        let defaults = settings_file::parse("ci = 'none'\nmax_repairs = 1").unwrap();
        let caps = Caps { budget_usd: Some(7.0), ..Caps::default() };
        let policy = Policy::read(&defaults, Some("max_repairs = 9\nbudget_usd = 99"), &caps).unwrap();
        assert_eq!((policy.ci, policy.max_repairs, policy.budget_usd), (Ci::None, 9, 7.0));
    }

    #[test]
    fn protected_paths_work_like_gitignore() {
        let policy = read("protected_paths = ['infra/', '/db/*.sql', '*.pem']").unwrap();
        for path in [".github/rig.toml", "infra/a/b.tf", "x/infra/b", "db/1.sql", "a/b/KEY.pem"] {
            assert!(policy.protects(path), "{path}");
        }
        for path in ["CLAUDE.md", "web/AGENTS.md", ".claude/skills/a/SKILL.md", "web/.claude", ".mcp.json"] {
            assert!(policy.protects(path), "{path}");
        }
        for path in [
            "docs/about-claude.md",
            ".vscode/settings.json",
            "infrastructure.md",
            "db/old/1.sql",
            "x/db/1.sql",
        ] {
            assert!(!policy.protects(path), "{path}");
        }
    }
}
