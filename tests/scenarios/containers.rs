//! A repo's own image, on real Podman.

use std::process::Command;

use rig_world::{Tools, eventually};

use crate::{
    story::*,
    variants::{self, IMAGE},
};

fn podman(args: &[&str]) -> String {
    let engine = Tools::find().unwrap().podman();
    let output = Command::new(&engine[0]).args(&engine[1..]).args(args).output().unwrap();
    assert!(output.status.success(), "{}", printed(&output));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[tokio::test]
#[ignore = "slow"]
async fn the_trunks_devcontainer_names_the_image_for_setup_either_agent_and_verify() {
    let mut story = Story::new(apps()).await;
    variants::container(&mut story);
    story.configure("sandbox.image = 'devcontainer'");
    let name_image = async |story: &Story, image: &str| {
        let file = format!("// Ours.\n{{ \"image\": \"{image}\", \"runArgs\": [\"--privileged\"], }}");
        story.maintainer().put_file("main", ".devcontainer/devcontainer.json", &file).await;
    };
    name_image(&story, "oci-archive:/etc/image.tar").await;
    let (code, report) = story.run(&["doctor", "--build"]).await;
    assert!(code == 1 && report.contains("that is not an image's name"), "{report}");
    name_image(&story, IMAGE).await;
    story
        .set_policy("setup = 'command -v figlet > ~/set-up'\nverify = 'echo $PATH | grep from-the-image'")
        .await;
    story.up().await;

    let script = "cat ~/set-up; command -v node || echo no node; grep CapEff /proc/self/status; touch /etc/mine; ls /sys/class/net";
    let expected = "/usr/bin/figlet\nno node\nCapEff:\t0000000000000000\ntouch: cannot touch '/etc/mine': Read-only file system\nlo\n";
    assert_eq!(story.agent_runs(script).await, expected);
    let (pr, head) = story.awaits_approval(1).await;
    story.maintainer().comment(pr, "/rig agent codex").await;
    story.maintainer().comment(pr, &format!("/rig script: {{ {script}; }} > again.txt 2>&1")).await;
    let head = story.awaits_approval_after(1, &head).await;
    assert_eq!(story.maintainer().file(&head, "again.txt").await.unwrap(), expected);
    story.finish().await;
}

#[tokio::test]
#[ignore = "slow"]
async fn a_broken_container_is_made_again_and_only_the_workers_stopped_ones_are_reaped() {
    let mut story = Story::new(apps()).await;
    variants::container(&mut story);
    story.configure("timing.poll = '200ms'");
    story.up().await;
    let issue = story.label_issue("script: [ -e begun ] || { touch begun; sleep 600; }").await;
    let clone = eventually("the agent's command", async || story.in_clones("begun").pop()).await;
    let own = podman(&["ps", "--quiet", &format!("--filter=volume={}", clone.parent().unwrap().display())]);
    let label = podman(&["inspect", r#"--format=rig.worker={{index .Config.Labels "rig.worker"}}"#, &own]);

    let start = |label: &str, command: &str| {
        let limits = ["--ulimit=nofile=1024:1024", "--ulimit=nproc=4096:4096"];
        podman(
            &[
                &["run", "--detach", "--network=none", "--label", label],
                &limits[..],
                &[IMAGE, "sh", "-c", command],
            ]
            .concat(),
        )
    };
    let (anothers, running) = (start("rig.worker=another", "true"), start(&label, "sleep 600"));
    podman(&["wait", &anothers]);
    let stopped = start(&label, "true");
    let all = || podman(&["ps", "--all", "--quiet", "--no-trunc"]);
    eventually("the reaper", async || (!all().contains(&stopped)).then_some(())).await;
    assert!([&anothers, &running, &own].iter().all(|it| all().contains(*it)));
    podman(&["rm", "--force", "--time=0", &anothers, &running]);

    podman(&["kill", &own]);
    story.awaits_approval(issue).await;
    assert_eq!(podman(&["ps", "--all", "--quiet", &format!("--filter=label={label}")]), "");
    story.finish().await;
}
