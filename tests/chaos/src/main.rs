//! Runs a fleet through a backlog under every kind of fault, and then checks its promises from outside.

mod boundaries;
mod checker;
mod disk;
mod faults;
mod fleet;
mod people;
mod together;

use std::{
    cell::Cell,
    path::PathBuf,
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use clap::Parser;
use rig_world::{Options, World};

use crate::{
    fleet::Fleet,
    people::{People, Plot},
};

/// Issues that are open at a time.
const WINDOW: usize = 8;
/// With no merge for this long, the rest count as never merged.
const TIMEOUT: Duration = Duration::from_secs(420);

#[derive(Parser)]
#[command(about)]
struct Chaos {
    /// Fixes the issues and the order of the faults. Their timing still differs from run to run
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, default_value_t = 200)]
    issues: usize,
    /// Instead, kill a process before and after each side effect, one by one
    #[arg(long)]
    boundaries: bool,
    /// Leave out the one fault that needs root, for a small file system
    #[arg(long)]
    no_full_disk: bool,
    /// Begin with the release in RIG_RELEASED_BUILD, and upgrade after a third of the issues
    #[arg(long, conflicts_with = "boundaries")]
    upgrade: bool,
    /// The build of rig to run
    #[arg(long)]
    rig: Option<PathBuf>,
    /// Copy the processes' logs to this file
    #[arg(long)]
    logs: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let (chaos, options) = (Chaos::parse(), Options::default());
    let rig = std::path::absolute(chaos.rig.clone().unwrap_or(options.rig.clone()))?;
    let world = World::try_start(Options { rig, ..options }).await?;
    let (began, mut dice) = (Instant::now(), fastrand::Rng::with_seed(chaos.seed));
    let mut people = People::new(&world).await;
    let release = chaos.upgrade.then(|| std::env::var("RIG_RELEASED_BUILD").map(PathBuf::from)).transpose();
    let release = release.context("run `./dev chaos --upgrade`, which builds the release")?;
    let fleet = Fleet::start(&world, !chaos.no_full_disk && !chaos.boundaries, release.as_deref()).await?;
    let mut promised_from = world.maintainer().tip().await;

    let faults = if chaos.boundaries {
        boundaries::kill_at_each(&world, &fleet, &mut people).await
    } else {
        let upgrade_at = if chaos.upgrade { chaos.issues / 3 } else { 0 };
        let plots = Plot::deal(chaos.issues, upgrade_at, &mut dice);
        let (opened, is_over) = (Cell::new(0), Cell::new(false));
        let work = async {
            people.work_through(&plots, WINDOW, &opened).await;
            is_over.set(true);
        };
        let upgrade = async {
            if chaos.upgrade {
                while opened.get() < upgrade_at && !is_over.get() {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
                fleet.upgrade().await;
                eprintln!("upgraded");
                promised_from = world.maintainer().tip().await;
            }
        };
        tokio::join!(
            work,
            faults::inflict(&world, &fleet, dice, &opened, &is_over),
            fleet.supervise(&is_over),
            upgrade
        )
        .1
    };

    let mut violations = checker::leftovers(&world).await;
    violations.extend(fleet.stop(chaos.logs.as_deref()).await?);
    violations.extend(checker::check(&world, &people.tasks, &promised_from).await);
    let coverage = checker::coverage(&world, &people.tasks).await;
    checker::prove_it_can_fail(&world).await?;
    faults.iter().for_each(|(fault, count)| println!("{count:5}  {fault}"));
    violations.iter().for_each(|violation| println!("VIOLATION: {violation}"));
    let resumes: usize = people.tasks.iter().map(|task| task.resumes).sum();
    println!(
        "{} issues in {} s; {resumes} blocks needed a person",
        people.tasks.len(),
        began.elapsed().as_secs()
    );
    println!("{coverage}");
    println!("{} faults, {} violations", faults.values().sum::<usize>(), violations.len());
    Ok(if violations.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}
