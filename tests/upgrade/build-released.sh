#!/usr/bin/env bash
# Builds the release that wrote format 1 from git, and leaves its binary at $1. With the further argument `release`,
# the build is optimized.
set -euo pipefail

RELEASE=67a7faa
binary=$1 profile=${2:-dev}
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
folder=$(dirname "$binary")

[ ! -x "$binary" ] || exit 0
mkdir -p "$folder/source"
git -C "$root" archive "$RELEASE" | tar -C "$folder/source" -xf -
(cd "$folder/source" && CARGO_TARGET_DIR=$folder/target cargo build --locked --package rig --bin rig --profile "$profile")
mv "$folder/target/${2:-debug}/rig" "$binary"
rm -rf "$folder/source" "$folder/target"
