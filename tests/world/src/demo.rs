//! `./dev demo`: the real rig, Temporal and Claude Code, with this program playing the maintainer and CI.

use anyhow::{Result, ensure};
use rig_world::{Ci, Options, Process, World, eventually};

#[derive(clap::Args)]
pub struct Demo {
    /// Leave rig and Temporal running afterwards, until Ctrl-C
    #[arg(long)]
    keep: bool,
}

/// The scripted model runs the `script:` line, and its reviewer objects to the word BUG.
const ISSUE: &str = "Greet the user by name.\n\nscript: printf 'Hello, NAME\\nBUG: the name is never filled in\\n' > greeting.txt";

const NEXT_ISSUE: &str = "script: echo 'Bonjour, NAME' > greeting.txt";

/// Passes on what rig prints, between the lines of the people in the story.
struct Stage {
    rig: Process,
    shown: usize,
}

impl Demo {
    pub async fn run(self) -> Result<()> {
        println!(
            "GitHub, Discord and the model are stand-ins. rig, Temporal, git and Claude Code are real.\n"
        );
        let world = World::try_start(Options { ci: Ci::Manual, ..Options::default() }).await?;
        let mut stage = Stage { rig: world.spawn(world.rig(&["up"])), shown: 0 };
        let outcome = tokio::select! {
            outcome = self.play(&world, &mut stage) => outcome,
            interrupted = tokio::signal::ctrl_c() => Ok(interrupted?),
        };
        stage.rig.interrupt().await;
        outcome
    }

    async fn play(&self, world: &World, stage: &mut Stage) -> Result<()> {
        let (maintainer, ci) = (world.maintainer(), world.ci());
        stage.until("serves rig-review").await?;

        println!("\n> A maintainer opens an issue and labels it agent-ready.");
        let issue = maintainer.open_issue("Greet the user by name", ISSUE).await;
        maintainer.add_label(issue, "agent-ready").await;
        stage.until("passed.").await?;
        let pr = maintainer.pulls().await[0]["number"].as_u64().unwrap_or_default();

        println!("\n> CI fails.");
        ci.report_check(&maintainer.head(pr).await, "tests", "failure", "greeting_test: 1 failed").await;
        stage.until("passed.").await?;

        println!("\n> CI passes.");
        ci.report_check(&maintainer.head(pr).await, "tests", "success", "All passed.").await;
        stage.until("ready for approval").await?;

        println!(
            "\n> Nobody is awake to approve it. The next issue is blocked by that one, and edits the same line."
        );
        let next =
            maintainer.open_issue("Greet in French", &format!("Blocked by #{issue}.\n\n{NEXT_ISSUE}")).await;
        maintainer.add_label(next, "agent-ready").await;
        stage.until("passed.").await?;
        let upper = maintainer.pulls().await[1]["number"].as_u64().unwrap_or_default();
        println!("\n> CI passes.");
        ci.report_check(&maintainer.head(upper).await, "tests", "success", "All passed.").await;
        stage.until("ready for approval").await?;

        println!("\n> In the morning the maintainer approves both, the upper one first.");
        maintainer.approve(upper).await;
        maintainer.approve(pr).await;
        stage.until("has left its stack").await?;
        println!("\n> CI passes again, now on the trunk.");
        ci.report_check(&maintainer.head(upper).await, "tests", "success", "All passed.").await;
        stage.until(&format!("Merged #{upper}")).await?;
        for pr in [pr, upper] {
            ensure!(
                maintainer.pull(pr).await["merged"] == true,
                "rig says that it merged, and GitHub does not"
            );
        }

        let item = format!("{}#{issue}", world.description().repo);
        let status = world.rig(&["status", &item]).output().await?.stdout;
        println!("\n$ rig status {item}\n{}", String::from_utf8_lossy(&status));
        let id = item.replace('/', "%2F").replace('#', "%23");
        println!(
            "The whole story in Temporal: {}/namespaces/default/workflows/{id}",
            world.temporal_ui_url()
        );
        if self.keep {
            println!("Ctrl-C ends the demo.");
            std::future::pending().await
        }
        println!("That page goes away with the demo; `./dev demo --keep` leaves it up.");
        Ok(())
    }
}

impl Stage {
    /// Shows rig's lines, up to the next one that has these words.
    async fn until(&mut self, words: &str) -> Result<()> {
        let what = format!("rig to print {words:?}");
        let found = eventually(&what, async || {
            let (has_ended, output) = (self.rig.has_ended(), self.rig.output());
            for line in output[self.shown..].split_inclusive('\n').filter(|line| line.ends_with('\n')) {
                print!("{line}");
                self.shown += line.len();
                if line.contains(words) {
                    return Some(true);
                }
            }
            has_ended.then_some(false)
        });
        ensure!(found.await, "rig ended early");
        Ok(())
    }
}
