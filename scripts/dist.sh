#!/usr/bin/env bash
# Builds the release archive for this machine, and prints its path. It leaves the binary in the folder `dist` of its
# argument, which is cargo's target folder.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cd "$root"

# RHEL 7's, and the oldest that Rust supports.
GLIBC=2.17
target=$(rustc -vV | sed -n 's/^host: //p')
case $target in
  *-linux-gnu)
    CARGO_ZIGBUILD_ZIG_PATH=$root/.tools/bin/python-zig \
      cargo zigbuild --release --locked --package rig --target "$target.$GLIBC" >&2
    ;;
  *) cargo build --release --locked --package rig --target "$target" >&2 ;;
esac
binary=$1/dist/rig
mkdir -p "$1/dist"
cp -f "$1/$target/release/rig" "$binary"

name=rig-v$("$binary" --version | cut -d ' ' -f 2)-$target
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

mkdir -p "$stage/$name" dist
cp -R "$binary" README.md CHANGELOG.md CONTRIBUTING.md LICENSE docs deploy/macos deploy/linux "$stage/$name/"
tar -czf "dist/$name.tar.gz" -C "$stage" "$name"
echo "$PWD/dist/$name.tar.gz"
