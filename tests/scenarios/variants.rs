//! The other agent and the other sandbox, with which a story can be told again.

use std::cell::Cell;

use rig_world::Tools;
use serde_json::json;

use crate::story::Story;

pub const IMAGE: &str = "localhost/rig-test";

thread_local! {
    /// Each test has a thread of its own.
    static CHOSEN: Cell<fn(&mut Story)> = const { Cell::new(|_| {}) };
}

/// For each story that this test begins.
pub fn choose(variant: fn(&mut Story)) {
    CHOSEN.set(variant);
}

pub fn apply(mut story: Story) -> Story {
    CHOSEN.get()(&mut story);
    story
}

/// On a machine that has no Claude Code. A call costs what it does with that.
pub fn codex(story: &mut Story) {
    story.configure("agent = { name = 'codex', claude = 'not-installed' }");
    story.configure("rates.gpt = { input = 4, output = 20, cache_read = 0, cache_write = 0 }");
}

pub fn container(story: &mut Story) {
    // Podman's own limits are higher than a CI machine may grant.
    let run_args = ["--ulimit=nofile=1024:1024", "--ulimit=nproc=4096:4096"];
    let sandbox = json!({ "image": IMAGE, "engine": Tools::find().unwrap().podman(), "run_args": run_args });
    story.configure(&toml::to_string(&json!({ "sandbox": sandbox })).unwrap());
}

impl Story {
    pub fn has_codex(&self) -> bool {
        std::fs::read_to_string(&self.description().config).unwrap().contains(r#"name = "codex""#)
    }
}
