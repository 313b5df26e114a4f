#!/bin/sh
# Checks a submodule out from the mirror's objects, at the commit that its parent's index names.
set -eu
objects=$1 parent=$2 path=$3 has_large_files=$4

cd "./$parent" 2>/dev/null || exit 0
commit=$(git rev-parse --quiet --verify ":0:$path") || exit 0
git init --quiet "./$path"
git submodule --quiet init -- "./$path" || true
cd "./$path"
mkdir -p .git/objects/info
printf '%s\n' "$objects" >.git/objects/info/alternates
if [ "$has_large_files" = true ]; then
    git lfs install --local --skip-repo >/dev/null
    git config lfs.skipdownloaderrors true
fi
# The agent may have named a commit that nobody has, or changed files here.
git checkout --quiet --detach "$commit" -- || true
