#!/bin/sh
# Makes the clone ready for a turn, and keeps whatever work is in it.
set -eu
objects=$1 base=$2 base_tip=$3 branch=$4 start=$5 has_large_files=$6

git init --quiet --template=
# A kill leaves git's locks.
find .git -name '*.lock' -delete
mkdir -p .git/hooks .git/info .git/objects/info
printf '%s\n' "$objects" >.git/objects/info/alternates

if [ "$has_large_files" = true ]; then
    # Git LFS finds the mirror's files beside its objects. One that is not there stays a pointer.
    git lfs install --local --skip-repo >/dev/null
    git config lfs.skipdownloaderrors true
fi

git update-ref "refs/remotes/origin/$base" "$base_tip"
if ! git rev-parse --quiet --verify "refs/heads/$branch" >/dev/null; then
    git -c checkout.workers=0 checkout --quiet --force -B "$branch" "$start"
fi

# Commands such as `git diff main...HEAD` need it. git refuses if the base itself is checked out.
git branch --quiet --force "$base" "$base_tip" 2>/dev/null || true

