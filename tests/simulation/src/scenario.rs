//! What a seed fixes before the run begins: the repo, the operator's settings and how bad the day is.

use std::{num::NonZeroUsize, sync::LazyLock};

use jiff::SignedDuration;
use rig_lifecycle::{
    gate::{RequiredCheck, Rules},
    names::GATE_STATUS,
    settings::{
        Caps, Deadlines, Settings, Timing,
        policy::{ApprovalMode, Ci, Incidents, LandingMode, MergeMethod, Merger, Policy},
    },
};

use crate::{
    dice::Dice,
    forge::{CHECKS, Forge, WRITERS},
};

/// Shorter than the real deadlines, so that a run passes them in few steps.
pub const LONGEST_DEADLINE: u64 = 25 * 60;

/// Making one compiles its path patterns.
static DEFAULT_POLICY: LazyLock<Policy> = LazyLock::new(Policy::default);

/// For `Observe` it is one of the reads that judging needs, and for `PostComment` it is one comment.
const BREAKABLE: [&str; 11] = [
    "Observe",
    "Observe",
    "OpenTrial",
    "Restack",
    "Push",
    "Propose",
    "PublishReview",
    "Merge",
    "UpdateBranch",
    "SetDraft",
    "PostComment",
];

pub struct Scenario {
    pub issues: u64,
    pub policy: Policy,
    pub rules: Rules,
    pub settings: Settings,
    /// The chance, in percent, of each mishap to a signal, a read or a call.
    pub mishaps: u64,
    /// How often people interfere.
    pub meddlings: u64,
    /// Nobody approves until late in the disorder, and then all that waits is approved at once.
    pub is_a_night: bool,
    /// Whether one of the checks runs only on a PR into the base.
    pub tests_only_for_the_base: bool,
    /// Whether some changes break only together.
    pub has_clashes: bool,
    /// The call that fails from this second on, until people cooperate.
    pub broken: Option<(&'static str, u64)>,
}

impl Scenario {
    pub fn draw(dice: &mut Dice) -> Self {
        let is_a_night = dice.percent(28);
        let policy = Policy {
            approval: if is_a_night || dice.percent(40) { ApprovalMode::Human } else { ApprovalMode::Auto },
            merge_method: dice.percent(20).then_some(MergeMethod::Merge),
            merge: if dice.percent(20) { Merger::External } else { Merger::Rig },
            ci: if dice.percent(30) { Ci::Named(CHECKS.map(String::from).to_vec()) } else { Ci::All },
            draft: dice.percent(15),
            landing: if dice.percent(15) { LandingMode::Direct } else { LandingMode::Train },
            max_repairs: dice.pick(&[1, 3]),
            max_reviews: dice.pick(&[1, 5]),
            budget_usd: dice.pick(&[3.0, 20.0, 20.0]),
            smoke: dice.percent(40).then(|| "smoke".into()).into_iter().collect(),
            incidents: dice.pick(&[Incidents::Off, Incidents::Off, Incidents::Report, Incidents::Fix]),
            ..DEFAULT_POLICY.clone()
        };
        let required = [CHECKS[0], GATE_STATUS].into_iter().filter(|_| dice.percent(40));
        let rules = Rules {
            checks: required.map(|name| RequiredCheck { name: name.into(), app: None }).collect(),
            up_to_date: dice.percent(30),
            approvals: dice.percent(20).into(),
            merge_queue: dice.percent(20),
            ..Rules::default()
        };
        let long = SignedDuration::from_secs(LONGEST_DEADLINE.cast_signed());
        let settings = Settings {
            chat: rig_lifecycle::settings::ChatSettings {
                service: Default::default(),
                is_on: dice.percent(15),
                listens: true,
                has_conductor_channel: true,
                pipeline_bots: Vec::new(),
            },
            deadlines: Deadlines { checks_finish: long, review: long, person: long, ..Deadlines::default() },
            caps: Caps {
                open_prs: NonZeroUsize::new(dice.pick(&[1, 2, 10, 10])).unwrap(),
                daily_usd: dice.percent(10).then_some(3.0),
                ..Caps::default()
            },
            timing: Timing { quiet: SignedDuration::from_mins(3), ..Timing::default() },
            repos: vec![crate::forge::item(1).repo],
            ..Settings::default()
        };
        let (issues, mishaps) = (
            dice.pick(if is_a_night { &[3, 4] } else { &[1, 1, 1, 1, 1, 2, 2, 3] }),
            dice.pick(&[0, 3, 10, 20]),
        );
        let broken = dice.percent(15).then(|| (dice.pick(&BREAKABLE), dice.pick(&[0, 0, 150, 400])));
        Self {
            issues,
            policy,
            rules,
            settings,
            mishaps,
            meddlings: dice.below(if is_a_night { 4 } else { 12 }),
            is_a_night,
            tests_only_for_the_base: dice.percent(30),
            has_clashes: dice.percent(40),
            broken,
        }
    }

    /// The issues may block each other, now and then in a cycle, and may be parts of the first or of each other.
    pub fn forge(&self, dice: &mut Dice) -> Forge {
        let (mut forge, is_a_convoy) = (Forge::with_issues(self.issues), dice.percent(35));
        for number in 2..=self.issues {
            let (parent, blocker) = (dice.pick(&[1, 1, number - 1]), 1 + dice.below(number - 1));
            forge.issue(number).parent = is_a_convoy.then_some(parent);
            if is_a_convoy {
                forge.add_event(number, "parent_issue_added", WRITERS[0], 0);
            }
            forge.issue(number).priority =
                dice.pick(&[None, None, Some("priority: high"), Some("Priority:Low")]);
            if forge.issues[&blocker].parent == forge.issues[&number].parent && dice.percent(50) {
                forge.issue(number).blocked_by.push(blocker);
                forge.issue(blocker).blocked_by.extend(dice.percent(10).then_some(number));
            }
        }
        forge
    }

    pub fn describe(&self) -> String {
        let Policy { approval, merge, ci, draft, max_repairs, max_reviews, budget_usd, .. } = &self.policy;
        format!(
            "{} issues, {}% mishaps, approval {approval:?}, merge {merge:?}, ci {ci:?}, draft {draft}, \
             {max_repairs} repairs, {max_reviews} reviews, ${budget_usd}, broken {:?}\n{:?}\n{:?}",
            self.issues, self.mishaps, self.broken, self.rules, self.settings.caps
        )
    }
}
