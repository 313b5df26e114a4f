//! Architect-E's proposals, with the figures that a public issue leaves out.

use askama::Template;
use rig_proto::{FiledProposal, ListProposalsRequest};

use super::{Page, ask, render};
use crate::{
    show,
    viewer::{Viewer, is_inside, require},
};

#[derive(Template)]
#[template(path = "proposals.html")]
struct Proposals {
    viewer: Viewer,
    by_repo: Vec<(String, Vec<FiledProposal>)>,
}

fn parts_of(proposal: &FiledProposal) -> [(&'static str, &str); 4] {
    let FiledProposal { problem, evidence, change, success, .. } = proposal;
    [
        ("Problem", problem),
        ("Evidence", evidence),
        ("Change", change),
        ("How to tell that it worked", success),
    ]
}

pub async fn show(viewer: Viewer) -> Page {
    require(
        viewer.is_of_the_team(),
        "Proposals are shown only to people with write access, or who can read a private repository.",
    )?;
    let mut by_repo = Vec::new();
    for repo in viewer.access.repos.iter().filter(|repo| is_inside(repo)) {
        let listed = ask!(viewer, list_proposals, ListProposalsRequest { repo: repo.name.clone() })?;
        by_repo.push((repo.name.clone(), listed.proposals));
    }
    render(Proposals { viewer, by_repo })
}
