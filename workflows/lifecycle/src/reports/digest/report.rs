//! `report.md`. It depends on nothing but the tables, not even on the order of their rows.

use std::collections::BTreeMap;

use super::{PullRow, Tables};
use crate::{
    reports::period::Period,
    text::{clip, code},
};

const SECTIONS: [&str; 4] = ["Merged", "Closed without a merge", "Opened", "Other activity"];

pub fn report(tables: &Tables) -> String {
    let Some(first) = tables.pulls.first() else {
        return "# Pull requests\n\nThe tables are empty. `summary.json` says which repositories were read.\n".into();
    };
    let period = Period { from: first.from_date, to: first.to_date };
    let mut repos: BTreeMap<&str, Vec<&PullRow>> = BTreeMap::new();
    tables.pulls.iter().for_each(|pull| repos.entry(&pull.repository).or_default().push(pull));

    let mut lines = vec![
        format!("# Pull requests, {period}\n"),
        "| Repository | Active | Opened | Merged | Closed | Lines merged |".into(),
        "|---|--:|--:|--:|--:|--:|".into(),
    ];
    for (repo, pulls) in &mut repos {
        pulls.sort_by_key(|pull| pull.number);
        let with = |event| pulls.iter().filter(move |pull| pull.has(event));
        let [opened, merged, closed] = ["created", "merged", "closed"].map(|event| with(event).count());
        let (added, deleted) =
            with("merged").fold((0, 0), |sum, it| (sum.0 + it.additions, sum.1 + it.deletions));
        lines.push(format!(
            "| {repo} | {} | {opened} | {merged} | {closed} | +{added} −{deleted} |",
            pulls.len()
        ));
    }
    for (repo, pulls) in &repos {
        lines.push(format!("\n## {repo}"));
        for (index, heading) in SECTIONS.iter().enumerate() {
            let entries: Vec<_> =
                pulls.iter().filter(|pull| section_of(pull) == index).map(|it| entry(it)).collect();
            lines.extend((!entries.is_empty()).then(|| format!("\n### {heading}\n\n{}", entries.join("\n"))));
        }
    }
    lines.extend(people(tables, period));
    lines.push(format!(
        "\nRun {}, at {}. Days are in UTC. `summary.json` names any repository that could not be read.\n",
        first.run_id, first.generated_at
    ));
    lines.join("\n")
}

fn section_of(pull: &PullRow) -> usize {
    ["merged", "closed", "created"].iter().position(|event| pull.has(event)).unwrap_or(SECTIONS.len() - 1)
}

fn entry(pull: &PullRow) -> String {
    let PullRow { number, url, additions, deletions, .. } = pull;
    let approvers: Vec<_> = pull.approved_by.split(';').filter(|it| !it.is_empty()).map(code).collect();
    let approval =
        if approvers.is_empty() { String::new() } else { format!(", approved by {}", approvers.join(", ")) };
    let (title, author) = (code(&clip(&pull.title, 200)), code(&pull.author));
    format!("- [#{number}]({url}) {title} by {author}{approval} (+{additions} −{deletions})")
}

fn people(tables: &Tables, period: Period) -> Vec<String> {
    let within = |time: Option<jiff::Timestamp>| time.is_some_and(|it| period.has(it));
    let deeds = (tables.pulls.iter().filter(|it| it.has("created")).map(|it| (&it.author, 0)))
        .chain(tables.reviews.iter().filter(|it| within(it.submitted_at)).map(|it| (&it.reviewer, 1)))
        .chain(tables.comments.iter().filter(|it| within(it.created_at)).map(|it| (&it.author, 2)));
    let mut counts: BTreeMap<&str, [usize; 3]> = BTreeMap::new();
    deeds.for_each(|(login, column)| counts.entry(login).or_default()[column] += 1);
    let heading = "\n## People\n\n| Login | Opened | Reviews | Comments |\n|---|--:|--:|--:|".to_owned();
    let rows = counts.iter().map(|(login, [opened, reviews, comments])| {
        format!("| {} | {opened} | {reviews} | {comments} |", code(login))
    });
    (!counts.is_empty()).then_some(heading).into_iter().chain(rows).collect()
}
