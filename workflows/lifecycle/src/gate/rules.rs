//! What the base branch's rulesets and protection ask for. rig holds itself to them, since an admin's token skips them.

use crate::{
    names::is_rigs_status,
    settings::policy::{MergeMethod, Policy},
};

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub checks: Vec<RequiredCheck>,
    pub up_to_date: bool,
    pub approvals: usize,
    pub dismisses_approvals: bool,
    pub resolved_threads: bool,
    pub merge_queue: bool,
    pub signatures: bool,
    /// Whether the branch has any rule at all, and so one that rig's account might be allowed to skip.
    pub exist: bool,
    /// The repo's settings or a branch rule forbid these merge methods.
    pub forbidden_methods: Vec<MergeMethod>,
}

#[derive(Clone, Debug)]
pub struct RequiredCheck {
    pub name: String,
    /// The only App whose report counts.
    pub app: Option<u64>,
}

impl Rules {
    pub fn requires(&self, check: &str) -> bool {
        self.checks.iter().any(|required| required.name.eq_ignore_ascii_case(check))
    }

    /// The repo's own rules win over `ci_ignore`.
    pub fn counts_as_ci(&self, check: &str, policy: &Policy) -> bool {
        !is_rigs_status(check) && (self.requires(check) || !policy.ignores_check(check))
    }

    /// Returns the policy's method, or the first allowed one if the policy names none. Returns
    /// `None` if that is forbidden.
    pub fn merge_method(&self, policy: &Policy) -> Option<MergeMethod> {
        let wanted = |method: &MergeMethod| policy.merge_method.is_none_or(|only| only == *method);
        MergeMethod::ALL.into_iter().filter(wanted).find(|method| !self.forbidden_methods.contains(method))
    }
}
