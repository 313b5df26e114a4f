//! Whether a ref may move, by a push or through the API.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Route, Rules};
use crate::github::{
    accounts::Role,
    call::Refusal,
    callers::{Access, Caller, Grant, PersonalToken},
    forge::Forge,
    git::NULL_SHA,
};

const WORKFLOWS: &str = ".github/workflows/";

pub enum PushRefusal {
    Protection(String),
    Ruleset(String),
    Workflow(String),
}

impl Forge {
    /// For the API, whose operations differ in the `status` with which they report a broken rule.
    pub fn require_pushable(
        &self,
        name: &str,
        after: &str,
        caller: &Caller,
        status: u16,
    ) -> Result<(), Refusal> {
        match self.push_refusal(name, after, caller)? {
            None => Ok(()),
            Some(PushRefusal::Protection(why)) => Err(Refusal::new(status, why)),
            Some(PushRefusal::Ruleset(why)) => {
                Err(Refusal::new(status, format!("Repository rule violations found\n\n{why}\n\n")))
            }
            Some(PushRefusal::Workflow(why)) => Err(Refusal::new(403, why)),
        }
    }

    /// Why `caller` may not point the ref with this full name at `after`.
    pub fn push_refusal(&self, name: &str, after: &str, caller: &Caller) -> Result<Option<PushRefusal>> {
        let before = self.repo.refs.get(name).map(String::as_str);
        let all_rules = name.strip_prefix("refs/heads/").map(|branch| self.repo.rules(branch));
        for rules in all_rules.unwrap_or_default() {
            if let Some(why) = self.broken_rule(&rules, before, after, caller)? {
                return Ok(Some(if rules.is_classic {
                    PushRefusal::Protection(why)
                } else {
                    PushRefusal::Ruleset(why)
                }));
            }
        }
        let (who, lacks) = match (&caller.grant, caller.token) {
            (Grant::User(_), PersonalToken::ClassicWithoutWorkflow) => {
                ("a Personal Access Token", "`workflow` scope")
            }
            (Grant::Installation(_), _)
                if caller.require(Access::Write(&["workflows"], Role::Write)).is_err() =>
            {
                ("a GitHub App", "`workflows` permission")
            }
            _ => return Ok(None),
        };
        Ok(self.changed_workflow(before, after)?.map(|path| {
            PushRefusal::Workflow(format!(
                "refusing to allow {who} to create or update workflow `{path}` without {lacks}"
            ))
        }))
    }

    fn broken_rule(
        &self,
        rules: &Rules,
        before: Option<&str>,
        after: &str,
        caller: &Caller,
    ) -> Result<Option<String>> {
        let bypasses = self.may_bypass(rules, caller, Route::Push);
        // Under classic protection, not even an admin may delete or rewrite the branch.
        let guards_history = rules.is_classic || !bypasses;
        let why = match before {
            _ if after == NULL_SHA => {
                (guards_history && rules.no_deletion).then_some("Cannot delete this branch")
            }
            Some(before) if guards_history && rules.no_force_pushes && !self.git.contains(after, before) => {
                Some("Cannot force-push to this branch")
            }
            _ if bypasses => None,
            Some(_) if rules.approvals.is_some() => Some("Changes must be made through a pull request."),
            Some(_) if rules.queue.is_some() => Some("Changes must be made through the merge queue"),
            Some(before)
                if rules.linear_history
                    && self.git.between(before, after)?.iter().any(|it| it.parents.len() > 1) =>
            {
                Some("This branch must not contain merge commits.")
            }
            _ => return Ok(self.unmet_check(rules, after)),
        };
        Ok(why.map(str::to_owned))
    }

    /// A workflow file that the push changes. GitHub lets one pass that some branch has just so.
    fn changed_workflow(&self, before: Option<&str>, after: &str) -> Result<Option<String>> {
        if after == NULL_SHA {
            return Ok(None);
        }
        let new = self.workflow_files(after)?;
        let old = before.map(|sha| self.workflow_files(sha)).transpose()?.unwrap_or_default();
        let mut changed: Vec<_> =
            old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path)).collect();
        for tip in self.repo.refs.values() {
            if changed.is_empty() {
                break;
            }
            let elsewhere = self.workflow_files(tip)?;
            changed.retain(|path| elsewhere.get(*path) != new.get(*path));
        }
        Ok(changed.pop().cloned())
    }

    /// Their blobs by path.
    fn workflow_files(&self, sha: &str) -> Result<BTreeMap<String, String>> {
        let files = self
            .git
            .entries(sha)?
            .into_iter()
            .filter(|it| it.kind == "blob" && it.path.starts_with(WORKFLOWS));
        Ok(files.map(|file| (file.path, file.sha)).collect())
    }
}
