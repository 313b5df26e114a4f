//! What the proxy adds to a call to the model, and to a download. The same `curl` runs in the sandbox and outside it.

use rig_world::{Authority, Options, eventually};
use serde_json::json;

use crate::{
    Figure, median,
    rig::{self, Rig},
};

const CALLS: usize = 100;
const MEGABIT: f64 = 125_000.0;

pub async fn measure() -> Vec<Figure> {
    let world = rig::world(Options::default(), "").await;
    let authority = Authority::new(world.dir());
    let registry = authority.site("127.0.0.2", &[]).await;
    let npmrc = format!("registry={}\ncafile={}\n", registry.url, authority.file.display());
    std::fs::write(world.dir().join("home/.npmrc"), npmrc).expect("the world's folder");
    let rig = Rig::up_in(world).await;

    // The script prints seconds, one figure a line.
    let both_ways = async |script: &str| {
        let mut shell = rig.bare_command("/bin/bash".as_ref());
        shell
            .env("CURL_CA_BUNDLE", &authority.file)
            .env("ANTHROPIC_BASE_URL", rig.model().url())
            .env("TMPDIR", rig.dir());
        let direct = shell.args(["-c", script]).output().await.expect("a shell").stdout;
        let issue = rig.label(&format!("script: {{ {script}; }} > seconds.txt")).await;
        let branch = format!("rig/issue-{issue}");
        let proxied =
            eventually("the figures", async || rig.maintainer().file(&branch, "seconds.txt").await).await;
        rig.awaits_approval(issue).await;
        [String::from_utf8_lossy(&direct).into_owned(), proxied]
            .map(|text| median(&text.lines().map(|line| line.parse().expect("seconds")).collect::<Vec<_>>()))
    };

    let mut figures = Vec::new();
    for (name, blocks) in [("20 KB", 10), ("1 MB", 500)] {
        let block = json!({ "role": "user", "content": [{ "type": "text", "text": "TEXT" }] });
        let request = format!(
            r#"node -p 'JSON.stringify({{ model: "claude", stream: true, messages: Array({blocks}).fill({block}) }}).replaceAll("TEXT", "word ".repeat(400))' > $TMPDIR/request"#
        );
        let curl = r#"curl -sf -H "x-api-key: $ANTHROPIC_API_KEY" --data-binary @$TMPDIR/request -w '%{stderr}%{time_total}\n'"#;
        let urls = format!("$(yes $ANTHROPIC_BASE_URL/v1/messages | head -n {CALLS})");
        let [direct, proxied] =
            both_ways(&format!("{request}; {curl} -H Expect: {urls} 2>&1 > /dev/null")).await;
        figures.push(
            Figure::new(
                format!("Added to a model call of {name}, median"),
                (proxied - direct) * 1000.0,
                "ms",
            )
            .at_most(10.0),
        );
    }
    for (name, bytes, files, megabits) in [
        ("One file of 25 MB at 100 Mbit/s", 25_000_000, 1, Some(100.0)),
        ("One file of 250 MB at 1 Gbit/s", 250_000_000, 1, Some(1000.0)),
        ("300 files of 100 KB at 100 Mbit/s", 100_000, 300, Some(100.0)),
        ("One file of 250 MB on bare loopback", 250_000_000, 1, None),
    ] {
        registry.put("/file", vec![0; bytes]);
        registry.limit_speed(megabits.map(|it| it * MEGABIT));
        let curl = format!("curl -sf $(yes {}/file | head -n {files}) > /dev/null", registry.url);
        let [direct, proxied] = both_ways(&format!(
            "TIMEFORMAT=%R; for i in 1 2 3; do {{ time {curl} || echo failed; }} 2>&1; done"
        ))
        .await;
        let megabytes = (bytes * files) as f64 / 1e6;
        figures.push(Figure::new(format!("{name}, direct"), megabytes / direct, "MB/s"));
        let slowdown = Figure::new("Its time through the proxy", proxied / direct, "×");
        figures.push(if megabits.is_some() { slowdown.at_most(1.25) } else { slowdown });
    }
    rig.stop().await;
    figures
}
