//! The brief that comes with a request for approval. It is the same on GitHub, in the chat and at a terminal.

use rig_proto::{ApprovalBrief, EvidenceLine};

use super::{duration, joined, split_stack_line};
use crate::{
    calls::CommandRun,
    evidence::{Evidence, Screenshot},
    facts::ChangedFile,
    findings::{ReviewReport, Severity},
    flags::Flag,
    names::Sha,
    text::{clip, code, code_block, defuse, sentence},
};

const OUTPUT_LINES: usize = 20;
const MAX_LINE_BYTES: usize = 160;
const MAX_SUMMARY_BYTES: usize = 500;
const MAX_NAMES: usize = 6;

pub struct BriefFacts<'a> {
    pub head: &'a Sha,
    pub title: &'a str,
    pub description: &'a str,
    pub files: &'a [ChangedFile],
    /// GitHub may not have listed every file.
    pub is_partial: bool,
    pub evidence: Option<&'a Evidence>,
    /// The review that holds for the head.
    pub review: Option<&'a ReviewReport>,
    pub flags: Vec<(Flag, Vec<String>)>,
    pub cost: &'a str,
    pub since: Option<Since>,
}

/// What has changed since an approval was last asked for.
pub struct Since {
    pub head: Sha,
    /// The titles of the new commits that are no merges.
    pub commits: Vec<String>,
    pub paths: Vec<String>,
}

pub fn approval_brief(facts: &BriefFacts) -> ApprovalBrief {
    let BriefFacts { head, files, evidence, review, .. } = *facts;
    let sum = |count: fn(&ChangedFile) -> u32| files.iter().map(count).sum::<u32>();
    let (at_least, plural) =
        (if facts.is_partial { "at least " } else { "" }, if files.len() == 1 { "" } else { "s" });
    let suggestions = review.iter().flat_map(|it| &it.open).map(|it| &it.finding).map(|it| {
        let overruled = if it.severity == Severity::Blocking { "Overruled: " } else { "" };
        format!("{overruled}{}: {}", code(&format!("{}:{}", it.path, it.line)), clip(&it.title, 160))
    });
    let mut flags: Vec<_> =
        facts.flags.iter().map(|(flag, names)| format!("{}: {}.", flag_name(*flag), few(names))).collect();
    flags.extend(
        evidence
            .is_some_and(Evidence::misses_the_bug)
            .then(|| "It fixes a bug, and its tests pass without the fix.".into()),
    );
    let screenshot =
        |it: &Screenshot| rig_proto::Screenshot { name: it.name.clone(), caption: it.caption.clone() };
    ApprovalBrief {
        head: head.to_string(),
        title: clip(facts.title, 200),
        summary: summary(facts.description),
        size: format!(
            "{at_least}{} file{plural}, +{} −{}",
            files.len(),
            sum(|it| it.additions),
            sum(|it| it.deletions)
        ),
        cost: facts.cost.into(),
        news: facts.since.as_ref().map(news).unwrap_or_default(),
        evidence: evidence_lines(evidence, head),
        review: review.map_or("rig's reviewer has not passed this commit.".into(), |it| {
            format!("{}. {}", verdict(it), clip(&it.summary, MAX_SUMMARY_BYTES))
        }),
        suggestions: suggestions.take(MAX_NAMES).collect(),
        flags,
        screenshots: evidence.iter().flat_map(|it| &it.screenshots).map(screenshot).collect(),
    }
}

fn verdict(report: &ReviewReport) -> &'static str {
    match report.verdict() {
        crate::gate::ReviewVerdict::Passed => "Passed",
        crate::gate::ReviewVerdict::ChangesRequested => "Changes requested",
        crate::gate::ReviewVerdict::Incomplete => "Incomplete",
    }
}

/// The prose at the start of a description, without rig's own lines or a template's.
fn summary(description: &str) -> String {
    let visible = crate::visible::visible_part(description).unwrap_or_else(|| description.to_owned());
    let lines = split_stack_line(&visible).1.lines().map(str::trim);
    let is_prose =
        |line: &&str| !["#", "Closes #", "For #", "- [", "|"].iter().any(|it| line.starts_with(it));
    let prose =
        lines.take_while(|line| !line.starts_with("```") && !line.starts_with("~~~")).filter(is_prose);
    clip(&prose.collect::<Vec<_>>().join(" "), MAX_SUMMARY_BYTES)
}

fn news(Since { head, commits, paths }: &Since) -> String {
    let head = code(head.short());
    match (&commits[..], &paths[..]) {
        (_, []) => format!("Its own change is the same as at {head}."),
        ([], _) => format!("Since {head}, {} changed.", few(paths)),
        _ => format!("Since {head}, {} changed, by {}.", few(paths), few(commits)),
    }
}

fn few(names: &[String]) -> String {
    let mut parts: Vec<_> = names.iter().take(MAX_NAMES).map(|it| code(&clip(it, 100))).collect();
    parts.extend((names.len() > MAX_NAMES).then(|| format!("{} more", names.len() - MAX_NAMES)));
    joined(&parts)
}

fn flag_name(flag: Flag) -> &'static str {
    match flag {
        Flag::NewDependency => "New dependency",
        Flag::DeletedTest => "Deleted test",
        Flag::SkippedTest => "Skipped test",
        Flag::Migration => "Migration",
        Flag::ProtectedPath => "Protected path",
    }
}

