//! What happens on GitHub without a call to its API: plans, accounts, Apps and runners.

use anyhow::Result;

use super::{GitHub, JobReport, PersonalToken, accounts::Account, apps::App, forge::Forge};
use crate::Actor;

/// Clear of the ids of the Apps that every world has.
const FIRST_THIRD_PARTY_ID: u64 = 100;

impl GitHub {
    /// The repo loses its branch rules, takes no drafts, and is hidden from anonymous callers.
    pub fn make_private_on_free_plan(&self) {
        self.change(|forge| {
            forge.repo.is_private_on_free_plan = true;
            forge.repo.rulesets.clear();
            forge.repo.protections.clear();
            Ok(())
        });
    }

    /// Ticks "Require merge queue" in a branch's classic protection, which REST can neither set nor show.
    pub fn require_classic_merge_queue(&self, branch: &str) {
        self.change(|forge| {
            forge.repo.protections.get_mut(branch).expect("a protected branch")["merge_queue"] =
                "SQUASH".into();
            Ok(())
        });
    }

    /// Ticks "Require signed commits" in a branch's classic protection. The stand-in shows that, and does not enforce it.
    pub fn require_classic_signatures(&self, branch: &str) {
        self.change(|forge| {
            forge.repo.protections.get_mut(branch).expect("a protected branch")["required_signatures"] =
                true.into();
            Ok(())
        });
    }

    pub fn set_ci_trigger(&self, trigger: super::CiTrigger) {
        self.shared.forge().ci_trigger = trigger;
    }

    /// As if nobody had pushed yet.
    pub fn make_empty(&self) {
        self.change(|forge| {
            std::mem::take(&mut forge.repo.refs)
                .keys()
                .try_for_each(|name| forge.git.set_ref(name, super::git::NULL_SHA))
        });
    }

    /// Shows the PR in one of GitHub's own stacks, or with `None` in none. Merges are not changed by that.
    pub fn set_stack_position(&self, pull: u64, position: Option<u64>) {
        self.change(|forge| {
            forge.repo.pull_mut(pull).stack_position = position;
            forge.repo.touch(pull);
            Ok(())
        });
    }

    /// Revokes the token that rig has with `Auth::Token`, and returns its successor.
    pub fn regenerate_rig_token(&self) -> String {
        self.shared.forge().accounts.regenerate_rig_token()
    }

    /// Changes the kind of the token that rig has with `Auth::Token`.
    pub fn set_rig_token(&self, kind: PersonalToken) {
        self.shared.forge().accounts.set_rig_token(kind);
    }

    /// Installs an App that acts as `SLUG[bot]`. It may read the repo, and write within `scopes`.
    pub fn add_app(&self, slug: &str, scopes: &[&str]) -> Actor {
        let accounts = &mut self.shared.forge().accounts;
        let id = FIRST_THIRD_PARTY_ID + accounts.apps.len() as u64;
        self.actor(&accounts.install(App::third_party(id, slug, scopes)))
    }

    /// An App that reviews and comments on PRs. Branch rules do not count its verdicts.
    pub fn add_review_bot(&self, slug: &str) -> Actor {
        self.add_app(slug, &["pull_requests"])
    }

    /// A team's own automation, `pipeline[bot]`. It requests reviews, resolves threads and merges.
    pub fn add_pipeline(&self) -> Actor {
        self.add_app("pipeline", &["contents", "issues", "pull_requests"])
    }

    /// What the user wrote stays, with a null author or `ghost`.
    pub fn delete_user(&self, login: &str) {
        let accounts = &mut self.shared.forge().accounts;
        accounts.delete_user(accounts.find(login).expect("a known user"));
    }

    /// Adds a run of GitHub Actions on a commit, and returns its id.
    pub fn run_workflow(&self, name: &str, sha: &str, jobs: &[JobReport]) -> u64 {
        self.change(|forge| forge.start_workflow(name, sha, jobs, None))
    }

    /// The same for a `schedule`, or for a `dynamic` run of GitHub's own, such as Copilot's review.
    pub fn run_workflow_on(&self, event: &'static str, name: &str, sha: &str, jobs: &[JobReport]) -> u64 {
        self.change(|forge| forge.start_workflow(name, sha, jobs, Some(event)))
    }

    /// Reports on jobs of a run that are unfinished, such as those that a re-run has queued.
    pub fn finish_jobs(&self, run: u64, jobs: &[JobReport]) {
        self.change(|forge| forge.finish_jobs(run, jobs));
    }

    /// While paused, what `merge-async` has accepted stays pending.
    pub fn pause_background_merges(&self, paused: bool) {
        self.change(|forge| {
            forge.background_merges_paused = paused;
            Ok(())
        });
    }

    fn change<T>(&self, change: impl FnOnce(&mut Forge) -> Result<T>) -> T {
        let mut forge = self.shared.forge();
        let outcome = change(&mut forge).and_then(|value| forge.catch_up(&Account::owner()).map(|()| value));
        // A panic with the lock held would fail every later request too.
        drop(forge);
        outcome.expect("the GitHub stand-in can make this change")
    }
}
