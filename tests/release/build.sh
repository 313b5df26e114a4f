#!/usr/bin/env bash
# Installs rig in both ways that users do, into a folder, for the scenarios in release.rs. Checks the oldest Rust too.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
target=$(dirname "$1")
# The workspace optimizes its dependencies even in a debug build, which pays only where the build is kept.
unoptimized='profile.dev.package."*".opt-level=0'

rm -rf "$1"
mkdir -p "$1"
cp "$("$root/dev" dist)" "$1/rig.tar.gz"
# It installs the last commit, and not the working copy. It gets no target folder: cargo takes a git checkout for
# unchanged, and would install whatever was built there before.
cargo install --git "file://$root" --locked --debug --config "$unoptimized" --root "$1/installed" rig

cd "$root"
PATH=$root/.tools/oldest-rust/bin:$PATH cargo check --locked --config "$unoptimized" --package rig --target-dir "$target/oldest-rust"
