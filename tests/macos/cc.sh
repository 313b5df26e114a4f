#!/usr/bin/env bash
# Compiles C for a Mac with zig, which brings its own headers and has its own name for the target.
set -euo pipefail

kept=()
while [ $# -gt 0 ]; do
  case $1 in
    -arch | -isysroot) shift ;;
    --target=* | -mmacosx-version-min=*) ;;
    *) kept+=("$1") ;;
  esac
  shift
done
exec zig cc -target aarch64-macos "${kept[@]}"
