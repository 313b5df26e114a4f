//! Temporal, the conductor and three workers, each kept running as a supervisor would.

use std::{
    cell::{Cell, RefCell},
    fs,
    path::Path,
    time::Duration,
};

use anyhow::Result;
use rig_world::{Process, World, eventually};
use rustix::process::{Pid, Signal, kill_process};
use tokio::{sync::Mutex, time::sleep};

use crate::disk::SmallDisk;

const SETTINGS: &str = "caps = { daily_usd = 10000, open_prs = 50 }\npolicy.ci = ['ci']\n\
    timing = { poll = '1s', worker_lost = '10s', checkpoint = '5s' }";

const MAX_STARTS: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Temporal,
    Conductor,
    FirstDev,
    SecondDev,
    Reviewer,
}

impl Part {
    pub const ALL: [Self; 5] =
        [Self::Temporal, Self::Conductor, Self::FirstDev, Self::SecondDev, Self::Reviewer];
}

pub struct Fleet<'a> {
    world: &'a World,
    /// Locked while a fault is under way.
    processes: Vec<Mutex<Process>>,
    /// What the processes that have ended printed.
    log: RefCell<String>,
    complaints: RefCell<Vec<String>>,
    /// Under all the workers' folders.
    pub disk: Option<SmallDisk>,
    /// The build that each part still runs in place of the world's.
    old_builds: [Cell<Option<&'a Path>>; Part::ALL.len()],
}

impl<'a> Fleet<'a> {
    pub async fn start(world: &'a World, with_small_disk: bool, old_build: Option<&'a Path>) -> Result<Self> {
        world.configure(SETTINGS);
        let disk =
            with_small_disk.then(|| SmallDisk::mount(&world.dir().join("data/workers"))).transpose()?;
        let mut fleet = Self {
            world,
            processes: Vec::new(),
            log: RefCell::default(),
            complaints: RefCell::default(),
            disk,
            old_builds: Part::ALL.map(|_| Cell::new(old_build)),
        };
        for part in Part::ALL {
            fleet.processes.push(Mutex::new(fleet.run(part).await));
        }
        Ok(fleet)
    }

    /// A process that finds Temporal down or its disk full exits, and is started again.
    async fn run(&self, part: Part) -> Process {
        let rig = |args: &[&str]| {
            self.world.build_of_rig(
                self.old_builds[part as usize].get().unwrap_or(&self.world.description().rig),
                args,
            )
        };
        for _ in 0..MAX_STARTS {
            let (command, ready) = match part {
                Part::Temporal => (self.world.lasting_temporal_server(), "Temporal Server:"),
                Part::Conductor => (rig(&["conductor"]), "Watching"),
                Part::Reviewer => (rig(&["worker", "review", "--name", "Reviewer"]), "serves"),
                dev => (rig(&["worker", "dev", "--name", &format!("{dev:?}")]), "serves"),
            };
            let mut process = self.world.spawn(command);
            let outcome = async || {
                process.output().contains(ready).then_some(true).or(process.has_ended().then_some(false))
            };
            if eventually(&format!("{part:?} to start"), outcome).await {
                return process;
            }
            self.keep_log(part, &process);
            sleep(Duration::from_secs(1)).await;
        }
        panic!("{part:?} does not start: {}", self.log.borrow().rsplit("----").next().unwrap_or_default())
    }

    /// `kill -9`, and a restart once `meanwhile` is done.
    pub async fn kill(&self, part: Part, meanwhile: impl Future<Output = ()>) {
        let mut process = self.processes[part as usize].lock().await;
        process.kill().await;
        self.keep_log(part, &process);
        meanwhile.await;
        *process = self.run(part).await;
    }

    /// One process at a time, the conductor first, while the work goes on.
    pub async fn upgrade(&self) {
        for part in Part::ALL.into_iter().filter(|it| *it != Part::Temporal) {
            self.kill(part, async { self.old_builds[part as usize].set(None) }).await;
        }
    }

    /// The proxy itself ends with its worker. What can end alone is the socat that leads to it from each sandbox.
    /// Answers with whether there was one.
    pub fn kill_bridges(&self) -> bool {
        let workers = [Part::FirstDev, Part::SecondDev, Part::Reviewer]
            .map(|it| self.processes[it as usize].try_lock());
        let mut unread: Vec<_> =
            workers.into_iter().flatten().filter_map(|mut it| (!it.has_ended()).then(|| it.id())).collect();
        let mut found = false;
        while let Some(id) = unread.pop() {
            for thread in fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten() {
                let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
                unread.extend(children.split_whitespace().filter_map(|it| it.parse::<u32>().ok()));
            }
            if fs::read_to_string(format!("/proc/{id}/comm")).is_ok_and(|name| name == "socat\n") {
                found |=
                    Pid::from_raw(id.cast_signed()).is_some_and(|it| kill_process(it, Signal::KILL).is_ok());
            }
        }
        found
    }

    pub async fn freeze(&self, part: Part, time: Duration) {
        let process = self.processes[part as usize].lock().await;
        process.freeze();
        sleep(time).await;
        process.thaw();
    }

    pub async fn delete_disk(&self, part: Part) {
        let folder = self.world.dir().join(format!("data/workers/{part:?}"));
        let is_gone = async || (fs::remove_dir_all(&folder).is_ok() || !folder.exists()).then_some(());
        self.kill(part, eventually("a disk to be deleted", is_gone)).await;
    }

    /// Starts again, and complains of, each process that ends though nobody killed it.
    pub async fn supervise(&self, is_over: &Cell<bool>) {
        while !is_over.get() {
            for (part, process) in Part::ALL.into_iter().zip(&self.processes) {
                if let Ok(mut process) = process.try_lock()
                    && process.has_ended()
                {
                    let last_words = process.output().lines().last().unwrap_or_default().to_owned();
                    let status = process.terminate().await;
                    let complaint = format!("{part:?} ended by itself, with {status}: {last_words}");
                    self.complaints.borrow_mut().push(complaint);
                    self.keep_log(part, &process);
                    *process = self.run(part).await;
                }
            }
            sleep(Duration::from_millis(250)).await;
        }
    }

    pub async fn stop(self, logs: Option<&Path>) -> Result<Vec<String>> {
        let mut complaints = self.complaints.take();
        for (part, process) in Part::ALL.into_iter().zip(&self.processes).rev() {
            let mut process = process.lock().await;
            process.terminate().await;
            self.keep_log(part, &process);
        }
        complaints
            .extend(self.log.borrow().lines().filter(|line| line.contains("panicked at")).map(String::from));
        if let Some(file) = logs {
            fs::write(file, &*self.log.borrow())?;
        }
        Ok(complaints)
    }

    fn keep_log(&self, part: Part, process: &Process) {
        self.log.borrow_mut().extend([format!("---- {part:?}\n"), process.output()]);
    }
}
