#!/usr/bin/env bash
# Builds the release archive for this machine, and prints its path. Its argument is where cargo puts the binary.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cargo build --release --locked --package rig >&2
name=rig-v$("$1" --version | cut -d ' ' -f 2)-$(rustc -vV | sed -n 's/^host: //p')
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

mkdir -p "$stage/$name" dist
cp -R "$1" README.md CHANGELOG.md CONTRIBUTING.md LICENSE docs deploy/macos deploy/linux "$stage/$name/"
tar -czf "dist/$name.tar.gz" -C "$stage" "$name"
echo "$PWD/dist/$name.tar.gz"
