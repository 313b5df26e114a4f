//! Notes each story's time and CPU in `scenario-times.tsv`, from which `./dev test` lists the slowest.

use std::{fs::File, io::Write, path::Path, time::Instant};

use rig_world::{Process, cpu_seconds};

/// The CPU is that of the story's processes and of its own thread, which runs the stand-ins.
pub fn record(started: Instant, processes: &[Process]) {
    let cpu = cpu_seconds("thread-self", false) + processes.iter().map(Process::cpu_seconds).sum::<f64>();
    let (thread, seconds) = (std::thread::current(), started.elapsed().as_secs_f64());
    let line = format!("{seconds:.1}\t{cpu:.1}\t{}\n", thread.name().unwrap_or_default());
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("scenario-times.tsv");
    File::options().create(true).append(true).open(path).unwrap().write_all(line.as_bytes()).unwrap();
}
