//! Keeps docs/commands.md the same as the help.

use clap::{Command, CommandFactory};

use super::Cli;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/commands.md");
const LEAD: &str =
    "# The `rig` command\n\nThis page is made from `rig --help`. Every command takes `--config FILE`.\n";

fn sections(command: &mut Command) -> String {
    let name = command.get_bin_name().unwrap_or("rig").to_owned();
    let help = command.render_help().to_string();
    let is_everywhere =
        |line: &&str| ["--config <FILE>", "-h, --help"].iter().any(|it| line.trim_start().starts_with(it));
    let help: Vec<_> = help.lines().filter(|line| !is_everywhere(line)).map(str::trim_end).collect();
    let help = (help.join("\n") + "\n").replace("Options:\n\n", "");
    let own =
        format!("\n## {name}\n\n```text\n{}\n```\n", help.trim_end().trim_end_matches("Options:").trim_end());
    command
        .get_subcommands_mut()
        .filter(|it| it.get_name() != "help")
        .map(sections)
        .fold(own, |all, part| all + &part)
}

#[test]
fn the_command_reference_is_the_help() {
    let mut rig = Cli::command();
    rig.build();
    let page = LEAD.to_owned() + &sections(&mut rig);
    if std::env::var("INSTA_UPDATE").is_ok_and(|it| it == "always") {
        std::fs::write(FILE, &page).unwrap();
    }
    assert!(
        std::fs::read_to_string(FILE).unwrap() == page,
        "docs/commands.md is out of date; run `INSTA_UPDATE=always ./dev test reference`"
    );
}
