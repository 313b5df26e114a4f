#!/usr/bin/env bash
# Type-checks the workspace, its tests included, for a Mac. Usage: check.sh TOOLCHAIN TARGET_FOLDER
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

export PATH=$1/bin:$PATH CARGO_TARGET_DIR=$2 ZIG_GLOBAL_CACHE_DIR=$2/zig ZIG_LOCAL_CACHE_DIR=$2/zig
export CC_aarch64_apple_darwin=$here/cc.sh AR_aarch64_apple_darwin='zig ar'
# Nothing here is run, so nothing needs to be fast. Without SDKROOT, the build scripts would ask Xcode for it.
SDKROOT=$1 cargo check --manifest-path "$here/../../Cargo.toml" --workspace --all-targets --target aarch64-apple-darwin \
  --config 'profile.dev.package."*".opt-level=0'
