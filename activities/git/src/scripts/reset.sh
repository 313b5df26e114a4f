#!/bin/sh
# Puts the branch at a commit, and the working tree at a snapshot's.
set -eu
branch=$1 head=$2 uncommitted=$3

git checkout --quiet --force -B "$branch" "$head"
git clean --quiet --force -d
[ "$uncommitted" != "$head" ] || exit 0
git read-tree -u --reset "$uncommitted"
if merging=$(git rev-parse --quiet --verify "$uncommitted^2"); then
    # All stays staged, or the merge would be committed without the other side's changes.
    echo "$merging" >.git/MERGE_HEAD
else
    git reset --quiet
fi
for stash in $(git log -1 --format=%b "$uncommitted"); do
    git stash store --quiet --message "$(git log -1 --format=%s "$stash")" "$stash"
done