/// `head` is the commit that is asked about, which may be a later one than the evidence is of.
pub fn evidence_lines(evidence: Option<&Evidence>, head: &Sha) -> Vec<EvidenceLine> {
    let Some(evidence) = evidence.filter(|it| it.verify.is_some() || it.tests.is_some()) else {
        let text = evidence
            .map_or(
                "rig has run nothing on this change.",
                |_| "rig ran nothing: the policy has no `verify`, and the agent named no test command.",
            )
            .into();
        return vec![EvidenceLine { text, ..EvidenceLine::default() }];
    };
    let place = if evidence.commit == *head {
        String::new()
    } else {
        format!(" on the earlier commit {}", code(evidence.commit.short()))
    };
    let line = |text: String, is_good: bool, output| EvidenceLine {
        text,
        state: if is_good { "met" } else { "failed" }.into(),
        output,
    };
    let with_it = [("the policy's", &evidence.verify), ("the agent's", &evidence.tests)]
        .into_iter()
        .filter_map(|(whose, run)| {
            let run = run.as_ref()?;
            let text = format!("rig ran {whose} {}{place}. {}", code(&run.command), sentence(&result(run)));
            Some(line(text, run.has_passed(), last_lines(&run.output)))
        });
    let without = evidence.without_the_change.iter().map(|run| {
        let text = match run.exit_code {
            Some(0) => "Its tests also pass without the rest of the change.",
            Some(_) => "Its tests fail without the rest of the change.",
            None => "Its tests did not finish without the rest of the change.",
        };
        line(text.into(), run.exit_code.is_some() && !evidence.misses_the_bug(), String::new())
    });
    with_it.chain(without).collect()
}

fn result(run: &CommandRun) -> String {
    match run.exit_code {
        Some(0) => format!("it passed in {}", duration(run.seconds.max(1))),
        Some(code) => format!("it failed, with the exit code {code}"),
        None => "it did not finish".into(),
    }
}

fn last_lines(output: &str) -> String {
    let lines: Vec<_> = output.trim_end().lines().collect();
    let shortened = |line: &&str| line[..line.floor_char_boundary(MAX_LINE_BYTES)].trim_end().to_owned();
    lines[lines.len().saturating_sub(OUTPUT_LINES)..].iter().map(shortened).collect::<Vec<_>>().join("\n")
}

pub fn brief_as_markdown(brief: &ApprovalBrief) -> String {
    // An open tag or comment in the agent's words must not hide what follows it.
    let inert = |text: &str| defuse(text).replace('<', "<\u{200b}");
    lay_out(brief, |heading| format!("**{heading}**"), inert, |output| code_block("text", &defuse(output)))
}

pub fn brief_for_a_terminal(brief: &ApprovalBrief) -> String {
    let indented =
        |output: &str| output.lines().map(|line| format!("    {line}")).collect::<Vec<_>>().join("\n");
    lay_out(brief, str::to_owned, str::to_owned, indented)
        .replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
}

fn lay_out(
    brief: &ApprovalBrief,
    heading: fn(&str) -> String,
    prose: fn(&str) -> String,
    block: fn(&str) -> String,
) -> String {
    let listed =
        |lines: &[String]| lines.iter().map(|line| format!("\n- {}", prose(line))).collect::<String>();
    let mut parts =
        vec![format!("{} {} ({}, for {})", heading("Change:"), prose(&brief.title), brief.size, brief.cost)];
    parts.extend(
        (!brief.summary.is_empty()).then(|| format!("{} {}", heading("Why:"), prose(&brief.summary))),
    );
    parts.extend((!brief.news.is_empty()).then(|| format!("{} {}", heading("New:"), prose(&brief.news))));
    parts.extend((!brief.flags.is_empty()).then(|| heading("Worth a look:") + &listed(&brief.flags)));
    parts.push(format!("{} {}{}", heading("Review:"), prose(&brief.review), listed(&brief.suggestions)));
    for EvidenceLine { text, output, .. } in &brief.evidence {
        let output = if output.is_empty() { String::new() } else { format!("\n{}", block(output)) };
        parts.push(format!("{} {}{output}", heading("Evidence:"), prose(text)));
    }
    parts.join("\n\n")
}

/// `address` gives the dashboard's address for a screenshot's name, if there is a dashboard.
pub fn screenshot_list(screenshots: &[Screenshot], address: impl Fn(&str) -> Option<String>) -> String {
    let line = |it: &Screenshot| {
        format!(
            "- {}{}",
            code(&it.caption),
            address(&it.name).map(|url| format!(" <{url}>")).unwrap_or_default()
        )
    };
    screenshots.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::test_driver::sha;

    fn run(exit_code: i32, output: &str) -> Option<CommandRun> {
        Some(CommandRun {
            command: "make test".into(),
            exit_code: Some(exit_code),
            output: output.into(),
            seconds: 3,
        })
    }

    #[test]
    fn a_brief_is_short_and_the_agents_words_in_it_stay_text() {
        let output: String = (1..=30).map(|line| format!("line {line}\n")).collect();
        let evidence = Evidence {
            commit: sha('a'),
            verify: None,
            tests: run(0, &format!("{output}``` @all")),
            without_the_change: run(0, ""),
            fixes_a_bug: true,
            screenshots: Vec::new(),
        };
        let brief = approval_brief(&BriefFacts {
            head: &sha('b'),
            title: "Round <details> prices",
            description: "Closes #1\n\n## What\nPrices were cut off,\nas @someone saw. Fixes #2.\n- [x] Tested\n```\ncode",
            files: &[ChangedFile { additions: 5, deletions: 2, ..ChangedFile::default() }],
            is_partial: false,
            evidence: Some(&evidence),
            review: None,
            flags: vec![(Flag::NewDependency, vec!["pad".into()])],
            cost: "$0.42",
            since: Some(Since {
                head: sha('a'),
                commits: vec!["Name it".into()],
                paths: vec!["a.py".into()],
            }),
        });
        insta::assert_snapshot!(brief_as_markdown(&brief).replace('\u{200b}', "·"));
    }
}
