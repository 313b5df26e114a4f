//! A second workspace of a large repo.

use std::time::Instant;

use rig_world::Options;
use serde_json::json;

use crate::{Figure, median, rig::Rig};

const ROUNDS: usize = 3;
/// 4,000 files of 256 KiB that do not compress, as a child of `main`.
const MAKE_REPO: &str = r#"mkdir tree && cd tree && git config core.compression 0 && git config core.bigFileThreshold 1k
    head -c 1048576000 /dev/urandom | split -b 256k -a 4
    export GIT_INDEX_FILE=../index && git --work-tree=. add . && cd .. && rm -r tree
    git -c user.name=maintainer -c user.email=maintainer@example.com commit-tree -p main -m 'Add data' "$(GIT_INDEX_FILE=index git write-tree)""#;

pub async fn measure() -> Vec<Figure> {
    let rig = Rig::up(Options::default(), "").await;
    let shell = async |script: &str| {
        let output = rig
            .bare_command("/bin/sh".as_ref())
            .args(["-ec", script])
            .env("GIT_DIR", rig.github().git_folder())
            .output()
            .await
            .expect("a shell");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    };
    rig.maintainer().patch("git/refs/heads/main", json!({ "sha": shell(MAKE_REPO).await })).await;
    let mirrors = || {
        rig.files_under("mirrors").iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum::<u64>()
            as f64
    };
    rig.time_a_workspace().await;
    let (after_first, mut own, mut bare) = (mirrors(), Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        shell("sync").await;
        let began = Instant::now();
        shell(&format!(
            r#"repo=$GIT_DIR; unset GIT_DIR; git clone --quiet --shared --branch main "$repo" bare-{round}"#
        ))
        .await;
        bare.push(began.elapsed().as_secs_f64());
        shell("sync").await;
        own.push(rig.time_a_workspace().await);
    }
    let downloaded = (mirrors() - after_first).max(0.0) / 1024.0 / 1024.0;
    rig.stop().await;
    vec![
        Figure::new("A bare checkout of a 1 GB repo, median", median(&bare), "s"),
        Figure::new("A further workspace of it, median", median(&own), "s").at_most(1.5 * median(&bare)),
        Figure::new("What three of them add to the mirror", downloaded, "MiB").at_most(1.0),
    ]
}
