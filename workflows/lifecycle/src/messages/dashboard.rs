//! What to do next, for a person who has buttons in place of commands.

use super::{
    Subject,
    waits::{GUIDE, action},
};
use crate::{gate::GateWait, reasons::WaitReason};

/// Each is rig's phrase on GitHub, and the same on the dashboard.
const PHRASES: [(&str, &str); 8] = [
    (GUIDE, "send the agent a message"),
    ("Answer in a comment", "Answer in a message"),
    ("Comment `/rig resume`", "Press Resume"),
    ("comment `/rig resume`", "press Resume"),
    ("`/rig resume`", "Resume"),
    ("Comment `/rig pause`", "Press Pause"),
    ("comment `/rig cancel`", "press Cancel"),
    ("`/rig cancel`", "Cancel"),
];

pub struct Advice {
    pub text: String,
    /// Whether resuming this item does anything about its wait.
    pub is_to_resume: bool,
}

pub fn advice(on: &WaitReason, subject: &Subject) -> Advice {
    let on_github = match on {
        WaitReason::Gate(GateWait::Approval { .. }) | WaitReason::WorkflowApproval { .. } => {
            "Read the change, and approve it or ask for changes.".into()
        }
        WaitReason::PlanApproval { .. } => "Read the plan, and approve it or ask for changes.".into(),
        _ => action(on, subject).replace("Comment `/rig cancel`", "Press Cancel"),
    };
    let text = PHRASES.iter().fold(on_github.clone(), |text, (there, here)| text.replace(there, here));
    Advice {
        text: text.replace("Comment `", "On GitHub, comment `"),
        is_to_resume: on_github.contains("`/rig resume`") && !matches!(on, WaitReason::Parent(..)),
    }
}
