//! The caps on one process tree's memory, processes and disk.
//!
//! An ordinary user seldom has cgroups or quotas, and a Mac has neither, so the worker measures.

use std::{
    collections::HashMap,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use bytesize::ByteSize;
use rig_lifecycle::calls::Cap;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

const CHECK_EVERY: Duration = Duration::from_millis(500);
/// The free space shows growth at once, unless someone else frees as much. So the files are also counted this often.
const WALK_EVERY: Duration = Duration::from_secs(60);
/// What the worker and the other items need of the disk, whatever the cap.
const RESERVE: u64 = 500_000_000;
/// With many slots, an even share of the memory would be too small for any turn.
const ENOUGH_TO_BUILD: u64 = 2_000_000_000;

#[derive(Clone, Copy, Debug)]
pub struct Caps {
    pub memory: ByteSize,
    pub processes: u32,
    /// For the whole workspace, dependencies included.
    pub disk: ByteSize,
}

impl Caps {
    /// By default the worker's `slots` share most of the memory of the machine, or of the worker's container.
    pub fn new(
        memory: Option<ByteSize>,
        processes: Option<u32>,
        disk: Option<ByteSize>,
        slots: usize,
    ) -> Self {
        let share = || {
            let mut system = System::new();
            system.refresh_memory();
            let all = system.cgroup_limits().map_or(system.total_memory(), |it| it.total_memory);
            ByteSize((all / 5 * 4 / slots as u64).max(ENOUGH_TO_BUILD.min(all / 2)))
        };
        Self {
            memory: memory.unwrap_or_else(share),
            processes: processes.unwrap_or(1024),
            disk: disk.unwrap_or(ByteSize::gb(40)),
        }
    }

    /// The kernel's limit counts threads, and is only there for what is faster than the monitor.
    pub(crate) fn max_threads(&self) -> u32 {
        self.processes.saturating_mul(8)
    }

    /// As in "it may use ...".
    pub fn describe(&self) -> String {
        let (memory, disk) = (self.memory.display().si(), self.disk.display().si());
        format!("{memory} of memory, {} processes and {disk} of disk", self.processes)
    }
}

pub(crate) struct Monitor {
    caps: Caps,
    folder: PathBuf,
    size_at_start: u64,
    /// What the last count of the files found, and the free space at that time.
    size: u64,
    free: u64,
    walked: Instant,
}

impl Monitor {
    pub async fn new(caps: Caps, folder: PathBuf) -> std::io::Result<Self> {
        // Otherwise the crate keeps a file open for each process of the machine.
        sysinfo::set_open_files_limit(0);
        let measure = move || {
            let (free, size) = (free_space(&folder), size_of(&folder));
            Self { caps, folder, size_at_start: size, size, free, walked: Instant::now() }
        };
        Ok(tokio::task::spawn_blocking(measure).await?)
    }

    /// Completes when the tree under `root` has passed a cap.
    pub async fn exceeded(mut self, root: u32) -> Cap {
        loop {
            tokio::time::sleep(CHECK_EVERY).await;
            let checked = tokio::task::spawn_blocking(move || (self.check(Pid::from_u32(root)), self)).await;
            self = match checked {
                Ok((Some(cap), _)) => return cap,
                Ok((None, monitor)) => monitor,
                Err(_shutting_down) => std::future::pending().await,
            };
        }
    }

    fn check(&mut self, root: Pid) -> Option<Cap> {
        let (tree, cap) = (tree_under(root), self.caps.memory.0);
        // Resident sizes count a shared page once for each process, so the slower, exact figure decides.
        let exact =
            || tree.iter().map(|(id, resident)| proportional_size(*id).unwrap_or(*resident)).sum::<u64>();
        if tree.len() > self.caps.processes as usize {
            Some(Cap::Processes)
        } else if tree.iter().map(|it| it.1).sum::<u64>() > cap && exact() > cap {
            Some(Cap::Memory)
        } else {
            self.is_over_disk().then_some(Cap::Disk)
        }
    }

    fn is_over_disk(&mut self) -> bool {
        let free = free_space(&self.folder);
        let limit = disk_limit(self.caps.disk.0, self.size_at_start, free);
        if self.size + self.free.saturating_sub(free) > limit || self.walked.elapsed() > WALK_EVERY {
            (self.size, self.free, self.walked) = (size_of(&self.folder), free, Instant::now());
        }
        self.size > limit
    }
}

/// A workspace that begins over its cap may grow a little, or the agent could not even run to delete files.
fn disk_limit(cap: u64, size_at_start: u64, free: u64) -> u64 {
    let to_tidy_up = size_at_start + (cap / 10).min(RESERVE / 5);
    if free < RESERVE { to_tidy_up } else { cap.max(to_tidy_up) }
}

/// Each process with its resident size.
fn tree_under(root: Pid) -> Vec<(Pid, u64)> {
    let (mut system, wanted) = (System::new(), ProcessRefreshKind::nothing().without_tasks().with_memory());
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    let mut children: HashMap<_, Vec<_>> = HashMap::new();
    for (id, process) in system.processes() {
        children.entry(process.parent()).or_default().push((*id, process.memory()));
    }
    let mut tree = Vec::from_iter(system.process(root).map(|process| (root, process.memory())));
    let mut next = 0;
    while let Some(&(parent, _)) = tree.get(next) {
        tree.extend(children.remove(&Some(parent)).unwrap_or_default());
        next += 1;
    }
    tree
}

/// Only Linux has it.
fn proportional_size(id: Pid) -> Option<u64> {
    let figures = std::fs::read_to_string(format!("/proc/{id}/smaps_rollup")).ok()?;
    let kib = figures.lines().find_map(|line| line.strip_prefix("Pss:"))?.split_whitespace().next()?;
    Some(kib.parse::<u64>().ok()? * 1024)
}

fn size_of(folder: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten().filter_map(|it| it.metadata().ok());
    // Build tools link one file to several names.
    entries.map(|it| it.blocks() * 512 / if it.is_dir() { 1 } else { it.nlink().max(1) }).sum()
}

fn free_space(folder: &Path) -> u64 {
    rustix::fs::statvfs(folder).map_or(u64::MAX, |it| it.f_bavail.saturating_mul(it.f_frsize))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_disk_limit_leaves_room_to_tidy_up_and_spares_a_disk_that_is_nearly_full() {
        const MB: u64 = 1_000_000;
        for (at_start, free, limit) in [(10, 9000, 4000), (4500, 9000, 4600), (10, 400, 110)] {
            assert_eq!(disk_limit(4000 * MB, at_start * MB, free * MB), limit * MB);
        }
    }
}
