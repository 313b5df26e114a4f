#!/bin/sh
# Takes in what others have pushed to the branch.
set -eu
branch=$1 branch_tip=$2 last_push=$3

head=$(git rev-parse HEAD)
last_seen=$(git rev-parse --quiet --verify "refs/remotes/origin/$branch" || true)
git update-ref "refs/remotes/origin/$branch" "$branch_tip"
if [ "$head" = "$last_push" ] || [ "$head" = "$last_seen" ]; then
    # All is pushed, so GitHub's branch is the truth, even if a person rewrote it.
    git reset --quiet --keep "$branch_tip" || true
elif ! git merge-base --is-ancestor "$branch_tip" HEAD; then
    # A conflict is left for the agent.
    git merge --quiet --no-edit "origin/$branch" >/dev/null || true
fi
