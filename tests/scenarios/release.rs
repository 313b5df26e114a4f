//! What users install works away from the checkout.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use rig_world::{Options, Tools};

use crate::story::*;

fn releases() -> PathBuf {
    std::env::var_os("RIG_RELEASES").expect("run `./dev test --slow release`, which builds them").into()
}

/// The binary finds Temporal's CLI on the path, and has the dashboard's files inside it.
async fn does_the_main_job(rig: &Path) {
    let mut story = Story::new(Options { rig: rig.into(), ..token() }).await;
    story.configure("temporal.cli = 'temporal'");
    story.up().await;
    let issue = story.label_issue("script: echo BUG > a.txt; touch FAIL").await;
    story.approve_and_merge(issue).await;
    assert!(reqwest::get(format!("{}/assets/rig.css", story.rig_url())).await.unwrap().status().is_success());
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn the_archive_has_its_manual_and_a_binary_that_works_with_glibc_2_17() {
    let folder = tempfile::tempdir().unwrap();
    assert!(
        Command::new("tar")
            .arg("-xzf")
            .arg(releases().join("rig.tar.gz"))
            .current_dir(&folder)
            .status()
            .unwrap()
            .success()
    );
    let unpacked: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    let [home] = &unpacked[..] else { panic!("it unpacks to {unpacked:?}") };
    assert!(home.to_string_lossy().contains(concat!("rig-v", env!("CARGO_PKG_VERSION"), "-")));
    for file in ["LICENSE", "README.md", "docs/getting-started.md", "docs/dashboard.png"] {
        assert!(home.join(file).is_file(), "{file}");
    }
    let ((libraries, loader), script) = (Tools::find().unwrap().old_glibc(), folder.path().join("rig"));
    let [loader, libraries, rig] = [loader, libraries, home.join("rig")].map(|it| it.display().to_string());
    fs::write(&script, format!("#!/bin/sh\nexec '{loader}' --library-path '{libraries}' '{rig}' \"$@\"\n"))
        .unwrap();
    fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).unwrap();
    does_the_main_job(&script).await;
}

#[tokio::test]
#[ignore = "slow"]
async fn cargo_installs_it_from_git() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(releases().join("installed/bin/rig"), folder.path().join("rig")).unwrap();
    does_the_main_job(&folder.path().join("rig")).await;
}
